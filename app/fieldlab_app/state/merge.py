"""The Merge workspace's model."""

from typing import Any

import fieldlab
from fieldlab.autoencoders.settings import LIVE_SETTINGS, TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.inspection import inspect
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.preview import ErrorCurve, error_curve

CURVE_REST = 100.0


class MergeModel(Mergeable):
    settings: TrainSettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings, self.index, self.view = TrainSettings(), 0, "clusters"
        self._curve: BackgroundValue[ErrorCurve] = BackgroundValue(error_curve, leisurely=True)
        self.inspection = BackgroundValue(inspect)
        super().__init__(data_cache, run)
        self.poll()

    def indices(self) -> range:
        self.index = min(self.index, self.shown.network.depth - 1)
        return range(self.index, self.index + 1)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._curve, self.inspection]

    @property
    def layer(self) -> LayerModel:
        return self.layers[0]

    @property
    def curve(self) -> ErrorCurve | None:
        found, now = self._curve.value, self.layer.analysis
        fits = (
            found
            and now
            and found.analysis.data is now.data
            and found.analysis.tree.units == now.tree.units
        )
        return found if fits else None

    @property
    def trained_here(self) -> bool:
        return isinstance(self.run.settings, TrainSettings)

    def poll(self) -> None:
        super().poll()
        if analyses := self.analyses:
            self._curve.want(
                analyses[0],
                self.running,
                interrupt=not self.running,
                rest=CURVE_REST * self.running,
            )
        if (analysis := self.layer.analysis) and self.layer.selection:
            self.inspection.want(analysis, self.layer.selection[0])
        else:
            self.inspection.forget()

    def take(self, snapshot: AnyRun, first: bool) -> None:
        scanning = self.run.activity == "Scanning τ" and not first
        super().take(snapshot, first)
        if snapshot.activity == "Scanning τ" and snapshot.scan:
            self.layer.move(Cut(snapshot.scan[-1].tau))
        elif scanning and snapshot.stages[-1].scanned:
            self.layer.move(Cut(snapshot.stages[-1].merged[0].tau))

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self.start_fresh(lambda data: fieldlab.train(data, settings), one_step)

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
            and self.trained_here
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
        run, settings, index = self.shown, self.merging, self.index
        self.build_on(run, lambda data: fieldlab.auto_merge(run, data, settings, index))

    def rival(self) -> None:
        self.stop()
        run = self.run
        self.build_on(run, lambda data: fieldlab.rival(run, data))
