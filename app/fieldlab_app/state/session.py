"""All that the window is working on."""

import time
from pathlib import Path
from typing import Any

from fieldlab.runs.run import AnyRun
from fieldlab_app.state import saved_runs
from fieldlab_app.state.classify import ClassifyModel
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.document import Document
from fieldlab_app.state.examples import example
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.recovery import Autosave
from fieldlab_app.state.workspace import WorkspaceState

WORKSPACES = ("merge", "grow", "classify", "compare", "network")
SECONDS_BETWEEN_AUTOSAVES = 3.0


def workspace_for(run: AnyRun) -> str:
    if run.graphs:
        return "network"
    trimmed = any(stage.merged for stage in run.stages) and run.growth
    return run.method.name if run.method.name in WORKSPACES and not trimmed else "merge"


class Session:
    """The states of all workspaces, each made when it is first wanted."""

    def __init__(self) -> None:
        self.data_cache = DataCache()
        self.autosave = Autosave()
        self.states: dict[str, WorkspaceState[Any]] = {}
        self.current = WORKSPACES[0]
        self.in_lesson = False
        self.keeps_seeds = False  # as a lesson does, for runs that must be repeatable
        self._chosen: DataChoice | None = None  # the data that the user chose last
        self._saved_at = time.monotonic()

    def state(self, name: str) -> Any:
        if name not in self.states:
            made = self.states[name] = self._make(name)
            if self._chosen and made.trains and not self.in_lesson:
                made.follow_data(self._chosen)
        return self.states[name]

    def _make(self, name: str) -> WorkspaceState[Any]:
        if name == "network":
            from fieldlab_app.state.network import NetworkModel  # onnxruntime would slow the launch

            return NetworkModel(self.data_cache, example(name))
        if name != "compare":
            return {"merge": MergeModel, "grow": GrowModel, "classify": ClassifyModel}[name](
                self.data_cache, example(name)
            )
        compare = CompareModel(
            self.data_cache, lambda: {name: state.choice for name, state in self.documents.items()}
        )
        for pinned in ("merge", "small", "classify"):
            compare.pin(example(pinned))
        return compare

    @property
    def documents(self) -> dict[str, Document]:
        return {name: state for name, state in self.states.items() if isinstance(state, Document)}

    @property
    def document(self) -> Document | None:
        """Return the workspace on show, if it works on a run."""
        return self.documents.get(self.current)

    @property
    def unsaved(self) -> dict[str, list[AnyRun]]:
        """Return the runs that closing would lose, by workspace."""
        found = {name: document.history.unsaved_runs for name, document in self.documents.items()}
        known = [run for runs in found.values() for run in runs]
        found["compare"] = [
            run for run in self._pinned if not saved_runs.is_saved(run) and run not in known
        ]
        return {name: runs for name, runs in found.items() if runs}

    @property
    def inputs(self) -> set[str]:
        """Return the files and folders that anything open was made from, or is about to be."""
        runs = [entry.run for state in self.documents.values() for entry in state.history.entries]
        places = {place for run in (*runs, *self._pinned) for place in run.inputs}
        chosen = {state.choice.location for state in self.states.values()}
        if "compare" in self.states and (sweep := self.state("compare").sweep):
            places.update(sweep.inputs)
        return places | {place for place in chosen if Path(place).is_absolute()}

    @property
    def _pinned(self) -> list[AnyRun]:
        return [pin.run for pin in self.state("compare").pins] if "compare" in self.states else []

    def _share_data(self) -> None:
        """Pass newly chosen data on to the other workspaces. A lesson's data stays where it is."""
        for chooser in self.states.values():
            chosen = chooser.newly_chosen
            chooser.newly_chosen = None
            if chosen and not self.in_lesson:
                self._chosen = chosen
                for state in self.states.values():
                    if state.trains and state is not chooser:
                        state.follow_data(chosen)

    def poll(self, colour_map: str) -> None:
        self._share_data()
        for document in self.documents.values():
            if document.trains:
                document.lock_seed(self.in_lesson or self.keeps_seeds)
        for name, state in self.states.items():
            state.colour_map = colour_map
            if name == self.current:
                state.poll()
            else:
                state.collect()
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_AUTOSAVES:
            self._saved_at = time.monotonic()
            self.autosave.keep(self.unsaved)

    def close(self, keep_unsaved: bool = False) -> None:
        """Stop all work. With `keep_unsaved`, the next start offers back what was not saved."""
        for state in self.states.values():
            state.close()
        self.autosave.close(self.unsaved if keep_unsaved else {})
