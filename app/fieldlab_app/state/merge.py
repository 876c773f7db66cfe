"""The Merge workspace's model."""

from dataclasses import replace
from typing import Any

import fieldlab
from fieldlab.autoencoders.settings import EDGE_DETECTORS, LIVE_SETTINGS, TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import ReadOptions
from fieldlab.importing.chains import one_layer
from fieldlab.merging.preview import error_curve
from fieldlab.nn.yardsticks import Yardsticks, yardsticks
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.inspection import Inspection, inspect
from fieldlab_app.state.layer import DenseLayer
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.workspace import Facts

CURVE_REST = 100.0


def _yardsticks_of(data: Dataset) -> Yardsticks:
    return yardsticks(data.train, data.probe)


class MergeModel(Mergeable):
    settings: TrainSettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings = TrainSettings()
        self.index = 0
        self.view = "clusters"
        self._curve: BackgroundValue[dict[float, float]] = BackgroundValue(
            error_curve, leisurely=True
        )
        self._yardsticks = BackgroundValue(_yardsticks_of, leisurely=True)
        self._inspection = BackgroundValue(inspect)
        super().__init__(data_cache, run)
        self.poll()

    def indices(self) -> range:
        self.index = min(self.index, self.shown.network.depth - 1)
        return range(self.index, self.index + 1)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._curve, self._inspection, self._yardsticks]

    @property
    def layer(self) -> DenseLayer:
        return self.layers[0]

    @property
    def curve(self) -> dict[float, float] | None:
        """The previewed error, by τ."""
        return self._curve.value

    @property
    def inspection(self) -> Inspection | None:
        return self._inspection.value

    @property
    def yardsticks(self) -> Yardsticks | None:
        return self._yardsticks.value

    @property
    def can_pick(self) -> bool:
        return bool(self.analyses) and self.layer.units > 1

    def facts(self) -> Facts:
        return super().facts() | {"view": self.view}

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
        if analyses := self.analyses:
            self._curve.want(
                analyses[0],
                self.running,
                about=self.subject,
                interrupt=not self.running,
                rest=CURVE_REST * self.running,
            )
        else:
            self._curve.keep_only_if(self.subject)
        analysis = self.layer.analysis
        if analysis and (unit := self.layer.inspected) is not None:
            about = self.subject, self.layer.selection[:1]
            self._inspection.want(analysis, unit, self.shown.shape, about=about)
        else:
            self._inspection.keep_only_if(None)
        if self.data and self.preview and not self.running:
            self._yardsticks.want(self.data, about=self.shown.data)
        else:
            self._yardsticks.keep_only_if(self.shown.data)

    def take(self, snapshot: AnyRun, first: bool) -> None:
        super().take(snapshot, first)
        if snapshot.scanning and snapshot.scan:
            self.layer.move(Cut(snapshot.scan[-1].tau))

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self.start_fresh(lambda data: fieldlab.train(data, settings), one_step)

    def find_edges(self) -> None:
        """In the user's own photographs, if those are open."""
        data = self.chosen_data.value
        known = data.source.preparation if data else None
        location = self.choice.location if known and known.patch else "patches"
        self.choice = DataChoice(location, ReadOptions(patch=8, whiten=True))
        self.settings = EDGE_DETECTORS
        self.begin()

    def train_faithfully(self) -> None:
        self.adopt_settings()
        self.settings = replace(self.settings, decay=self.settings.alpha / 10)
        self.begin()

    def show_stored_layer(self, name: str) -> None:
        """Of a file of weights that is explored one layer at a time."""
        run = self.run
        if run.stored and name != run.settings.layer:
            settings = replace(run.settings, layer=name, filter_shape=None)
            history = self._history() if len(run.stages) > 1 else self.undos
            try:
                self.open(one_layer(run.stored, settings))
            except FieldlabError as error:
                self.problem = error
                return
            self.undos = history

    def change_settings(self, settings: TrainSettings) -> None:
        """A penalty changed during training takes effect at once."""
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
        self.stop()
        run = self.shown
        settings = self.usable_merging(scans=True)
        index = self.index
        self.build_on(run, lambda data: fieldlab.auto_merge(run, data, settings, index))

    def rival(self) -> None:
        self.stop()
        run = self.run
        self.build_on(run, lambda data: fieldlab.rival(run, data))
