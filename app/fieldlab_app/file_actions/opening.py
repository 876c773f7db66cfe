"""Opening a run, a sweep, a lesson, a model or data, each in its own way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fieldlab.core.foreign_models import refuse_foreign_model
from fieldlab.data.source import ReadOptions
from fieldlab.experiments import sweep_file
from fieldlab.runs.file import SUFFIX
from fieldlab.runs.run import AnyRun
from fieldlab_app.file_actions.base import FileTask
from fieldlab_app.file_actions.saving import Saving
from fieldlab_app.state import saved_runs
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.session import workspace_for


@dataclass
class Opening(FileTask):
    """The actions that open a file, which is told apart by its ending and its contents."""

    saving: Saving
    open_lesson: Callable[[Path], None] = lambda _: None

    def open(self, path: Path) -> None:
        from fieldlab.data.readers.pictures import is_picture
        from fieldlab.importing.weight_files import holds_weights

        path = path.absolute()
        session = self.session
        self.notice.say("")
        with self.explained():
            refuse_foreign_model(path)
            if path.suffix.lower() == SUFFIX:
                self.show_run(saved_runs.read(path), path)
            elif path.suffix.lower() == sweep_file.SUFFIX:
                self.saving.confirm_sweep(partial(self._show_sweep, sweep_file.open_sweep(path)))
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
            self.remember(path)

    def choose_models_data(self, choice: DataChoice | None = None) -> None:
        model = self.session.state("network")
        self._preview_weights(
            model.run, choice or model.choice, chosen=bool(choice or model.run.data)
        )

    def _preview_weights(
        self, source: Path | AnyRun, own: DataChoice, chosen: bool = False
    ) -> None:
        from fieldlab_app.dialogs.weights import WeightsDialog

        WeightsDialog(self.window, source, own, chosen, self.show_run).open()

    def preview_data(self, choice: DataChoice) -> None:
        from fieldlab_app.dialogs.open_preview import DataDialog

        state = self.session.state(self.session.current)

        is_new = choice.location != state.choice.location
        DataDialog(self.window, self.session.data_cache, choice, state.choose_data, is_new).open()

    def show_run(
        self,
        run: AnyRun,
        path: Path | None = None,
        where: str = "",
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Show a run in place of a workspace's history, after asking about unsaved work."""
        name = where or workspace_for(run)

        def show() -> None:
            document = self.session.state(name)
            document.open(run, path)
            document.history.discard_others()
            self.session.current = name
            then()

        self.saving.confirm([name], show)

    def _show_sweep(self, sweep: sweep_file.SweepResult) -> None:
        self.session.state("compare").show_sweep(sweep)
        self.session.current = "compare"
