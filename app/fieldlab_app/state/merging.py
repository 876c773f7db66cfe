"""The state of every workspace in which layers are cut and merged, whatever the kind of network."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import Budget, MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import CurvePoint, MergeableNetwork, MergePlan, Picked
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.history import Cuts
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.previewing import PreviewedMerge, Request, baseline, curve_of, previewed
from fieldlab_app.state.workspace import Facts

L = TypeVar("L", bound=LayerModel)
# While training, the baseline's thread idles this many times as long as it works.
BASELINE_REST = 15.0


class MergingState(Document, Generic[L]):
    """A document with layers on show, a cut for each of them, and a preview of their merge.

    Everything here goes through the engine's `MergeableNetwork`. A subclass says which layers a
    merge cuts, and gives them their pictures.
    """

    previews_are_slow = False  # if so, a move of τ abandons the preview that is being made
    view = ""  # the name of the way in which the filters are drawn
    budget = Budget()
    merging = MergeSettings()
    picked: Picked | None = None  # units chosen by hand, which take the place of the cuts

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.layers: list[L] = []  # those on show
        self._known_layers: dict[int, L] = {}
        self._last_request: tuple[MergeableNetwork, Request] | None = None
        self._baseline = BackgroundValue(baseline, self.subject)
        self._preview: BackgroundValue[PreviewedMerge] = BackgroundValue(
            previewed, lambda: (self.subject(), self.merging), leisurely=self.previews_are_slow
        )
        self._curve: BackgroundValue[list[CurvePoint]] = BackgroundValue(
            curve_of, lambda: (self.subject(), self.merging), leisurely=True
        )
        super().__init__(data_cache, run)

    def subject(self) -> object:
        """Return what a value must have been made from, to be shown."""
        raise NotImplementedError

    def cut_layers(self) -> tuple[int, ...]:
        """Return the layers that a merge cuts, or none if it cuts all that can shrink."""
        raise NotImplementedError

    def indices(self) -> range:
        """Return the indices of the layers on show."""
        return range(self.index, self.index + 1)

    def make_layer(self, index: int) -> L:
        raise NotImplementedError

    def follow(self) -> None:
        """Give each layer on show its size and its cut, and ask for its pictures."""
        raise NotImplementedError

    @property
    def last_merge(self) -> object:
        """Return the record of the merge that made the run on show, or None if none did."""
        raise NotImplementedError

    @property
    def plan(self) -> MergePlan:
        raise NotImplementedError

    @property
    def can_preview(self) -> bool:
        raise NotImplementedError

    @property
    def network(self) -> MergeableNetwork | None:
        """Return the network on show, once its dendrograms are built."""
        found = self._baseline.value
        return found.network if found else None

    @property
    def request(self) -> Request | None:
        """Return the present plan with its sizes, which are worked out once for each plan."""
        if (network := self.network) is None:
            return None
        plan = self.plan
        last = self._last_request
        if not (last and last[0] is network and last[1].plan == plan):
            last = self._last_request = network, Request(network.sizes(plan), plan.picked, plan)
        return last[1]

    @property
    def preview(self) -> PreviewedMerge | None:
        """Return the latest preview. While τ moves, it may be of the τ of a moment ago."""
        return self._preview.value

    @property
    def exact_preview(self) -> PreviewedMerge | None:
        """Return the preview only if it is of the present plan."""
        found = self.preview
        return found if found and found.request == self.request else None

    @property
    def curve(self) -> list[CurvePoint]:
        return self._curve.value or []

    @property
    def merges_something(self) -> bool:
        """Return whether Merge would make the network smaller. An edit that failed would not."""
        if self._preview.error or not (self.network and self.request):
            return False
        if found := self.exact_preview:
            return found.merges_something
        return self.request.sizes != tuple(layer.units for layer in self.network.layers)

    @property
    def layer(self) -> L:
        return self.layers[0]

    @property
    def cuts(self) -> Cuts:
        return self.entry.cuts

    @cuts.setter
    def cuts(self, cuts: Cuts) -> None:
        self.entry.cuts = cuts

    @property
    def just_merged(self) -> bool:
        """Return whether the view shows the last merge, which it does until τ moves."""
        merge = self.last_merge
        return merge is not None and merge is not self.cuts.after and not self.picked

    def parts(self) -> list[BackgroundValue[Any]]:
        of_layers = (part for layer in self._known_layers.values() for part in layer.parts())
        return [*super().parts(), self._baseline, self._preview, self._curve, *of_layers]

    def facts(self) -> Facts:
        layer = self.layer
        return super().facts() | {
            "tau": layer.tau,
            "filters": layer.units,
            "filters_left": layer.count,
            "selected": len(layer.selection),
            "view": self.view or None,
        }

    def arrive(self) -> None:
        super().arrive()
        self.picked = None
        self._last_request = None
        for layer in self._known_layers.values():
            layer.pictures = layer.group = None

    def poll(self) -> None:
        super().poll()
        for index in self.indices():
            if index not in self._known_layers:
                self._known_layers[index] = self.make_layer(index)
        self.layers = [self._known_layers[index] for index in self.indices()]
        rest = BASELINE_REST if (self.running or self.replaying) and self.network else 0.0
        self._baseline.want(self.shown, self.data, self.merging, self.cut_layers(), rest=rest)
        self.follow()
        self.want_preview()

    def want_preview(self) -> None:
        start = self._baseline.value
        request = self.request
        if start and request and start.network.settings == self.merging and self.can_preview:
            self._preview.want(start, request, interrupt=self.previews_are_slow)

    def show_layer(self, index: int) -> None:
        self.index = index
        self.poll()

    def move(self, layer: LayerModel, cut: Cut) -> None:
        """Give a layer a cut of its own."""
        self.change_cuts(own={**self.cuts.own, layer.index: cut})
        if layer.group:
            layer.order = layer.group.tree.order

    def change_cuts(self, **changes: Any) -> None:
        """Change fields of the cuts at the user's wish, which ends the show of the last merge."""
        self.picked = None
        self.cuts = replace(self.cuts, after=self.last_merge or self.cuts.after, **changes)
        self.follow()

    def merge(self) -> None:
        """Start the merge that the preview shows."""
        plan = self.plan
        found = self.exact_preview
        known = found.after if found and found.source.run is self.shown else None
        self.start_merging(lambda network: network.merge(plan, known))

    def merge_to_budget(self) -> None:
        """Start a search for the smallest network that meets the goal."""
        if self.shown.data is None and self.budget.goal == "within":
            self.problem = FieldlabError("Judging the loss needs data. Choose it with “Its data…”.")
            return
        limits = self.budget.limits
        layers = self.cut_layers()
        self.start_merging(lambda network: network.merge_to(*limits, layers))

    def start_merging(
        self, method: Callable[[MergeableNetwork], Iterable[AnyRun]], scans: bool = False
    ) -> None:
        """Start a method on the network on show, under those of the settings that it can follow."""
        self.stop()
        self._preview.pause()
        self._curve.pause()
        run = self.shown
        known = self.network
        settings = self.merging if run.method.retraining else replace(self.merging, iterations=None)

        def merging(data: Dataset | None) -> Iterable[AnyRun]:
            network = as_mergeable(run, data, settings)
            usable = network.usable_settings(scans)
            if known and known.run is run and known.data is data:
                network = known  # it may have ranked its channels already
            return method(network.with_settings(usable))

        self.build_on(run, merging)
