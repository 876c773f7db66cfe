"""What a workspace has to say: a failure with its remedies, a hint, or remarks on its run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.load import adopt
from fieldlab.errors import FieldlabError, explain
from fieldlab.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.models.desk import Desk
from fieldlab_app.models.document import Document
from fieldlab_app.widgets.basics import Changes
from fieldlab_app.widgets.notice import Notice


class DeskNotice(Notice):
    def __init__(self, desk: Desk[Any]) -> None:
        super().__init__(persistent=True)
        self._desk, self._changed, self._remarks = desk, Changes(), ""

    def refresh(self) -> None:
        desk = self._desk
        if isinstance(desk, Document) and self._changed("remarks", desk.run, desk.job):
            self._remarks = "" if desk.job else " ".join(remarks(desk.run))
        failures = (part.error for part in desk.parts() if part.settled)
        problem = next(filter(None, (desk.problem, self._lost_data, *failures)), None)
        if not self._changed("notice", problem, self._remarks, desk.hint):
            return
        if problem:
            self.say(explain(problem), self._remedies(problem))
        elif desk.hint:
            self.say(desk.hint, {"Start on it": desk.begin})
        else:
            self.say(self._remarks)

    @property
    def _lost_data(self) -> Exception | None:
        """Of the run on show, as against the data chosen for the next one."""
        return self._desk.data_problem if isinstance(self._desk, Document) else None

    def _remedies(self, problem: Exception) -> dict[str, Callable[[], object]]:
        if not isinstance(problem, MissingData):
            return {}
        ask = partial(files.ask_to_open, self, "Where is the data?", self._found)
        folder = {"Find its folder…": partial(ask, folder=True)} if self._lost_data else {}
        return {"Find the data…": ask, **folder}

    def _found(self, path: Path) -> None:
        desk, name = self._desk, self._desk.choice.location
        if isinstance(desk, Document) and desk.data_problem:
            desk.relocate_data(path)
            desk.choice = replace(desk.choice, location=str(path))
        elif name in CATALOG and CATALOG[name].shape:
            try:
                adopt(name, path)
            except FieldlabError as error:
                desk.problem = error
            else:
                desk.problem = None
                desk.chosen_data.forget()
        else:
            desk.problem, desk.choice = None, replace(desk.choice, location=str(path))
