"""What a run of format 2 did not save, worked out as the version that wrote it did."""

import math

from fieldlab.core.arrays import Array
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.running.answers import adds_up_to_one, numeric_outputs
from fieldlab.runs.graph_record import OutputKind
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun


def main_output(wiring: Wiring) -> tuple[str, OutputKind]:
    kinds = {name: _kind(wiring, name, rows) for name, rows in numeric_outputs(wiring).items()}
    name = min(kinds, key=lambda name: kinds[name] == "values")
    return name, kinds[name]


def takes_own_values(run: AnyRun) -> bool:
    if run.data is None or run.data.options.scale == "none":
        return True
    preparation = preparation_of(run)
    is_bytes = (preparation.low, preparation.high) == ((0,), (255,))
    return not run.data.location and run.data.options.scale == "auto" and not is_bytes


def _kind(wiring: Wiring, name: str, rows: Array) -> OutputKind:
    per_sample = rows[0].size
    if max(rows.shape[1:], default=1) != per_sample:
        return "values"
    last = ""
    for node in reversed(wiring.nodes):
        if name in node.output:
            if node.op_type not in ("Identity", "Cast", "Reshape", "Flatten", "Squeeze"):
                last = node.op_type
                break
            name = node.input[0]
    if adds_up_to_one(rows) or (per_sample == 1 and last == "Sigmoid"):
        return "probabilities"
    if per_sample == 1 or last in ("Sigmoid", "Tanh", "Relu", "Clip"):
        return "values"
    is_rebuilt = per_sample == math.prod(wiring.sample_shape) and last != "LogSoftmax"
    return "values" if is_rebuilt else "logits"
