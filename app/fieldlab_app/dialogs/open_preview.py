"""Opening data: a live preview of what is read, with the options that correct it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.data.catalog import CATALOG
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import MADE_GREY
from fieldlab_app.dialogs.reading import ReadingDialog, all_notes
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.theme import theme
from fieldlab_app.widgets.data_panel import in_words
from fieldlab_app.widgets.strips import Strip, Strips

ROWS_SHOWN = 10
PICTURES_IN_ROW = 24


class DataDialog(ReadingDialog):
    """A dialog that shows what is read from a file, before it becomes the chosen data."""

    def __init__(
        self,
        parent: QWidget,
        data_cache: DataCache,
        choice: DataChoice,
        then: Callable[[DataChoice], object],
        is_new: bool = False,
    ) -> None:
        self._may_keep_colour = is_new  # once, so that the user can still choose grey
        self._choice = choice
        self.strips = Strips("The samples will appear here, a row for each class.", 76, 56)
        name = (
            CATALOG[choice.location].label
            if choice.location in CATALOG
            else Path(choice.location).name
        )
        super().__init__(
            parent,
            f"Data: {name}",
            choice.options,
            data_cache.load,
            self.strips,
            [],
            lambda _: then(*self.inputs()),
        )
        self.form.offer_only(())
        self.refresh()

    def inputs(self) -> tuple[DataChoice]:
        return (replace(self._choice, options=self.form.settings),)

    def present(self, data: Dataset | None) -> None:
        self.strips.show_strips(_strips(data) if data else [])
        self.notes.setPlainText("")
        if data is None or data.source.preparation is None:
            self.offer_remedies()
            return
        if self._may_keep_colour and MADE_GREY in data.notes:
            self.form.show_settings(replace(self.form.settings, colour=True))
            self.use.setEnabled(False)  # until it has been read again
        self._may_keep_colour = False
        self.form.offer_only(data.applicable)
        self.summary.say(f"{in_words(data)} · {len(data.classes) or 'no'} classes")
        notes = [*data.notes, *data.source.preparation.in_words()]
        self.notes.setPlainText(all_notes(notes, data.skipped))
        # A table has more to say than to show.
        self.notes.setFixedHeight(theme.px(220 if len(data.shape) == 1 else 96))


def _strips(data: Dataset) -> list[Strip]:
    train = data.train
    if not data.classes:
        rows = train.subset(ROWS_SHOWN * PICTURES_IN_ROW).rows
        return [
            Strip.of_samples("", part, data.shape)
            for part in np.array_split(rows, -(-len(rows) // PICTURES_IN_ROW))
        ]
    found = (
        (name, np.flatnonzero(train.labels == i))
        for i, name in enumerate(data.classes[:ROWS_SHOWN])
    )
    return [
        Strip.of_samples(
            f"{name[:14]}\n({len(own):,})", train.rows[own[:PICTURES_IN_ROW]], data.shape
        )
        for name, own in found
        if len(own)
    ]
