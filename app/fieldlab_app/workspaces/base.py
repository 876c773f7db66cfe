"""The shape that every workspace has: settings left, the picture in the middle, curves right."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from fieldlab.arrays import Floats
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import adopt
from fieldlab.errors import FieldlabError, explain
from fieldlab.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.models.desk import Desk
from fieldlab_app.models.document import Document
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Changes, Item, box, button, column, label, row, tabs
from fieldlab_app.widgets.card import Card, Panel
from fieldlab_app.widgets.data_panel import DataPanel
from fieldlab_app.widgets.notice import Notice
from fieldlab_app.widgets.strips import Strip
from fieldlab_app.widgets.transport import Transport

SETTINGS_WIDTH = 232
EXAMPLES_SHOWN = 30
SECONDS_BETWEEN_REDRAWS = 0.25


def heading(text: str) -> QWidget:
    made = label(text, "title")
    made.setContentsMargins(0, 4, 0, 0)
    return made


def reconstruction_strips(data: Dataset, outputs: dict[str, Floats | None]) -> list[Strip]:
    rows = {"input": data.probe.rows} | {
        title: found for title, found in outputs.items() if found is not None
    }
    return [
        Strip.of_samples(title, values[:EXAMPLES_SHOWN], data.shape)
        for title, values in rows.items()
    ]


class Workspace(QWidget):
    wants_pin = Signal()
    wants_trim = Signal()

    def __init__(
        self, desk: Desk[Any], verb: str, more_restarts: dict[str, Callable[[], None]] | None = None
    ) -> None:
        super().__init__()
        self.desk, self.changed = desk, Changes()
        self.notice, self.data_panel = Notice(persistent=True), DataPanel(desk)
        restarts: dict[str, Callable[[], None]] = {}
        if isinstance(desk, Document):
            restarts = {
                "Restart with the same seed": desk.restart,
                "Restart with a new seed": lambda: desk.restart(new_seed=True),
            }
        self.transport = Transport(desk, verb, restarts | (more_restarts or {}))
        self.tools: list[QWidget] = []
        if isinstance(desk, Document):
            self.undo = button(
                "undo",
                "Undo",
                "Go back to the run before the last change.",
                desk.undo,
                "flat",
                "undo",
                bare=True,
            )
            self.redo = button(
                "redo", "Redo", "Bring back what was undone.", desk.redo, "flat", "redo", bare=True
            )
            pin = button(
                "pin",
                "Pin",
                "Pin this run, to see it beside others in Compare.",
                self.wants_pin.emit,
                "flat",
                "pin-outline",
                bare=True,
            )
            self.tools = [self.undo, self.redo, pin]
        self.toolbar = box(row((self.transport, 1), *self.tools, spacing=2))

    def lay_out(self, settings: list[Item], middle: list[Item], right: list[Item]) -> None:
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        inner = column(heading("Data"), self.data_panel, *settings, None, spacing=4)
        inner.setContentsMargins(10, 2, 8, 6)
        self.scroller.setWidget(box(inner))
        self.settings_panel = Panel(column(self.scroller, margin=1), "settings")
        self.settings_panel.setFixedWidth(theme.px(SETTINGS_WIDTH))
        self.side_column = column(*right)
        self.side = box(self.side_column, "side")
        self.side.setMinimumWidth(theme.px(300) if not theme.presenting else 340)
        self.setLayout(
            row(self.settings_panel, (box(column(self.notice, *middle)), 69), (self.side, 31))
        )
        for card in self.findChildren(Card):
            card.failed.connect(self.complain)

    def closer_look(self, pages: dict[str, QWidget]) -> Card:
        self.closer_pages = QStackedWidget()
        for page in pages.values():
            self.closer_pages.addWidget(page)

        def turn(index: int) -> None:
            self.desk.closer = index
            self.closer_pages.setCurrentIndex(index)

        was = self.desk.closer
        self.closer_tabs = tabs("closer", "A closer look", list(pages), turn)
        self.closer_tabs.setCurrentIndex(was)
        return Card("closer_look", [self.closer_tabs, None], (self.closer_pages, 1))

    def nudge(self, direction: int) -> None:
        """Move the workspace's main slider, from the keyboard."""

    def pace(self, part: str) -> bool:
        """Whether a costly view may redraw now. While training, the cores have better uses."""
        return not self.desk.running or self.changed(
            f"pace {part}", int(time.monotonic() / SECONDS_BETWEEN_REDRAWS)
        )

    def complain(self, error: Exception) -> None:
        self.desk.problem = error

    def refresh(self) -> None:
        desk = self.desk
        self.transport.refresh()
        self.data_panel.refresh()
        problems = [desk.problem, desk.chosen_data.error if desk.chosen_data.settled else None]
        notes: list[str] = []
        if isinstance(desk, Document):
            self.undo.setEnabled(bool(desk.undos))
            self.redo.setEnabled(bool(desk.redos))
            problems.insert(1, desk.data_problem)
            if self.changed("remarks", desk.run, desk.job):
                self._notes = [] if desk.job else remarks(desk.run)
            notes = self._notes
        failed = (
            part.error
            for part in desk.parts()
            if part.settled and part.error and part is not desk.chosen_data
        )
        problem = next((p for p in (*problems, *failed) if p), None)
        if not self.changed("notice", problem, notes, desk.hint):
            return
        if desk.hint and not problem:
            self.notice.say(desk.hint, {"Start on it": desk.begin})
        else:
            self.notice.say(
                explain(problem) if problem else " ".join(notes), self._remedies(problem)
            )

    def _remedies(self, problem: Exception | None) -> dict[str, Callable[[], object]]:
        if not isinstance(problem, MissingData):
            return {}
        return {
            "Find the data…": lambda: files.ask_to_open(self, "Where is the data?", self._found)
        } | (
            {
                "Find its folder…": lambda: files.ask_to_open(
                    self, "Where is the data?", self._found, folder=True
                )
            }
            if isinstance(self.desk, Document) and self.desk.data_problem
            else {}
        )

    def _found(self, path: Path) -> None:
        desk, name = self.desk, self.desk.choice.location
        if isinstance(desk, Document) and desk.data_problem:
            desk.relocate_data(path)
            desk.choice = replace(desk.choice, location=str(path))
        elif name in CATALOG and CATALOG[name].shape:
            try:
                adopt(name, path)
            except FieldlabError as error:
                desk.problem = error
            else:
                desk.problem = None
                desk.chosen_data.retry()
        else:
            desk.problem, desk.choice = None, replace(desk.choice, location=str(path))
