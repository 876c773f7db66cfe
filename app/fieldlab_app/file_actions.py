"""Opening, saving and exporting, and never dropping work without asking."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

import fieldlab
from fieldlab.core.errors import FieldlabError, explain
from fieldlab.data.source import ReadOptions
from fieldlab.runs.file import SUFFIX, open_run, save_run
from fieldlab.runs.run import AnyRun
from fieldlab_app.cli.replay import commands_for
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.state import recovery
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.document import Document
from fieldlab_app.state.session import Session, workspace_for
from fieldlab_app.widgets.notice import Notice

MOST_RECENT = 8


class FileActions:
    def __init__(
        self, window: QWidget, session: Session, notice: Notice, memory: QSettings
    ) -> None:
        self._window, self._session, self._notice, self._memory = window, session, notice, memory
        self.open_lesson: Callable[[Path], None] = lambda _: None
        self.writer = BackgroundValue(lambda write, path: (write(), path)[1])
        self.recovery_notice = Notice(persistent=True)
        self._announced: object = None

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
        except (FieldlabError, MemoryError) as error:
            self._notice.say(explain(error))

    def poll(self) -> None:
        outcome = self.writer.error or self.writer.value
        failure = self._session.autosave.writer.error
        if self.writer.settled and outcome is not self._announced:
            self._announced = outcome
            self._notice.say(
                explain(outcome) if isinstance(outcome, Exception) else f"Wrote {outcome}"
            )
        elif failure and not self._notice.text.text().startswith("Autosave"):
            self._notice.say(f"Autosave is not working. {explain(failure)}")

    def open(self, path: Path) -> None:
        from fieldlab.exchange.weight_files import holds_weights
        from fieldlab_app.dialogs.open_preview import WeightsDialog

        path, session = path.absolute(), self._session
        self._notice.say("")
        with self.explained():
            if path.suffix.lower() == SUFFIX:
                self.show_run(open_run(path), path)
            elif path.suffix.lower() == ".lesson":
                self.open_lesson(path)
            elif holds_weights(path):
                own = session.state("merge").choice
                WeightsDialog(
                    self._window,
                    session.data_cache,
                    path,
                    own,
                    lambda run: self.show_run(run, stored=False),
                ).open()
            else:
                self.preview_data(
                    replace(
                        session.state(session.current).choice,
                        location=str(path),
                        options=ReadOptions(),
                    )
                )
            self._remember(path)

    def preview_data(self, choice: DataChoice) -> None:
        from fieldlab_app.dialogs.open_preview import DataDialog

        state = self._session.state(self._session.current)

        def use(chosen: DataChoice) -> None:
            state.choice, state.problem = chosen, None
            state.hint = "Your data is chosen. What is on show is still the earlier run."

        DataDialog(self._window, self._session.data_cache, choice, use).open()

    def show_run(
        self,
        run: AnyRun,
        path: Path | None = None,
        stored: bool = True,
        where: str = "",
        then: Callable[[], object] = lambda: None,
    ) -> None:
        name = where or workspace_for(run)

        def show() -> None:
            self._session.state(name).open(run, path, stored)
            self._session.current = name
            then()

        self.confirm([name], show)

    def save(self, ask: bool = False) -> None:
        if document := self.document:
            self._save(
                self._session.current, document.run, lambda: None, None if ask else document.path
            )

    def export(self) -> None:
        from fieldlab.exchange.export import FORMATS

        if document := self.document:
            run, layer = document.shown, getattr(document, "index", 0)
            files.ask_to_save(
                self._window,
                "network",
                FORMATS,
                lambda path: self._write(lambda: fieldlab.export(run, path, layer), path),
            )

    def export_training(self) -> None:
        from fieldlab.exchange.export import export_training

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
        if document := self.document:
            QGuiApplication.clipboard().setText(line := commands_for(document.run))
            self._notice.say(f"Copied: {line}")

    def offer_recovery(self) -> None:
        if not (found := recovery.abandoned()):
            self.recovery_notice.say("")
            return
        path = found[0]

        def discard() -> None:
            path.unlink(missing_ok=True)
            self.offer_recovery()

        def kept() -> None:
            self._session.autosave.adopt(path, self._session.unsaved)
            self.offer_recovery()

        def recover() -> None:
            with self.explained():
                self.show_run(open_run(path), stored=False, then=kept)

        self.recovery_notice.say(
            "Fieldlab did not close properly, and has kept work that was not saved.",
            {"Recover": recover, "Discard": discard},
        )

    def confirm(self, names: list[str], then: Callable[[], object]) -> None:
        """Ask about each of these workspaces' unsaved runs in turn, and go on unless cancelled."""
        unsaved = self._session.unsaved
        if not (waiting := [name for name in names if name in unsaved]):
            then()
            return
        name, go_on = waiting[0], partial(self.confirm, waiting[1:], then)
        where = "pinned in Compare" if name.startswith("pin") else f"in {name.capitalize()}"
        if (document := self._session.documents.get(name)) and unsaved[name] is not document.run:
            where = f"that you undid {where}"

        def save() -> None:  # it may have trained on while the question stood
            self._save(name, self._session.unsaved.get(name, unsaved[name]), go_on, None)

        ask_to_keep(self._window, f"The run {where} is not saved. Save it?", save, go_on)

    def _save(self, name: str, run: AnyRun, then: Callable[[], object], path: Path | None) -> None:
        def write(path: Path) -> None:
            path = path if path.suffix.lower() == SUFFIX else path.with_name(path.name + SUFFIX)
            with self.explained():
                document = self._session.documents.get(name)
                document.save(path, run) if document else save_run(run, path)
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
