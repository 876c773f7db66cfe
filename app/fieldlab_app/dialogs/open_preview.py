"""Opening data or weights: a live preview of what is read, with the options that correct it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QProgressBar, QWidget

import fieldlab
from fieldlab.core.errors import Ambiguous, explain, flag_name
from fieldlab.data.catalog import CATALOG
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab.exchange.settings import ImportSettings
from fieldlab.runs.run import AnyRun
from fieldlab.runs.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.layer import draw
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Item,
    Line,
    box,
    button,
    column,
    label,
    on_change,
    quietly,
    row,
)
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.data_panel import in_words
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.strips import Strip, Strips
from fieldlab_app.widgets.tiles import TileView

ROWS_SHOWN, PICTURES_IN_ROW = 10, 24


class ReadingDialog(QDialog):
    """Reads again, in the background, whenever an option changes."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        settings: Any,
        read: Callable[..., Any],
        picture: QWidget,
        more: list[Item],
        then: Callable[[Any], object],
        names: Sequence[str] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.reader = BackgroundValue(read)
        self.form = Form(settings, names or list(settings.specs()))
        self.form.edited.connect(self.refresh)  # at once, so that Open cannot take the old reading
        self.summary, self.bar = Line("headline"), QProgressBar(textVisible=False)
        self.question = label(wrap=True)
        self.answers = combo("answer", "Answer", "Choose how to read the file.", {}, self._answer)
        self.answers.setMinimumContentsLength(14)
        self.asking = Panel(row((self.question, 1), self.answers, margin=8), look="notice")
        self.notes = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.notes.setFixedHeight(theme.px(76))
        self.use = button("use", "Open", "Use it as shown.", self.accept, "primary")
        self.accepted.connect(lambda: then(self.reader.value))
        options = Panel(column(*more, self.form, None, margin=10))
        options.setFixedWidth(theme.px(260))
        shown = Panel(
            column(self.summary, self.bar, self.asking, (picture, 1), self.notes, margin=10)
        )
        self.setLayout(
            column(
                (row(options, (shown, 1)), 1),
                row(None, button("cancel", "Cancel", "", self.reject), self.use),
                margin=10,
            )
        )
        self.resize(980, 580)
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()

    def inputs(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def present(self, found: Any) -> None:
        raise NotImplementedError

    def offer_remedies(self) -> None:
        """After a failure, the options that its message names."""
        message = str(self.reader.error)
        self.form.offer_only([name for name in self.form.fields if flag_name(name) in message])

    def _answer(self, value: str | None) -> None:
        if value and isinstance(error := self.reader.error, Ambiguous):
            self.form.show_settings(replace(self.form.settings, **{error.option: value}))

    def refresh(self) -> None:
        reader = self.reader
        reader.want(*self.inputs(), interrupt=True)
        activity, done, total = reader.control.progress or ("Reading", 0, 0)
        self.bar.setValue(100 * done // total if total else 0)
        self._show(not reader.settled, reader.value, reader.error, activity)

    @on_change
    def _show(self, busy: bool, found: Any, error: Exception | None, activity: str) -> None:
        self.bar.setVisible(busy)
        self.use.setEnabled(not busy and found is not None)
        self.asking.setVisible(not busy and error is not None)
        if busy:
            self.summary.setText(f"{activity}…")
            return
        self.summary.setText(
            "A question" if isinstance(error, Ambiguous) else "This cannot be read"
        )
        choices = (
            error.choices
            if isinstance(error, Ambiguous) and error.option in self.form.fields
            else ()
        )
        if isinstance(error, Ambiguous) and choices:
            self.question.setText(error.problem)
        else:
            self.question.setText(with_labels(explain(error)) if error else "")
        quietly(self.answers, lambda _: self.answers.clear(), None)
        for choice in (None, *choices):
            quietly(
                self.answers, lambda value: self.answers.addItem(value or "Choose…", value), choice
            )
        self.answers.setVisible(bool(choices))
        self.present(found)
        self.notes.setVisible(bool(self.notes.toPlainText()))

    def done(self, result: int) -> None:
        self._timer.stop()
        self.reader.close()
        super().done(result)


class DataDialog(ReadingDialog):
    def __init__(
        self,
        parent: QWidget,
        data_cache: DataCache,
        choice: DataChoice,
        then: Callable[[DataChoice], object],
    ) -> None:
        self._choice, self.strips = (
            choice,
            Strips("The samples will appear here, a row for each class.", 76, 56),
        )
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
        self.form.offer_only(data.applicable)
        self.summary.setText(f"{in_words(data)} · {len(data.classes) or 'no'} classes")
        skipped = [f"Skipped {line}" for line in data.skipped[:2000]]
        lines = [*data.notes, *data.source.preparation.in_words(), *skipped]
        self.notes.setPlainText("\n".join(map(with_labels, lines)))
        # A table has more to say than to show.
        self.notes.setFixedHeight(theme.px(220 if len(data.shape) == 1 else 96))


def with_labels(note: str) -> str:
    """The notes name flags; here those are fields."""
    specs = ReadOptions.specs()
    for name in sorted(specs, key=len, reverse=True):
        note = note.replace(flag_name(name), f"“{specs[name].label}”")
    return note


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


class WeightsDialog(ReadingDialog):
    def __init__(
        self,
        parent: QWidget,
        data_cache: DataCache,
        path: Path,
        own: DataChoice,
        then: Callable[[AnyRun], object],
    ) -> None:
        self._data_cache, self._path, self._own = data_cache, path, own
        self.grid = TileView("The layer's filters will appear here.")
        names = {"": "No data"} | {name: entry.label for name, entry in CATALOG.items()}
        names.setdefault(own.location, Path(own.location).name)
        self.data = combo(
            "import_data",
            "Data",
            "With data, a dense network also gets the error preview and the refit.",
            names,
            lambda _: None,
        )
        browse = button(
            "browse",
            "Another file…",
            "Use a data file.",
            lambda: files.ask_to_open(self, "Data", self._add),
            "flat",
            "folder-open-outline",
            bare=True,
        )
        super().__init__(
            parent,
            f"Weights: {path.name}",
            ImportSettings(),
            self._read,
            self.grid,
            [box(row(label("Data"), (self.data, 1), browse))],
            then,
        )
        self.refresh()

    def _add(self, path: Path) -> None:
        self.data.addItem(path.name, str(path))
        self.data.setCurrentIndex(self.data.count() - 1)

    def _read(self, location: str, settings: ImportSettings) -> AnyRun:
        choice = self._own if location == self._own.location else DataChoice(location)
        run: AnyRun = fieldlab.import_weights(
            self._path, self._data_cache.load(choice) if location else None, settings
        )
        return run

    def inputs(self) -> tuple[str, ImportSettings]:
        return self.data.currentData(), self.form.settings

    def present(self, run: AnyRun | None) -> None:
        self.grid.set_tiles(
            draw(run.network, 0, False, run.shape, theme.colour_map).tiles if run else None
        )
        self.notes.setPlainText("\n".join(remarks(run)) if run else "")
        if run:
            network = run.network
            sizes = "-".join(map(str, (network.inputs, *(units for _, units, _ in network.shapes))))
            known = run.method.knows_activations and network.decoder
            self.summary.setText(
                f"{sizes} · {', '.join(network.activation_names)}" if known else sizes
            )
