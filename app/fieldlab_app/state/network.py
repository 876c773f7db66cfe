"""The state of the Network workspace: an ONNX model, with one τ for all of its layers."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import Budget
from fieldlab.core.arrays import Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.looking.tensors import has_maps
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.settings import GraphSettings
from fieldlab.importing import resnet18
from fieldlab.importing.models import import_weights
from fieldlab.mergeable.interface import MergePlan, Picked, Quality
from fieldlab.mergeable.onnx_model import OnnxNetwork, quality_of
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Cost
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.graph_findings import ranked
from fieldlab_app.state.graph_layer import GraphLayer
from fieldlab_app.state.graph_looking import MAP_VIEWS, PICTURE_PAGE, ModelFindings
from fieldlab_app.state.inspection import Inspection
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.merging import MergingState
from fieldlab_app.state.workspace import Facts

STARTING_SHARE = 0.7  # of the multiply-adds
RESNET_LAYER = "layer3.1.conv1"  # where parts of objects appear, and still form quickly


class NetworkModel(MergingState[GraphLayer]):
    """An ONNX model, whose layers share a τ unless they are given cuts of their own."""

    trains = False
    previews_are_slow = True
    view = "filters"
    budget = Budget(within=1.0)

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings = GraphSettings()
        self.exports_next = False  # whether to export once the merge under way has ended
        self._ranked = BackgroundValue(ranked, self.subject)
        self.findings = ModelFindings(self)
        super().__init__(data_cache, run)
        self.poll()

    def begin_anew(self) -> None:
        super().begin_anew()
        self.picture: int | Path = 0  # a test sample, or a file
        self.explained_class: int | None = None  # by default, the likeliest
        self.index = 0
        self._first_layer = ""  # the name of a layer to turn to, once the model is open
        self.findings.gallery.is_stopped = False

    def arrive(self) -> None:
        super().arrive()
        self.findings.in_grid = []
        self.findings.in_page = []
        for layer in self._known_layers.values():
            layer.resize(0)

    def subject(self) -> object:
        return self.entry, self.stage

    def cut_layers(self) -> tuple[int, ...]:
        return ()

    def make_layer(self, index: int) -> GraphLayer:
        return GraphLayer(index, lambda: (self.subject(), self.index))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._ranked, *self.findings.parts()]

    @property
    def original(self) -> GraphStage:
        return self.run.graphs[0]

    @property
    def stage(self) -> GraphStage:
        return self.shown.graphs[-1]

    @property
    def last_merge(self) -> object:
        return self.stage if self.stage.cut else None

    @property
    def network(self) -> OnnxNetwork | None:
        return cast(OnnxNetwork | None, super().network)

    @property
    def graph(self) -> Graph | None:
        return self.network.graph if self.network else None

    @property
    def layer_name(self) -> str:
        layers = self.network.layers if self.network else []
        return layers[self.index].name if self.index < len(layers) else ""

    @property
    def inspection(self) -> Inspection | None:
        """Return nothing, since one filter's page draws on `findings`."""
        return None

    @property
    def has_maps(self) -> bool:
        """Return whether the layer's output is laid out sample by sample."""
        graph = self.graph
        return bool(
            graph and self.layer_name and has_maps(graph, graph.structure.layers[self.index])
        )

    @property
    def shows_classes(self) -> bool:
        """Return whether the layer on show has one filter for each class of the output."""
        return self.layer_name == self.class_layer != ""

    @property
    def class_layer(self) -> str:
        """Return the name of the layer whose filters are the classes, if there is one."""
        model = self.findings.model.value
        if model and model.layers and model.layers[-1].units == len(model.labels):
            return model.layers[-1].name
        return ""

    @property
    def dead(self) -> tuple[int, ...]:
        """Return the layer's filters whose activation the data does not move."""
        return (self.findings.dead.value or {}).get(self.layer_name, ())

    @property
    def can_pick(self) -> bool:
        return self.data is not None and self.has_maps and not self.job

    @property
    def finished_run(self) -> AnyRun | None:
        """Return no run for a bare ResNet-18, whose one remark would only cover its pictures."""
        is_bare = self.is_resnet and self.run.data is None and self.stage is self.original
        return None if is_bare else super().finished_run

    @property
    def is_resnet(self) -> bool:
        return resnet18.is_kept_as(self.run.settings.file)

    @property
    def tau(self) -> float:
        return 1.0 if self.cuts.tau is None else self.cuts.tau

    @property
    def plan(self) -> MergePlan:
        if self.picked:
            can_drop = self.layer_name in self.stage.sizes and self.layer.units > 1
            return MergePlan(picked=self.picked) if can_drop else MergePlan()
        return MergePlan(self.tau, self.cuts.own)

    @property
    def can_preview(self) -> bool:
        """Return whether the channels are ranked, if there is data, and no merge is under way."""
        return not self.job and (self._is_ranked or self.run.data is None)

    @property
    def _is_ranked(self) -> bool:
        return self.network is not None and self._ranked.value is self.network

    @property
    def result(self) -> GraphStage | None:
        """Return the model as Merge would leave it, or None until that is known."""
        if not self.merges_something:
            return self.stage
        found = self.exact_preview
        return cast(GraphStage, found.after.stage) if found else None

    @property
    def sizes(self) -> dict[str, int]:
        """Return the sizes that the merge reaches, or until that is known those of the plan."""
        if self.result is None and self.network:
            return self.network.group_sizes(self.plan)
        return self.stage.sizes | (self.result or self.stage).sizes

    @property
    def cost(self) -> Cost:
        if self.result is None and self.network:
            return self.network.cost(self.plan)
        known = self.result or self.stage
        return Cost(known.parameters, known.multiply_adds)

    @property
    def work_left(self) -> float:
        """Return the preview's share of the imported model's multiply-adds."""
        return self.cost.multiply_adds / max(self.original.multiply_adds, 1)

    @property
    def original_quality(self) -> Quality:
        return quality_of(self.original)

    @property
    def quality(self) -> Quality | None:
        """Return the merge's quality. Until it has been measured, it is read off the curve."""
        if self.run.data and self.result:
            return quality_of(self.result)
        works = [point.multiply_adds for point in self.curve]
        work = self.cost.multiply_adds
        measures = {point.quality.measure for point in self.curve}
        is_shared_tau = not (self.cuts.own or self.picked)  # the curve is of that alone
        if not is_shared_tau or len(measures) != 1 or work < works[0]:
            return None
        values = [point.quality.value for point in self.curve]
        return Quality(measures.pop(), float(np.interp(work, works, values)))

    @property
    def survivors(self) -> Ints | None:
        """Return the layer's filters that stay, if they are chosen and not merged."""
        if not (self.network and self._is_ranked and self.layer_name):
            return None
        if self.layer.count == self.layer.units:  # which it also is if its edit failed
            return self.network.survivors(self.index, MergePlan())
        return self.network.survivors(self.index, self.plan)

    @property
    def ready(self) -> bool:
        return super().ready and (self.result is not None or self._preview.settled)

    @property
    def status(self) -> str:
        slow = self.layer.view, self.findings.report, self._ranked, self._preview, self._curve
        for part in () if self.job else slow:
            if not part.settled and (progress := part.control.progress):
                return f"{progress[0]}…"
        status = super().status.replace("trained in", "merged in")
        return status.replace("A trained example", "An example")

    def facts(self) -> Facts:
        has_classes = self.original.answers is not None
        return super().facts() | {
            "tau": self.tau,
            "layer": self.index + 1,
            "work_left": 100 * self.work_left,
            "weights_left": 100 * self.cost.parameters / max(self.original.parameters, 1),
            "accuracy": self.original_quality.value if has_classes else None,
            "merged_accuracy": self.quality.value if self.quality else None,
        }

    def scene(self) -> dict[str, Any]:
        return {"layer": self.layer_name, "merging_rule": self.merging.rule, "tau": self.tau}

    def follow(self) -> None:
        self.findings.open_model()
        if (network := self.network) is None:
            return
        if self.cuts.tau is None:
            self.cuts = replace(self.cuts, tau=1.0)
            if not self.just_merged:
                with suppress(FieldlabError):  # it cannot get that small
                    self.cuts = replace(self.cuts, tau=network.tau_for(STARTING_SHARE))
        if network.data and not self.job:
            self._ranked.want(network, interrupt=True)
        names = [layer.name for layer in network.layers]
        if self._first_layer in names:
            index = names.index(self._first_layer)
            self._first_layer = ""
            super().show_layer(index)
        elif self.layer_name:
            self._follow_layer(network)
        elif self.index:  # Undo has led to a model with fewer layers
            super().show_layer(0)

    def _follow_layer(self, network: OnnxNetwork) -> None:
        layer = self.layer
        layer.resize(network.layers[self.index].units)
        if self.picked and self.picked.drop != layer.selection:
            self.picked = None
        own = self.cuts.own.get(self.index)
        layer.cut = Cut(keep=self.sizes.get(self.layer_name, layer.units))
        layer.shared_tau = own.tau if own else self.tau
        findings = self.findings
        if (model := findings.model.value) is None:
            return
        findings.follow(model, is_idle=self._ranked.settled and self._preview.settled)
        kind = findings.tile_kind()
        found = findings.answers.explained.value if kind in MAP_VIEWS else None
        if self.view in MAP_VIEWS and not (found or findings.answers.explained.settled):
            return  # the tiles on show stay until the new maps have come
        explanation = found.explanation if found else None
        layer.follow(model, network.graph, kind, explanation, findings.gallery, self.colour_map)

    def want_preview(self) -> None:
        """Ask for the preview, and for the curve while that leaves the cores free."""
        super().want_preview()
        network = self.network
        is_current = network and network.settings == self.merging and self.stage.sizes
        if is_current and self.can_preview and self._preview.settled:
            self._curve.want(network, None, 1, False)
        else:
            self._curve.pause()

    def show_layer(self, index: int) -> None:
        if self.network and index != self.index and 0 <= index < len(self.network.layers):
            left = self.layer
            left.selection = ()
            left.pictures = left.group = self.picked = None  # only one layer's tiles are held
            super().show_layer(index)

    def show_filters(self, layer: str, *units: int) -> None:
        """Turn to a layer by its name, and select one or two of its filters."""
        if self.network:
            self.show_layer([own.name for own in self.network.layers].index(layer))
            self.layer.selection = units

    def toggle_silence(self) -> None:
        """Silence the filter on show, or give it back its voice."""
        unit = self.layer.inspected
        if self.picked or unit is None:
            self.picked = None
        else:
            self.layer.select(unit)
            self.picked = Picked(drop=(unit,), layer=self.index)

    def open_resnet(self) -> None:
        """Start to open ResNet-18, which is downloaded if this is the first time."""
        self.start(lambda: [import_weights(resnet18.NAME)])
        self._fresh = True

    def take(self, snapshot: AnyRun, first: bool) -> None:
        super().take(snapshot, first)
        if first and self._fresh:  # no other job here makes a new run
            self.begin_anew()
            self.cuts = replace(self.cuts, tau=1.0)  # without data, merging only does harm
            self.view = "filters"
            self._first_layer = RESNET_LAYER

    def show_picture(self, picture: int | Path) -> None:
        self.picture = picture
        self.explained_class = None
        self.closer = PICTURE_PAGE
        if self.view not in MAP_VIEWS:
            self.view = "maps"

    def move(self, layer: LayerModel, cut: Cut) -> None:
        """Move the shared τ, or the layer's own cut if it has one. A count gives it one."""
        if cut.tau is not None and layer.index not in self.cuts.own:
            self.change_cuts(tau=cut.tau)
        elif self.layer_name in self.stage.sizes:
            super().move(layer, cut)

    def move_to_share(self, share: float) -> None:
        """Move the shared τ so as to leave this share of the imported model's multiply-adds."""
        if self.network:
            own = share * self.original.multiply_adds / max(self.stage.multiply_adds, 1)
            with suppress(FieldlabError):
                self.change_cuts(tau=self.network.tau_for(min(own, 1)))

    def toggle_own_cut(self) -> None:
        if self.index in self.cuts.own:
            self.change_cuts(own={i: cut for i, cut in self.cuts.own.items() if i != self.index})
        else:
            self.move(self.layer, Cut(keep=self.layer.count))

    def begin(self, one_step: bool = False) -> None:
        self.merge_to_budget()
