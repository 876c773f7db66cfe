"""Refitting the layers in order, from the input up.

Each layer is fitted from the *merged* network's inputs to the *original* network's
pre-activations, so it also mends the errors made below it (He, Zhang and Sun, 2017).
"""

import math
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import collect, row_blocks, spread
from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.control import report
from fieldlab.graphs.editing.calibration import Calibration, require_sane
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.editing.least_squares import Equations, correction
from fieldlab.graphs.editing.patches import SlidingWindow, rows_at, some_places
from fieldlab.graphs.editing.survivors import Plan, Survivors, Weights
from fieldlab.graphs.editing.walker import ActivationCache
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.nodes import attribute, operator, reads
from fieldlab.graphs.reading.wiring import Wiring

ROWS_FOR_A_COLUMN = 12
LEAST_ROWS = 16_000
MOST_VALUES = 100_000_000  # in one layer's equations


@dataclass(frozen=True)
class RefitTarget:
    """A target is the tensor that a layer should reproduce: its output, or that plus a shortcut."""

    tensor: str
    node: int  # which makes it
    shortcut: str | None
    rectified: bool  # whether only its positive part is ever used

    @classmethod
    def of(cls, wiring: Wiring, layer: WeightedLayer) -> "RefitTarget":
        tensor = layer.output
        index = layer.nodes[-1]
        shortcut = None
        reader = wiring.only_reader(tensor)
        if reader is not None and operator(wiring.nodes[reader]) == "Add":
            (other,) = (name for name in wiring.nodes[reader].input if name != tensor)
            if other in wiring.varying and wiring.shapes.get(other) == wiring.shapes[tensor]:
                tensor = wiring.nodes[reader].output[0]
                index = reader
                shortcut = other
        return cls(tensor, index, shortcut, _is_rectified(wiring, tensor))


def refit(
    draft: EditableGraph,
    changed: dict[WeightedLayer, Weights],
    plan: Plan,
    calibration: Calibration,
) -> None:
    """Correct the weights in a `draft` that `survivors.edited` has made by this `plan`."""
    wiring = draft.wiring
    original = ActivationCache(EditableGraph(wiring), calibration)
    merged = ActivationCache(draft, calibration)
    layers = _worth_refitting(calibration.graph.structure.layers, plan, wiring)
    goals = [RefitTarget.of(wiring, layer) for layer in layers]
    made_by = {group.layer: survivors for group, survivors in plan.items()}
    for number, layer in enumerate(layers):
        report("Refitting the layers", number, len(layers))
        weights, bias = changed.get(layer, (layer.weights, layer.bias))
        # The original may run ahead, but not past a tensor that a later layer aims at.
        stop = min(goal.node for goal in goals[number:]) + 1
        fit = _LayerRefit(calibration, layer, goals[number], weights, bias, made_by.get(layer))
        equations = fit.equations(original, stop, merged)
        weight_change, bias_change = correction(equations, with_bias=bias is not None)
        del equations  # before the next layer's are drawn
        channels_last = weight_change.T.reshape(len(weights), *weights.shape[2:], -1)
        weights = weights + np.moveaxis(channels_last, -1, 1)
        draft.write_layer(layer, weights, None if bias is None else bias + bias_change)


