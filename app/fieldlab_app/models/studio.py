"""All that the window is working on."""

import time
from functools import cache
from typing import Any

from fieldlab.classify_settings import ClassifySettings
from fieldlab.growth.settings import GrowSettings
from fieldlab.run import AnyRun
from fieldlab.runfile import SUFFIX, open_run
from fieldlab_app.models.classify import ClassifyModel
from fieldlab_app.models.compare import CompareModel
from fieldlab_app.models.desk import Desk
from fieldlab_app.models.document import Document
from fieldlab_app.models.grow import GrowModel
from fieldlab_app.models.library import Library
from fieldlab_app.models.merge import MergeModel
from fieldlab_app.models.recovery import Autosave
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


class Studio:
    """A workspace's model is made when it is first wanted."""

    def __init__(self) -> None:
        self.library, self.autosave = Library(), Autosave()
        self.desks: dict[str, Desk[Any]] = {}
        self.current, self._saved_at = WORKSPACES[0], time.monotonic()

    def desk(self, name: str) -> Any:
        if name not in self.desks:
            self.desks[name] = self._make(name)
        return self.desks[name]

    def _make(self, name: str) -> Desk[Any]:
        if name != "compare":
            return {"merge": MergeModel, "grow": GrowModel, "classify": ClassifyModel}[name](
                self.library, example(name)
            )
        compare = CompareModel(self.library)
        for pinned in ("merge", "small", "classify"):
            compare.pin(example(pinned), stored=True)
        return compare

    @property
    def documents(self) -> dict[str, Document]:
        return {name: desk for name, desk in self.desks.items() if isinstance(desk, Document)}

    @property
    def unsaved(self) -> dict[str, AnyRun]:
        runs = {name: d.unsaved_run for name, d in self.documents.items() if d.unsaved_run}
        pins = self.desk("compare").pins if "compare" in self.desks else ()
        stored = [
            pin
            for pin in pins
            if not pin.stored and not any(d.is_stored(pin.run) for d in self.documents.values())
        ]
        return runs | {
            f"pin{i}": pin.run for i, pin in enumerate(stored, 1) if pin.run not in runs.values()
        }

    def poll(self, colour_map: str) -> None:
        for name, desk in self.desks.items():
            desk.colour_map = colour_map
            if name == self.current:
                desk.poll()
            else:
                desk.collect()
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_AUTOSAVES:
            self._saved_at = time.monotonic()
            self.autosave.keep(self.unsaved)

    def close(self) -> None:
        for desk in self.desks.values():
            desk.close()
        self.autosave.close()
