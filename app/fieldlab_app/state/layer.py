"""One layer as the user explores it: its pictures, its group of filters, the cut, the selection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.clustering.similarity import MEASURES
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic
from fieldlab.figures.replay import blend
from fieldlab.mergeable.interface import MergeableNetwork
from fieldlab.merging.merger import merger_for
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.replay import Fade

# While training, the pictures' thread idles this many times as long as it works.
PICTURE_REST = 2.0
REBUILT_SAMPLES = 30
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


@dataclass(frozen=True, eq=False)
class Moment:
    """A moment holds all that is shown of one snapshot, so that no part can lag behind another."""

    run: AnyRun
    pictures: Pictures
    rebuilt: Floats | None  # an autoencoder's outputs for the first test samples
    group: FilterGroup | None


def _filters(network: Network, index: int, decoder: bool) -> Floats:
    return network.drawings(index) if decoder else network.filters(index)


def draw(
    network: Network,
    index: int,
    decoder: bool,
    shape: tuple[int, ...],
    colour_map: str,
    fade: Fade | None = None,
) -> Pictures:
    """Return the pictures of a layer's filters, or of a fade between two snapshots of them."""
    if fade:
        before, after = (_filters(run.network, index, decoder) for run in (fade.before, fade.after))
        filters = blend(before, after, fade.share)
    else:
        filters = _filters(network, index, decoder)
    tiles = mosaic.filter_tiles(filters, shape, colour_map, network.flat_units(index))
    return Pictures(filters, tiles, shape, colour_map)


def moment_of(
    run: AnyRun,
    fade: Fade | None,
    data: Dataset | None,
    index: int,
    decoder: bool,
    colour_map: str,
    clustering: MergeSettings | None,
) -> Moment:
    """Return what is shown of a snapshot. Its filters are clustered only if settings are given."""
    network = run.network
    if fade and fade.before.network.shapes != fade.after.network.shapes:
        fade = None
    pictures = draw(network, index, decoder and network.reconstructs, run.shape, colour_map, fade)
    rebuilt = None
    if data and network.reconstructs:
        rows = data.probe.rows[:REBUILT_SAMPLES]
        rebuilt = (fade.before.network if fade else network).outputs(rows)
        if fade:
            rebuilt += fade.share * (fade.after.network.outputs(rows) - rebuilt)
    group = None
    if clustering:
        # The activations take several times as long as the tree, and most measures need none.
        needed = data if MEASURES[clustering.measure].uses_activations else None
        group = merger_for(run, needed, index, clustering).group.worked_out()
    return Moment(run, pictures, rebuilt, group)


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
        self.moment: Moment | None = None
        self._moment = BackgroundValue(moment_of, lambda: (subject(), self.decoder))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self._moment]

    def follow(
        self,
        run: AnyRun,
        fade: Fade | None,
        data: Dataset | None,
        network: MergeableNetwork | None,
        settings: MergeSettings,
        colour_map: str,
        moving: bool,
        training: bool,
    ) -> None:
        """Show the run's layer. While the weights are `moving`, each tile stays in its place.

        The tree is that of `network`. Until that has caught up, it is built with the pictures.
        """
        self.resize(run.network.sizes[self.index])
        if self.group and self.group.units != self.units:
            self.group = None
        self.input_names = run.input_names
        has_caught_up = network is not None and network.run.network is run.network
        needs_tree = not has_caught_up and (moving or self.group is not None)
        can_cluster = data is not None or not MEASURES[settings.measure].uses_activations
        clustering = settings if needs_tree and can_cluster else None
        inputs = run, fade, data, self.index, self.decoder, colour_map, clustering
        self._moment.want(*inputs, rest=PICTURE_REST if training else 0)
        moment = self.moment = self._moment.value
        self.pictures = moment.pictures if moment else None
        drawn = moment.run if moment else run
        if network and network.run.network is drawn.network:
            self.group = network.filters(self.index)
        elif moment is None or moment.group:
            self.group = moment.group if moment else None
        if self.group and (self.order is None or not moving):
            self.order = self.group.tree.order
