"""What dense networks and ONNX models have in common, and the search for a goal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.clustering.shared_tau import tau_for_share
from fieldlab.core.arrays import Array, Floats, Ints, Mask
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.new_data import NewSamples
from fieldlab.nn.metrics import Worsening
from fieldlab.runs.quality import Quality as Quality
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import AnyStage, Cost

HELD_OUT_SHARE = 0.3
MOST_HELD_OUT = 2000
LEAST_SAMPLES = 20
FINEST_STEP = 0.001  # of the multiply-adds
# A size must pass by this many standard errors, or the search would pick whichever had luck.
MARGIN = 1.645
SCAN_SETTINGS = tuple(name for name in MergeSettings.specs() if name.startswith("scan_"))


@dataclass(frozen=True)
class LayerInfo:
    name: str
    units: int
    left_whole: str = ""  # why it cannot shrink, or empty if it can


@dataclass(frozen=True)
class Picked:
    """These units of one layer were chosen by hand, to become one or to be silenced."""

    join: tuple[int, ...] = ()
    drop: tuple[int, ...] = ()
    layer: int = 0


@dataclass(frozen=True)
class MergePlan:
    """A plan says how far to merge each layer. The empty plan merges nothing."""

    tau: float | None = None  # for every layer that has no cut of its own
    cuts: Mapping[int, Cut] = field(default_factory=dict)  # by the layer's index
    picked: Picked | None = None  # units to join or silence, in place of any cut


@dataclass(frozen=True, eq=False)
class MergePreview:
    """A preview is what a plan gives at once, before any retraining."""

    plan: MergePlan
    stage: AnyStage  # holds the smaller network, and its cost
    quality: Quality | None  # on test samples; None without data
    outputs: Floats | None = None  # a dense network's, for `data.probe`


class FilterPictures(NamedTuple):
    rows: Floats  # a row of pixels for each filter
    shape: tuple[int, ...]  # in which to draw a row
    flat: Mask | None = None  # the filters that have vanished, and are drawn blank
    input_names: Sequence[str] = ()  # of a row's values, if they are a table's columns


class Outputs(NamedTuple):
    values: Array  # for each sample: its probabilities, its class, its code or its plain outputs
    class_count: int = 0  # 0 unless the network classifies
    errors: Floats | None = None  # an autoencoder's, for each sample


class CurvePoint(NamedTuple):
    tau: float
    multiply_adds: int
    quality: Quality


class Candidate(NamedTuple):
    """A candidate is a merge that the search has tried on the held-out samples."""

    multiply_adds: int
    loss: Worsening
    accept: Callable[[], Iterator[AnyRun]]  # adds this very merge to the run


def at_worst(loss: Worsening) -> float:
    """Return the most that a loss may plausibly be, on other samples like these."""
    return loss.amount + MARGIN * loss.standard_error


class MergeableNetwork(ABC):
    """A mergeable network is a run's present network, with its data and the settings to merge by.

    It never changes: a merge yields new runs. Making one is instant. What is slow is worked out
    when first needed and then kept, so keep the object for as long as the run is on show. Any
    thread may call anything. After `prepare`, `layers`, `filters`, `sizes`, `cost` and `tau_for`
    are only arithmetic, and a slider may call them.

    Examples
    --------
    >>> run, data = fl.with_data(fl.import_weights("cnn.onnx", "fashion"))  # or any other run
    >>> network = as_mergeable(run, data)
    >>> network.layers[1]  # its name, its units, and why it cannot shrink if it cannot
    >>> network.filters(1).tree  # its dendrogram
    >>> plan = MergePlan(network.tau_for(0.7), {1: Cut(keep=20)})  # one τ, but for layer 1
    >>> network.sizes(plan), network.cost(plan)  # at once
    >>> preview = network.preview(plan)  # refits, and measures `preview.quality`
    >>> smaller = fl.finish(network.merge(plan, preview))
    >>> smallest = fl.finish(network.merge_to(within=1))  # or let a goal choose
    """

    most_trials: ClassVar[int]  # of the search; each halves the range of multiply-adds
    can_pick: ClassVar[bool] = False  # whether a plan may have `picked` units
    can_choose: ClassVar[bool] = False  # whether it can keep filters, in place of their centroids
    has_layer_names: ClassVar[bool] = False  # whether users know its layers by name

    def __init__(self, run: AnyRun, data: Dataset | None, settings: MergeSettings) -> None:
        self.run = run
        self.data = data
        self.settings = settings
        self._curve_points: dict[tuple[int, ...], CurvePoint] = {}  # by the layers' sizes

    @property
    @abstractmethod
    def layers(self) -> Sequence[LayerInfo]:
        """Return the layers in running order. Everything else knows a layer by its index here."""

    @abstractmethod
    def filters(self, layer: int) -> FilterGroup:
        """Return a layer's filters, with their similarities and their dendrogram."""

    @abstractmethod
    def filter_pictures(self, layer: int) -> FilterPictures:
        """Return a layer's filters as they are drawn."""

    @abstractmethod
    def outputs_for(self, data: Any, options: ReadOptions) -> tuple[NewSamples, Outputs]:
        """Read new samples as the run's own were read, and send them through the network."""

    @abstractmethod
    def sizes(self, plan: MergePlan) -> tuple[int, ...]:
        """Return the number of filters that the plan leaves in each layer."""

    @abstractmethod
    def cost(self, plan: MergePlan) -> Cost:
        """Return the parameters and the multiply-adds that the plan leaves.

        This is a forecast. If a layer's edit fails its check, the preview's stage has the truth.
        """

    @abstractmethod
    def plan_for(self, cuts: Cut | Mapping[Any, Cut]) -> MergePlan:
        """Return the plan for cuts as a user gives them to `fieldlab.merge`."""

    @abstractmethod
    def preview(self, plan: MergePlan) -> MergePreview:
        """Merge and refit as planned, and measure the result. The run stays as it is."""

    @abstractmethod
    def merge(self, plan: MergePlan, preview: MergePreview | None = None) -> Iterator[AnyRun]:
        """Yield the run with this merge added, as it retrains. The plan's preview saves time."""

    @abstractmethod
    def unused_settings(self, scans: bool = False) -> dict[str, str]:
        """Return the settings that a merge, or Algorithm 2's scan, would not follow, and why."""

    @abstractmethod
    def _shared_layers(self) -> Sequence[int]:
        """Return the layers that a plan's shared τ cuts."""

    @abstractmethod
    def _curve_taus(self, layer: int | None) -> Iterable[float]:
        """Return the values of τ that a curve is measured at, the most telling first."""

    @abstractmethod
    def _trials(
        self, data: Dataset, fitting: Ints, held_out: Ints, within: float
    ) -> Callable[[MergePlan], Candidate]:
        """Return a function that fits a merge to some training samples and judges it on others."""

    def prepare(self, layers: Iterable[int] = ()) -> "MergeableNetwork":
        """Build the dendrograms of these layers, or of all that a shared τ cuts. Return self."""
        for layer in layers or self._shared_layers():
            checkpoint()
            self.filters(layer).worked_out()
        return self

    def with_settings(self, settings: MergeSettings) -> "MergeableNetwork":
        """Return the same network under other settings, keeping the work that still holds."""
        return type(self)(self.run, self.data, settings)

    def usable_settings(self, scans: bool = False) -> MergeSettings:
        """Return the settings with the default in place of each that a merge would refuse."""
        # For a run that was trained here, one set of settings may serve several kinds of merge.
        unused = self.unused_settings(scans) if self.run.method.command == "import" else {}
        return replace(self.settings, **{name: getattr(MergeSettings, name) for name in unused})

    def survivors(self, layer: int, plan: MergePlan) -> Ints | None:
        """Return the filters that stay as they are, or None if clusters become their centroids."""
        return None

    def timed(self, preview: MergePreview) -> MergePreview:
        """Return the preview with its stage's latencies, for a kind of network that has them."""
        return preview

    def plan_at(self, tau: float, layers: Sequence[int] = ()) -> MergePlan:
        """Return the plan that cuts these layers at τ, or else every layer."""
        return MergePlan(cuts=dict.fromkeys(layers, Cut(tau))) if layers else MergePlan(tau)

    def share(self, plan: MergePlan) -> float:
        """Return the share of the present multiply-adds that the plan leaves."""
        return self.cost(plan).multiply_adds / max(self.cost(MergePlan()).multiply_adds, 1)

    def tau_for(self, share: float, layers: Sequence[int] = ()) -> float:
        """Return the highest τ that leaves at most this share of the multiply-adds."""
        trees = [self.filters(layer).tree for layer in layers or self._shared_layers()]
        return tau_for_share(trees, lambda tau: self.share(self.plan_at(tau, layers)), share)

    def plan_for_share(self, share: float, layers: Sequence[int] = ()) -> MergePlan:
        """Return the plan that a goal takes to leave at most this share of the multiply-adds."""
        return self.plan_at(self.tau_for(share, layers), layers)

    def curve(self, layer: int | None = None) -> Iterator[CurvePoint]:
        """Yield the previewed quality along one layer's τ, or along the shared τ, coarse first.

        Points that an earlier call measured come at once. Without data there are none.
        """
        for tau in self._curve_taus(layer) if self.data else ():
            checkpoint()
            plan = self.plan_at(tau, () if layer is None else (layer,))
            sizes = self.sizes(plan)
            if sizes not in self._curve_points:
                found = self.preview(plan)
                assert found.quality
                self._curve_points[sizes] = CurvePoint(
                    tau, found.stage.multiply_adds, found.quality
                )
            yield self._curve_points[sizes]._replace(tau=tau)

    def merge_to(
        self, flops: float | None = None, within: float | None = None, layers: Sequence[int] = ()
    ) -> Iterator[AnyRun]:
        """Yield the run as it is merged to a goal, which `fieldlab.merge_to` describes."""
        if within is None:
            assert flops is not None
            yield from self.merge(self.plan_for_share(flops, layers))
        else:
            yield from self._smallest_within(within, layers).accept()

    def _smallest_within(self, allowed: float, layers: Sequence[int]) -> Candidate:
        """Bisect for the smallest merge that clearly loses no more than is allowed."""
        assert self.data
        count = len(self.data.train)
        if count < LEAST_SAMPLES:
            raise FieldlabError(
                f"Judging the loss needs at least {LEAST_SAMPLES} training samples, and there are "
                f"{count}. Give more, or choose the size by τ or by the multiply-adds."
            )
        order = np.random.default_rng(0).permutation(count)
        held_out, fitting = np.split(order, [min(round(HELD_OUT_SHARE * count), MOST_HELD_OUT)])
        search = self._fitted_to(fitting)
        attempt = search._trials(self.data, fitting, held_out, allowed)
        whole = max(self.cost(MergePlan()).multiply_adds, 1)

        # Every τ's share of the work is known at once, so bisect the shares and not τ itself.
        best = None
        enough = 1.0
        too_small = self.share(self.plan_at(-1, layers))
        tried: set[float] = set()
        while len(tried) < self.most_trials and enough - too_small > FINEST_STEP:
            middle = (too_small + enough) / 2
            plan = search.plan_for_share(middle, layers)
            if self.share(plan) not in tried:  # sizes come in steps, so two shares may be one plan
                tried.add(self.share(plan))
                candidate = attempt(plan)
                share = candidate.multiply_adds / whole
                if at_worst(candidate.loss) <= allowed and share < enough:
                    best = candidate
                    enough = share
                    continue
            too_small = middle
        if best:
            return best
        # The trials may have run out before the mildest plan, which only drops what is spare.
        mildest = search.plan_for_share(1.0, layers)
        if self.share(mildest) < 1 and self.share(mildest) not in tried:
            candidate = attempt(mildest)
            if at_worst(candidate.loss) <= allowed:
                return candidate
        return attempt(self.plan_at(1.0, layers))

    def _fitted_to(self, fitting: Ints) -> "MergeableNetwork":
        """Return the same network, with plans that look at only these training samples."""
        return self

    def _unused_by_any(self, scans: bool) -> dict[str, str]:
        """Return the unused settings that do not depend on the kind of network."""
        unused = {} if scans else dict.fromkeys(SCAN_SETTINGS, "it is for Algorithm 2 (see --auto)")
        if self.run.method.command == "import":
            lengths = [n for n in ("iterations", "scan_iterations") if getattr(self.settings, n)]
            reason = "only a network that was trained here is retrained"
            unused |= dict.fromkeys(["objective", *lengths], reason)
        return unused
