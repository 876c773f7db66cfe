"""The slow work behind a merge's preview. These functions run on background threads."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fieldlab.clustering.settings import MergeSettings
from fieldlab.data.dataset import Dataset
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import (
    CurvePoint,
    MergeableNetwork,
    MergePlan,
    MergePreview,
    Picked,
    Quality,
)
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Stage


@dataclass(frozen=True)
class Request:
    """A plan and the sizes that it asks for. Plans that ask for the same merge are equal."""

    sizes: tuple[int, ...]
    picked: Picked | None
    plan: MergePlan = field(compare=False)


@dataclass(frozen=True, eq=False)
class Baseline:
    """A network whose dendrograms are built, and its figures with nothing merged."""

    network: MergeableNetwork
    whole: MergePreview


@dataclass(frozen=True, eq=False)
class PreviewedMerge:
    """The preview of a merge, with the network and the request that it was made from."""

    source: MergeableNetwork
    request: Request
    before: MergePreview
    after: MergePreview

    @property
    def network(self) -> Network:
        """Return the smaller network, which must be a dense one."""
        assert isinstance(self.after.stage, Stage)
        return self.after.stage.network

    @property
    def merges_something(self) -> bool:
        return self.after.stage.parameters != self.before.stage.parameters

    @property
    def error_before(self) -> float:
        return error_of(self.before.quality)

    @property
    def error(self) -> float:
        return error_of(self.after.quality)


def error_of(quality: Quality | None) -> float:
    """Return the error, which for a classifier is its share of mistakes."""
    assert quality
    measure, value = quality
    return 1 - value / 100 if measure == "accuracy" else value


def baseline(
    run: AnyRun, data: Dataset | None, settings: MergeSettings, layers: tuple[int, ...]
) -> Baseline:
    network = as_mergeable(run, data, settings).prepare(layers)
    return Baseline(
        network, network.preview(network.plan_at(1.0, layers) if layers else MergePlan())
    )


def previewed(start: Baseline, request: Request) -> Iterator[PreviewedMerge]:
    """Yield the preview, and then the same with its latency."""
    network = start.network
    if request.sizes == network.sizes(MergePlan()):
        yield PreviewedMerge(network, request, start.whole, start.whole)
        return
    found = PreviewedMerge(network, request, start.whole, network.preview(request.plan))
    yield found
    if (timed := network.timed(found.after)) is not found.after:
        yield replace(found, after=timed)


def curve_of(
    network: MergeableNetwork, layer: int | None, least: int, stop_early: bool
) -> Iterator[list[CurvePoint]]:
    """Yield the curve's points in the order of τ, once there are `least` and as more are found."""
    points = []
    for point in network.curve(layer):
        points.append(point)
        if len(points) >= least:
            yield sorted(points)
            if stop_early:
                return
