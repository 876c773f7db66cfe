"""Editing a sweep's plan one control at a time, so that it keeps making sense."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import changes
from fieldlab.experiments.plan import Plan
from fieldlab.experiments.variables import TARGETS, MergeRequest, merge_fields, specs_of
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab.runs.method import MethodSettings

USUAL_TAU = 0.5
SUGGESTED: dict[str, tuple[Any, ...]] = {
    "tau": (0.2, 0.35, 0.5, 0.7),
    "keep": (10, 25, 50),
    "hidden": (25, 50, 100, 200),
    "flops": (0.3, 0.5, 0.7),
    "within": (1.0, 5.0, 10.0),
    "decay": (1e-4, 1e-3, 1e-2),
    "threshold": (0.55, 0.6, 0.65),
    "layers": ((50, 20), (100, 20), (200, 20)),
}
SUGGESTED_ITERATIONS = (5, 10, 20, 40)
# A classifier leaves these open until it sees its data, so there is no value to start from.
SUGGESTED_IF_OPEN = {"sparsity_target": (0.05, 0.2, 0.5), "finetune_decay": (1e-5, 3e-5, 1e-4)}


def first_plan(method: str, seeds: int = 3) -> Plan:
    """Return a plan for this method that is quick enough to end within a lesson."""
    if method == "grow":
        plan = Plan(method, seeds, fixed=changes(PRESETS["classroom"].settings, GrowSettings()))
        return varying(plan, 0, "threshold")
    if method == "classify":
        return varying(Plan(method, seeds), 0, "layers")
    return varying(Plan(method, seeds, rivals=True, fixed={"hidden": 100}), 0, "tau")


def varying(plan: Plan, place: int, name: str) -> Plan:
    """Return the plan with `name` varied in that place. An empty name takes the place away."""
    pairs = list(plan.vary.items())
    pairs[place : place + 1] = [(name, _suggested(plan, name))] if name else []
    vary = dict(pairs)
    needs_auto = name.startswith("scan_")  # Algorithm 2's settings
    replaced = {*vary, *(TARGETS if name in TARGETS or needs_auto else ())}
    fixed = {other: value for other, value in plan.fixed.items() if other not in replaced}
    if name in merge_fields(plan.method) and not set(TARGETS) & {*vary, *fixed}:
        fixed |= {"auto": True} if needs_auto else {"tau": USUAL_TAU}
    return replace(plan, vary=vary, fixed=fixed)


def _suggested(plan: Plan, name: str) -> tuple[Any, ...]:
    spec = specs_of(plan.method)[name]
    if spec.choices:
        return tuple(spec.choices)
    if spec.kind is bool:
        return (False, True)
    if name in SUGGESTED and not (spec.many and name in plan.fixed):
        return tuple(spec.checked(name, value) for value in SUGGESTED[name])
    now = _value_of(plan, name)
    if now is None:
        return SUGGESTED_ITERATIONS if spec.kind is int else SUGGESTED_IF_OPEN.get(name, ())
    if spec.many:
        return (now,)
    around = (spec.kind(min(max(now * factor, spec.low), spec.high)) for factor in (0.5, 1, 2))
    return tuple(dict.fromkeys(around))


def held(plan: Plan) -> tuple[MethodSettings, MergeRequest]:
    """Return the settings that are not varied, as their forms show them."""
    firsts = {name: values[0] for name, values in plan.vary.items() if values}
    for stand_ins in ({}, firsts):  # three values of τ are allowed only beside three layers
        with suppress(FieldlabError):
            return plan.settings_with(stand_ins)
    return Plan(plan.method).settings_with({})


def _value_of(plan: Plan, name: str) -> Any:
    settings, merging = held(plan)
    field = merge_fields(plan.method).get(name)
    return getattr(merging, field) if field else getattr(settings, name)


def holding(plan: Plan, edits: dict[str, Any]) -> Plan:
    """Return the plan with these settings held at new values. Defaults are left out of it."""
    defaults = Plan(plan.method)
    fixed = plan.fixed | edits
    return replace(plan, fixed={n: v for n, v in fixed.items() if v != _value_of(defaults, n)})


def can_have_rivals(plan: Plan) -> bool:
    merges = {"tau", "keep"} & {*plan.vary, *plan.fixed}
    return plan.method == "train" and bool(merges) and "objective" not in plan.vary


def as_shown(plan: Plan) -> Plan:
    """Return the plan without rivals, if the form does not show the box for them."""
    return replace(plan, rivals=plan.rivals and can_have_rivals(plan))
