"""What an ONNX model makes of one picture: its answer, in words."""

import numpy as np

from fieldlab.core.arrays import Floats
from fieldlab.graphs.importing import classifies
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.run import AnyRun


def class_name(run: AnyRun, index: int) -> str:
    names = run.shown_names or run.class_names
    names = names or (run.preparation.classes if run.preparation else ())
    return names[index] if 0 <= index < len(names) else f"output {index}"


def verdict(run: AnyRun, graph: Graph, sample: Floats) -> str:
    """Return the model's answer, in words."""
    outputs = graph.outputs(sample[None])
    if not classifies(run, graph):
        values = ", ".join(f"{value:.3g}" for value in outputs.ravel()[:3])
        return f"{values}, …" if outputs.size > 3 else values
    if graph.output.kind == "classes":
        return class_name(run, int(outputs[0]))
    probabilities = graph.output.probabilities(outputs)[0]
    best = int(np.argmax(probabilities))
    return f"{class_name(run, best)}, {probabilities[best]:.0%} sure"
