"""What a workspace has to say: a failure with its remedies, a hint, or remarks on its run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fieldlab.core.errors import FieldlabError, explain
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.load import adopt
from fieldlab.runs.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.state.document import Document
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.widgets.basics import Changes
from fieldlab_app.widgets.notice import Notice


class WorkspaceNotice(Notice):
    def __init__(self, state: WorkspaceState[Any]) -> None:
        super().__init__(persistent=True)
        self._state, self._changed, self._remarks = state, Changes(), ""

    def refresh(self) -> None:
        state = self._state
        if isinstance(state, Document) and self._changed("remarks", state.run, state.job):
            self._remarks = "" if state.job else " ".join(remarks(state.run))
        failures = (part.error for part in state.parts() if part.settled)
        problem = next(filter(None, (state.problem, self._lost_data, *failures)), None)
        if not self._changed("notice", problem, self._remarks, state.hint):
            return
        if problem:
            self.say(explain(problem), self._remedies(problem))
        elif state.hint:
            self.say(state.hint, {"Start on it": state.begin})
        else:
            self.say(self._remarks)

    @property
    def _lost_data(self) -> Exception | None:
        """Of the run on show, as against the data chosen for the next one."""
        return self._state.data_problem if isinstance(self._state, Document) else None

    def _remedies(self, problem: Exception) -> dict[str, Callable[[], object]]:
        if not isinstance(problem, MissingData):
            return {}
        ask = partial(files.ask_to_open, self, "Where is the data?", self._found)
        folder = {"Find its folder…": partial(ask, folder=True)} if self._lost_data else {}
        return {"Find the data…": ask, **folder}

    def _found(self, path: Path) -> None:
        state, name = self._state, self._state.choice.location
        if isinstance(state, Document) and state.data_problem:
            state.relocate_data(path)
            state.choice = replace(state.choice, location=str(path))
        elif name in CATALOG and CATALOG[name].shape:
            try:
                adopt(name, path)
            except FieldlabError as error:
                state.problem = error
            else:
                state.problem = None
                state.chosen_data.forget()
        else:
            state.problem, state.choice = None, replace(state.choice, location=str(path))
