"""The state of the Grow workspace."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

import fieldlab
from fieldlab.compute.pool import workers
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic
from fieldlab.growth.coefficient import Parts, most_redundant, parallel_part, project
from fieldlab.growth.search import SizeEstimate, decisions, read_layers
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab.nn.network import Layer, Network, in_pixels
from fieldlab.runs.growth_record import Growth, Rbm
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import warmup
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.layer import PICTURE_REST
from fieldlab_app.state.maps import code_map
from fieldlab_app.state.workspace import Facts

SECONDS_BEFORE_REGROWING = 0.6
# While training, the thread that splits a node idles this many times as long as it works.
SPLIT_REST = 8.0
LEAST_PEAK = 0.15  # of the colour scale; a fainter picture looks blank
GAINS = (1, 5, 10, 50)
NODE = "Node"  # the title of the page that takes a node apart


@dataclass(frozen=True, eq=False)
class RbmPictures:
    """An RBM's filters in pixels, and their tiles."""

    rbm: Rbm
    filters: Floats
    tiles: mosaic.Pixels


@dataclass(frozen=True, eq=False)
class SplitNode:
    """One node, split into the part that the layer's other nodes can make and the new part."""

    rbm: Rbm
    index: int
    parts: Parts
    filters: Floats  # in pixels: the whole, the part that can be made, and the new part
    tiles: mosaic.Pixels  # of those three
    gain: int  # how many times stronger the new part is drawn


def _draw(
    rbm: Rbm, below: tuple[Layer, ...], shape: tuple[int, ...], colour_map: str
) -> RbmPictures:
    filters = rbm.filters(below)
    return RbmPictures(rbm, filters, mosaic.filter_tiles(filters, shape, colour_map))


def _marks(rbm: Rbm, step: int) -> Ints:
    warmup.wait()
    return most_redundant(rbm.nodes, step)


def _split_node(
    rbm: Rbm, index: int, below: tuple[Layer, ...], shape: tuple[int, ...], colour_map: str
) -> SplitNode:
    others = np.delete(rbm.nodes, index, axis=0)
    node = rbm.nodes[[index]]
    made = parallel_part(others, node).astype(np.float32)
    filters = in_pixels(np.concatenate([node, made, node - made]), below)
    # The three share one colour scale, so that they are seen to add up. But the layers below can
    # hide nearly all of a new part, and a blank picture would say that nothing is new.
    scaled = filters / (np.abs(filters).max() + 1e-12)
    peak = np.abs(scaled[2]).max()
    gain = next((gain for gain in GAINS if gain * peak >= LEAST_PEAK), 1)
    scaled[2] *= gain
    tiles = mosaic.signed_tiles(scaled, shape, colour_map)
    return SplitNode(rbm, index, project(others, node), filters, tiles, gain)


def _products_per_second() -> float:
    """Return the multiply-adds that one core does in a second, at an RBM's shapes."""
    batch = np.ones((100, 800), np.float32)
    weight = np.ones((800, 400), np.float32)

    def once() -> float:
        start = time.perf_counter()
        batch @ weight
        return time.perf_counter() - start

    return 100 * 800 * 400 / min(once() for _ in range(8))