@dataclass(frozen=True, eq=False)
class _LayerRefit:
    calibration: Calibration
    layer: WeightedLayer
    goal: RefitTarget
    weights: Floats
    bias: Floats | None
    survivors: Survivors | None  # of the layer's own channels, if they have shrunk

    def equations(self, original: ActivationCache, stop: int, merged: ActivationCache) -> Equations:
        """Return the equations, with a row for each of some random places in each batch."""
        layer = self.layer
        matrix = np.moveaxis(self.weights, 1, -1).reshape(len(self.weights), -1).T
        batches, each = self._amounts(min(original.room_at(stop), merged.room_at(layer.nodes[0])))
        shortcuts = [self.goal.shortcut] if self.goal.shortcut else []
        run_original = original.stretch([self.goal.tensor], stop)
        run_merged = merged.stretch([layer.input, *shortcuts], layer.nodes[0])

        def draw(batch: int) -> tuple[Floats, Floats, Array]:
            (goal,) = run_original(batch)
            given, *shortcut = run_merged(batch)
            places = some_places(goal.size // layer.units, each, (layer.nodes[0], batch))
            inputs = self._inputs(given, goal, places)
            wanted = rows_at(goal, layer.axis, places)
            require_sane(wanted, layer)
            require_sane(inputs, layer)
            if self.survivors is not None:
                wanted = self.survivors.made_from(wanted.T).T
            gaps = np.maximum(wanted, 0) if self.goal.rectified else wanted.copy()
            if self.bias is not None:
                gaps -= self.bias
            if shortcut:
                gaps -= rows_at(shortcut[0], layer.axis, places)
            return inputs, gaps, (wanted <= 0) & self.goal.rectified

        inputs = np.empty((batches * each, len(matrix)), np.float32)
        gaps = np.empty((len(inputs), len(self.weights)), np.float32)
        bounds = np.empty(gaps.shape, bool)
        filled = 0

        def store(drawn: tuple[Floats, Floats, Array]) -> None:
            nonlocal filled
            rows = slice(filled, filled + len(drawn[0]))
            inputs[rows], gaps[rows], bounds[rows] = drawn
            filled = rows.stop

        def subtract(block: slice) -> None:
            gaps[block] -= inputs[block] @ matrix

        spread(draw, range(batches), store)
        collect(subtract, row_blocks(filled, matrix.size))
        return Equations(inputs[:filled], gaps[:filled], bounds[:filled])

    def _amounts(self, room: int) -> tuple[int, int]:
        """Return how many batches to use, and how many places in each."""
        wiring = self.calibration.graph.wiring
        columns = self.weights[0].size
        rows = max(LEAST_ROWS, ROWS_FOR_A_COLUMN * columns)
        rows = min(rows, MOST_VALUES // (columns + 3 * len(self.weights)))
        values = math.prod(wiring.shapes[self.layer.output]) * self.calibration.batch_size
        places = max(1, values // wiring.batch // self.layer.units)
        # As many pictures as can be remembered, and more only if the rows call for them.
        batches = min(max(room, math.ceil(rows / places)), self.calibration.batches, rows)
        return batches, min(places, math.ceil(rows / batches))

    def _inputs(self, given: Array, goal: Array, places: Ints) -> Floats:
        if self.layer.kind == "dense":
            return rows_at(given, -1, places)
        node = self.calibration.graph.wiring.nodes[self.layer.nodes[0]]
        window = SlidingWindow.of(node, self.weights.shape[2:], given.shape[2:], goal.shape[2:])
        return window.patches(given, goal.shape[2:], places)


def _worth_refitting(
    layers: list[WeightedLayer], plan: Plan, wiring: Wiring
) -> list[WeightedLayer]:
    """Return the layers that read merged channels, and the later ones that end in a ReLU.

    Least squares draws what it cannot explain towards the mean. Where nothing was taken from a
    layer, that does harm as well as good: refitting attention's layers made a transformer worse.
    """
    readers = {reader for group in plan for reader in group.readers}
    disturbed = {reader.output for reader in readers}
    for node in wiring.nodes:
        if not disturbed.isdisjoint(reads(node)):
            disturbed.update(node.output)

    def can_mend(layer: WeightedLayer) -> bool:
        if layer.obstacle or layer.kind == "depthwise":
            return False
        return layer.input in disturbed and RefitTarget.of(wiring, layer).rectified

    return [layer for layer in layers if layer in readers or can_mend(layer)]


def _is_rectified(wiring: Wiring, tensor: str) -> bool:
    reader = wiring.only_reader(tensor)
    if reader is None:
        return False
    node = wiring.nodes[reader]
    if operator(node) == "Clip":
        return bool(attribute(node, "min", wiring.operand(node, 1)) == 0)
    return operator(node) == "Relu"
