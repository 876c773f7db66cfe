"""Exporting networks, figures, answers and commands. Files are written in the background."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtGui import QGuiApplication

import fieldlab
from fieldlab.core.errors import explain
from fieldlab.core.jobs import Job
from fieldlab.figures.charts import Subplot
from fieldlab.runs.run import AnyRun
from fieldlab_app.cli.replay import commands_for
from fieldlab_app.cli.sweeping import command_for
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.file_actions.base import FileTask
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.document import Document

NETWORK_ENDINGS = (".npz", ".safetensors", ".onnx")


@dataclass
class Exporting(FileTask):
    """The actions that write something else than a run, one file at a time."""

    def __post_init__(self) -> None:
        self.writer = BackgroundValue(_written)
        self._announced: object = None
        self._after_merging: tuple[Document, Job[AnyRun], Callable[[AnyRun], None]] | None = None
        self._after_writing: Callable[[], object] | None = None

    def poll(self) -> None:
        self._export_once_merged()
        outcome = self.writer.error or self.writer.value
        if self.writer.settled and outcome is not self._announced:
            self._announced = outcome
            self.notice.say(
                explain(outcome) if isinstance(outcome, Exception) else f"Wrote {outcome}"
            )
        if self.writer.settled and (then := self._after_writing):
            self._after_writing = None
            if self.writer.error is None:
                then()

    def _export_once_merged(self) -> None:
        if self._after_merging is None:
            return
        document, job, write = self._after_merging
        if document.job is job:
            return
        self._after_merging = None
        if job.error is None and job.latest and not job.latest.activity:
            write(job.latest)
        else:
            self.notice.say("The merge did not end, so nothing was exported.")

    def apply(self) -> None:
        from fieldlab_app.dialogs.apply import ApplyDialog

        if document := self.session.document:
            ApplyDialog(self.window, document.shown).open()

    def export(self) -> None:
        from fieldlab.exporting.formats import FORMATS, MODEL_ENDINGS

        if document := self.session.document:
            is_model = self.session.current == "network"
            endings = MODEL_ENDINGS if is_model else FORMATS
            kinds = {ending: FORMATS[ending] for ending in endings}
            files.ask_to_save(self.window, "network", kinds, partial(self._export, document))

    def _export(self, document: Any, path: Path) -> None:
        """Export the run. While τ previews a merge, ask which of the two networks is meant."""
        from fieldlab.exporting.formats import PICTURE_ENDINGS

        layer = document.index if path.suffix.lower() in PICTURE_ENDINGS else 0

        def write(run: AnyRun) -> None:
            if path.suffix.lower() == ".html":
                self._write(_page_writer(document, path, layer), path)
            else:
                self._write(lambda: fieldlab.export(run, path, layer), path)

        def merge_first() -> None:
            document.merge()
            self._after_merging = document, document.job, write

        if path.suffix.lower() in NETWORK_ENDINGS and getattr(document, "merges_something", False):
            question = "The merge on show is only a preview. Merge before exporting?"
            as_it_is = partial(write, document.shown)
            answers = "Merge first", "Don't merge"
            ask_to_keep(self.window, question, merge_first, as_it_is, answers)
        else:
            write(document.shown)

    def save_figure(self, name: str, panels: list[Subplot]) -> None:
        from fieldlab_app.dialogs.figure import FigureDialog

        FigureDialog(self.window, name, panels, self._write).open()

    def export_training(self) -> None:
        from fieldlab.exporting.formats import export_training

        if (document := self.session.document) is None:
            return
        frames = [
            run
            for run in document.timeline.frames
            if run.stages and run.shape == document.run.shape
        ]
        if len(frames) < 2:
            self.notice.say(
                "Train first: the animation is made from the timeline of the last training."
            )
            return
        networks = [(sum(stage.iterations for stage in run.stages), run.network) for run in frames]
        files.ask_to_save(
            self.window,
            "training.gif",
            {".gif": "Animation"},
            lambda path: self._write(
                lambda: export_training(networks, frames[0].shape, path), path
            ),
        )

    def copy_command(self) -> None:
        with self.explained():
            if document := self.session.document:
                line = commands_for(document.run)
            else:
                compare = self.session.state("compare")
                choice = compare.choice
                line = command_for(compare.checked_plan(), choice.location, choice.options)
            QGuiApplication.clipboard().setText(line)
            self.notice.say(f"Copied: {line}")

    def confirm(self, then: Callable[[], object]) -> None:
        """Ask whether to wait for an export that is being written, and go on unless cancelled."""
        if self.writer.settled:
            then()
            return

        def wait() -> None:
            self._after_writing = then

        question = "An export is still being written. Wait for it?"
        ask_to_keep(self.window, question, wait, then, ("Wait", "Don't wait"))

    def _write(self, write: Callable[[], None], path: Path) -> None:
        if not self.writer.settled:
            self.notice.say("The last export is still being written. Try again in a moment.")
            return
        self.notice.say(f"Writing {path.name}…")
        self.writer.want(write, path)


def _page_writer(document: Any, path: Path, layer: int) -> Callable[[], None]:
    """Return what writes a web page that opens at the window's τ, and replays its timeline."""
    run = document.shown
    tau = float(np.clip(document.layer.tau, 0, 1)) if hasattr(document, "layer") else None
    frames = list(document.timeline.frames)
    snapshots = frames if len(frames) > 1 else None
    return lambda: fieldlab.export_page(run, path, layer, tau, snapshots)


def _written(write: Callable[[], object], path: Path) -> Path:
    write()
    return path
