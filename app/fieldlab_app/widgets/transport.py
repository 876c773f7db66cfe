"""Train, pause, step, stop and restart, with the progress and the timeline."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QProgressBar, QWidget

from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import (
    Line,
    button,
    described,
    is_wanted,
    on_change,
    quietly,
    row,
    set_tip,
    show_if,
)
from fieldlab_app.widgets.sliders import Slider

GAP = 6
LEAST_STATUS_WIDTH = 60


class Transport(QWidget):
    """The transport is the part of the top bar that starts, stops and follows the work."""

    def __init__(
        self, state: WorkspaceState[Any], verb: str, restarts: dict[str, Callable[[], None]]
    ) -> None:
        super().__init__()
        self._state = state
        self._verb = verb
        self.play = button(
            "train",
            verb,
            "Start afresh, pause, or go on (Space).",
            state.play_or_pause,
            "primary",
            "play",
        )
        self.play.setMinimumWidth(theme.px(92))
        self.step = button(
            "one_step",
            "Step",
            "Take one step, and pause (S).",
            state.step,
            symbol="skip-next",
            bare=True,
        )
        self.stop = button(
            "stop",
            "Stop",
            "Stop, and keep what has been learnt (Esc).",
            state.stop,
            symbol="stop",
            bare=True,
        )
        self.restart = button(
            "restart",
            "Restart",
            "Start again, with the same seed or a new one.",
            self._offer_restarts,
            symbol="restart",
        )
        self.menu = QMenu(self)
        for text, action in restarts.items():
            self.menu.addAction(text, action)
        self.status = Line("muted")
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.bar = QProgressBar(textVisible=False)
        self.timeline = described(Slider(), "timeline", "Timeline", "Drag back through training.")
        for gauge in (self.bar, self.timeline):
            gauge.setFixedWidth(theme.px(100))
            gauge.hide()
        self.before_play = row()
        self.beside_play = row()  # on its left, so that Pause is where Train was
        self.setLayout(
            row(
                (self.status, 1),
                self.bar,
                self.timeline,
                self.step,
                self.stop,
                self.before_play,
                self.beside_play,
                self.play,
            )
        )

    def _offer_restarts(self) -> None:
        self.menu.popup(self.restart.mapToGlobal(self.restart.rect().bottomLeft()))

    def refresh(self) -> None:
        state = self._state
        self._show_buttons(state.job is not None, state.running)
        self._show_status(state.status)
        for while_working in (self.step, self.stop):
            show_if(while_working, state.job is not None)

    @on_change
    def _show_buttons(self, has_job: bool, running: bool) -> None:
        idle = "Resume" if has_job else self._verb
        self.play.setText("Pause" if running else idle)
        self.play.setIcon(icon("pause" if running else "play", theme.card))
        self.stop.setEnabled(has_job)
        show_if(self.bar, running)

    @on_change
    def _show_status(self, status: str) -> None:
        self.status.setText(status)
        set_tip(self.status, status)
        _, done, total = self._state.job.status if self._state.job else ("", 0, 0)
        self.bar.setValue(100 * done // total if total else 0)

    def show_timeline(self, frames: int, place: int, running: bool) -> None:
        show_if(self.timeline, frames > 2 and not running)
        quietly(self.timeline, self.timeline.setMaximum, frames)
        quietly(self.timeline, self.timeline.setValue, place)

    def fit(self, optional: Sequence[QWidget]) -> None:
        """Put away the first of these controls, and the next, until the rest have room."""
        parts = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        widths = {
            part: max(part.sizeHint().width(), part.minimumWidth()) + GAP
            for part in parts
            if not part.isWindow() and (part.property("wants_room") or not part.isHidden())
        }
        widths[self.status] = theme.px(LEAST_STATUS_WIDTH) if self._state.job else 0
        excess = sum(widths.values()) - self.width()
        for part in filter(widths.__contains__, optional):
            is_put_away = excess > 0 and not is_wanted(part)
            excess -= widths[part] if is_put_away else 0
            part.setProperty("put_away", is_put_away)
            part.setHidden(is_put_away)
