"""One layer as the user explores it: its pictures, its group of filters, the cut, the selection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic
from fieldlab.merging.preview import Analysis, analyse
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue

# While training, views idle this many times as long as they work.
PICTURE_REST = 20.0
ANALYSIS_REST = 30.0


@dataclass(frozen=True, eq=False)
class Pictures:
    filters: Floats  # in pixels
    tiles: mosaic.Pixels
    shape: tuple[int, ...]  # empty where the tiles show something else than the weights
    colour_map: str

    def of(self, filters: Floats) -> mosaic.Pixels:
        return mosaic.filter_tiles(filters, self.shape, self.colour_map)


def draw(
    network: Network, index: int, decoder: bool, shape: tuple[int, ...], colour_map: str
) -> Pictures:
    filters = network.drawings(index) if decoder else network.filters(index)
    tiles = mosaic.filter_tiles(filters, shape, colour_map, network.flat_units(index))
    return Pictures(filters, tiles, shape, colour_map)


class LayerModel:
    """All that the grid, the slider, the dendrogram and the inspector ask about."""

    def __init__(self, index: int, cut: Cut) -> None:
        self.index = index
        self.cut = cut
        self.units = 0
        self.selection: tuple[int, ...] = ()  # one unit, or two to compare
        self.order: Ints | None = None  # of the tiles on screen
        self.input_names: list[str] = []
        self.pictures: Pictures | None = None
        self.group: FilterGroup | None = None

    @property
    def tau(self) -> float:
        if self.group:
            return self.group.tree.tau(self.cut)
        return 1.0 if self.cut.tau is None else self.cut.tau

    @property
    def count(self) -> int:
        """How many filters the cut leaves."""
        return self.group.tree.count(self.cut) if self.group else self.units

    @property
    def clusters(self) -> Ints:
        if self.group is None:
            return np.arange(self.units)
        return self.group.tree.clusters(Cut(keep=self.count))

    @property
    def colours(self) -> Ints:
        """Of each cluster; −1 for a lone unit."""
        return self.group.colours(Cut(keep=self.count)) if self.group else np.full(self.units, -1)

    @property
    def inspected(self) -> int | None:
        """The selected unit, or else the living one that has the closest twin."""
        if self.selection:
            return self.selection[0]
        return self.group.most_duplicated if self.group else None

    def move(self, cut: Cut) -> None:
        self.cut = cut
        if self.group:
            self.order = self.group.tree.order

    def select(self, unit: int, second: bool = False) -> None:
        first = self.selection[:1] if second and unit not in self.selection[:1] else ()
        self.selection = (*first, unit) if 0 <= unit < self.units else ()


class DenseLayer(LayerModel):
    """A layer of one of our own networks, which may be training as it is looked at."""

    def __init__(self, index: int, cut: Cut) -> None:
        super().__init__(index, cut)
        self.decoder = False
        self.analysis: Analysis | None = None
        self._pictures = BackgroundValue(draw)
        self._analysis = BackgroundValue(analyse)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self._pictures, self._analysis]

    def follow(
        self,
        run: AnyRun,
        data: Dataset | None,
        settings: MergeSettings,
        colour_map: str,
        moving: bool,
        training: bool,
    ) -> None:
        """While the weights are `moving`, tiles stay where they are, so each can be watched."""
        network = run.network
        if network.sizes[self.index] != self.units:
            # "Keep 150" of other filters means nothing; the τ that it stood for does.
            self.cut = Cut(self.tau)
            self.units = network.sizes[self.index]
            self.selection = ()
            self.order = None
        # Results for the weights of a moment ago will do; those of another network will not.
        self._pictures.want(
            network,
            self.index,
            self.decoder and network.reconstructs,
            run.shape,
            colour_map,
            about=(self.units, run.shape),
            rest=PICTURE_REST * training,
        )
        self._analysis.want(
            network,
            self.index,
            data,
            settings,
            run.method.nonnegative,
            about=(network.shapes, run.data),
            rest=ANALYSIS_REST * (training and self.analysis is not None),
        )
        self.input_names = run.input_names
        self.pictures = self._pictures.value
        self.analysis = self._analysis.value
        self.group = self.analysis.group if self.analysis else None
        if self.group and (self.order is None or not moving):
            self.order = self.group.tree.order

    def rest(self) -> None:
        """Off show, a layer keeps only its cut."""
        self.cut = Cut(self.tau)
        self.pictures = self.analysis = self.group = None
        for part in self.parts():
            part.forget()
