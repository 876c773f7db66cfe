"""The shape that every workspace has: a large picture, two side panels, and settings on demand."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QScrollArea, QSizePolicy, QWidget

from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab_app.state.document import Document
from fieldlab_app.state.replay import PACES
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    column,
    described,
    label,
    on_change,
    quietly,
    row,
    show_if,
)
from fieldlab_app.widgets.card import Card, Panel
from fieldlab_app.widgets.card_view import CardView
from fieldlab_app.widgets.charts import TrainingCurves
from fieldlab_app.widgets.columns import Columns
from fieldlab_app.widgets.data_panel import DataPanel
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.named_bars import ColumnKey
from fieldlab_app.widgets.pages import Page, PagedCard
from fieldlab_app.widgets.strips import Strip
from fieldlab_app.widgets.transport import Transport
from fieldlab_app.widgets.workspace_notice import WorkspaceNotice

SETTINGS_WIDTH = 232
SIDE_WIDTH = 284
THREE_COLUMNS_WIDTH = 1000
ROOMY_BAR = 700
EXAMPLES_SHOWN = 30
SECONDS_BETWEEN_REDRAWS = 0.15


def heading(text: str) -> QWidget:
    made = label(text, "title")
    made.setContentsMargins(0, 4, 0, 0)
    return made


def reconstruction_strips(data: Dataset, outputs: dict[str, Floats | None]) -> list[Strip]:
    rows = {"original": data.probe.rows} | {
        title: found for title, found in outputs.items() if found is not None
    }
    return [
        Strip.of_samples(title, values[:EXAMPLES_SHOWN], data.shape)
        for title, values in rows.items()
    ]


class Workspace(QWidget):
    """A workspace is the view of one state, with a part of the top bar that goes with it."""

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
        self.notice_box = box(column(self.notice))  # the window floats it over the main picture
        self.data_panel = DataPanel(state)
        self.transport = Transport(state, verb, restarts or {})
        self.tools = row((self.transport, 1))
        self.toolbar = box(self.tools)
        self.toolbar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        tip = "Open or shut the settings. A dot marks any that is not at its default."
        self.settings_button = button(
            "open_settings", "Settings", tip, self._toggle_settings, symbol="tune"
        )
        self.settings_button.setCheckable(True)
        self.of_the_run = row(self.transport.restart)
        self.of_training = column(spacing=4)
        self._paged: dict[str, PagedCard] = {}

    def lay_out(self, settings: list[Item], middle: list[Item], right: list[Item]) -> None:
        """Put the parts in their three columns. The settings stay shut until they are asked for."""
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        data: list[Item] = [heading("Data"), self.data_panel] if self.state.trains else []
        if data:
            self.transport.before_play.addWidget(self.data_panel.names)
        else:  # unseen, but they must go when the view does
            for unused in (self.data_panel, self.data_panel.names):
                unused.setParent(self)
                unused.hide()
        inner = column(self.of_the_run, self.of_training, *data, *settings, None, spacing=4)
        inner.setContentsMargins(10, 8, 8, 6)
        self.scroller.setWidget(box(inner))
        self.transport.restart.setVisible(bool(self.transport.menu.actions()))
        self.settings_panel = Panel(column(self.scroller, margin=1), "settings")
        self.settings_panel.setMinimumWidth(theme.px(SETTINGS_WIDTH))
        self.tools.addWidget(self.settings_button)
        self.side = box(column(*right), "side")
        self.side.setMinimumWidth(theme.px(SIDE_WIDTH))
        self.middle = box(column(*middle))
        self.columns = Columns(self.state, self.settings_panel, self.middle, self.side)
        self.setLayout(row(self.columns))
        self._forms = self.settings_panel.findChildren(Form)
        self._side_cards = self.side.findChildren(Card)
        for card in self.findChildren(Card):
            card.failed.connect(self.complain)
            card.wants_room.connect(partial(self.columns.toggle, card))
            card.wants_figure.connect(partial(self.wants_figure.emit, card.objectName()))

    @property
    def main_picture(self) -> QWidget:
        """Return the widget over whose foot the notices float."""
        return self.middle

    def closer_look(self, *pages: Page) -> PagedCard:
        """Return the upper side panel, whose pages show pictures."""
        self.closer = PagedCard("closer", pages, partial(self._turn_page, "closer"))
        self._paged["closer"] = self.closer
        return self.closer

    def plots(self, *pages: Page) -> PagedCard:
        """Return the lower side panel, whose pages show plots."""
        self.plot = PagedCard("plots", pages, partial(self._turn_page, "plot"))
        self._paged["plot"] = self.plot
        return self.plot

    def _turn_page(self, panel: str, title: str) -> None:
        setattr(self.state, panel, title)
        self._paged[panel].show_page(title)

    def _toggle_settings(self) -> None:
        self.state.settings_open = self.settings_panel.isHidden()
        self.settings_panel.setProperty("lesson", "")
        self._show_panels()

    def _show_panels(self) -> None:
        for panel, card in self._paged.items():
            card.show_page(getattr(self.state, panel))
        show_if(self.settings_panel, self.state.settings_open)
        is_open = not self.settings_panel.isHidden()
        is_crowded = is_open and self.width() < theme.px(THREE_COLUMNS_WIDTH)
        is_enlarged = self.columns.enlarged in self._side_cards
        has_cards = any(not card.isHidden() for card in self._side_cards)
        show_if(self.side, has_cards and (is_enlarged or not is_crowded))
        self._share_columns(is_open, self.side.isHidden())
        is_changed = bool(self.changed_settings())
        self._show_settings_button(is_open, is_changed, self.is_bar_roomy)
        if self.state.trains:
            show_if(self.data_panel.names, True)

    def changed_settings(self) -> set[str]:
        """Return the names of the settings that the user has moved from their defaults."""
        return {name for form in self._forms for name in form.changed}

    @property
    def is_bar_roomy(self) -> bool:
        """Return whether the top bar has room for words on all of its buttons."""
        return self.toolbar.width() > theme.px(ROOMY_BAR)

    @on_change
    def _share_columns(self, *which_are_shown: bool) -> None:
        self.columns.share()

    @on_change
    def _show_settings_button(self, is_open: bool, is_changed: bool, is_roomy: bool) -> None:
        self.settings_button.setChecked(is_open)
        words = "Settings" if is_roomy else ""
        self.settings_button.setText(f"{words} •".strip() if is_changed else words)

    def complain(self, error: Exception) -> None:
        self.state.problem = error

    def refresh(self) -> None:
        self.transport.refresh()
        if self.state.trains:
            self.data_panel.refresh()
        self.notice.refresh()
        self._show_panels()

    def redraw(self) -> None:
        """Refresh the view. The window calls this on every frame."""
        self.refresh()
        self.transport.fit(self.optional_tools())

    def optional_tools(self) -> list[QWidget]:
        """Return the controls that leave a crowded top bar, with the least needed first."""
        return [self.data_panel.names, self.transport.step, self.transport.bar]

    @property
    def is_working(self) -> bool:
        return self.state.job is not None

    def stop(self) -> None:
        """Stop whatever is under way, as the user has asked."""
        self.state.stop()

    def paste_image(self) -> None:
        """Send the clipboard's image through the network, in a workspace that can."""


