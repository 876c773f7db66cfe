"""One layer as the user explores it: its pictures, its tree, the cut and the selection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic
from fieldlab.merging.merger import Merger
from fieldlab.nn import metrics
from fieldlab.nn.network import Network, in_pixels
from fieldlab_app.state.background_value import BackgroundValue

CLUSTER_COLOURS = 7
# While training, views idle this many times as long as they work.
PICTURE_REST, ANALYSIS_REST = 20.0, 30.0


@dataclass(frozen=True, eq=False)
class Pictures:
    filters: Floats  # in pixels
    tiles: mosaic.Pixels
    shape: tuple[int, ...]
    colour_map: str

    def of(self, filters: Floats) -> mosaic.Pixels:
        return mosaic.filter_tiles(filters, self.shape, self.colour_map)


@dataclass(frozen=True, eq=False)
class Analysis:
    merger: Merger
    data: Dataset | None
    colours: Ints  # of each join's cluster
    error: float | None  # on the probe, with nothing merged
    outputs: Floats | None

    @property
    def tree(self) -> Tree:
        return self.merger.tree


def draw(
    network: Network, index: int, decoder: bool, shape: tuple[int, ...], colour_map: str
) -> Pictures:
    if decoder:
        filters = network.layers[index + 1].weight.T
        for above in network.layers[index + 2 :]:
            filters = filters @ above.weight.T
    else:
        filters = in_pixels(network.layers[index].weight, network.layers[:index])
    flat = metrics.dead_units(network.layers[index], None)
    return Pictures(
        filters, mosaic.filter_tiles(filters, shape, colour_map, flat), shape, colour_map
    )


def analyse(
    network: Network, index: int, data: Dataset | None, settings: MergeSettings, nonnegative: bool
) -> Analysis:
    merger = Merger(network, index, data.train if data else None, settings, nonnegative)
    merger.dead  # noqa: B018  (cached now, so that the GUI thread need not)
    outputs = network.outputs(data.probe.rows) if data else None
    error = metrics.error_of(outputs, network, data.probe) if data and outputs is not None else None
    return Analysis(merger, data, cluster_colours(merger.tree), error, outputs)


def cluster_colours(tree: Tree) -> Ints:
    """A cluster takes the colour of its larger part, so that it keeps it as τ moves."""
    n, children = tree.units, tree.children.tolist()
    colours, sizes, previous = [0] * (2 * n - 1), [1] * (2 * n - 1), -1
    for join in tree.seams.tolist():  # pairs, in their order on screen: neighbours differ
        if max(children[join]) < n:
            colour = min(children[join]) % CLUSTER_COLOURS
            colours[n + join] = previous = (colour + (colour == previous)) % CLUSTER_COLOURS
    for join, (left, right) in enumerate(children):
        sizes[n + join] = sizes[left] + sizes[right]
        if sizes[n + join] > 2:
            colours[n + join] = colours[left if sizes[left] >= sizes[right] else right]
    return np.array(colours[n:], np.intp)


class LayerModel:
    def __init__(self, index: int, cut: Cut) -> None:
        self.index, self.cut = index, cut
        self.selection: tuple[int, ...] = ()  # one unit, or two to compare
        self.decoder = False
        self.input_names: list[str] = []
        self.order: Ints | None = None  # of the tiles on screen
        self._units = 0
        self._pictures, self._analysis = BackgroundValue(draw), BackgroundValue(analyse)
        self.pictures: Pictures | None = None
        self.analysis: Analysis | None = None

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self._pictures, self._analysis]

    @property
    def problem(self) -> Exception | None:
        return self._analysis.error if self._analysis.settled else None

    @property
    def tau(self) -> float:
        return self.analysis.tree.tau(self.cut) if self.analysis else self.cut.tau or 1.0

    @property
    def count(self) -> int:
        return self.analysis.tree.count(self.cut) if self.analysis else self._units

    def follow(
        self,
        network: Network,
        shape: tuple[int, ...],
        data: Dataset | None,
        settings: MergeSettings,
        nonnegative: bool,
        colour_map: str,
        moving: bool,
        training: bool,
    ) -> None:
        """While the weights are `moving`, tiles stay where they are, so each can be watched."""
        units = network.layers[self.index].units
        if units != self._units:
            self._units, self.selection, self.order = units, (), None
            # "Keep 150" of other filters means nothing; the τ that it stood for does.
            self.cut = Cut(self.tau)
        decoder = self.decoder and network.reconstructs
        self._pictures.want(
            network, self.index, decoder, shape, colour_map, rest=PICTURE_REST * training
        )
        self._analysis.want(
            network,
            self.index,
            data,
            settings,
            nonnegative,
            rest=ANALYSIS_REST * (training and self.analysis is not None),
        )
        pictures, analysis = self._pictures.value, self._analysis.value
        # Results for the weights of a moment ago will do; those of another network will not.
        if pictures and (len(pictures.filters), pictures.shape) != (units, shape):
            pictures = None
        if analysis:
            theirs = analysis.merger.network
            alike = analysis.data is data and theirs.shapes == network.shapes
            before_the_data_came = analysis.data is None and theirs is network
            analysis = analysis if alike or before_the_data_came else None
        self.pictures, self.analysis = pictures, analysis
        if self.analysis and (self.order is None or not moving):
            self.order = self.analysis.tree.order

    def rest(self) -> None:
        """Off show, a layer keeps only its cut."""
        self.cut, self.pictures, self.analysis = Cut(self.tau), None, None
        for part in self.parts():
            part.forget()

    def move(self, cut: Cut) -> None:
        self.cut = cut
        if self.analysis:
            self.order = self.analysis.tree.order

    def select(self, unit: int, second: bool = False) -> None:
        first = self.selection[:1] if second and unit not in self.selection[:1] else ()
        self.selection = (*first, unit) if 0 <= unit < self._units else ()
