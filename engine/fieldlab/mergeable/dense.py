"""A chain of dense layers as a mergeable network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldlab.clustering.clusters import by_hand
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Ints, as_floats
from fieldlab.core.control import report
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.new_data import NewSamples, new_samples
from fieldlab.mergeable.interface import (
    Candidate,
    FilterPictures,
    LayerInfo,
    MergeableNetwork,
    MergePlan,
    MergePreview,
    Outputs,
    Quality,
)
from fieldlab.merging.algorithms import retrained
from fieldlab.merging.merger import Merger, agglomerate, merge_picked, merger_for, refit_samples
from fieldlab.nn import metrics
from fieldlab.nn.network import forward_all
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Cost, Stage

FINE_CURVE_UNITS = 500
ROWS_AT_ONCE = 4096


class DenseNetwork(MergeableNetwork):
    """This is a chain of dense layers. Its encoder's clusters become their centroids."""

    most_trials = 12
    can_pick = True

    def __init__(self, run: AnyRun, data: Dataset | None, settings: MergeSettings) -> None:
        super().__init__(run, data, settings)
        self._mergers: dict[int, Merger] = {}

    @cached_property
    def layers(self) -> list[LayerInfo]:
        sizes = self.run.network.sizes
        return [LayerInfo(str(number), units) for number, units in enumerate(sizes, 1)]

    def merger(self, layer: int) -> Merger:
        if layer not in self._mergers:
            self._mergers[layer] = merger_for(self.run, self.data, layer, self.settings)
        return self._mergers[layer]

    def filters(self, layer: int) -> FilterGroup:
        return self.merger(layer).group

    def filter_pictures(self, layer: int) -> FilterPictures:
        run = self.run
        flat = run.network.flat_units(layer)
        return FilterPictures(run.network.filters(layer), run.shape, flat, run.input_names)

    def outputs_for(self, data: Any, options: ReadOptions) -> tuple[NewSamples, Outputs]:
        network = self.run.network
        new = new_samples(data, preparation_of(self.run), options, self.run.data)
        if not network.reconstructs:
            class_count = network.output_units if network.classifies else 0
            return new, Outputs(forward_all(network.layers, new.rows), class_count)
        codes = forward_all(network.encoder, new.rows)
        errors = np.empty(len(codes), np.float32)
        for start in range(0, len(codes), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            miss = forward_all(network.decoder, codes[part]) - as_floats(new.rows[part])
            errors[part] = np.einsum("ij,ij->i", miss, miss)
        return new, Outputs(codes, errors=errors)

    def sizes(self, plan: MergePlan) -> tuple[int, ...]:
        sizes = self.run.network.sizes
        if picked := plan.picked:
            units = by_hand(sizes[picked.layer], picked.join, picked.drop)
            sizes[picked.layer] = int(units.max()) + 1
        else:
            for layer, cut in self._cuts(plan).items():
                sizes[layer] = self.filters(layer).tree.count(cut)
        return tuple(sizes)

    def cost(self, plan: MergePlan) -> Cost:
        network = self.run.network
        widths = [network.inputs, *self.sizes(plan), *(layer.units for layer in network.decoder)]
        weights = int(np.dot(widths[:-1], widths[1:]))
        return Cost(weights + sum(widths[1:]), weights)

    def plan_for(self, cuts: Cut | Mapping[Any, Cut]) -> MergePlan:
        return MergePlan(cuts={0: cuts} if isinstance(cuts, Cut) else cuts)

    def preview(self, plan: MergePlan) -> MergePreview:
        stage = self._merged(plan)
        if self.data is None:
            return MergePreview(plan, stage, None)
        network = stage.network
        outputs = forward_all(network.layers, self.data.probe.rows)
        error = metrics.error_of(outputs, network, self.data.probe)
        if network.classifies:
            return MergePreview(plan, stage, Quality("accuracy", 100 * (1 - error)), outputs)
        return MergePreview(plan, stage, Quality("error", error), outputs)

    def merge(self, plan: MergePlan, preview: MergePreview | None = None) -> Iterator[AnyRun]:
        yield from retrained(self.run, self.data, self._merged(plan), self.settings.iterations)

    def unused_settings(self, scans: bool = False) -> dict[str, str]:
        unused = self._unused_by_any(scans)
        if self.settings.rule == "chosen":
            unused["rule"] = "only an ONNX model's filters can be chosen"
        if self.settings.outgoing != "refit":
            unused["ridge"] = "it is for the refit (see --outgoing)"
        if len(self.run.network.layers) == 1:
            unused["ridge"] = "one layer alone has no outgoing weights"
            if self.settings.outgoing != "sum":
                unused["outgoing"] = unused["ridge"]
        return unused

    def _shared_layers(self) -> Sequence[int]:
        """Return every hidden layer but a grown network's linear code."""
        encoder = self.run.network.encoder
        return [i for i, layer in enumerate(encoder) if layer.activation != "linear"] or [0]

    def _cuts(self, plan: MergePlan) -> dict[int, Cut]:
        shared = {} if plan.tau is None else dict.fromkeys(self._shared_layers(), Cut(plan.tau))
        return {**shared, **plan.cuts}

    def _merged(self, plan: MergePlan) -> Stage:
        if picked := plan.picked:
            # A silenced unit is not made up for: the point is to see what it did.
            outgoing = "sum" if picked.drop else self.settings.outgoing
            return merge_picked(self.merger(picked.layer), picked.join, picked.drop, outgoing)
        cuts = self._cuts(plan) or {0: Cut(1.0)}
        return agglomerate([(self.merger(layer), cut) for layer, cut in cuts.items()])

    def _curve_taus(self, layer: int | None) -> list[float]:
        is_wide = self.layers[layer or 0].units > FINE_CURVE_UNITS
        grids = [np.linspace(0, 1, count) for count in ((6, 21) if is_wide else (6, 21, 41))]
        return list(dict.fromkeys(np.concatenate(grids).round(6).tolist()))

    def _trials(
        self, data: Dataset, fitting: Ints, held_out: Ints, within: float
    ) -> Callable[[MergePlan], Candidate]:
        original = self.run.network
        needed = fitting[: refit_samples(max(original.sizes))]
        fitted = DenseNetwork(self.run, replace(data, train=data.train[needed]), self.settings)
        samples = data.train[held_out]
        before = forward_all(original.layers, samples.rows)

        def attempt(plan: MergePlan) -> Candidate:
            report("Looking for the smallest network", 0, 0)
            stage = replace(fitted._merged(plan), within=within)
            after = forward_all(stage.network.layers, samples.rows)
            return Candidate(
                stage.multiply_adds,
                metrics.worsening(before, after, original, samples),
                lambda: retrained(self.run, data, stage, self.settings.iterations),
            )

        return attempt
