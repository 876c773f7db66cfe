"""A workspace's state at one moment, so that a lesson can return to it. No Qt is here."""

from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.data.source import DataSource
from fieldlab_app.state.document import Document
from fieldlab_app.state.session import Session

# The attributes of a workspace's model that are kept, where it has them.
WORK = ("run", "timeline", "edits")
FORM_PREFIXES = {"settings": "", "merging": "merging_", "budget": ""}  # of their controls' names
FORMS = (*FORM_PREFIXES, "choice")
LOOK = (
    "cuts",
    "index",
    "view",
    "scrubbed",
    "picked",
    "sketch",
    "sample",
    "picture",
    "explained_class",
    "node",
    "cell",
)
OF_LAYERS = ("selection", "decoder")

# These controls make a new run.
JOBS = ("train", "merge", "auto", "smallest", "rival", "threshold")
CUTTERS = (
    *("tau", "keep", "merge_next", "merge_back"),
    *(f"{name}_{layer}" for name in ("tau", "keep") for layer in range(1, 10)),
)
# What each control changes.
EFFECTS = {
    **dict.fromkeys(JOBS, (*WORK, "scrubbed")),
    **dict.fromkeys(CUTTERS, ("cuts", "picked")),
    **dict.fromkeys(("select", "second", "grid"), ("selection", "node")),
    **dict.fromkeys(("silence", "join"), ("picked",)),
    **dict.fromkeys(("sketch_sample", "sketch_clear", "next_image"), ("sketch", "sample")),
    **dict.fromkeys(("merge", "auto", "smallest"), (*WORK, "cuts", "scrubbed")),
    "view": ("view",),
    "closer": ("closer",),
    "filters_of": ("index", "decoder"),
    "timeline": ("scrubbed",),
    "layer": ("index", "selection"),
    "next_picture": ("picture", "view", "closer"),
}


@dataclass(frozen=True)
class Bookmark:
    """A copy of the values that make up what one workspace shows."""

    workspace: str
    values: dict[str, Any]

    @classmethod
    def of(cls, session: Session) -> "Bookmark":
        state = session.state(session.current)
        if not isinstance(state, Document):
            return cls(session.current, {})
        names = (*WORK, *FORMS, *LOOK, "closer")
        values = {name: getattr(state, name) for name in names if hasattr(state, name)}
        values["timeline"] = _own_copy(state.timeline)
        for name in OF_LAYERS:
            values[name] = [getattr(layer, name, None) for layer in layers_of(state)]
        return cls(session.current, values)

    def restore(self, session: Session) -> None:
        """Put the workspace back as it was. A run that this replaces stays one Undo away."""
        session.current = self.workspace
        if not self.values:
            return
        state = session.state(self.workspace)
        state.stop()
        state.problem = None
        if state.run is not self.values["run"]:
            state.open(self.values["run"])
        state.edits = self.values["edits"]
        state.timeline = _own_copy(self.values["timeline"])
        self._put_back(state, (*FORMS, *LOOK))
        state.poll()  # the layers now have the sizes of this run
        kept = zip(layers_of(state), *(self.values[name] for name in OF_LAYERS), strict=False)
        for layer, selection, decoder in kept:
            layer.selection = tuple(unit for unit in selection if unit < layer.units)
            if decoder is not None:
                layer.decoder = decoder
        self._put_back(state, ("picked",))  # the poll dropped it, as nothing was selected

    def _put_back(self, state: Document, names: Iterable[str]) -> None:
        for name in names:
            if name in self.values:
                setattr(state, name, self.values[name])

    def changes(self, later: "Bookmark") -> set[str]:
        """Return the names of the values that differ, or for a form the names of its fields."""
        if later.workspace != self.workspace:
            return {"workspace"}
        changed = {
            name
            for name, value in self.values.items()
            if name not in ("timeline", "edits") and _differ(value, later.values[name])
        }
        if "run" in changed:
            before = self.values["run"]
            after = later.values["run"]
            # The form may have been put back since the run was made. A run fills in its "auto".
            form = later.values["settings"]
            unlike_form = _changed_fields(form, after.settings)
            changed |= {
                name
                for name in unlike_form & _changed_fields(before.settings, after.settings)
                if getattr(form, name, "") not in (None, "auto")
            }
            if _origin(after.data) != _origin(before.data):
                changed.add("choice")
        for name, prefix in FORM_PREFIXES.items():
            if name in changed:
                changed.remove(name)
                changed |= _changed_fields(self.values[name], later.values[name], prefix)
        return changed

    def strays(self, later: "Bookmark", controls: Collection[str]) -> bool:
        """Return whether the run or its settings were changed other than by these controls."""
        harmless = {*LOOK, *OF_LAYERS, "closer", *controls, *effects_of(controls)}
        return bool(self.changes(later) - harmless)

    def with_changes(self, later: "Bookmark", controls: Collection[str]) -> "Bookmark":
        """Return this bookmark with the later one's forms, and what these controls changed."""
        taken = {*FORMS, *effects_of(controls)} & self.values.keys()
        return Bookmark(self.workspace, self.values | {name: later.values[name] for name in taken})

    def can_tell(self, controls: Iterable[str]) -> bool:
        """Return whether all that these controls change is known."""
        known = set(EFFECTS)
        for form, prefix in FORM_PREFIXES.items():
            if form in self.values:
                known |= {prefix + name for name in self.values[form].specs()}
        return bool(self.values) and known.issuperset(controls)


def effects_of(controls: Iterable[str]) -> set[str]:
    return {effect for control in controls for effect in EFFECTS.get(control, ())}


def layers_of(state: Any) -> list[Any]:
    """Return the layers on show that can be cut."""
    return getattr(state, "layers", [])


def _own_copy(timeline: Any) -> Any:
    """Return a copy of a timeline, since a later merge adds frames to the one in use."""
    copied = copy(timeline)
    copied.frames = list(timeline.frames)
    return copied


def _origin(source: DataSource | None) -> object:
    """Return the data's name and options. An older run records the rest in another way."""
    return source and (source.name, source.options)


def _differ(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return a is not b
    return a != b


def _changed_fields(before: Any, after: Any, prefix: str = "") -> set[str]:
    if type(before) is not type(after):
        return {"method"}
    names = before.specs()
    return {prefix + name for name in names if getattr(before, name) != getattr(after, name)}
