"""Choosing the data, with a glimpse of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from fieldlab.data.catalog import CATALOG
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, label, on_change, quietly, row
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.strips import Strip, Strips


def in_words(data: Dataset) -> str:
    size = "×".join(map(str, data.shape)) if len(data.shape) > 1 else f"{data.inputs} values"
    return f"{len(data.train):,} + {len(data.test):,} test · {size}"


class DataPanel(QWidget):
    """The data panel shows the data for the next run. Its menu, `names`, is in the top bar."""

    wants_file = Signal()
    wants_options = Signal()

    def __init__(self, state: WorkspaceState[Any]) -> None:
        super().__init__()
        self._state = state
        self._own: dict[str, DataChoice] = {}  # the user's files, as each was last read
        names = {
            name: entry.label + (" (download)" if entry.address else "")
            for name, entry in CATALOG.items()
        }
        self.names = combo(
            "data",
            "Data",
            "The images to learn from. Files can also be dropped on the window.",
            names | {"": "Your own data…"},
            self._choose,
        )
        self.names.setFixedWidth(theme.px(150))  # the workspace puts it in the window's top bar
        options = button(
            "data_options",
            "Data options",
            "See the data, and change how it is read.",
            self.wants_options.emit,
            "flat",
            "tune",
            bare=True,
        )
        self.glimpse = Strips(title_width=0)
        self.size_line = label(look="muted")
        self.glimpse.setFixedHeight(theme.px(30))
        self.form = Form(state.choice.options, ["samples"])
        self.form.edited.connect(self._limit)
        self.setLayout(
            column(
                self.glimpse,
                row((self.size_line, 1), options, spacing=2),
                self.form,
                spacing=3,
            )
        )

    def _choose(self, location: str) -> None:
        choice = self._state.choice
        if location:
            samples = None if choice.for_growth else choice.options.samples
            options = ReadOptions(samples=samples)
            chosen = replace(choice, location=location, options=options)
            self._state.choose_data(self._own.get(location, chosen))
        else:
            quietly(self.names, self.names.setCurrentIndex, self.names.findData(choice.location))
            self.wants_file.emit()

    def _limit(self, options: ReadOptions) -> None:
        self._state.choice = replace(self._state.choice, options=options)

    def refresh(self) -> None:
        loading = self._state.chosen_data
        self._show_choice(self._state.choice)
        _, done, total = loading.control.progress or ("", 0, 0)
        waiting = f"Loading… {100 * done // total}%" if total else "Loading…"
        self._show_data(loading.value, "Not available" if loading.settled else waiting)

    @on_change
    def _show_choice(self, choice: DataChoice) -> None:
        if choice.location not in CATALOG:
            self._own[choice.location] = choice
        with QSignalBlocker(self.names):
            if self.names.findData(choice.location) < 0:
                place = self.names.count() - 1
                self.names.insertItem(place, Path(choice.location).name, choice.location)
            self.names.setCurrentIndex(self.names.findData(choice.location))
        self.form.show_settings(choice.options)

    @on_change
    def _show_data(self, data: Dataset | None, placeholder: str) -> None:
        self.glimpse.say(placeholder)
        strips = [Strip.of_samples("", data.train.subset(10).rows, data.shape)] if data else []
        self.glimpse.show_strips(strips)
        self.size_line.setText(in_words(data) if data else " ")
