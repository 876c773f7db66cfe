"""The settings that a sweep can vary, by name, and their values as people type them."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fieldlab.autoencoders.settings import MOST_UNITS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Spec, setting
from fieldlab.data.source import ReadOptions
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.method import MethodSettings

METHODS: Mapping[str, type[MethodSettings]] = {
    "train": TrainSettings,
    "grow": GrowSettings,
    "classify": ClassifySettings,
}
TARGETS = ("tau", "keep", "flops", "within", "auto")
TRUTHS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


@dataclass(frozen=True)
class MergeRequest(MergeSettings):
    """A request says how far to merge, as well as how. With no target set, nothing is merged."""

    tau: float | None = setting(
        None,
        "Merge at τ",
        "Merge the first layer's clusters whose similarity is above this.",
        kind=float,
        low=-1,
        high=1,
        unset="no",
    )
    keep: int | None = setting(
        None,
        "Merge to",
        "Merge the first layer down to this many filters.",
        low=1,
        high=MOST_UNITS,
        unset="no",
    )
    flops: float | None = setting(
        None,
        "Work left",
        "Merge until at most this share of the multiply-adds is left.",
        kind=float,
        low=0.001,
        high=1,
        unset="no",
    )
    within: float | None = setting(
        None,
        "Within %",
        "Merge to the smallest network whose error rises by at most this many percent.",
        kind=float,
        high=1000,
        unset="no",
    )
    auto: bool = setting(False, "Choose τ", "Let Algorithm 2 choose τ.")

    @property
    def targets(self) -> list[str]:
        values = {name: getattr(self, name) for name in TARGETS}
        return [name for name, value in values.items() if value is not None and value is not False]


def merge_fields(method: str) -> dict[str, str]:
    """Return the field of `MergeRequest` that each name stands for. A classifier has its own."""
    if method == "classify":
        return {}
    fields = [*TARGETS, *(name for name in MergeSettings.specs() if name != "rule")]
    # Training has `iterations` too.
    return {("retraining" if field == "iterations" else field): field for field in fields}


def specs_of(method: str) -> dict[str, Spec]:
    if method not in METHODS:
        raise FieldlabError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    merging = {name: MergeRequest.specs()[field] for name, field in merge_fields(method).items()}
    return METHODS[method].specs() | merging


def plain_name(name: str) -> str:
    """Return a setting's field name, given its flag or what the window calls it."""
    name = name.strip().lstrip("-").replace("-", "_").lower()
    return {"filters": "hidden", "τ": "tau"}.get(name, name)


def method_for(names: Iterable[str], wanted: str | None = None) -> str:
    """Return the first method that has all of these settings."""
    names = list(names)
    methods = [wanted] if wanted else list(METHODS)
    known = [name for method in methods for name in specs_of(method)]
    for name in names:
        if name in ReadOptions.specs():
            raise FieldlabError(
                f"{name} says how the data is read, and a sweep keeps to one data set so that its "
                f"errors compare. Run one sweep for each value of {name}."
            )
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {near[0]}?" if near else "`fieldlab sweep --help` lists them."
            raise FieldlabError(f"{wanted or 'Fieldlab'} has no setting {name!r}. {hint}")
    for method in methods:
        if set(names) <= set(specs_of(method)):
            return method
    raise FieldlabError(f"No one of {', '.join(METHODS)} has all of {', '.join(names)}.")


def parsed_value(name: str, spec: Spec, text: str) -> Any:
    word = text.strip().lower()
    if spec.kind is bool:
        return spec.checked(name, TRUTHS.get(word, text))
    if spec.unset and word in ("none", "auto"):
        return None
    return spec.parsed(name, word)


def parsed_values(name: str, spec: Spec, text: str) -> tuple[Any, ...]:
    """Parse `50,100`, or with decimal commas `0,5; 0,7`. A value with parts is `200x20`."""
    words = re.split(r";" if ";" in text else r"[,\s]+", text)
    return tuple(parsed_value(name, spec, word) for word in words if word.strip())


def value_text(value: object) -> str:
    """Return the text from which `parsed_value` reads this value."""
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def values_text(values: Iterable[object]) -> str:
    return ",".join(map(value_text, values))
