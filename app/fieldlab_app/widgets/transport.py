"""Train, pause, step, stop and restart, with the progress and the timeline."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QMenu, QProgressBar, QWidget

from fieldlab_app.state import saved_runs
from fieldlab_app.state.document import Document
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import Changes, Line, button, described, quietly, row, set_tip
from fieldlab_app.widgets.sliders import Slider


def status_of(state: WorkspaceState[Any]) -> str:
    if isinstance(state, Document) and (past := state.scrubbed):
        return f"Looking back: {past.activity or 'the end'}, {past.progress[0]}/{past.progress[1]}"
    if state.job:
        activity, done, total = state.job.status
        count = f" {100 * done // total}%" if total > 100_000 else f" {done}/{total}" * bool(total)
        seconds = ""
        if isinstance(state, Document) and state.job.latest:
            seconds = f" · {max(state.run.seconds - state.seconds_before, 0):.0f} s"
        return f"{'' if state.running else 'Paused · '}{activity or 'Working'}{count}{seconds}"
    if not isinstance(state, Document):
        return ""
    run = state.run
    if run.activity:
        return f"Stopped · {run.activity} {run.progress[0]}/{run.progress[1]}"
    if saved_runs.is_saved(run) and not state.path:
        return "A trained example"
    name = state.path.name if state.path and saved_runs.is_saved(run) else "Not saved"
    return f"{name} · trained in {run.seconds:.1f} s" if run.seconds else name


class Transport(QWidget):
    def __init__(
        self, state: WorkspaceState[Any], verb: str, restarts: dict[str, Callable[[], None]]
    ) -> None:
        super().__init__()
        self._state, self._verb, self._changed = state, verb, Changes()
        self.play = button(
            "train",
            verb,
            "Start afresh with the settings on the left; pause; go on (Space).",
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
            bare=True,
        )
        self.menu = QMenu(self)
        for text, action in restarts.items():
            self.menu.addAction(text, action)
        self.status, self.bar = Line(), QProgressBar(textVisible=False)
        self.timeline = described(Slider(), "timeline", "Timeline", "Drag back through training.")
        if isinstance(state, Document):
            self.timeline.valueChanged.connect(state.scrub)
        for gauge in (self.bar, self.timeline):
            gauge.setFixedWidth(theme.px(150))
        self.setLayout(
            row(
                self.play,
                self.step,
                self.stop,
                self.restart,
                self.bar,
                self.timeline,
                (self.status, 1),
            )
        )
        self.restart.setVisible(bool(restarts))

    def _offer_restarts(self) -> None:
        self.menu.popup(self.restart.mapToGlobal(self.restart.rect().bottomLeft()))

    def refresh(self) -> None:
        state = self._state
        frames = len(state.timeline.frames) if isinstance(state, Document) else 0
        if self._changed("state", state.job is None, state.running, frames > 2):
            self.play.setText("Pause" if state.running else "Resume" if state.job else self._verb)
            self.play.setIcon(icon("pause" if state.running else "play", theme.card))
            self.stop.setEnabled(state.job is not None)
            self.bar.setVisible(state.running)
            self.timeline.setVisible(frames > 2 and not state.running)
        if self._changed("status", status := status_of(state)):
            self.status.setText(status)
            set_tip(self.status, status)
            _, done, total = state.job.status if state.job else ("", 0, 0)
            self.bar.setValue(100 * done // total if total else 0)
        if isinstance(state, Document) and self._changed("timeline", frames, state.scrubbed):
            past = state.scrubbed
            quietly(self.timeline, self.timeline.setMaximum, frames)
            quietly(
                self.timeline,
                self.timeline.setValue,
                state.timeline.frames.index(past) if past in state.timeline.frames else frames,
            )
