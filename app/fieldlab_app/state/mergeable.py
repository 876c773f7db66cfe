"""A document whose layers can be cut, with the merge previewed: what Merge and Classify share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import fieldlab
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import Budget, MergeSettings
from fieldlab.core.arrays import Floats
from fieldlab.merging.preview import Analysis, Picked, Preview, preview
from fieldlab.methods import usable_settings
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.layer import DenseLayer, LayerModel
from fieldlab_app.state.workspace import Facts

STARTING_TAU = 0.7


class Mergeable(Document):
    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.merging = MergeSettings()
        self.budget = Budget()
        self._left_behind: object = None  # the merge that was on show when τ last moved
        self.layers: list[DenseLayer] = []
        self.picked: Picked | None = None
        self.sketch: Floats | None = None  # an image that the user drew or pasted
        self.sample = -1  # the last test image that was put on the pad
        self._pool: dict[int, DenseLayer] = {}
        self._preview = BackgroundValue(preview)
        super().__init__(data_cache, run)

    def open(self, run: AnyRun, path: Path | None = None, undoable: bool = False) -> None:
        super().open(run, path, undoable)
        for layer in self._pool.values():
            layer.selection = ()
            layer.decoder = False
        self.picked = self.sketch = self._left_behind = None
        if run.data is None:  # the refit and the activations need data
            measure = "ngc" if self.merging.measure == "activation" else self.merging.measure
            self.merging = replace(self.merging, outgoing="sum", measure=measure)
        elif self.merging.outgoing == "sum":
            self.merging = replace(self.merging, outgoing=MergeSettings.outgoing)

    def indices(self) -> range:
        """The layers on show."""
        raise NotImplementedError

    def parts(self) -> list[BackgroundValue[Any]]:
        return [
            *super().parts(),
            self._preview,
            *(p for layer in self._pool.values() for p in layer.parts()),
        ]

    @property
    def analyses(self) -> tuple[Analysis, ...]:
        """Of all layers on show, if they are of one network and have their data."""
        found = [layer.analysis for layer in self.layers if layer.analysis and layer.analysis.data]
        together = len(found) == len(self.layers) and len({(a.network, a.data) for a in found}) == 1
        return tuple(found) if together else ()

    @property
    def preview(self) -> Preview | None:
        return self._preview.value_about(self.subject)

    @property
    def just_merged(self) -> bool:
        """Until τ moves, the view shows the last merge, and previews no further one."""
        run = self.shown
        merged = run.stages[-1].merged
        is_on_show = any(record.layer in self.indices() for record in merged)
        return is_on_show and merged is not self._left_behind and not (self.picked or run.scanning)

    @property
    def merges_something(self) -> bool:
        ready = all(layer.group for layer in self.layers)
        return ready and bool(self.picked or any(x.count < x.units for x in self.layers))

    @property
    def subject(self) -> object:
        """What a preview or a curve must be about, to be worth showing."""
        return self.shown.network.shapes, self.shown.data, self.indices()

    def facts(self) -> Facts:
        layer = self.layers[0]
        picked = "none"
        if self.picked:
            picked = "silence" if self.picked.drop else "join"
        facts = super().facts() | {
            "tau": layer.tau,
            "filters_left": layer.count,
            "selected": len(layer.selection),
            "picked": picked,
            "side": "decoder" if layer.decoder else "encoder",
            "outgoing": self.merging.outgoing,
            "drawn": int(self.sketch is not None),
        }
        if group := layer.group:
            facts["filters"] = group.units
            facts["dead"] = int(group.dead.sum())
            facts["negative"] = 100 * self.shown.network.negative_share
            if group.activations is not None:
                facts["activity"] = float(100 * group.activations.mean())
        return facts | self._facts_of_preview()

    def _facts_of_preview(self) -> Facts:
        if (found := self.preview) is None or (before := found.analysis.error) is None:
            return {}
        share = found.network.parameters / found.analysis.network.parameters
        facts: Facts = {"weights_left": 100 * share}
        if found.network.classifies:
            facts["accuracy"] = 100 * (1 - before)
            facts["merged_accuracy"] = 100 * (1 - found.error)
        else:
            facts["error"] = before
            facts["merged_error"] = found.error
            facts["error_rise"] = 100 * (found.error / before - 1) if before else None
        return facts

    def poll(self) -> None:
        super().poll()
        run = self.shown
        for index in self.indices():
            if index not in self._pool:
                self._pool[index] = DenseLayer(index, Cut(STARTING_TAU))
        for layer in self.layers:
            if layer.index not in self.indices():
                layer.rest()
        self.layers = [self._pool[index] for index in self.indices()]
        moving = self.job is not None or self.scrubbed is not None
        for layer in self.layers:
            layer.follow(run, self.data, self.merging, self.colour_map, moving, self.running)
            if self.just_merged:
                layer.cut = Cut(keep=layer.units)
        if self.picked and {*self.picked.join, *self.picked.drop} - {*self.layers[0].selection}:
            self.picked = None
        self.want_preview()

    def move(self, layer: LayerModel, cut: Cut) -> None:
        self.picked = None
        self._left_behind = self.shown.stages[-1].merged
        layer.move(cut)

    def usable_merging(self, scans: bool = False) -> MergeSettings:
        can_retrain = self.shown.method.retraining
        settings = self.merging if can_retrain else replace(self.merging, iterations=None)
        return usable_settings(self.shown, settings, scans)

    def merge_to_budget(self) -> None:
        self.stop()
        run = self.shown
        limits = self.budget.limits
        settings = self.usable_merging()
        layers = self.indices()
        self.build_on(run, lambda data: fieldlab.merge_to(run, data, *limits, settings, layers))

    def merge(self) -> None:
        """Commit what the preview shows, and retrain."""
        self.stop()
        run = self.shown
        picked = self.picked
        settings = self.usable_merging()
        cuts = {layer.index: layer.cut for layer in self.layers}

        def method(data: Any) -> Any:
            if picked is None:
                return fieldlab.merge(run, data, cuts, settings)
            rules = (
                usable_settings(run, replace(settings, outgoing="sum")) if picked.drop else settings
            )
            return fieldlab.merge_by_hand(run, data, picked.join, picked.drop, rules, min(cuts))

        self.build_on(run, method)

    def want_preview(self) -> None:
        if analyses := self.analyses:
            counts = tuple(layer.count for layer in self.layers)
            self._preview.want(analyses, counts, self.picked, about=self.subject)
        else:
            self._preview.keep_only_if(self.subject)