class DocumentWorkspace(Workspace):
    """A workspace that works on one run, and so has Undo, a timeline and a pin."""

    curves: TrainingCurves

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
        self.pin = button("pin", "Pin", tip, self.wants_pin.emit, symbol="pin-outline")
        self.of_the_run.addWidget(self.pin)
        tip = "Watch the training again, slowly where the filters change most."
        self.replay = button("replay", "Replay", tip, document.replay_or_pause, symbol="replay")
        self.transport.beside_play.addWidget(self.replay)
        if document.trains:
            self._add_pace_and_noise()

    def _add_pace_and_noise(self) -> None:
        document = self._document
        paces = {name: pace.label for name, pace in PACES.items()}
        tip = "Slow down training and Replay, to watch the filters form. The result is the same."
        self.pace = combo("pace", "Pace", tip, paces, partial(setattr, document, "pace"))
        title = "Start from new noise each time"
        tip = "Each training draws a new seed, which the run records. Typing a seed turns this off."
        self.new_noise = described(QCheckBox("New noise each time"), "new_noise", title, tip)
        self.new_noise.toggled.connect(partial(setattr, document, "new_noise"))
        self.of_training.addLayout(row(label("Pace"), (self.pace, 1)))
        self.of_training.addWidget(self.new_noise)

    def changed_settings(self) -> set[str]:
        changed = super().changed_settings()
        if self._document.trains and self._document.new_noise:
            changed.discard("seed")
        if self._document.pace != Document.pace:
            changed.add("pace")
        return changed

    def _tool(self, name: str, tip: str, action: Callable[[], None]) -> QWidget:
        made = button(name, name.capitalize(), tip, action, "flat", name, bare=True)
        self.transport.before_play.addWidget(made)
        return made

    def refresh(self) -> None:
        super().refresh()
        document = self._document
        frames = document.timeline.frames
        place = frames.index(document.scrubbed) if document.scrubbed in frames else len(frames)
        self.transport.show_timeline(len(frames), place, document.running)
        self.column_key.show_names(document.shown.input_names)
        show_if(self.replay, document.can_replay)
        self._show_replay(document.replaying)
        if document.trains:
            quietly(self.pace, self.pace.setCurrentIndex, self.pace.findData(document.pace))
            quietly(self.new_noise, self.new_noise.setChecked, document.new_noise)
            show_if(self.new_noise, not document.seed_is_locked)
        history = document.history
        for tool, entries in ((self.undo, history.undos), (self.redo, history.redos)):
            tool.setEnabled(bool(entries))
            show_if(tool, bool(entries))

    def optional_tools(self) -> list[QWidget]:
        of_history = [self.redo, self.undo, self.transport.timeline, self.replay]
        return [*super().optional_tools(), *of_history]

    def redraw(self) -> None:
        super().redraw()
        # Clusters would change again before a glide ended, and leave the cards in a heap.
        if self._document.is_changing:
            for cards in self.findChildren(CardView):
                cards.glide.stop()

    @on_change
    def _show_replay(self, is_playing: bool) -> None:
        self.replay.setText("Pause" if is_playing else "Replay")
        self.replay.setIcon(icon("pause" if is_playing else "replay"))

    def refresh_curves(self) -> None:
        """Redraw the curves, but only a few times a second while training needs the cores."""
        now = time.monotonic()
        if not self.state.running or now - self._curves_drawn_at > SECONDS_BETWEEN_REDRAWS:
            self._curves_drawn_at = now
            self.curves.refresh(self._document.drawn)
