"""What a sweep is to try: every combination of some settings' values, on several seeds."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings, Spec, setting
from fieldlab.experiments.variables import (
    METHODS,
    TARGETS,
    MergeRequest,
    merge_fields,
    method_for,
    specs_of,
    value_text,
)
from fieldlab.runs.method import MethodSettings

MOST_TRIALS = 2000
MOST_VARIED = 4
WAYS = ("clustering", "random", "smallest norm", "from scratch")
DEFAULT_WAY = "default merge"  # beside them, and retrained in our own way


@dataclass(frozen=True)
class SweepPoint:
    """A point is one combination of a sweep's values, on one seed."""

    values: dict[str, Any]  # of those that are varied
    seed: int
    settings: MethodSettings
    merging: MergeRequest | None
    way: str | None  # of reaching the smaller size, where there are rivals


@dataclass(frozen=True)
class Plan(Settings):
    """A plan says what a sweep tries. A form may hold half of one, so it is `checked` later."""

    method: str = setting(
        "train",
        "Network",
        "What each trial makes: a sparse autoencoder, a grown one, or a classifier.",
        choices={"train": "Autoencoder", "grow": "Grown", "classify": "Classifier"},
    )
    seeds: int = setting(3, "Seeds", "How many times each point is repeated.", low=1, high=100)
    rivals: bool = setting(
        False,
        "Rivals",
        "Also reach each merged size by removing random filters, by removing the smallest, and by "
        "training from scratch. All of these retrain as Algorithm 1 is printed, and the default "
        "merge is shown beside them.",
        only_with=("method", ("train",)),
    )
    vary: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)  # the others that are not at their defaults

    @property
    def columns(self) -> list[str]:
        """Return the columns that tell one point from another, apart from the seed."""
        return [*self.vary, *(["way"] if self.rivals else [])]

    def checked(self) -> "Plan":
        """Return the same plan in plain values, or raise an error that says what is wrong."""
        method_for([*self.vary, *self.fixed], self.method)
        if not 1 <= len(self.vary) <= MOST_VARIED:
            raise FieldlabError(f"Vary at least one setting, and at most {MOST_VARIED}.")
        if "seed" in self.vary:
            raise FieldlabError("Every sweep varies the seed. Say how many with seeds.")
        if both := set(self.vary) & set(self.fixed):
            raise FieldlabError(f"{min(both)} is both varied and given one value.")
        specs = specs_of(self.method)
        plan = replace(
            self,
            vary={name: _values(name, specs[name], own) for name, own in self.vary.items()},
            fixed={name: specs[name].checked(name, own) for name, own in self.fixed.items()},
        )
        count = math.prod(map(len, plan.vary.values())) * plan.seeds
        count *= len(WAYS) + 1 if plan.rivals else 1
        if count > MOST_TRIALS:
            raise FieldlabError(f"That is {count:,} trials, and the limit is {MOST_TRIALS:,}.")
        plan._require_sense(list(plan.points()))
        return plan

    def points(self) -> Iterator[SweepPoint]:
        """Yield the points seed by seed. Those that merge one trained network come together."""
        merges = merge_fields(self.method)
        names = sorted(self.vary, key=lambda name: name in merges)
        first = self.fixed.get("seed", 0)
        for seed in range(first, first + self.seeds):
            for combination in itertools.product(*(self.vary[name] for name in names)):
                chosen = dict(zip(names, combination, strict=True))
                values = {name: chosen[name] for name in self.vary}
                settings, merging = self.settings_with(values | {"seed": seed})
                if not merging.targets:
                    yield SweepPoint(values, seed, settings, None, WAYS[0] if self.rivals else None)
                    continue
                for way in WAYS if self.rivals else (None,):
                    yield SweepPoint(values, seed, settings, merging, way)
                if self.rivals:
                    usual = replace(merging, objective=MergeRequest.objective)
                    yield SweepPoint(values, seed, settings, usual, DEFAULT_WAY)

    def settings_with(self, values: Mapping[str, Any]) -> tuple[MethodSettings, MergeRequest]:
        given = {**self.fixed, **values}
        fields = merge_fields(self.method)
        own = {name: value for name, value in given.items() if name not in fields}
        merging = {fields[name]: value for name, value in given.items() if name in fields}
        if self.rivals:
            merging.setdefault("objective", "paper")
        return METHODS[self.method](**own), MergeRequest(**merging)

    def _require_sense(self, points: list[SweepPoint]) -> None:
        merges = [point.merging for point in points if point.merging and point.way != DEFAULT_WAY]
        if any(len(merging.targets) > 1 for merging in merges):
            raise FieldlabError(f"Choose one way to merge, out of {', '.join(TARGETS)}.")
        if self.rivals:
            if self.method != "train" or {m.targets[0] for m in merges} not in ({"tau"}, {"keep"}):
                raise FieldlabError("Rivals are for an autoencoder that is merged by tau or keep.")
            if any(merging.objective != "paper" for merging in merges):
                raise FieldlabError(
                    "Rivals are compared on the paper's objective, so objective must be paper."
                )
        for name in self.vary:
            self._require_effect(name, points, merges)

    def _require_effect(
        self, name: str, points: list[SweepPoint], merges: list[MergeRequest]
    ) -> None:
        """Refuse to vary a setting that has no effect: its flat line would pass for a finding."""
        users: list[Settings] = [point.settings for point in points]
        if name in merge_fields(self.method):
            users = list(merges)
            if not merges:
                raise FieldlabError(f"{name} needs a merge: also set one of {', '.join(TARGETS)}.")
            if name.startswith("scan_") and not any(merging.auto for merging in merges):
                raise FieldlabError(f"{name} belongs to Algorithm 2: also set auto.")
        if condition := specs_of(self.method)[name].only_with:
            other, allowed = condition
            if not any(getattr(settings, other) in allowed for settings in users):
                either = " or ".join(map(value_text, allowed))
                raise FieldlabError(f"{name} has no effect unless {other} is {either}.")


def _values(name: str, spec: Spec, values: Iterable[object]) -> tuple[Any, ...]:
    plain = tuple(dict.fromkeys(spec.checked(name, value) for value in values))
    if not plain:
        raise FieldlabError(f"Give the values of {name} to try, with commas between them.")
    return plain
