"""All that the window is working on."""

import time
from functools import cache
from typing import Any

from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.file import SUFFIX, open_run
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.classify import ClassifyModel
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.recovery import Autosave
from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_assets import EXAMPLES

WORKSPACES = ("merge", "grow", "classify", "compare")
SECONDS_BETWEEN_AUTOSAVES = 3.0


@cache
def example(name: str) -> AnyRun:
    return open_run(EXAMPLES / f"{name}{SUFFIX}")


def workspace_for(run: AnyRun) -> str:
    if isinstance(run.settings, ClassifySettings):
        return "classify"
    trimmed = any(stage.merged for stage in run.stages)
    return "grow" if isinstance(run.settings, GrowSettings) and not trimmed else "merge"


class Session:
    """A workspace's model is made when it is first wanted."""

    def __init__(self) -> None:
        self.data_cache, self.autosave = DataCache(), Autosave()
        self.states: dict[str, WorkspaceState[Any]] = {}
        self.current, self._saved_at = WORKSPACES[0], time.monotonic()

    def state(self, name: str) -> Any:
        if name not in self.states:
            self.states[name] = self._make(name)
        return self.states[name]

    def _make(self, name: str) -> WorkspaceState[Any]:
        if name != "compare":
            return {"merge": MergeModel, "grow": GrowModel, "classify": ClassifyModel}[name](
                self.data_cache, example(name)
            )
        compare = CompareModel(self.data_cache)
        for pinned in ("merge", "small", "classify"):
            compare.pin(example(pinned), stored=True)
        return compare

    @property
    def documents(self) -> dict[str, Document]:
        return {name: state for name, state in self.states.items() if isinstance(state, Document)}

    @property
    def unsaved(self) -> dict[str, AnyRun]:
        runs = {name: d.unsaved_run for name, d in self.documents.items() if d.unsaved_run}
        pins = self.state("compare").pins if "compare" in self.states else ()
        stored = [
            pin
            for pin in pins
            if not pin.stored and not any(d.is_stored(pin.run) for d in self.documents.values())
        ]
        return runs | {
            f"pin{i}": pin.run for i, pin in enumerate(stored, 1) if pin.run not in runs.values()
        }

    def poll(self, colour_map: str) -> None:
        for name, state in self.states.items():
            state.colour_map = colour_map
            if name == self.current:
                state.poll()
            else:
                state.collect()
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_AUTOSAVES:
            self._saved_at = time.monotonic()
            self.autosave.keep(self.unsaved)

    def close(self) -> None:
        for state in self.states.values():
            state.close()
        self.autosave.close()
