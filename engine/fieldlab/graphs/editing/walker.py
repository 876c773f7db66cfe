"""Running a graph a stretch at a time, so that refitting every layer costs one pass in all."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.graphs.editing.calibration import Calibration
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.reading.nodes import needed_nodes, reads
from fieldlab.graphs.sessions import OnnxSession

MOST_BYTES_KEPT = 200_000_000  # by each walker; further batches start again from the input


class ActivationCache:
    """The cache holds each batch's tensors at the point that it has reached in a graph."""

    def __init__(self, draft: EditableGraph, calibration: Calibration) -> None:
        self._draft = draft
        self._calibration = calibration
        self._kept: dict[int, dict[str, Array]] = {}

    def room_at(self, stop: int) -> int:
        """Return how many batches can be remembered just before the node `stop`."""
        wiring = self._draft.wiring
        values = sum(math.prod(wiring.shapes[name]) for name in self._alive(stop)) / wiring.batch
        return int(MOST_BYTES_KEPT / max(1, 4 * values * self._calibration.batch_size))

    def stretch(self, wanted: Sequence[str], stop: int) -> Callable[[int], list[Array]]:
        """Return a function that gives the `wanted` tensors for a batch, and takes it up to `stop`.

        Nothing before the node `stop` may be edited afterwards. Several threads may call the
        function, each for another batch.
        """
        inputs = set(self._draft.wiring.input.names)
        nodes = self._draft.nodes()
        alive = self._alive(stop)
        room = self.room_at(stop)
        self._kept = {batch: kept for batch, kept in self._kept.items() if batch < room}
        parts: dict[frozenset[str], tuple[OnnxSession, list[str]]] = {}
        lock = threading.Lock()

        def run(batch: int) -> list[Array]:
            known = self._kept.pop(batch, None) or self._calibration.batch(batch)
            missing = [name for name in dict.fromkeys([*wanted, *alive]) if name not in known]
            if missing:
                with lock:
                    key = frozenset(known)
                    if key not in parts:
                        parts[key] = open_part(known, missing, batch)
                session, needs = parts[key]
                if inputs.intersection(needs) - known.keys():
                    known |= self._calibration.batch(batch)
                results = session.run(missing, {name: known[name] for name in needs})
                # Copies, because an array of onnxruntime's keeps all its session's memory alive.
                known |= zip(missing, map(np.array, results), strict=True)
            if batch < room:
                self._kept[batch] = {name: known[name] for name in alive}
            return [known[name] for name in wanted]

        def open_part(
            known: dict[str, Array], missing: list[str], batch: int
        ) -> tuple[OnnxSession, list[str]]:
            used = {name for node in needed_nodes(nodes, missing, known) for name in reads(node)}
            if (inputs & used) - known.keys():
                known = known | self._calibration.batch(batch)
            given = {name: value for name, value in known.items() if name in used}
            return OnnxSession(self._draft.part(given, missing)), list(given)

        return run

    def _alive(self, stop: int) -> list[str]:
        """Return the tensors that are made before the node `stop` and read from it on."""
        wiring = self._draft.wiring
        later = {name for node in self._draft.nodes(stop) for name in reads(node)}
        made = [name for node in self._draft.nodes(0, stop) for name in node.output]
        arrays = later & wiring.varying & wiring.shapes.keys()
        return [name for name in [*wiring.input.names, *made] if name in arrays]
