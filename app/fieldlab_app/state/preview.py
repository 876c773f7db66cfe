"""What a merge would give, before any retraining."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint
from fieldlab.merging.merger import agglomerate, by_hand
from fieldlab.nn import metrics
from fieldlab.nn.network import Network
from fieldlab_app.state.layer import Analysis


@dataclass(frozen=True)
class Picked:
    """Units chosen by hand, in place of a cut."""

    join: tuple[int, ...] = ()
    drop: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Preview:
    analysis: Analysis  # of the first layer cut
    counts: tuple[int, ...]
    picked: Picked | None
    network: Network
    error: float
    outputs: Floats


def preview(
    analyses: tuple[Analysis, ...], counts: tuple[int, ...], picked: Picked | None = None
) -> Preview:
    first = analyses[0]
    assert first.data
    if picked:
        # A silenced unit is not made up for: the point is to see what it did.
        units = by_hand(first.tree.units, picked.join, picked.drop)
        network = first.merger.merged(units, "sum" if picked.drop else None)
    else:
        network = agglomerate(
            [(a.merger, Cut(keep=n)) for a, n in zip(analyses, counts, strict=True)]
        ).network
    unchanged = network is first.merger.network
    outputs = (
        first.outputs
        if unchanged and first.outputs is not None
        else network.outputs(first.data.probe.rows)
    )
    return Preview(
        first,
        counts,
        picked,
        network,
        metrics.error_of(outputs, network, first.data.probe),
        outputs,
    )


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    analysis: Analysis
    errors: dict[float, float]  # by τ


def error_curve(analysis: Analysis, coarse: bool) -> Iterator[ErrorCurve]:
    """A rough curve first, and then finer ones."""
    by_count: dict[int, float] = {}
    for points in (6,) if coarse else (6, 21, 41) if analysis.tree.units <= 500 else (6, 21):
        counts = {
            float(tau): analysis.tree.count(Cut(float(tau))) for tau in np.linspace(0, 1, points)
        }
        for count in set(counts.values()) - set(by_count):
            checkpoint()
            by_count[count] = preview((analysis,), (count,)).error
        yield ErrorCurve(analysis, {tau: by_count[count] for tau, count in counts.items()})
