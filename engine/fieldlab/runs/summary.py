"""A run's headline figures, as the command line prints them and the window compares them."""

from typing import Any

import msgspec

from fieldlab.data.dataset import Dataset
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Stage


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
        figures["parameters"] = last.network.parameters
        if last.merged:
            figures["tau"] = last.merged[0].tau
    figures |= run.method.figures(run)
    if run.scan:
        figures["scan"] = [vars(point) for point in run.scan]
    if run.rival:
        figures["rival"] = stage_summary(run.rival)
    return figures | {"notes": remarks(run)}


def stage_summary(stage: Stage) -> dict[str, Any]:
    scores = vars(stage.scores) if stage.scores else {}
    return {"layers": stage.network.sizes, "iterations": stage.iterations, **scores}


def remarks(run: AnyRun) -> list[str]:
    """What a user should know of an unusual result."""
    notes = run.method.remarks(run)
    scores = run.stages[-1].scores if run.stages else None
    if scores and scores.dead_units == sum(run.network.sizes):
        notes.append(
            "Every filter is dead: the network gives the same output for every image. The images "
            "hardly vary, or the penalties are too strong for them; try a smaller decay α."
        )
    return [note for note in notes if note]
