"""Each layer's share of a model's time, from onnxruntime's own profiler."""

import json
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from onnx import ModelProto

from fieldlab.compute.pool import workers
from fieldlab.core.control import report
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.sessions import OnnxSession

LEAST_ROUNDS = 5
MOST_ROUNDS = 30
MOST_SECONDS = 2


def time_shares(graph: Graph) -> dict[str, float]:
    """Return each layer's share of the time for one sample, with the work up to the next layer.

    The shares fall short of 1 by what belongs to no layer, such as changes of memory layout.
    """
    layers = graph.structure.layers
    model, owners = _with_numbered_nodes(graph)
    inputs = graph.input.prepare(graph.input.noise(1, graph.sample_shape), graph.fixed_batch)
    with tempfile.TemporaryDirectory() as folder:
        session = OnnxSession(model, workers(), profile=Path(folder) / "profile")
        try:
            deadline = time.perf_counter() + MOST_SECONDS
            for done in range(MOST_ROUNDS):
                report("Timing the layers", done, MOST_ROUNDS)
                session.run(graph.wiring.outputs, inputs)
                if done >= LEAST_ROUNDS and time.perf_counter() > deadline:
                    break
        finally:
            profile = session.end_profile()
        events = json.loads(profile.read_text("utf-8"))
    durations = defaultdict(list)
    for event in events:
        if event["cat"] == "Node" and event["name"].endswith("_kernel_time"):
            durations[event["name"]].append(event["dur"])
    times = dict.fromkeys(["", *(layer.name for layer in layers)], 0.0)
    for name, taken in durations.items():
        number = re.search(r"fieldlab#(\d+)#", name)
        times[owners[int(number[1])] if number else ""] += min(taken)  # the least disturbed
    total = sum(times.values()) or 1
    return {layer.name: times[layer.name] / total for layer in layers}


def _with_numbered_nodes(graph: Graph) -> tuple[bytes, list[str]]:
    """Return the model with a number in each node's name, and the layer that each belongs to.

    The optimiser names a fused node after one of its nodes or its result, so both get the number.
    """
    wiring = graph.wiring
    layer_at = {layer.nodes[0]: layer.name for layer in graph.structure.layers}
    model = ModelProto()
    model.CopyFrom(wiring.model)
    model.graph.ClearField("node")
    model.graph.ClearField("value_info")
    model.graph.node.extend(wiring.nodes)
    owners: list[str] = []
    makers: dict[str, int] = {}
    renamed: dict[str, str] = {}
    for index, node in enumerate(model.graph.node):
        latest = max((makers[name] for name in node.input if name in makers), default=None)
        owners.append(layer_at.get(index, "" if latest is None else owners[latest]))
        node.name = f"fieldlab#{index}#"
        node.input[:] = [renamed.get(name, name) for name in node.input]
        for name in wiring.varying.intersection(node.output):
            makers[name] = index
            is_private = all(name in wiring.nodes[i].input for i in wiring.readers[name])
            if is_private and name not in wiring.outputs:
                renamed[name] = node.name + name
        node.output[:] = [renamed.get(name, name) for name in node.output]
    return model.SerializeToString(), owners
