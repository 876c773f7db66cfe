"""The merging of a dense network, which the Merge and Classify workspaces share."""

from dataclasses import replace

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats
from fieldlab.mergeable.interface import MergePlan
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.history import Cuts
from fieldlab_app.state.layer import DenseLayer
from fieldlab_app.state.merging import MergingState
from fieldlab_app.state.workspace import Facts

STARTING_CUT = Cut(0.7)


class DenseState(MergingState[DenseLayer]):
    """A dense network, each of whose layers has a τ of its own."""

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.sketch: Floats | None = None  # an image that the user drew or pasted
        self.sample = -1  # the last test image that was put on the pad
        super().__init__(data_cache, run)

    def subject(self) -> object:
        """Return the entry and its layers, so that in training a value may lag by a moment."""
        return self.entry, self.shown.network.shapes, self.indices()

    def arrive(self) -> None:
        super().arrive()
        for layer in self._known_layers.values():
            layer.moment = None

    def cut_layers(self) -> tuple[int, ...]:
        return tuple(self.indices())

    def make_layer(self, index: int) -> DenseLayer:
        return DenseLayer(index, self.subject)

    def next_cuts(self) -> Cuts:
        """Return the present values of τ. "Keep 150" would mean nothing for other filters."""
        taus = {index: cut for index, cut in self.cuts.own.items() if cut.tau is not None}
        return Cuts(
            own=taus | {layer.index: Cut(layer.tau) for layer in self.layers if layer.group},
            after=self.cuts.after,
        )

    def begin_anew(self) -> None:
        super().begin_anew()
        for layer in self._known_layers.values():
            layer.selection = ()
            layer.decoder = False
        self.sketch = None
        self.cuts = replace(self.cuts, after=None)
        if self.run.data is None:  # the refit and the activations need data
            measure = "ngc" if self.merging.measure == "activation" else self.merging.measure
            self.merging = replace(self.merging, outgoing="sum", measure=measure)
        elif self.merging.outgoing == "sum":
            self.merging = replace(self.merging, outgoing=MergeSettings.outgoing)

    @property
    def plan(self) -> MergePlan:
        cuts = {index: self.cuts.own.get(index, STARTING_CUT) for index in self.indices()}
        return MergePlan(None, cuts, self.picked and replace(self.picked, layer=self.layer.index))

    @property
    def can_preview(self) -> bool:
        return bool(self.network and self.network.data)

    @property
    def last_merge(self) -> object:
        merged = self.shown.stages[-1].merged
        is_on_show = any(record.layer in self.indices() for record in merged)
        return merged if is_on_show and not self.shown.scanning else None

    @property
    def drawn(self) -> AnyRun:
        """Return the snapshot whose filters are on the screen, which may be a moment old."""
        moment = self.layer.moment
        is_recent = moment is not None and len(moment.run.stages) == len(self.shown.stages)
        return moment.run if moment and is_recent else self.shown

    @property
    def is_changing(self) -> bool:
        """Return whether the filters on show are being trained or replayed."""
        return self.replaying or (self.running and not self.shown.stages[-1].scores)

    def facts(self) -> Facts:
        layer = self.layer
        picked = "none"
        if self.picked:
            picked = "silence" if self.picked.drop else "join"
        facts = super().facts() | {
            "picked": picked,
            "side": "decoder" if layer.decoder else "encoder",
            "outgoing": self.merging.outgoing,
            "drawn": int(self.sketch is not None),
        }
        if group := layer.group:
            facts["dead"] = int(group.dead.sum())
            facts["negative"] = 100 * self.shown.network.negative_share
            if group.activations is not None:
                facts["activity"] = float(100 * group.activations.mean())
        return facts | self._facts_of_preview()

    def _facts_of_preview(self) -> Facts:
        if (found := self.preview) is None:
            return {}
        before = found.error_before
        share = found.after.stage.parameters / found.before.stage.parameters
        facts: Facts = {"weights_left": 100 * share}
        if found.network.classifies:
            facts["accuracy"] = 100 * (1 - before)
            facts["merged_accuracy"] = 100 * (1 - found.error)
        else:
            facts["error"] = before
            facts["merged_error"] = found.error
            facts["error_rise"] = 100 * (found.error / before - 1) if before else None
        return facts

    def follow(self) -> None:
        moving = self.job is not None or self.scrubbed is not None
        inputs = self.shown, self.fade, self.data, self.network, self.merging, self.colour_map
        for layer in self.layers:
            layer.follow(*inputs, moving, self.running)
            if self.just_merged:
                whole = Cut(keep=layer.units)
                self.cuts = replace(self.cuts, own={**self.cuts.own, layer.index: whole})
            layer.cut = self.cuts.own.get(layer.index, STARTING_CUT)
        if self.picked and {*self.picked.join, *self.picked.drop} - {*self.layer.selection}:
            self.picked = None
