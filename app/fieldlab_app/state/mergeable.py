"""A document whose layers can be cut, with the merge previewed: what Merge and Classify share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import fieldlab
from fieldlab.autoencoders.settings import SparseSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.document import Document
from fieldlab_app.state.layer import Analysis, LayerModel
from fieldlab_app.state.preview import Picked, Preview, preview

STARTING_TAU = 0.7


class Mergeable(Document):
    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.merging = MergeSettings()
        self.layers: list[LayerModel] = []
        self.picked: Picked | None = None
        self.sketch: Floats | None = None  # an image that the user drew or pasted
        self._pool: dict[int, LayerModel] = {}
        self._preview = BackgroundValue(preview)
        super().__init__(data_cache, run)

    def open(self, run: AnyRun, path: Path | None = None, undoable: bool = False) -> None:
        super().open(run, path, undoable)
        for layer in self._pool.values():
            layer.selection, layer.decoder = (), False
        self.picked = self.sketch = None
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
        together = (
            len(found) == len(self.layers) and len({(a.merger.network, a.data) for a in found}) == 1
        )
        return tuple(found) if together else ()

    @property
    def preview(self) -> Preview | None:
        found, analysis = self._preview.value, self.layers[0].analysis if self.layers else None
        if not (found and analysis and analysis.data is found.analysis.data):
            return None
        return (
            found
            if found.analysis.merger.network.shapes == analysis.merger.network.shapes
            and found.analysis.merger.index == analysis.merger.index
            else None
        )

    @property
    def merges_something(self) -> bool:
        ready = all(layer.analysis for layer in self.layers)
        return ready and bool(
            self.picked or any(x.analysis and x.count < x.analysis.tree.units for x in self.layers)
        )

    def poll(self) -> None:
        super().poll()
        run = self.shown
        nonnegative = isinstance(run.settings, SparseSettings) and run.settings.nonnegative
        for index in self.indices():
            if index not in self._pool:
                self._pool[index] = LayerModel(index, Cut(STARTING_TAU))
        for layer in self.layers:
            if layer.index not in self.indices():
                layer.rest()
        self.layers = [self._pool[index] for index in self.indices()]
        moving = self.job is not None or self.scrubbed is not None
        for layer in self.layers:
            layer.input_names = run.input_names
            layer.follow(
                run.network,
                run.shape,
                self.data,
                self.merging,
                nonnegative,
                self.colour_map,
                moving,
                self.running,
            )
        if self.picked and {*self.picked.join, *self.picked.drop} - {*self.layers[0].selection}:
            self.picked = None
        self.want_preview()

    def move(self, layer: LayerModel, cut: Cut) -> None:
        self.picked = None
        layer.move(cut)

    def merge(self) -> None:
        """Commit what the preview shows, and retrain."""
        self.stop()
        run, picked, settings = self.shown, self.picked, self.merging
        cuts = {layer.index: layer.cut for layer in self.layers}
        if not isinstance(run.settings, SparseSettings | GrowSettings):
            settings = replace(settings, iterations=None)  # there is nothing to retrain with

        def method(data: Any) -> Any:
            if picked is None:
                return fieldlab.merge(run, data, cuts, settings)
            rules = replace(settings, outgoing="sum") if picked.drop else settings
            return fieldlab.merge_by_hand(run, data, picked.join, picked.drop, rules, min(cuts))

        self.build_on(run, method)

    def want_preview(self) -> None:
        if analyses := self.analyses:
            self._preview.want(analyses, tuple(layer.count for layer in self.layers), self.picked)
