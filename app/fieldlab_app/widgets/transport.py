"""Train, pause, step, stop and restart, with the progress and the timeline."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QMenu, QProgressBar, QWidget

from fieldlab_app.models.desk import Desk
from fieldlab_app.models.document import Document
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import Changes, Line, button, described, quietly, row, set_tip
from fieldlab_app.widgets.sliders import Slider


def status_of(desk: Desk[Any]) -> str:
    if isinstance(desk, Document) and (past := desk.scrubbed):
        return f"Looking back: {past.activity or 'the end'}, {past.progress[0]}/{past.progress[1]}"
    if desk.job:
        activity, done, total = desk.job.status
        count = f" {100 * done // total}%" if total > 100_000 else f" {done}/{total}" * bool(total)
        seconds = ""
        if isinstance(desk, Document) and desk.job.latest:
            seconds = f" · {max(desk.run.seconds - desk.seconds_before, 0):.0f} s"
        return f"{'' if desk.running else 'Paused · '}{activity or 'Working'}{count}{seconds}"
    if not isinstance(desk, Document):
        return ""
    run = desk.run
    if run.activity:
        return f"Stopped · {run.activity} {run.progress[0]}/{run.progress[1]}"
    if desk.is_stored(run) and not desk.path:
        return "A trained example"
    name = desk.path.name if desk.path and desk.is_stored(run) else "Not saved"
    return f"{name} · trained in {run.seconds:.1f} s" if run.seconds else name


class Transport(QWidget):
    def __init__(self, desk: Desk[Any], verb: str, restarts: dict[str, Callable[[], None]]) -> None:
        super().__init__()
        self._desk, self._verb, self._changed = desk, verb, Changes()
        self.play = button(
            "train",
            verb,
            "Start afresh with the settings on the left; pause; go on (Space).",
            desk.play_or_pause,
            "primary",
            "play",
        )
        self.play.setMinimumWidth(theme.px(92))
        self.step = button(
            "one_step",
            "Step",
            "Take one step, and pause (S).",
            desk.step,
            symbol="skip-next",
            bare=True,
        )
        self.stop = button(
            "stop",
            "Stop",
            "Stop, and keep what has been learnt (Esc).",
            desk.stop,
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
        if isinstance(desk, Document):
            self.timeline.valueChanged.connect(desk.scrub)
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
        desk = self._desk
        frames = len(desk.timeline.frames) if isinstance(desk, Document) else 0
        if self._changed("state", desk.job is None, desk.running, frames > 2):
            self.play.setText("Pause" if desk.running else "Resume" if desk.job else self._verb)
            self.play.setIcon(icon("pause" if desk.running else "play", theme.card))
            self.stop.setEnabled(desk.job is not None)
            self.bar.setVisible(desk.running)
            self.timeline.setVisible(frames > 2 and not desk.running)
        if self._changed("status", status := status_of(desk)):
            self.status.setText(status)
            set_tip(self.status, status)
            _, done, total = desk.job.status if desk.job else ("", 0, 0)
            self.bar.setValue(100 * done // total if total else 0)
        if isinstance(desk, Document) and self._changed("timeline", frames, desk.scrubbed):
            past = desk.scrubbed
            quietly(self.timeline, self.timeline.setMaximum, frames)
            quietly(
                self.timeline,
                self.timeline.setValue,
                desk.timeline.frames.index(past) if past in desk.timeline.frames else frames,
            )
