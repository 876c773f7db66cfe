"""What a merge would give, before any retraining."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.clusters import by_hand
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint
from fieldlab.data.dataset import Dataset
from fieldlab.merging.merger import Merger, agglomerate
from fieldlab.nn import metrics
from fieldlab.nn.network import Network, forward_all

FINE_CURVE_UNITS = 500


@dataclass(frozen=True, eq=False)
class Analysis:
    """An analysis holds one layer, ready to be cut at any τ."""

    merger: Merger
    data: Dataset | None
    error: float | None  # on the data's probe, with nothing merged
    outputs: Floats | None

    @property
    def group(self) -> FilterGroup:
        return self.merger.group

    @property
    def network(self) -> Network:
        return self.merger.network


@dataclass(frozen=True)
class Picked:
    """These units were chosen by hand, in place of a cut."""

    join: tuple[int, ...] = ()
    drop: tuple[int, ...] = ()
    layer: int = 0


@dataclass(frozen=True, eq=False)
class Preview:
    analysis: Analysis  # of the first layer cut
    counts: tuple[int, ...]
    picked: Picked | None
    network: Network
    error: float
    outputs: Floats

    @property
    def merges_something(self) -> bool:
        return self.network.sizes != self.analysis.network.sizes


def analyse(
    network: Network, index: int, data: Dataset | None, settings: MergeSettings, nonnegative: bool
) -> Analysis:
    merger = Merger(network, index, data.train if data else None, settings, nonnegative)
    merger.group.worked_out()
    if data is None:
        return Analysis(merger, None, None, None)
    outputs = forward_all(network.layers, data.probe.rows)
    return Analysis(merger, data, metrics.error_of(outputs, network, data.probe), outputs)


def preview(
    analyses: tuple[Analysis, ...], counts: tuple[int, ...], picked: Picked | None = None
) -> Preview:
    """Return the preview with `counts` filters left in the layers, or with the units `picked`."""
    first = analyses[0]
    assert first.data
    if picked:
        # A silenced unit is not made up for: the point is to see what it did.
        units = by_hand(first.group.units, picked.join, picked.drop)
        network = first.merger.merged(units, "sum" if picked.drop else None)
    else:
        cuts = [(a.merger, Cut(keep=n)) for a, n in zip(analyses, counts, strict=True)]
        network = agglomerate(cuts).network
    outputs = first.outputs
    if outputs is None or network is not first.network:
        outputs = forward_all(network.layers, first.data.probe.rows)
    error = metrics.error_of(outputs, network, first.data.probe)
    return Preview(first, counts, picked, network, error, outputs)


def error_curve(analysis: Analysis, coarse: bool) -> Iterator[dict[float, float]]:
    """Yield the previewed error by τ: at a few values first, and then at more."""
    tree = analysis.group.tree
    finer = (21, 41) if tree.units <= FINE_CURVE_UNITS else (21,)
    by_count: dict[int, float] = {}
    for points in (6,) if coarse else (6, *finer):
        counts = {tau: tree.count(Cut(tau)) for tau in np.linspace(0, 1, points).tolist()}
        for count in set(counts.values()) - set(by_count):
            checkpoint()
            by_count[count] = preview((analysis,), (count,)).error
        yield {tau: by_count[count] for tau, count in counts.items()}
