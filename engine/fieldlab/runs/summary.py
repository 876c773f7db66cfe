"""A run's headline figures, as the command line prints them and the window compares them."""

from typing import Any

import msgspec

from fieldlab.data.dataset import Dataset
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Stage

MANY_DEAD = 0.1  # of the units
CLEAR_MISS = 1.25  # times the loss that was allowed


def data_summary(data: Dataset) -> dict[str, Any]:
    return {
        "name": data.name,
        "samples": len(data.train) + len(data.test),
        "train": len(data.train),
        "test": len(data.test),
        "image_shape": list(data.shape if len(data.shape) > 1 else (1, *data.shape)),
        "classes": len(data.classes),
        "class_names": list(data.classes),
        "mean": data.mean,
        "preparation": msgspec.to_builtins(data.source.preparation),
        "notes": list(data.notes),
        "skipped": list(data.skipped),
    }


def run_summary(run: AnyRun) -> dict[str, Any]:
    figures: dict[str, Any] = {"layers": list(run.growth.chosen)} if run.growth else {}
    if run.stages:
        last = run.stages[-1]
        figures |= stage_summary(last)
        figures["filters"] = last.network.sizes[last.merged[0].layer if last.merged else 0]
    if stages := run.all_stages:
        figures["parameters"] = stages[-1].parameters
        figures["multiply_adds"] = stages[-1].multiply_adds
        if stages[-1].is_merge:
            figures["tau"] = stages[-1].tau
            figures["flops"] = stages[-1].multiply_adds / stages[-2].multiply_adds
    figures |= run.method.figures(run)
    if run.scan:
        figures["scan"] = [vars(point) for point in run.scan]
    if run.rival:
        figures["rival"] = stage_summary(run.rival)
    if run.as_printed:
        figures["merged_as_printed"] = stage_summary(run.as_printed[-1])
    return figures | {"notes": remarks(run)}


def stage_summary(stage: Stage) -> dict[str, Any]:
    scores = vars(stage.scores) if stage.scores else {}
    return {"layers": stage.network.sizes, "iterations": stage.iterations, **scores}


def remarks(run: AnyRun) -> list[str]:
    """Return what a user should know of an unusual result."""
    notes = run.method.remarks(run)
    scores = run.stages[-1].scores if run.stages else None
    if scores:
        notes += _of_dead_units(run, scores.dead_units)
    if run.stages and run.stages[-1].reverted:
        notes.append("Retraining raised the error, so the merge is kept as it was previewed.")
    if scores and run.stages[-1].within is not None:
        notes.append(_of_the_budget(run).strip())
    if run.scan and not run.scanning and run.stages[-1].scanned:
        notes.append(_why_the_scan_stopped(run))
    return [note for note in notes if note]


def missed_goal(lost: float, allowed: float, unit: str) -> str:
    """Return a warning if the test samples lost clearly more than the goal allowed."""
    if lost <= CLEAR_MISS * allowed + 0.1:
        return ""
    return (
        f" The test samples lose {lost:.1f} {unit}, and {allowed:g} was asked for. Give more "
        "samples, or ask for a smaller loss."
    )


def _of_the_budget(run: AnyRun) -> str:
    before, after = (stage.scores.test_error if stage.scores else None for stage in run.stages[-2:])
    allowed = run.stages[-1].within or 0.0
    if before is None or after is None:
        return ""
    if run.network.classifies:
        return missed_goal(100 * (after - before), allowed, "points")
    if run.network.reconstructs and before > 0:
        return missed_goal(100 * (after / before - 1), allowed, "percent")
    return ""


def _of_dead_units(run: AnyRun, dead: int) -> list[str]:
    units = sum(run.network.sizes)
    if dead == units:
        return [
            "Every filter is dead: the network gives the same output for every sample. Either the "
            f"samples hardly vary, or the settings do not suit them. {run.method.dead_remedy}"
        ]
    if dead < MANY_DEAD * units:
        return []
    if run.network.classifies and run.stages[-1].iterations:
        return [
            f"The labels need only {units - dead:,} of the {units:,} units, and fine-tuning has "
            "switched the others off."
        ]
    return [
        f"{dead:,} of the {units:,} units are dead: they answer every sample alike. "
        f"{run.method.dead_remedy}"
    ]


def _why_the_scan_stopped(run: AnyRun) -> str:
    tau = run.stages[-1].merged[0].tau
    *earlier, last = run.scan
    if last.tau == tau or not earlier:
        return (
            f"Auto merged little or nothing: every step up to τ = {last.tau:g} still lowered the "
            "error. To trade some error for size, merge within a few percent (--within)."
        )
    chosen = earlier[-1]
    gain = 1 - last.error / chosen.error if chosen.error else 0.0
    return (
        f"Auto stopped at τ = {tau:g}, with {chosen.filters} filters, because the {last.filters} "
        f"at τ = {last.tau:g} changed the training error by only {-gain:+.1%}."
    )
