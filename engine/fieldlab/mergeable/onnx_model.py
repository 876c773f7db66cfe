"""An ONNX model as a mergeable network."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fieldlab.clustering.clusters import REMOVED, by_hand
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.clustering.shared_tau import tau_for_share
from fieldlab.clustering.similarity import MEASURES
from fieldlab.core.arrays import Ints
from fieldlab.core.control import stopwatch
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.for_model import is_numpy_file
from fieldlab.feeding.new_data import NewSamples, new_samples
from fieldlab.graphs.editing.choosing import Rankings, rank_channels
from fieldlab.graphs.editing.shrinking import Rule, ShrunkModel, shrink, tidied
from fieldlab.graphs.importing import (
    classifies,
    criteria_of,
    feed_of,
    graph_of,
    measured,
    stage_of,
    straight_in,
)
from fieldlab.graphs.inputs import Feed, Subset
from fieldlab.graphs.looking.pictures import kernel_pictures
from fieldlab.graphs.looking.responses import compared_by
from fieldlab.graphs.running.comparing import Comparison
from fieldlab.graphs.running.graph import Graph, latencies
from fieldlab.graphs.running.several_inputs import named_arrays, require_same_constants
from fieldlab.mergeable.interface import (
    SCAN_SETTINGS,
    Candidate,
    FilterPictures,
    LayerInfo,
    MergeableNetwork,
    MergePlan,
    MergePreview,
    Outputs,
    Picked,
    at_worst,
)
from fieldlab.nn.metrics import Worsening
from fieldlab.runs.graph_record import GraphCut, GraphStage, Judgement
from fieldlab.runs.quality import quality_of as quality_of
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Cost
from fieldlab.runs.summary import missed_goal

FEW_SAMPLES = 50
CLEARLY_SLOWER = 1.1
FILTERS_IN_BLOCK = 16
SCORES_KEPT = 3  # each holds on to its model
# Of the way from the whole model to the least that it can reach; coarse first, then finer.
CURVE_PLACES = (0.5, 0.25, 0.75, 0.12, 0.38, 0.62, 0.88)

Score = Callable[[bytes], float]  # of an ONNX file's content; higher is better


class OnnxNetwork(MergeableNetwork):
    """This is an ONNX model. Its convolutions and dense layers are refitted, never retrained."""

    most_trials = 6
    can_choose = True
    has_layer_names = True
    _score: Score | None = None

    @cached_property
    def graph(self) -> Graph:
        graph = graph_of(self.run.graphs[-1])
        if self.settings.measure == "ngc":
            return graph
        feed = feed_of(self.run, graph, self.data.train.rows) if self.data else None
        return compared_by(graph, self.settings.measure, feed)

    @cached_property
    def rankings(self) -> Rankings | None:
        """Return the order in which each group's channels go. It takes a pass over the data."""
        return None if self._feed is None else rank_channels(self.graph, self._feed)

    @property
    def rule(self) -> Rule:
        rule = self.settings.rule
        return "chosen" if rule == "chosen" or (rule == "auto" and self.data) else "centroids"

    @cached_property
    def layers(self) -> list[LayerInfo]:
        structure = self.graph.structure
        return [
            LayerInfo(layer.name, layer.units, structure.reasons.get(layer.name, ""))
            for layer in structure.layers
        ]

    def filters(self, layer: int) -> FilterGroup:
        return self.graph.structure.layers[layer].filter_group

    def filter_pictures(self, layer: int) -> FilterPictures:
        return FilterPictures(*kernel_pictures(self.graph, layer, self.run.data))

    def outputs_for(self, data: Any, options: ReadOptions) -> tuple[NewSamples, Outputs]:
        run = self.run
        graph = self.graph
        if run.data and options.sample_axis == "auto" and is_numpy_file(data):
            options = replace(options, sample_axis=run.data.options.sample_axis)
        preparation = preparation_of(run) if run.data else straight_in(graph, data)
        new = new_samples(data, preparation, options, run.data)
        if run.data is None:  # nothing has settled the sizes that the model leaves open
            graph = graph.for_samples(preparation.shape)
        if constants := graph.signature.constants:
            require_same_constants(constants, named_arrays(data))
        values = graph.outputs(feed_of(run, graph, new.rows))
        output = graph.output
        if not classifies(run, graph):
            return new, Outputs(values.reshape(len(values), -1))
        if output.kind == "classes":
            return new, Outputs(output.classes(values), output.class_count)
        return new, Outputs(output.probabilities(values), output.class_count)

    def sizes(self, plan: MergePlan) -> tuple[int, ...]:
        return tuple(self.graph.structure.units_left(self.group_sizes(plan)).values())

    def group_sizes(self, plan: MergePlan) -> dict[str, int]:
        """Return the size of each layer that can shrink, by its name."""
        cut = self._record(plan)
        return self.graph.structure.sizes_at(cut.tau, cut.cuts)

    def cost(self, plan: MergePlan) -> Cost:
        return self.graph.structure.cost(self.group_sizes(plan))

    def plan_for(self, cuts: Cut | Mapping[Any, Cut]) -> MergePlan:
        by_layer: dict[Any, Cut] = {None: cuts} if isinstance(cuts, Cut) else dict(cuts)
        rest = by_layer.pop(None, None)
        if rest and rest.tau is None:
            advice = ". Give the rest a τ." if by_layer else ": name it with --layer."
            raise FieldlabError(f"A number of filters is for one layer{advice}")
        own = {self._index(layer): cut for layer, cut in by_layer.items()}
        return MergePlan(rest.tau if rest else None, own)

    def plan_by_hand(self, join: Sequence[int], drop: Sequence[int], layer: int | str) -> MergePlan:
        """Return the plan for filters that a user picked, in a layer as `plan_for` takes it."""
        return MergePlan(picked=Picked(tuple(join), tuple(drop), self._index(layer)))

    def preview(self, plan: MergePlan) -> MergePreview:
        stage = self.run.graphs[-1]
        if self.sizes(plan) != self.sizes(MergePlan()):
            stage = self._merged(plan)
        return MergePreview(plan, stage, quality_of(stage) if self.data else None)

    def timed(self, preview: MergePreview) -> MergePreview:
        assert isinstance(preview.stage, GraphStage)
        if preview.stage is self.run.graphs[-1]:
            return preview
        return replace(preview, stage=self._with_latencies(preview.stage))

    def merge(self, plan: MergePlan, preview: MergePreview | None = None) -> Iterator[AnyRun]:
        stage = preview.stage if preview else None
        if not isinstance(stage, GraphStage) or stage is self.run.graphs[-1]:
            stage = self._merged(plan)
        yield self._added(replace(stage, cut=self._record(plan)))

    def merge_to(
        self, flops: float | None = None, within: float | None = None, layers: Sequence[int] = ()
    ) -> Iterator[AnyRun]:
        if layers:
            raise FieldlabError("A budget is shared among all of an ONNX model's groups.")
        if flops is None:
            return super().merge_to(flops, within)
        return self._merged_to_share(flops)

    def plan_for_share(self, share: float, layers: Sequence[int] = ()) -> MergePlan:
        """Return the plan that drops dead filters and true twins, and then cuts at one τ.

        Finding the dead filters takes the pass over the data that `rankings` makes.
        """
        if layers:
            return super().plan_for_share(share, layers)
        return self._plan_around((), share)

    def _plan_around(self, whole: Collection[str], share: float) -> MergePlan:
        """Return the plan for this share of the work that leaves these layers whole."""
        structure = self.graph.structure
        groups = structure.groups
        rankings = (self.rankings if self.rule == "chosen" else None) or {}
        needed = {name: own.needed for name, own in rankings.items() if not own.needed.all()}

        def plan_at(tau: float) -> MergePlan:
            sizes = structure.needed_at(tau, needed) | {name: groups[name].units for name in whole}
            return MergePlan(tau, {self._index(name): Cut(keep=n) for name, n in sizes.items()})

        trees = [group.tree for group in groups.values()]
        return plan_at(tau_for_share(trees, lambda tau: self.share(plan_at(tau)), share))

    def survivors(self, layer: int, plan: MergePlan) -> Ints | None:
        name = self.layers[layer].name
        if dropped := self._record(plan).dropped.get(name):
            return np.setdiff1d(np.arange(self.layers[layer].units), dropped)
        if self.rule != "chosen" or name not in self.graph.structure.groups or not self.rankings:
            return None
        return self.rankings[name].kept(self.group_sizes(plan)[name])

    def with_settings(self, settings: MergeSettings) -> "OnnxNetwork":
        if settings.measure != self.settings.measure:
            return OnnxNetwork(self.run, self.data, settings)
        other = copy.copy(self)  # no other setting bears on the graph or the rankings
        other.settings = settings
        if other.rule != self.rule:
            other._curve_points = {}
        return other

    def with_score(self, score: Score) -> "OnnxNetwork":
        """Return the same network, judged by the user's own score of a model."""
        other = copy.copy(self)
        other._score = lru_cache(SCORES_KEPT)(score)
        other._curve_points = {}
        return other

    def unused_settings(self, scans: bool = False) -> dict[str, str]:
        unused = self._unused_by_any(scans)
        unused |= dict.fromkeys(SCAN_SETTINGS, "Algorithm 2 is not for ONNX models")
        unused["ridge"] = "an ONNX model's refit sets its own ridge"
        if self.settings.outgoing != ("refit" if self.data else "sum"):
            unused["outgoing"] = "an ONNX model is refitted on its data, and summed without any"
        if MEASURES[self.settings.measure].uses_activations and self.run.data is None:
            unused["measure"] = "comparing filters by their activations needs data"
        return unused

    @cached_property
    def _feed(self) -> Feed | None:
        return feed_of(self.run, self.graph, self.data.train.rows) if self.data else None

    def _shared_layers(self) -> Sequence[int]:
        return [index for index, layer in enumerate(self.layers) if not layer.left_whole]

    def _curve_taus(self, layer: int | None) -> Iterator[float]:
        layers = () if layer is None else (layer,)
        least = self.share(self.plan_at(-1, layers))
        yield 1.0
        for place in CURVE_PLACES:
            with suppress(FieldlabError):
                yield self.tau_for(1 - place * (1 - least), layers)

    def _index(self, layer: int | str) -> int:
        """Return the index of a layer that a user named, or counted among those that can shrink."""
        structure = self.graph.structure
        if isinstance(layer, int):
            names = list(structure.groups)
            if str(layer + 1) in names:  # PyTorch names a Sequential's layers by numbers
                layer = str(layer + 1)
            elif 0 <= layer < len(names):
                layer = names[layer]
            else:
                raise FieldlabError(f"There is no group {layer + 1}: this model has {len(names)}.")
        return structure.layers.index(structure.layer(str(layer)))

    def _record(self, plan: MergePlan) -> GraphCut:
        if picked := plan.picked:
            if picked.join:
                raise FieldlabError("An ONNX model's filters can be dropped, but not joined.")
            group = self.graph.structure.group(self.layers[picked.layer].name)
            gone = np.flatnonzero(by_hand(group.units, (), picked.drop) == REMOVED)
            cuts = {group.name: Cut(keep=group.units - len(gone))}
            return GraphCut(self.rule, cuts=cuts, dropped={group.name: tuple(gone.tolist())})
        named = {self.layers[layer].name: cut for layer, cut in plan.cuts.items()}
        return GraphCut(self.rule, plan.tau, named, measure=self.settings.measure)

    def _merged(self, plan: MergePlan) -> GraphStage:
        clock = stopwatch()
        return replace(self._stage(self._shrunk(plan), self._record(plan)), seconds=clock())

    def _shrunk(self, plan: MergePlan) -> ShrunkModel:
        structure = self.graph.structure
        if not structure.groups:
            reasons = _left_whole_notes(structure.reasons)
            raise FieldlabError(" ".join(["No layer of this model can shrink.", *reasons[:1]]))
        sizes = self.group_sizes(plan)
        needs_rankings = self.rule == "chosen" and sizes != self.group_sizes(MergePlan())
        rankings = self.rankings if needs_rankings else None
        dropped = self._record(plan).dropped
        return shrink(self.graph, self._feed, sizes, self.rule, rankings, dropped)

    def _merged_to_share(self, share: float) -> Iterator[AnyRun]:
        """Yield the run at this share of the work, or say how far it can get.

        A layer whose edit fails its check stays whole, and the others must then give up more.
        """
        clock = stopwatch()
        failed: dict[str, str] = {}
        self.tau_for(share)  # what no sizes can reach is refused before any pass over the data
        while True:
            try:
                plan = self._plan_around(failed, share)
            except FieldlabError as error:
                raise FieldlabError(" ".join([str(error), *_left_whole_notes(failed)])) from error
            shrunk = self._shrunk(plan)
            if not shrunk.left_whole:
                break
            failed |= shrunk.left_whole
        stage = self._stage(replace(shrunk, left_whole=failed), self._record(plan))
        yield self._added(replace(stage, seconds=clock()))

    def _fitted_to(self, fitting: Ints) -> "OnnxNetwork":
        assert self._feed is not None
        other = copy.copy(self)
        other._feed = Subset(self._feed, fitting)
        vars(other).pop("rankings", None)
        return other

    def _trials(
        self, data: Dataset, fitting: Ints, held_out: Ints, within: float
    ) -> Callable[[MergePlan], Candidate]:
        clock = stopwatch()
        graph = self.graph
        loss_of, note = self._judge(data, held_out)

        def accept(plan: MergePlan, shrunk: ShrunkModel) -> Iterator[AnyRun]:
            # A command cannot repeat a search by a score, so that is recorded by its sizes.
            cut = self._record(plan) if self._score else replace(self._record(plan), within=within)
            stage = self._stage(shrunk, cut)
            notes = [*stage.notes, note + self._miss(stage, within)]
            if stage.multiply_adds == graph.multiply_adds:
                notes.append("No smaller model was clearly within the goal, so nothing is merged.")
            yield self._added(replace(stage, seconds=clock(), notes=tuple(notes)))

        def attempt(plan: MergePlan) -> Candidate:
            shrunk = self._shrunk(plan)
            loss = loss_of(shrunk.graph)
            return Candidate(shrunk.graph.multiply_adds, loss, lambda: accept(plan, shrunk))

        return attempt

    def _judge(self, data: Dataset, held_out: Ints) -> tuple[Callable[[Graph], Worsening], str]:
        """Return a function that gives a merge's loss in its worst output, and a note on how."""
        if self._score:
            before = self._scored(self.graph)
            note = "The size was chosen by your own score."
            return lambda graph: Worsening(before - self._scored(graph)), note
        samples = data.train[held_out]
        feed = feed_of(self.run, self.graph, samples.rows)
        comparison = Comparison(self.graph, feed, criteria_of(self.run, data), samples.labels)

        def loss_of(graph: Graph) -> Worsening:
            losses = [Worsening(own.loss, own.standard_error) for own in comparison.judge(graph)]
            return max(losses, key=at_worst)

        count = comparison.samples
        note = f"The size was chosen on {count:,} training samples that the refit did not see."
        return loss_of, note

    def _scored(self, graph: Graph) -> float:
        assert self._score
        value = self._score(graph.content)
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise FieldlabError(f"A score must be a finite number, not {value!r}.")
        return float(value)

    def _miss(self, stage: GraphStage, allowed: float) -> str:
        """Return a warning if this merge cost the test samples clearly more than was allowed."""
        if self._score:
            return ""
        last = self.run.graphs[-1]
        earlier = {own.output: own.loss for own in last.judgements}
        if not earlier:  # format 2 saved one figure, for the main output
            loss = quality_of(last).loss(quality_of(self.run.graphs[0]))
            earlier = {self.graph.output.name: loss}
        lost, measure = max(
            (own.loss - earlier.get(own.output, 0), own.measure) for own in stage.judgements
        )
        unit = "points" if measure in ("accuracy", "same answers") else "percent"
        return missed_goal(lost, allowed, unit)

    def _stage(self, shrunk: ShrunkModel, cut: GraphCut) -> GraphStage:
        """Return the record of a merge, with its figures on the test samples."""
        data = self.data
        notes = _left_whole_notes(shrunk.left_whole)
        if data is None:
            notes.append(
                "Without data nothing is refitted or measured, so only true duplicates merge well. "
                "Import the model again with --data."
            )
        elif len(data.train) < FEW_SAMPLES:
            notes.append(
                f"The refit had only {len(data.train)} training samples. A few hundred keep far "
                "more of the accuracy."
            )
        stage = stage_of(shrunk.graph)
        stage = replace(stage, cut=cut, unit_maps=shrunk.unit_maps, notes=tuple(notes))
        if data:
            stage = measured(stage, shrunk.graph, self.run, data)
        if self._score:
            value = self._scored(shrunk.graph)
            loss = self._scored(graph_of(self.run.graphs[0])) - value
            own = Judgement("", "own score", value, loss)
            stage = replace(stage, judgements=(*stage.judgements, own))
        return stage

    def _with_latencies(self, stage: GraphStage) -> GraphStage:
        if stage.latencies:
            return stage
        original = graph_of(self.run.graphs[0])
        before, after = latencies([tidied(original), graph_of(stage)])
        left = [
            stage.sizes[name]
            for name, group in original.structure.groups.items()
            if group.layer.kind != "dense" and stage.sizes.get(name, group.units) < group.units
        ]
        if after > CLEARLY_SLOWER * before and any(size % FILTERS_IN_BLOCK for size in left):
            note = (
                "This model does less work, but took longer here. onnxruntime is quickest if each "
                f"convolution keeps a multiple of {FILTERS_IN_BLOCK} filters."
            )
            stage = replace(stage, notes=(*stage.notes, note))
        return replace(stage, latencies=(before, after))

    def _added(self, stage: GraphStage) -> AnyRun:
        """Return the run with one more stage. Only its first and last stages keep their graphs."""
        # Earlier versions left out the work of recurrent layers, which no merge changes.
        uncounted = self.graph.multiply_adds - self.run.graphs[-1].multiply_adds
        first, *later = (
            replace(old, multiply_adds=old.multiply_adds + uncounted) if uncounted else old
            for old in self.run.graphs
        )
        between = [replace(earlier, content=None) for earlier in later]
        return replace(self.run, graphs=(first, *between, self._with_latencies(stage)))


def _left_whole_notes(reasons: Mapping[str, str]) -> list[str]:
    return [f"{name} is left whole, because {reason}." for name, reason in reasons.items()]
