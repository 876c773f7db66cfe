"""One layer as the user explores it: its pictures, its group of filters, the cut, the selection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Floats, Ints
from fieldlab.figures import mosaic
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue

# While training, the pictures' thread idles this many times as long as it works.
PICTURE_REST = 20.0
UNCUT = Cut(1.0)


@dataclass(frozen=True, eq=False)
class Pictures:
    """A layer's filters in pixels, and their tiles."""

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
    """One layer's filters, cut and selection, as the grid, the slider and the plots show them."""

    def __init__(self, index: int, cut: Cut = UNCUT) -> None:
        self.index = index
        self.cut = cut
        self.shared_tau: float | None = None  # the τ of all layers, if the cut follows from it
        self.units = 0
        self.selection: tuple[int, ...] = ()  # one unit, or two to compare
        self.order: Ints | None = None  # of the tiles on screen
        self.input_names: list[str] = []
        self.pictures: Pictures | None = None
        self.group: FilterGroup | None = None

    def parts(self) -> list[BackgroundValue[Any]]:
        return []

    @property
    def tau(self) -> float:
        if self.shared_tau is not None:
            return self.shared_tau
        if self.group:
            return self.group.tree.tau(self.cut)
        return 1.0 if self.cut.tau is None else self.cut.tau

    @property
    def count(self) -> int:
        """Return the number of filters that the cut leaves."""
        return self.group.tree.count(self.cut) if self.group else self.units

    @property
    def clusters(self) -> Ints:
        if self.group is None:
            return np.arange(self.units)
        return self.group.tree.clusters(Cut(keep=self.count))

    @property
    def inspected(self) -> int | None:
        """Return the selected unit, or else the living one that has the closest twin."""
        if self.selection:
            return self.selection[0]
        return self.group.most_duplicated if self.group else None

    def resize(self, units: int) -> None:
        """Set the number of units. If it changes, they are other units, and none is selected."""
        if units != self.units:
            self.units = units
            self.selection = ()
            self.order = None

    def select(self, unit: int, second: bool = False) -> None:
        first = self.selection[:1] if second and unit not in self.selection[:1] else ()
        self.selection = (*first, unit) if 0 <= unit < self.units else ()


class DenseLayer(LayerModel):
    """A layer of one of our own networks, which may be training as it is looked at."""

    def __init__(self, index: int, subject: Callable[[], object]) -> None:
        super().__init__(index)
        self.decoder = False
        self._pictures = BackgroundValue(draw, lambda: (subject(), self.decoder))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self._pictures]

    def follow(
        self,
        run: AnyRun,
        group: FilterGroup | None,
        colour_map: str,
        moving: bool,
        training: bool,
    ) -> None:
        """Show the run's layer. While the weights are `moving`, each tile stays in its place."""
        network = run.network
        self.resize(network.sizes[self.index])
        self._pictures.want(
            network,
            self.index,
            self.decoder and network.reconstructs,
            run.shape,
            colour_map,
            rest=PICTURE_REST if training else 0,
        )
        self.input_names = run.input_names
        self.pictures = self._pictures.value
        self.group = group
        if self.group and (self.order is None or not moving):
            self.order = self.group.tree.order
