"""The shape that every workspace has: settings left, the picture in the middle, curves right."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab_app.state.document import Document
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Changes, Item, box, button, column, label, row, tabs
from fieldlab_app.widgets.card import Card, Panel
from fieldlab_app.widgets.charts import TrainingCurves
from fieldlab_app.widgets.data_panel import DataPanel
from fieldlab_app.widgets.named_bars import ColumnKey
from fieldlab_app.widgets.strips import Strip, Strips
from fieldlab_app.widgets.transport import Transport
from fieldlab_app.widgets.workspace_notice import WorkspaceNotice

SETTINGS_WIDTH = 232
EXAMPLES_SHOWN = 30
SECONDS_BETWEEN_REDRAWS = 0.5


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
        self,
        state: WorkspaceState[Any],
        verb: str,
        more_restarts: dict[str, Callable[[], None]] | None = None,
    ) -> None:
        super().__init__()
        self.state, self.changed = state, Changes()
        self.notice, self.data_panel = WorkspaceNotice(state), DataPanel(state)
        restarts: dict[str, Callable[[], None]] = {}
        if isinstance(state, Document):
            restarts = {
                "Restart with the same seed": state.restart,
                "Restart with a new seed": lambda: state.restart(new_seed=True),
            }
        self.transport = Transport(state, verb, restarts | (more_restarts or {}))
        self.column_key = ColumnKey()
        self.tools: list[QWidget] = []
        if isinstance(state, Document):
            self.undo = button(
                "undo",
                "Undo",
                "Go back to the run before the last change.",
                state.undo,
                "flat",
                "undo",
                bare=True,
            )
            self.redo = button(
                "redo", "Redo", "Bring back what was undone.", state.redo, "flat", "redo", bare=True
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

    def training_row(
        self, title: str, curves: str, images: Strips, rival_tip: str, rival: Callable[[], None]
    ) -> QWidget:
        """The curves, which say `curves` while empty, beside the test images."""
        self.curves, self.reconstructions = TrainingCurves(curves), images
        self.rival = button("rival", "Add rival", rival_tip, rival, "flat", "plus")
        training = Card("training", [label(title, "title"), None, self.rival], (self.curves, 1))
        tests = Card("reconstructions", "Test images", (images, 1))
        return box(row((training, 6), (tests, 5)), "below")

    def closer_look(self, pages: dict[str, QWidget]) -> Card:
        self.closer_pages = QStackedWidget()
        for page in pages.values():
            self.closer_pages.addWidget(page)

        def turn(index: int) -> None:
            self.state.closer = index
            self.closer_pages.setCurrentIndex(index)

        was = self.state.closer
        self.closer_tabs = tabs("closer", "A closer look", list(pages), turn)
        self.closer_tabs.setCurrentIndex(was)
        return Card("closer_look", [self.closer_tabs, None], (self.closer_pages, 1))

    def pace(self, part: str) -> bool:
        """Whether a costly view may redraw now. While training, the cores have better uses."""
        return not self.state.running or self.changed(
            f"pace {part}", int(time.monotonic() / SECONDS_BETWEEN_REDRAWS)
        )

    def complain(self, error: Exception) -> None:
        self.state.problem = error

    def refresh(self) -> None:
        state = self.state
        self.transport.refresh()
        self.data_panel.refresh()
        self.notice.refresh()
        if isinstance(state, Document):
            self.column_key.show_names(state.shown.input_names)
            self.undo.setEnabled(bool(state.undos))
            self.redo.setEnabled(bool(state.redos))
