"""What every export says about its run."""

from typing import Any

import msgspec

from fieldlab.runs.run import AnyRun


def description(run: AnyRun) -> dict[str, Any]:
    """Return what the weights alone do not say.

    That is the activations, the preparation, the class names, and the map from old units to new.
    """
    facts: dict[str, Any] = {}
    if run.method.knows_activations and run.stages:
        facts["activations"] = [layer.activation for layer in run.network.layers]
    if run.preparation:
        facts["preparation"] = msgspec.to_builtins(run.preparation)
    if run.preparation and run.preparation.classes:
        facts["classes"] = list(run.preparation.classes)
    if run.class_names:
        facts["classes"] = list(run.class_names)
    for layer in range(run.network.depth if run.stages else 0):
        if (units := run.unit_map(layer)) is not None:
            facts[f"unit_map.{layer}"] = units.tolist()
    return facts
