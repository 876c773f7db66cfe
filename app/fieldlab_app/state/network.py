"""The Network workspace's model: an ONNX graph, a τ for all of its layers, and what that gives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import fieldlab
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import Budget, MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.graphs.editing.choosing import Rankings
from fieldlab.graphs.importing import graph_of
from fieldlab.graphs.looking import previews
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.settings import GraphSettings
from fieldlab.mergeable.interface import MergePlan, MergePreview
from fieldlab.mergeable.onnx_model import OnnxNetwork
from fieldlab.runs.graph_record import GraphCut, GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Cost
from fieldlab_app.state import model_layer
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.inspection import Inspection
from fieldlab_app.state.model_layer import LayerView, ModelLayer
from fieldlab_app.state.workspace import Facts

STARTING_SHARE = 0.7  # of the multiply-adds


@dataclass(eq=False)
class Measured:
    """What is known of one graph under one rule. The worker adds to it."""

    curve: dict[int, float] = field(default_factory=dict)  # the quality, by multiply-adds
    tried: set[float] = field(default_factory=set)  # the curve's values of τ
    latest: tuple[dict[str, int], GraphStage] | None = None  # sizes, and the merge to them


class NetworkModel(Document):
    trains = False
    picked = None  # the inspector's trials are for dense layers
    can_pick = False

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings = GraphSettings()
        self.merging = MergeSettings()
        self.budget = Budget(within=1.0)
        self.layer = ModelLayer()
        self.view = "filters"
        self.tau = 1.0
        self.own_cuts: dict[str, Cut] = {}
        self.sizes: dict[str, int] = {}
        self.picture: int | Path = 0  # a test sample, or a file
        self.just_merged = False
        self.exports_next = False  # once the merge under way has ended
        self._stage: GraphStage | None = None
        self._is_placed = False  # whether τ has been set for that stage
        self._measured: dict[str, Measured] = {}
        self._graph = BackgroundValue(model_layer.opened)
        self._study: BackgroundValue[model_layer.Study] = BackgroundValue(model_layer.study)
        self._view = BackgroundValue(model_layer.view_of)
        self._inspection = BackgroundValue(model_layer.inspect)
        self._passage = BackgroundValue(_passage)
        self._verdicts = BackgroundValue(_verdicts)
        self._measuring: BackgroundValue[None] = BackgroundValue(_measure, leisurely=True)
        super().__init__(data_cache, run)
        self.poll()

    def open(self, run: AnyRun, path: Path | None = None, undoable: bool = False) -> None:
        super().open(run, path, undoable)
        self.index = 0
        self.picture = 0
        self._stage = None

    def parts(self) -> list[BackgroundValue[Any]]:
        own = self._graph, self._study, self._view, self._passage, self._verdicts, self._measuring
        return [*super().parts(), *own, self._inspection]

    @property
    def graph(self) -> Graph | None:
        return self._graph.value

    @property
    def layer_view(self) -> LayerView | None:
        return self._view.value

    @property
    def passage(self) -> previews.SampleTrace | None:
        return self._passage.value

    @property
    def verdicts(self) -> list[str]:
        """The original's answer for the picture, and then the smaller model's."""
        return self._verdicts.value or []

    @property
    def layer_name(self) -> str:
        layers = self.graph.structure.layers if self.graph else []
        return layers[self.index].name if self.index < len(layers) else ""

    @property
    def rule(self) -> str:
        rule = self.merging.rule
        return "chosen" if rule == "chosen" or (rule == "auto" and self.run.data) else "centroids"

    @property
    def cut(self) -> GraphCut:
        return GraphCut(self.rule, self.tau, self.own_cuts)

    @property
    def merges_something(self) -> bool:
        return bool(self.sizes) and self.sizes != self.run.graphs[-1].sizes

    @property
    def cost(self) -> Cost:
        last = self.run.graphs[-1]
        if self.graph:
            return self.graph.structure.cost(self.sizes)
        return Cost(last.parameters, last.multiply_adds)

    @property
    def preview(self) -> GraphStage | None:
        """The model at this very cut, once it has been made and measured."""
        if not self.merges_something:
            return self.run.graphs[-1]
        latest = self._of_rule.latest
        return latest[1] if latest and latest[0] == self.sizes else None

    @property
    def curve(self) -> dict[int, float]:
        last = self.run.graphs[-1]
        own = previews.quality(last)
        known = {last.multiply_adds: own[1] if own else 0.0} | self._of_rule.curve.copy()
        return dict(sorted(known.items())) if self.run.data else {}

    @property
    def measure(self) -> str:
        found = previews.quality(self.run.graphs[0])
        return found[0] if found else "output error"

    @property
    def quality(self) -> tuple[float, bool] | None:
        """In percent, and whether it is only read off the curve."""
        curve = self.curve
        work = self.cost.multiply_adds
        if self.preview and work in curve:
            found = previews.quality(self.preview)
            return found[1] if found else 0.0, False
        if curve and min(curve) <= work:
            return float(np.interp(work, list(curve), list(curve.values()))), True
        return None

    @property
    def kept(self) -> tuple[int, ...] | None:
        """The layer's filters that the "chosen" rule keeps."""
        found = self._study.value
        name = self.layer_name
        if self.rule != "chosen" or not found or name not in found.rankings:
            return None
        ranking = found.rankings[name]
        return tuple(ranking.kept(self.sizes.get(name, len(ranking.order))).tolist())

    @property
    def inspection(self) -> Inspection | None:
        return self._inspection.value

    @property
    def ready(self) -> bool:
        waiting = self.preview is None and not self._measuring.settled
        return super().ready and not waiting

    @property
    def status(self) -> str:
        for part in () if self.job else (self._study, self._measuring):
            if not part.settled and (progress := part.control.progress):
                return f"{progress[0]}…"
        status = super().status.replace("trained in", "merged in")
        return status.replace("A trained example", "An example")

    @property
    def _of_rule(self) -> Measured:
        return self._measured.setdefault(self.rule, Measured())

    def facts(self) -> Facts:
        first = self.run.graphs[0]
        before = previews.quality(first)
        return super().facts() | {
            "tau": self.tau,
            "layer": self.index + 1,
            "filters": self.layer.units,
            "filters_left": self.layer.count,
            "selected": len(self.layer.selection),
            "view": self.view,
            "work_left": 100 * self.cost.multiply_adds / max(first.multiply_adds, 1),
            "weights_left": 100 * self.cost.parameters / max(first.parameters, 1),
            "accuracy": before[1] if before else None,
            "merged_accuracy": self.quality[0] if self.quality else None,
        }

    def scene(self) -> dict[str, Any]:
        return {"layer": self.layer_name, "merging_rule": self.merging.rule, "tau": self.tau}

    def poll(self) -> None:
        super().poll()
        run = self.run
        stage = run.graphs[-1]
        if stage is not self._stage:
            self._start_on(stage)
        self._graph.want(stage, about=stage)
        graph = self.graph
        if graph is None:
            return
        if not self._is_placed:
            self._is_placed = True
            with suppress(FieldlabError):  # it cannot get that small
                self.tau = 1.0 if self.just_merged else graph.structure.tau_for(STARTING_SHARE)
            self._resize()
        data = self.data
        if data and not self.job:
            self._study.want(run, graph, data, about=stage)
        self._want_pictures(graph, data)
        self.want_preview()

    def _start_on(self, stage: GraphStage) -> None:
        self._stage = stage
        self._is_placed = False
        self._measured = {}
        self.just_merged = stage.cut is not None
        self.own_cuts = {}
        self.sizes = {}
        self.tau = 1.0
        self.layer.selection = ()
        self.layer.group = self.layer.pictures = None
        for part in (self._study, self._view, self._passage, self._verdicts, self._measuring):
            part.forget()

    def _want_pictures(self, graph: Graph, data: Dataset | None) -> None:
        run = self.run
        if data or isinstance(self.picture, Path):
            self._passage.want(run, graph, data, self.picture, about=graph)
        if self.passage:
            self._verdicts.want(run, self.passage, self.preview, about=self.passage)
        if not graph.structure.layers:
            return
        found = self._study.value
        crops = found if found and found.crops else None
        passage = self.passage if self.view == "maps" else None
        about = graph, self.index
        self._view.want(run, graph, self.index, crops, passage, self.colour_map, about=about)
        view = self.layer_view
        layer = self.layer
        layer.group = view.group if view else None
        layer.pictures = view.pictures if view else None
        layer.order = layer.group.tree.order if layer.group else None
        self._follow_sizes()
        if view and layer.inspected is not None:
            self._inspection.want(view, layer.inspected, about=(view, layer.inspected))

    def _resize(self) -> None:
        if self.graph:
            self.sizes = self.graph.structure.sizes_at(self.tau, self.own_cuts)
            self._follow_sizes()

    def _follow_sizes(self) -> None:
        name = self.layer_name
        if self.graph and name:
            self.layer.units = self.graph.structure.layers[self.index].units
            size = Cut(keep=self.sizes.get(name, self.layer.units))
            self.layer.cut = self.own_cuts.get(name, size)
            self.layer.shared_tau = None if name in self.own_cuts else self.tau

    def want_preview(self) -> None:
        found = self._study.value
        data = self.data
        if self.job or not self.graph or (self.run.data and not (found and data)):
            return
        rankings = found.rankings if found else None
        wanted = self.run, self.graph, data, rankings, self._of_rule, self.rule
        self._measuring.want(*wanted, self.sizes, interrupt=True)

    def show_layer(self, index: int) -> None:
        if self.graph and 0 <= index < len(self.graph.structure.layers) and index != self.index:
            self.index = index
            self.layer.selection = ()
            self.poll()

    def show_picture(self, picture: int | Path) -> None:
        self.picture = picture
        self.view = "maps"

    def move(self, cut: Cut) -> None:
        """A τ is for every layer, unless this one has a cut of its own. A count gives it one."""
        name = self.layer_name
        self.just_merged = False
        if cut.tau is not None and name not in self.own_cuts:
            self.tau = cut.tau
        elif name in self.sizes:
            self.own_cuts = self.own_cuts | {name: cut}
        self._resize()

    def move_to_share(self, share: float) -> None:
        """Of the imported model's multiply-adds."""
        if self.graph:
            own = share * self.run.graphs[0].multiply_adds / max(self.graph.multiply_adds, 1)
            with suppress(FieldlabError):
                self.tau = self.graph.structure.tau_for(min(own, 1))
                self.just_merged = False
                self._resize()

    def toggle_own_cut(self) -> None:
        name = self.layer_name
        if name in self.own_cuts:
            self.own_cuts = {other: cut for other, cut in self.own_cuts.items() if other != name}
            self._resize()
        else:
            self.move(Cut(keep=self.layer.count))

    def begin(self, one_step: bool = False) -> None:
        run = self.run
        if run.data is None and self.budget.goal == "within":
            self.problem = FieldlabError("Judging the loss needs data. Choose it with “Its data…”.")
            return
        limits = self.budget.limits
        settings = self.merging
        self._measuring.forget()
        self.build_on(run, lambda data: fieldlab.merge_to(run, data, *limits, settings))

    def merge(self) -> None:
        run = self.run
        cut = self.cut
        previewed = self.preview
        found = self._study.value

        def method(data: Dataset | None) -> Iterator[AnyRun]:
            network = _network(run, data, cut.rule, found.rankings if found else None)
            plan = _plan(network, cut)
            yield from network.merge(
                plan, MergePreview(plan, previewed, None) if previewed else None
            )

        self._measuring.forget()
        self.build_on(run, method)