class GrowModel(Document):
    """The state of the Grow workspace: a network whose layers grow up to a threshold."""

    settings: GrowSettings
    for_growth = True

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings = PRESETS["classroom"].settings
        self.index = 1  # the layer on show
        self.node: int | None = None  # the one that the user has picked
        self.wants_map = False  # a map takes seconds, so it is made only while it can be seen
        self._moved_at: float | None = None
        self.pictures = BackgroundValue(_draw, lambda: self.entry)
        self._marks = BackgroundValue(_marks, self._drawn_rbm)
        self.split_node = BackgroundValue(_split_node, lambda: (self.entry, self.index))
        self.map = BackgroundValue(code_map, lambda: self.shown.stages[-1:], leisurely=True)
        self.outputs = BackgroundValue(_reconstruct, lambda: (self.entry, bool(self.shown.stages)))
        self._speed = BackgroundValue(_products_per_second)
        super().__init__(data_cache, run)
        self.closer = NODE
        self._speed.want()

    def arrive(self) -> None:
        super().arrive()
        self.node = None

    def show_layer(self, index: int) -> None:
        self.index = index
        self.node = None

    def _drawn_rbm(self) -> object:
        drawn = self.pictures.value
        return drawn and drawn.rbm

    def adopt_settings(self) -> None:
        """Fill the form from the run, except for the centring, which depends on the data."""
        super().adopt_settings()
        self.settings = replace(self.settings, centring="auto")

    def parts(self) -> list[BackgroundValue[Any]]:
        own: list[BackgroundValue[Any]] = [
            self.pictures,
            self._marks,
            self.split_node,
            self.map,
            self.outputs,
            self._speed,
        ]
        return [*super().parts(), *own]

    @property
    def ready(self) -> bool:
        return super().ready and self._moved_at is None

    @property
    def growth(self) -> Growth:
        return self.shown.growth or Growth()

    @property
    def readings(self) -> list[SizeEstimate]:
        """Return each layer's size at the slider's threshold, from the points measured so far."""
        settings = replace(self.shown.settings, threshold=self.settings.threshold)
        return read_layers(settings, self.growth, self.shown.data.inputs if self.shown.data else 1)

    @property
    def decisions(self) -> list[str]:
        """Return the search's decisions about the layer in training, or else the one on show."""
        readings = self.readings
        live = self.growth.live
        settings = replace(self.shown.settings, threshold=self.settings.threshold)
        depth = min(len(live.path) - 1 if live else self.index, len(readings) - 1)
        # A layer that has only begun has nothing to tell yet, so the last word stands.
        for reading in readings[depth::-1] if live else [readings[depth]]:
            if told := decisions(settings, self.growth, reading):
                layer = f"Layer {len(reading.below) + 1}"
                return [text if text.startswith(layer) else f"{layer}: {text}" for text in told]
        return []

    def is_stale(self, reading: SizeEstimate) -> bool:
        """Return whether a layer under this one has changed size since this one was grown."""
        return reading.below != self.growth.chosen[: len(reading.below)] and len(
            self.growth.chosen
        ) > len(reading.below)

    @property
    def rbm(self) -> Rbm | None:
        """Return the RBM in training, or else the chosen one of the layer on show."""
        growth = self.growth
        path = growth.chosen[: self.index + 1]
        return growth.live or growth.rbm(path) or growth.rbm(path, linear=True)

    @property
    def redundant(self) -> Ints | None:
        """Return the most redundant nodes, but none in training, where they would jump about."""
        if (shown := self.pictures.value) is None or self._is_layer_changing:
            return None
        return self._marks.value if shown.rbm.redundant is None else shown.rbm.redundant

    @property
    def _is_layer_changing(self) -> bool:
        return (self.running or self.replaying) and not self.shown.stages

    def _inspected(self, rbm: Rbm) -> int:
        """Return the picked node, or else one of the most redundant."""
        if self.node is not None and self.node < rbm.up.units:
            return self.node
        return 0 if rbm.redundant is None else int(rbm.redundant[0])

    def facts(self) -> Facts:
        facts = super().facts()
        split = self.split_node.value
        picked = split if split and split.index == self.node else None
        return facts | {
            **{f"layer_{i}": reading.size for i, reading in enumerate(self.readings[1:3], 2)},
            "threshold": self.settings.threshold,
            "selected": int(self.node is not None),
            "error": facts["test_error"],
            "coefficient": float(picked.parts.coefficients[0]) if picked else None,
        }

    @property
    def estimate(self) -> float | None:
        """Return the seconds that a run with the form's settings would take on this machine."""
        data = self.chosen_data.value
        speed = self._speed.value
        s = self.settings
        if not (data and speed):
            return None
        sizes = [data.inputs, *(s.first_layer * 0.7**i for i in range(1 + len(s.starts))), s.code]
        weights = [a * b for a, b in pairwise(sizes)]
        jumps = {"scout": 2, "bracket": 4}
        probes = [jumps.get(s.search, max(size / s.step / 2, 1)) for size in sizes[1:-1]]
        counts = [probes[0] if s.grow_first else 1, *probes[1:], 1]
        work = 5 * s.epochs * float(np.dot(weights, counts)) + 30 * s.finetune_epochs * sum(weights)
        batches = s.epochs * sum(counts) * len(data.train) / s.batch
        return 1.15 * work * len(data.train) / (speed * min(workers(), 2)) + 4e-4 * batches

    def poll(self) -> None:
        super().poll()
        if self._moved_at and time.monotonic() - self._moved_at > SECONDS_BEFORE_REGROWING:
            self.regrow()
        run = self.shown
        rbm = self.rbm
        training = self.running or self.replaying
        drawn = self.pictures.value
        if rbm:
            lower = (self.growth.rbm(rbm.path[:depth]) for depth in range(1, len(rbm.path)))
            look = tuple(found.up for found in lower if found), run.shape, self.colour_map
            self.pictures.want(rbm, *look, rest=PICTURE_REST if training else 0)
            grows = rbm.up.activation != "linear" and (len(rbm.path) > 1 or run.settings.grow_first)
            unmarked = rbm.redundant is None and rbm.up.units > run.settings.step
            if grows and unmarked and drawn and drawn.rbm is rbm and not self._is_layer_changing:
                self._marks.want(rbm, run.settings.step)
            if rbm.up.units > 1:
                node = self._inspected(rbm)
                self.split_node.want(rbm, node, *look, rest=SPLIT_REST if training else 0)
        if run.stages and self.data:
            self.outputs.want(run.network, self.data, rest=PICTURE_REST if training else 0)
            if self.wants_map and not training:
                self.map.want(run.network, run.network.depth - 1, self.data, interrupt=True)

    def move_threshold(self, threshold: float) -> None:
        self.settings = replace(self.settings, threshold=threshold)
        self._moved_at = time.monotonic()

    def hold(self) -> None:
        """Put off regrowing, because the slider is still held."""
        self._moved_at = self._moved_at and time.monotonic()

    def regrow(self) -> None:
        """Train only what the slider's threshold needs and the run has not got."""
        self._moved_at = None
        self.scrubbed = None
        readings = self.readings
        same = tuple(reading.size for reading in readings) == self.growth.chosen[: len(readings)]
        if (
            same
            and all(reading.outcome != "open" for reading in readings)
            and self.run.stages
            and not self.job
        ):
            return
        self.stop()
        run = self.run
        settings = replace(
            run.settings, threshold=self.settings.threshold, search=self.settings.search
        )
        self.build_on(run, lambda data: fieldlab.grow(data, settings, run))

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self._moved_at = self.node = None
        self.start_fresh(lambda data: fieldlab.grow(data, settings), one_step)

    def rival(self) -> None:
        self.stop()
        run = self.run
        self.build_on(run, lambda data: fieldlab.standard_rival(run, data))

    def travel(self, step: Callable[[], None]) -> None:
        super().travel(step)
        self.settings = replace(self.settings, threshold=self.run.settings.threshold)
        self._moved_at = None


def _reconstruct(network: Network, data: Dataset) -> Floats:
    return network.outputs(data.probe.rows[:40])
