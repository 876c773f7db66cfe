"""Saving runs and sweeps, and asking before unsaved work is dropped."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fieldlab.core.errors import explain
from fieldlab.runs.file import SUFFIX
from fieldlab.runs.run import AnyRun
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.file_actions.base import FileTask
from fieldlab_app.state import saved_runs
from fieldlab_app.state.compare import SWEEP_ENDINGS
from fieldlab_app.state.document import Document


class Saving(FileTask):
    """The actions that save a run or a sweep, and the questions that lead to them."""

    def save(self, ask: bool = False) -> None:
        if document := self.session.document:
            path = None if ask else document.entry.path
            self._save(self.session.current, lambda: [document.run], lambda: None, path)
        else:
            self._save_sweep(lambda: None)

    @property
    def sweep_at_stake(self) -> bool:
        return "compare" in self.session.states and self.session.state("compare").has_unsaved_sweep

    def confirm(self, names: list[str], then: Callable[[], object]) -> None:
        """Ask about each of these workspaces' unsaved runs in turn, and go on unless cancelled."""
        unsaved = self.session.unsaved
        if not (waiting := [name for name in names if name in unsaved]):
            then()
            return
        name = waiting[0]
        go_on = partial(self.confirm, waiting[1:], then)

        def latest() -> list[AnyRun]:  # it may have trained on while the question stood
            return self.session.unsaved.get(name, unsaved[name])

        question = _question(name, unsaved[name], self.session.documents.get(name))
        ask_to_keep(self.window, question, lambda: self._save(name, latest, go_on, None), go_on)

    def confirm_sweep(self, then: Callable[[], object]) -> None:
        if not self.sweep_at_stake:
            then()
            return
        state = "is still running" if self.session.state("compare").job else "is not saved"
        save = partial(self._save_sweep, then)
        ask_to_keep(self.window, f"The sweep in Compare {state}. Save it?", save, then)

    def _save_sweep(self, then: Callable[[], object]) -> None:
        def write(path: Path) -> None:
            with self.explained():
                self.session.state("compare").save_sweep(path)
                self.notice.say(f"Wrote {path}")
                then()

        files.ask_to_save(self.window, "compare", SWEEP_ENDINGS, write)

    def _save(
        self,
        name: str,
        runs: Callable[[], list[AnyRun]],
        then: Callable[[], object],
        path: Path | None,
    ) -> None:
        """Write the first run to `path`, or to a file that is asked for, and others beside it."""

        def write(chosen: Path) -> None:
            path = chosen
            if chosen.suffix.lower() != SUFFIX:  # the dialog has not asked about this name
                path = _unused(chosen.with_name(chosen.name + SUFFIX))
            document = self.session.documents.get(name)
            try:
                for number, run in enumerate(runs()):
                    target = _unused(path) if number else path
                    if document:
                        document.history.save(run, target)
                    else:
                        saved_runs.write(run, target)
            except Exception as error:
                self.notice.say(f"The run was not saved. {explain(error)}")
                return
            self.notice.say("")
            self.remember(path)
            then()

        if path:
            write(path)
        else:
            files.ask_to_save(self.window, f"{name}{SUFFIX}", {SUFFIX: "Fieldlab run"}, write)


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
    """Return the path, with a number added if it is taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())
