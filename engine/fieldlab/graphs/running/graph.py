"""An ONNX model: what it takes, what it costs, and what it answers."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import ModelProto

from fieldlab.compute.pool import spread, workers
from fieldlab.core.arrays import Floats, Ints
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, require_memory
from fieldlab.graphs.inputs import Feed, Shape, batches
from fieldlab.graphs.reading.structure import Structure
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.running.answers import Output, main_output, output_kind
from fieldlab.graphs.sessions import OnnxSession
from fieldlab.runs.graph_record import OutputKind, Signature

R = TypeVar("R")

# A batch is small enough to stay in the processor's cache, and to let a pause be felt soon.
MOST_WORK_IN_BATCH = 4e9
MOST_VALUES_IN_TENSOR = 2_000_000
MOST_SAMPLES_IN_BATCH = 64


def parsed(content: bytes) -> ModelProto:
    try:
        model: ModelProto = ModelProto.FromString(content)
    except DecodeError as error:
        raise FieldlabError("The model is damaged, or is not in ONNX's format.") from error
    return model


class Graph:
    """A graph is a model that onnxruntime has run. It never changes: shrinking makes another.

    Parameters
    ----------
    content : a serialized ONNX model with no external data.
    sample_shape : the shape of a sample, where `input.shape` leaves sizes open. It is guessed
        otherwise, and the multiply-adds are those of the guess.
    signature : what has been decided about its inputs and outputs.
    choose_output : gives the main output and its kind, unless the signature has them.
    """

    def __init__(
        self,
        content: bytes,
        sample_shape: Shape | None = None,
        signature: Signature | None = None,
        choose_output: Callable[[Wiring], tuple[str, OutputKind]] = main_output,
    ) -> None:
        signature = signature or Signature()
        self.content = content
        self.wiring = Wiring(parsed(content), sample_shape, signature)
        self.input = self.wiring.input
        self.sample_shape = self.wiring.sample_shape
        name, kind = signature.output, signature.kind
        if not name:
            name, kind = choose_output(self.wiring)
        self.output = Output.of(self.wiring, name, kind)
        self._outputs = {name: self.output}
        self.signature = replace(signature, arrays=self.input.arrays, output=name, kind=kind)

    def for_samples(self, shape: Shape) -> "Graph":
        """Return the same model, measured on samples of this shape."""
        return self if shape == self.sample_shape else Graph(self.content, shape, self.signature)

    def for_feed(self, feed: Feed) -> "Graph":
        """Return the same model, measured on samples like the feed's."""
        if len(feed) == 0 or None not in self.input.shape:
            return self
        return self.for_samples(feed[np.arange(1)].shape[1:])

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.wiring)

    @property
    def parameters(self) -> int:
        return self.structure.cost({}).parameters

    @property
    def multiply_adds(self) -> int:
        """Return the multiply-adds for one sample."""
        return self.structure.cost({}).multiply_adds

    @property
    def fixed_batch(self) -> int | None:
        """Return the number of samples that the model must be given at a time, if there is one."""
        return 1 if self.wiring.batch == 1 else self.input.batch

    @cached_property
    def batch_size(self) -> int:
        """Return how many samples to run at a time."""
        if self.fixed_batch:
            return self.fixed_batch
        shapes = [self.wiring.shapes.get(name, ()) for name in self.wiring.varying]
        largest = max(map(math.prod, shapes)) / self.wiring.batch
        by_work = MOST_WORK_IN_BATCH / max(self.multiply_adds, 1)
        return max(1, int(min(by_work, MOST_VALUES_IN_TENSOR / largest, MOST_SAMPLES_IN_BATCH)))

    def output_named(self, name: str) -> Output:
        """Return the description of any output that holds numbers."""
        if name not in self._outputs:
            self._outputs[name] = Output.of(self.wiring, name, output_kind(self.wiring, name))
        return self._outputs[name]

    def outputs(self, feed: Feed) -> Floats:
        """Return the main output for every sample: samples × `output.shape`."""
        needed = 8 * len(feed) * math.prod(self.output.shape)
        require_memory(needed, "Keeping the model's outputs", "Use fewer samples.")
        parts = self.map_outputs(feed, lambda _, outputs: outputs)
        return np.concatenate(parts) if parts else np.zeros((0, *self.output.shape), np.float32)

    def classes(self, feed: Feed) -> Ints:
        """Return each sample's most likely class, as an index among the outputs."""
        parts = self.map_outputs(feed, lambda _, outputs: self.output.classes(outputs))
        return np.concatenate([np.zeros(0, np.intp), *parts])

    def map_outputs(self, feed: Feed, summary: Callable[[slice, Floats], R]) -> list[R]:
        """Return `summary(rows, their outputs)` for each batch, without keeping the outputs."""
        return self.map_named(feed, [self.output.name], lambda rows, own: summary(rows, own[0]))

    def map_named(
        self, feed: Feed, names: Sequence[str], summary: Callable[[slice, list[Floats]], R]
    ) -> list[R]:
        """Return `summary(rows, the values of each named output)` for each batch."""
        wanted = [self.output_named(name) for name in names]
        _ = self._session  # opened here, or each thread would open its own
        one_by_one = self._mixes_samples
        pieces = batches(len(feed), self.batch_size)
        results: list[R] = []

        def run(rows: slice) -> R:
            samples = feed[rows]
            parts = np.split(samples, len(samples)) if one_by_one else [samples]
            found = [self._run(part, wanted) for part in parts]
            return summary(rows, [np.concatenate(own) for own in zip(*found, strict=True)])

        def gather(result: R) -> None:
            results.append(result)
            report("Running the model", pieces[len(results) - 1].stop, len(feed))

        spread(run, pieces, gather)
        return results

    def _run(self, samples: Floats, wanted: Sequence[Output]) -> list[Floats]:
        count = max(len(samples), self.fixed_batch or (1 if self._takes_one else 2))
        names = [output.name for output in wanted]
        values = self._session.run(names, self.input.prepare(samples, count))
        pairs = zip(wanted, values, strict=True)
        return [output.rows(value, count)[: len(samples)] for output, value in pairs]

    @cached_property
    def _takes_one(self) -> bool:
        """Return whether a batch may be one sample.

        A Squeeze of every axis of length 1 can forbid it.
        """
        if self.fixed_batch:
            return self.fixed_batch == 1
        sample = self.input.prepare(self.input.noise(1, self.sample_shape), None)
        try:
            self._session.run([self.output.name], sample)
        except FieldlabError:
            return False
        return True

    @cached_property
    def _mixes_samples(self) -> bool:
        """Return whether an answer depends on its batch, as under dynamic quantisation."""
        if self.batch_size == 1:
            return False
        pair = self.input.noise(2, self.sample_shape)
        pair[0] /= 2
        (mixed,) = self._run(pair, [self.output])
        (alike,) = self._run(pair[[0, 0]], [self.output])
        return not np.array_equal(mixed[0], alike[0], equal_nan=True)

    @cached_property
    def _session(self) -> OnnxSession:
        return OnnxSession(self.content)


def latencies(graphs: Sequence[Graph], rounds: int = 30, seconds: float = 3) -> list[float]:
    """Return each graph's median seconds for one sample (or its fixed batch), on all the cores.

    They take turns, so a slow spell of the computer hits them alike. Slow models stop short of
    `rounds` once `seconds` have passed.
    """
    sessions = [OnnxSession(graph.content, workers()) for graph in graphs]
    times: list[list[float]] = [[] for _ in graphs]
    deadline = time.perf_counter() + seconds
    for turn in range(1 + rounds):
        for graph, session, taken in zip(graphs, sessions, times, strict=True):
            report("Timing the model", turn, 1 + rounds)
            sample = graph.input.noise(1, graph.sample_shape)
            inputs = graph.input.prepare(sample, graph.fixed_batch)
            start = time.perf_counter()
            session.run(graph.wiring.outputs, inputs)
            taken.append(time.perf_counter() - start)
        if turn >= 3 and time.perf_counter() > deadline:
            break
    return [statistics.median(taken[1:]) for taken in times]  # the first run sets things up
