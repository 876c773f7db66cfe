"""What a workspace has to say: a failure with its remedies, a hint, or remarks on its run."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fieldlab.core.errors import explain
from fieldlab.data.catalog import MissingData
from fieldlab.runs.run import AnyRun
from fieldlab.runs.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.widgets.basics import on_change
from fieldlab_app.widgets.form import with_labels
from fieldlab_app.widgets.notice import Notice


class WorkspaceNotice(Notice):
    def __init__(self, state: WorkspaceState[Any]) -> None:
        super().__init__(persistent=True)
        self._state = state

    def refresh(self) -> None:
        state = self._state
        self._show(state.failure, state.hint, self._remarks(state.finished_run))

    @on_change
    def _remarks(self, run: AnyRun | None) -> str:
        return with_labels(" ".join(remarks(run))) if run else ""

    @on_change
    def _show(self, problem: Exception | None, hint: str, remarks: str) -> None:
        if problem:
            self.say(with_labels(explain(problem)), self._remedies(problem))
        elif hint:
            self.say(hint, {"Start on it": self._state.begin})
        else:
            self.say(remarks, self._suggestions())

    def _suggestions(self) -> dict[str, Callable[[], object]]:
        state = self._state
        run = state.finished_run
        if isinstance(state, MergeModel) and run and run.method.explains_little(run):
            return {"Train for faithful pictures": state.train_faithfully}
        return {}

    def _remedies(self, problem: Exception) -> dict[str, Callable[[], object]]:
        if not isinstance(problem, MissingData):
            return {}
        ask = partial(files.ask_to_open, self, "Where is the data?", self._state.point_at_data)
        folder = {"Find its folder…": partial(ask, folder=True)} if self._state.data_problem else {}
        return {"Find the data…": ask, **folder}
