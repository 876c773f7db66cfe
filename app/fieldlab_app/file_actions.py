"""Opening, saving and exporting, and never dropping work without asking."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

import fieldlab
from fieldlab.core.errors import FieldlabError, explain
from fieldlab.core.foreign_models import refuse_foreign_model
from fieldlab.core.jobs import Job
from fieldlab.core.text import counted
from fieldlab.data.source import ReadOptions
from fieldlab.experiments import sweep_file
from fieldlab.figures.charts import Subplot
from fieldlab.methods import open_run
from fieldlab.runs.file import SUFFIX
from fieldlab.runs.run import AnyRun
from fieldlab_app.cli.replay import commands_for
from fieldlab_app.cli.sweeping import command_for
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.state import recovery, saved_runs
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.compare import SWEEP_ENDINGS
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.document import Document
from fieldlab_app.state.session import Session, workspace_for
from fieldlab_app.widgets.notice import Notice

MOST_RECENT = 8
NETWORK_ENDINGS = (".npz", ".safetensors", ".onnx")


class FileActions:
    def __init__(
        self, window: QWidget, session: Session, notice: Notice, memory: QSettings
    ) -> None:
        self._window = window
        self._session = session
        self._notice = notice
        self._memory = memory
        self.open_lesson: Callable[[Path], None] = lambda _: None
        self.writer = BackgroundValue(lambda write, path: (write(), path)[1])
        self.recovery_notice = Notice(persistent=True)
        self._announced: object = None
        self._autosave_failed = False
        self._after_merging: tuple[Document, Job[AnyRun], Callable[[AnyRun], None]] | None = None
        self._after_writing: Callable[[], object] | None = None

    @property
    def document(self) -> Document | None:
        return self._session.documents.get(self._session.current)

    @property
    def recent(self) -> list[str]:
        return [name for name in str(self._memory.value("recent", "")).split("\n") if name]

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (FieldlabError, MemoryError, OSError) as error:
            self._notice.say(explain(error))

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
            self._notice.say("The merge did not end, so nothing was exported.")

    def poll(self) -> None:
        self._export_once_merged()
        outcome = self.writer.error or self.writer.value
        failure = self._session.autosave.writer.error
        if self.writer.settled and outcome is not self._announced:
            self._announced = outcome
            self._notice.say(
                explain(outcome) if isinstance(outcome, Exception) else f"Wrote {outcome}"
            )
        if self.writer.settled and (then := self._after_writing):
            self._after_writing = None
            if self.writer.error is None:
                then()
        if failure and not self._autosave_failed:  # in its own place, to hide no other message
            self.recovery_notice.say(f"Autosave is not working. {explain(failure)}")
        if self._session.autosave.writer.settled:
            self._autosave_failed = failure is not None

    def open(self, path: Path) -> None:
        from fieldlab.data.readers.pictures import is_picture
        from fieldlab.importing.weight_files import holds_weights

        path = path.absolute()
        session = self._session
        self._notice.say("")
        with self.explained():
            refuse_foreign_model(path)
            if path.suffix.lower() == SUFFIX:
                self.show_run(saved_runs.read(path), path)
            elif path.suffix.lower() == sweep_file.SUFFIX:
                self._confirm_sweep(partial(self._show_sweep, sweep_file.open_sweep(path)))
            elif path.suffix.lower() == ".lesson":
                self.open_lesson(path)
            elif holds_weights(path):
                self._preview_weights(path, session.state("merge").choice)
            elif session.current == "network" and is_picture(path):
                session.state("network").show_picture(path)
            elif session.current == "network":
                self.choose_models_data(DataChoice(str(path)))
            else:
                self.preview_data(
                    replace(
                        session.state(session.current).choice,
                        location=str(path),
                        options=ReadOptions(),
                    )
                )
            self._remember(path)

    def choose_models_data(self, choice: DataChoice | None = None) -> None:
        model = self._session.state("network")
        self._preview_weights(
            model.run, choice or model.choice, chosen=bool(choice or model.run.data)
        )

    def _preview_weights(
        self, source: Path | AnyRun, own: DataChoice, chosen: bool = False
    ) -> None:
        from fieldlab_app.dialogs.weights import WeightsDialog

        WeightsDialog(self._window, source, own, chosen, self.show_run).open()

    def preview_data(self, choice: DataChoice) -> None:
        from fieldlab_app.dialogs.open_preview import DataDialog

        state = self._session.state(self._session.current)

        def use(chosen: DataChoice) -> None:
            state.choice = chosen
            state.problem = None
            state.hint = "Your data is chosen. What is on show is still the earlier run."

        DataDialog(self._window, self._session.data_cache, choice, use).open()

    def show_run(
        self,
        run: AnyRun,
        path: Path | None = None,
        where: str = "",
        then: Callable[[], object] = lambda: None,
    ) -> None:
        name = where or workspace_for(run)

        def show() -> None:
            self._session.state(name).open(run, path)
            self._session.current = name
            then()

        self.confirm([name], show)

    def _show_sweep(self, sweep: sweep_file.SweepResult) -> None:
        self._session.state("compare").show_sweep(sweep)
        self._session.current = "compare"

    def save(self, ask: bool = False) -> None:
        if document := self.document:
            path = None if ask else document.path
            self._save(self._session.current, lambda: [document.run], lambda: None, path)
        else:
            self._save_sweep(lambda: None)

    def apply(self) -> None:
        from fieldlab_app.dialogs.apply import ApplyDialog

        if document := self.document:
            ApplyDialog(self._window, document.shown).open()

    def export(self) -> None:
        from fieldlab.exporting.formats import FORMATS, MODEL_ENDINGS

        if document := self.document:
            is_model = bool(document.shown.graphs)
            endings = MODEL_ENDINGS if is_model else FORMATS
            kinds = {ending: FORMATS[ending] for ending in endings}
            files.ask_to_save(self._window, "network", kinds, partial(self._export, document))

    def _export(self, document: Any, path: Path) -> None:
        """While τ previews a merge, either network may be the one that is meant."""
        from fieldlab.exporting.formats import PICTURE_ENDINGS

        layer = document.index if path.suffix.lower() in PICTURE_ENDINGS else 0

        def write(run: AnyRun) -> None:
            self._write(lambda: fieldlab.export(run, path, layer), path)

        def merge_first() -> None:
            document.merge()
            self._after_merging = document, document.job, write

        if path.suffix.lower() in NETWORK_ENDINGS and getattr(document, "merges_something", False):
            question = "The merge on show is only a preview. Merge before exporting?"
            as_it_is = partial(write, document.shown)
            answers = "Merge first", "Don't merge"
            ask_to_keep(self._window, question, merge_first, as_it_is, answers)
        else:
            write(document.shown)

    def save_figure(self, name: str, panels: list[Subplot]) -> None:
        from fieldlab_app.dialogs.figure import FigureDialog

        FigureDialog(self._window, name, panels, self._write).open()

    def export_training(self) -> None:
        from fieldlab.exporting.formats import export_training

        if (document := self.document) is None:
            return
        frames = [
            run
            for run in document.timeline.frames
            if run.stages and run.shape == document.run.shape
        ]
        if len(frames) < 2:
            self._notice.say(
                "Train first: the animation is made from the timeline of the last training."
            )
            return
        networks = [(sum(stage.iterations for stage in run.stages), run.network) for run in frames]
        files.ask_to_save(
            self._window,
            "training.gif",
            {".gif": "Animation"},
            lambda path: self._write(
                lambda: export_training(networks, frames[0].shape, path), path
            ),
        )

    def copy_command(self) -> None:
        with self.explained():
            if document := self.document:
                line = commands_for(document.run)
            else:
                compare = self._session.state("compare")
                choice = compare.choice
                line = command_for(compare.checked_plan(), choice.location, choice.options)
            QGuiApplication.clipboard().setText(line)
            self._notice.say(f"Copied: {line}")

    def offer_recovery(self) -> None:
        if not (found := recovery.abandoned()):
            self.recovery_notice.say("")
            return

        def discard() -> None:
            for path in found:
                path.unlink(missing_ok=True)
            self.offer_recovery()

        def recover() -> None:
            for path in found:
                with self.explained():
                    run = open_run(path)
                    self._session.current = workspace_for(run)
                    self._session.state(self._session.current).open(run, undoable=True)
                    self._session.autosave.adopt(path, self._session.unsaved)
            self.offer_recovery()

        earlier = " Undo will reach the earlier ones." * (len(found) > 1)
        self.recovery_notice.say(
            f"Fieldlab did not close properly, and has kept {counted(len(found), 'unsaved run')}."
            + earlier,
            {"Recover": recover, "Discard": discard},
        )

    @property
    def has_work_at_stake(self) -> bool:
        return bool(self._session.unsaved) or self._sweep_at_stake or not self.writer.settled

    @property
    def _sweep_at_stake(self) -> bool:
        return (
            "compare" in self._session.states and self._session.state("compare").has_unsaved_sweep
        )

    def confirm_closing(self, then: Callable[[], object]) -> None:
        """Ask about the runs, then a sweep, then an export; go on unless that is cancelled."""
        ask_of_export = partial(self._confirm_export, then)
        self.confirm(list(self._session.unsaved), partial(self._confirm_sweep, ask_of_export))

    def confirm(self, names: list[str], then: Callable[[], object]) -> None:
        """Ask about each of these workspaces' unsaved runs in turn, and go on unless cancelled."""
        unsaved = self._session.unsaved
        if not (waiting := [name for name in names if name in unsaved]):
            then()
            return
        name = waiting[0]
        go_on = partial(self.confirm, waiting[1:], then)

        def latest() -> list[AnyRun]:  # it may have trained on while the question stood
            return self._session.unsaved.get(name, unsaved[name])

        question = _question(name, unsaved[name], self._session.documents.get(name))
        ask_to_keep(self._window, question, lambda: self._save(name, latest, go_on, None), go_on)

    def _confirm_sweep(self, then: Callable[[], object]) -> None:
        if not self._sweep_at_stake:
            then()
            return
        state = "is still running" if self._session.state("compare").job else "is not saved"
        save = partial(self._save_sweep, then)
        ask_to_keep(self._window, f"The sweep in Compare {state}. Save it?", save, then)

    def _save_sweep(self, then: Callable[[], object]) -> None:
        def write(path: Path) -> None:
            with self.explained():
                self._session.state("compare").save_sweep(path)
                self._notice.say(f"Wrote {path}")
                then()

        files.ask_to_save(self._window, "compare", SWEEP_ENDINGS, write)

    def _confirm_export(self, then: Callable[[], object]) -> None:
        if self.writer.settled:
            then()
            return

        def wait() -> None:
            self._after_writing = then

        question = "An export is still being written. Wait for it?"
        ask_to_keep(self._window, question, wait, then, ("Wait", "Don't wait"))

    def _save(
        self,
        name: str,
        runs: Callable[[], list[AnyRun]],
        then: Callable[[], object],
        path: Path | None,
    ) -> None:
        """The first run goes to the file that is chosen, and any others beside it."""

        def write(chosen: Path) -> None:
            path = chosen
            if chosen.suffix.lower() != SUFFIX:  # the dialog has not asked about this name
                path = _unused(chosen.with_name(chosen.name + SUFFIX))
            document = self._session.documents.get(name)
            try:
                for number, run in enumerate(runs()):
                    target = _unused(path) if number else path
                    if document:
                        document.save(target, run)
                    else:
                        saved_runs.write(run, target)
            except Exception as error:
                self._notice.say(f"The run was not saved. {explain(error)}")
                return
            self._notice.say("")
            self._remember(path)
            then()

        if path:
            write(path)
        else:
            files.ask_to_save(self._window, f"{name}{SUFFIX}", {SUFFIX: "Fieldlab run"}, write)

    def _write(self, write: Callable[[], None], path: Path) -> None:
        if not self.writer.settled:
            self._notice.say("The last export is still being written. Try again in a moment.")
            return
        self._notice.say(f"Writing {path.name}…")
        self.writer.want(write, path)

    def _remember(self, path: Path) -> None:
        self._memory.setValue(
            "recent", "\n".join(list(dict.fromkeys([str(path), *self.recent]))[:MOST_RECENT])
        )


def _question(name: str, runs: list[AnyRun], document: Document | None) -> str:
    if len(runs) > 1:
        where = f"in {name.capitalize()} and its Undo" if document else "pinned in Compare"
        return f"{len(runs)} runs {where} are not saved. Save them, under numbered names?"
    if document is None:
        return "The run pinned in Compare is not saved. Save it?"
    if runs[0] is document.run:
        return f"The run in {name.capitalize()} is not saved. Save it?"
    return f"A run that Undo or Redo holds in {name.capitalize()} is not saved. Save it?"


def _unused(path: Path) -> Path:
    """The name, with a number added if it is taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())
