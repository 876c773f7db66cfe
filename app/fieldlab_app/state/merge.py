"""The state of the Merge workspace."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import fieldlab
from fieldlab.autoencoders.settings import LIVE_SETTINGS, TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.importing.chains import one_layer
from fieldlab.mergeable.interface import MergeableNetwork
from fieldlab.nn.yardsticks import Yardsticks, yardsticks
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.dense import DenseState
from fieldlab_app.state.examples import example
from fieldlab_app.state.inspection import Inspection, inspect
from fieldlab_app.state.layer import Pictures
from fieldlab_app.state.previewing import PreviewedMerge

COARSE_POINTS = 6  # of the curve, which is shown once it has this many


def _yardsticks_of(data: Dataset) -> Yardsticks:
    return yardsticks(data.train, data.probe)


def _ideal_pictures(run: AnyRun, data: Dataset, index: int) -> Iterator[Pictures]:
    """Yield a layer's ideal pictures as they form. Those that are not yet begun are grey."""
    from fieldlab.figures.looking import as_tiles
    from fieldlab.graphs.looking.ideal import ideal
    from fieldlab.graphs.looking.model import InspectedModel

    filters = run.network.filters(index)
    for formed in ideal(InspectedModel(run, data), index):
        begun = as_tiles(formed.pixels)
        tiles = np.full((len(filters), *begun.shape[1:]), 128, np.uint8)
        tiles[formed.filters] = begun
        yield Pictures(filters, tiles, (), "grey")


class MergeModel(DenseState):
    """The state of the Merge workspace: an autoencoder, with one layer on show."""

    view = "clusters"
    trains_autoencoders_only = True
    settings: TrainSettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings = TrainSettings()
        self._before_edges: tuple[DataChoice, TrainSettings] | None = None
        self._yardsticks = BackgroundValue(_yardsticks_of, lambda: self.data, leisurely=True)
        self._ideal: BackgroundValue[Pictures] = BackgroundValue(
            _ideal_pictures, lambda: (self.shown.network, self.index)
        )
        self._inspection = BackgroundValue(
            inspect, lambda: (self.subject(), self.layer.selection[:1])
        )
        super().__init__(data_cache, run)
        self.poll()

    def indices(self) -> range:
        self.index = min(self.index, self.shown.network.depth - 1)
        return super().indices()

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._inspection, self._yardsticks, self._ideal]

    @property
    def inspection(self) -> Inspection | None:
        return self._inspection.value

    @property
    def yardsticks(self) -> Yardsticks | None:
        return self._yardsticks.value

    @property
    def ideal_pictures(self) -> Pictures | None:
        """Return the layer's ideal pictures, if they are asked for and have begun to form."""
        return self._ideal.value if self.view == "ideal" else None

    @property
    def can_pick(self) -> bool:
        return self.can_preview and self.layer.units > 1

    def scene(self) -> dict[str, Any]:
        side = "decoder" if self.layer.decoder else "encoder"
        chosen = zip(("select", "second"), self.layer.selection, strict=False)
        return {
            "filters_of": f"{self.index} {side if self.shown.network.reconstructs else 'filters'}",
            "merging_measure": self.merging.measure,
            "merging_outgoing": self.merging.outgoing,
            "tau": self.layer.tau,
            "view": self.view,
            **{name: unit + 1 for name, unit in chosen},
        }

    def poll(self) -> None:
        super().poll()
        if (network := self.network) is None:
            return
        is_current = network.run.network is self.shown.network and not self.is_changing
        if is_current and self.can_preview and network.settings == self.merging:
            self._curve.want(network, self.index, COARSE_POINTS, self.running, interrupt=True)
        elif not is_current:
            self._curve.forget()
        if (unit := self.layer.inspected) is not None:
            self._inspection.want(network, self.index, unit)
        if self.view == "ideal" and is_current and self.data and not self.job:
            self._ideal.want(network.run, self.data, self.index, interrupt=True)
        else:
            self._ideal.pause()
        if self.data and self.preview and not self.running:
            self._yardsticks.want(self.data)

    def want_preview(self) -> None:
        if self.is_changing:  # it would be of other filters by the time that it was made
            self._preview.forget()
        else:
            super().want_preview()

    @property
    def drawn_preview(self) -> PreviewedMerge | None:
        """Return the preview only if it is of the filters on the screen."""
        found = self.preview
        return found if found and found.source.run.network is self.drawn.network else None

    def take(self, snapshot: AnyRun, first: bool) -> None:
        super().take(snapshot, first)
        if snapshot.scanning and snapshot.scan:
            scanned = Cut(snapshot.scan[-1].tau)
            self.cuts = replace(self.cuts, own={**self.cuts.own, self.index: scanned})

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self.start_fresh(lambda data: fieldlab.train(data, settings), one_step)

    def show_edge_detectors(self) -> None:
        """Open the example of edge detectors. Its settings last only as long as its data."""
        before = self._before_edges or (self.choice, self.settings)
        self.open(example("edges"))
        self._before_edges = before
        self.hint = "This example is of the bundled photographs. Undo goes back to your work."

    def adopt_settings(self) -> None:
        super().adopt_settings()
        self._before_edges = None

    def use_data(self, choice: DataChoice) -> None:
        super().use_data(choice)
        if self._before_edges and not choice.options.whiten:
            self.fill_form(self._before_edges[1])
            self._before_edges = None

    def travel(self, step: Callable[[], None]) -> None:
        super().travel(step)
        source = self.run.data
        if self._before_edges and not (source and source.options.whiten):
            self.choice, settings = self._before_edges
            self.fill_form(settings)
            self._before_edges = None
            self.hint = ""

    def train_faithfully(self) -> None:
        self.adopt_settings()
        self.settings = replace(self.settings, decay=self.settings.alpha / 10)
        self.begin()

    def show_stored_layer(self, name: str) -> None:
        """Show another layer of a file of weights that is explored one layer at a time."""
        run = self.run
        if run.stored and name != run.settings.layer:
            settings = replace(run.settings, layer=name, filter_shape=None)
            try:
                self.open(one_layer(run.stored, settings))
            except FieldlabError as error:
                self.problem = error

    def change_settings(self, settings: TrainSettings) -> None:
        """Take the form's settings. A penalty changed during training takes effect at once."""
        live = any(
            getattr(settings, name) != getattr(self.settings, name) for name in LIVE_SETTINGS
        )
        self.settings = settings
        if (
            live
            and self.job
            and self.job.latest
            and self.run.method.can_carry_on
            and not self.run.stages[-1].scores
        ):
            self.carry_on()

    def carry_on(self) -> None:
        self.stop()
        run = self.shown
        changes = {
            n: getattr(self.settings, n)
            for n in LIVE_SETTINGS
            if getattr(self.settings, n) not in (None, getattr(run.settings, n))
        }
        self.build_on(run, lambda data: fieldlab.carry_on(run, data, changes))

    def auto(self) -> None:
        """Start Algorithm 2, which chooses τ for the layer on show."""
        index = self.index

        def scan(network: MergeableNetwork) -> Iterator[AnyRun]:
            assert network.data
            return fieldlab.auto_merge(network.run, network.data, network.settings, index)

        self.start_merging(scan, scans=True)

    def rival(self) -> None:
        self.stop()
        run = self.run
        self.build_on(run, lambda data: fieldlab.rival(run, data))
