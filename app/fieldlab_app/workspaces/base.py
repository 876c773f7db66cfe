"""The shape that every workspace has: settings left, the picture in the middle, curves right."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget, QWidget

from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab_app.state.document import Document
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Item, box, button, column, label, on_change, row, tabs
from fieldlab_app.widgets.card import Card, Panel
from fieldlab_app.widgets.charts import TrainingCurves
from fieldlab_app.widgets.columns import Columns
from fieldlab_app.widgets.data_panel import DataPanel
from fieldlab_app.widgets.named_bars import ColumnKey
from fieldlab_app.widgets.strips import Strip, Strips
from fieldlab_app.widgets.transport import Transport
from fieldlab_app.widgets.workspace_notice import WorkspaceNotice

SETTINGS_WIDTH = 232
SIDE_WIDTH = 250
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
    wants_figure = Signal(str, list)  # a name, and the panels
    wants_model = Signal()
    wants_export = Signal()

    def __init__(
        self,
        state: WorkspaceState[Any],
        verb: str,
        restarts: dict[str, Callable[[], None]] | None = None,
    ) -> None:
        super().__init__()
        self.state = state
        self.notice = WorkspaceNotice(state)
        self.data_panel = DataPanel(state)
        self.transport = Transport(state, verb, restarts or {})
        self.tools = row((self.transport, 1), spacing=2)
        self.toolbar = box(self.tools)

    def lay_out(self, settings: list[Item], middle: list[Item], right: list[Item]) -> None:
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        data: list[Item] = [heading("Data"), self.data_panel] if self.state.trains else []
        if not data:  # unseen, but it must go when the view does
            self.data_panel.setParent(self)
            self.data_panel.hide()
        inner = column(*data, *settings, None, spacing=4)
        inner.setContentsMargins(10, 2, 8, 6)
        self.scroller.setWidget(box(inner))
        self.settings_panel = Panel(column(self.scroller, margin=1), "settings")
        self.settings_panel.setMinimumWidth(theme.px(SETTINGS_WIDTH))
        self.side_column = column(*right)
        self.side = box(self.side_column, "side")
        self.side.setMinimumWidth(theme.px(SIDE_WIDTH))
        self.columns = Columns(
            self.state, self.settings_panel, box(column(self.notice, *middle)), self.side
        )
        self.setLayout(row(self.columns))
        for card in self.findChildren(Card):
            card.failed.connect(self.complain)
            card.wants_room.connect(partial(self.columns.toggle, card))
            card.wants_figure.connect(partial(self.wants_figure.emit, card.objectName()))

    def training_row(
        self, title: str, curves: str, images: Strips, rival_tip: str, rival: Callable[[], None]
    ) -> QWidget:
        """Return a row of the training curves and the test images. `curves` is their empty text."""
        self.curves = TrainingCurves(curves)
        self.reconstructions = images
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

    def share_room(self, tree: Card, closer_is_in_use: bool) -> None:
        """Show two of the three side panels while presenting, since the type is large."""
        if theme.presenting and not self.columns.enlarged:
            # A lesson may have hidden the other two, and then nothing need give way.
            is_crowded = any(card.isVisible() for card in self.side.findChildren(Card, "trade"))
            self._share_room(tree, closer_is_in_use and self.closer_tabs.isVisible(), is_crowded)

    @on_change
    def _share_room(self, tree: Card, closer_is_in_use: bool, is_crowded: bool) -> None:
        shows_closer = closer_is_in_use or not is_crowded
        self.closer_pages.setVisible(shows_closer)
        self.side_column.setStretch(2, 44 if shows_closer else 0)
        if is_crowded:
            tree.setVisible(not closer_is_in_use)

    def complain(self, error: Exception) -> None:
        self.state.problem = error

    def refresh(self) -> None:
        self.transport.refresh()
        if self.state.trains:
            self.data_panel.refresh()
        self.notice.refresh()

    def paste_image(self) -> None:
        """Send the clipboard's image through the network, in a workspace that can."""


class DocumentWorkspace(Workspace):
    """A workspace that works on one run, and so has Undo, a timeline and a pin."""

    def __init__(
        self, document: Document, verb: str, restarts: dict[str, Callable[[], None]] | None = None
    ) -> None:
        seeds: dict[str, Callable[[], None]] = {
            "Restart with the same seed": document.restart,
            "Restart with a new seed": lambda: document.restart(new_seed=True),
        }
        super().__init__(document, verb, seeds | (restarts or {}) if document.trains else {})
        self._document = document
        self._curves_drawn_at = 0.0
        self.column_key = ColumnKey()
        self.transport.timeline.valueChanged.connect(document.scrub)
        self.undo = self._tool("undo", "Go back to the run before the last change.", document.undo)
        self.redo = self._tool("redo", "Bring back what was undone.", document.redo)
        tip = "Pin this run, to see it beside others in Compare."
        self.pin = self._tool("pin", tip, self.wants_pin.emit, "pin-outline")

    def _tool(self, name: str, tip: str, action: Callable[[], None], symbol: str = "") -> QWidget:
        made = button(name, name.capitalize(), tip, action, "flat", symbol or name, bare=True)
        self.tools.addWidget(made)
        return made

    def refresh(self) -> None:
        super().refresh()
        document = self._document
        frames = document.timeline.frames
        place = frames.index(document.scrubbed) if document.scrubbed in frames else len(frames)
        self.transport.show_timeline(len(frames), place, document.running)
        self.column_key.show_names(document.shown.input_names)
        self.undo.setEnabled(bool(document.history.undos))
        self.redo.setEnabled(bool(document.history.redos))

    def refresh_curves(self) -> None:
        """Redraw the curves, but only twice a second while training needs the cores."""
        now = time.monotonic()
        if not self.state.running or now - self._curves_drawn_at > SECONDS_BETWEEN_REDRAWS:
            self._curves_drawn_at = now
            self.curves.refresh(self._document.shown)