def _network(
    run: AnyRun, data: Dataset | None, rule: str, rankings: Rankings | None
) -> OnnxNetwork:
    network = OnnxNetwork(run, data, MergeSettings(rule=rule))
    if rankings:
        network.rankings = rankings
    return network


def _plan(network: OnnxNetwork, cut: GraphCut) -> MergePlan:
    return MergePlan(cut.tau, network.plan_for(cut.cuts).cuts)


def _measure(
    run: AnyRun,
    graph: Graph,
    data: Dataset | None,
    rankings: Rankings | None,
    known: Measured,
    rule: str,
    sizes: dict[str, int],
) -> None:
    """The cut on show first, then its latency, and then the rest of the curve."""
    network = _network(run, data, rule, rankings)

    def merged(cut: GraphCut) -> GraphStage:
        stage = network.preview(_plan(network, cut)).stage
        assert isinstance(stage, GraphStage)
        if found := previews.quality(stage):
            known.curve[stage.multiply_adds] = found[1]
        return stage

    if sizes != run.graphs[-1].sizes:
        if known.latest is None or known.latest[0] != sizes:
            cuts = {name: Cut(keep=size) for name, size in sizes.items()}
            known.latest = sizes, merged(GraphCut(rule, None, cuts))
        if not known.latest[1].latencies:
            timed = network.timed(MergePreview(MergePlan(), known.latest[1], None)).stage
            assert isinstance(timed, GraphStage)
            known.latest = sizes, timed
    for tau in previews.curve_taus(graph.structure) if data and sizes else ():
        if tau not in known.tried:
            merged(GraphCut(rule, tau))
            known.tried.add(tau)


def _passage(
    run: AnyRun, graph: Graph, data: Dataset | None, picture: int | Path
) -> previews.SampleTrace:
    if isinstance(picture, Path):
        return previews.passage_of_file(run, graph, picture)
    assert data
    rows = (data.test or data.train).rows
    place = picture % len(rows)
    return previews.passage_of_row(run, graph, rows[place : place + 1])


def _verdicts(run: AnyRun, passage: previews.SampleTrace, preview: GraphStage | None) -> list[str]:
    stages = dict.fromkeys([run.graphs[0], preview or run.graphs[0]])
    return [previews.verdict(run, graph_of(stage), passage.sample) for stage in stages]
