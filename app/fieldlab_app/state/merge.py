"""The Merge workspace's model."""

from typing import Any

import fieldlab
from fieldlab.autoencoders.settings import LIVE_SETTINGS, TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.merging.preview import error_curve
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache
from fieldlab_app.state.inspection import inspect
from fieldlab_app.state.layer import DenseLayer
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.workspace import Facts

CURVE_REST = 100.0


class MergeModel(Mergeable):
    settings: TrainSettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self.settings, self.index, self.view = TrainSettings(), 0, "clusters"
        self._curve: BackgroundValue[dict[float, float]] = BackgroundValue(
            error_curve, leisurely=True
        )
        self.inspection = BackgroundValue(inspect)
        super().__init__(data_cache, run)
        self.poll()

    def indices(self) -> range:
        self.index = min(self.index, self.shown.network.depth - 1)
        return range(self.index, self.index + 1)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._curve, self.inspection]

    @property
    def layer(self) -> DenseLayer:
        return self.layers[0]

    @property
    def curve(self) -> dict[float, float] | None:
        """The previewed error, by τ."""
        return self._curve.value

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
        if (analysis := self.layer.analysis) and self.layer.selection:
            unit = self.layer.selection[0]
            self.inspection.want(analysis, unit, about=(self.subject, unit))
        else:
            self.inspection.keep_only_if(None)

    def take(self, snapshot: AnyRun, first: bool) -> None:
        scanning = self.run.scanning and not first
        super().take(snapshot, first)
        if snapshot.scanning and snapshot.scan:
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
        run, settings, index = self.shown, self.merging, self.index
        self.build_on(run, lambda data: fieldlab.auto_merge(run, data, settings, index))

    def rival(self) -> None:
        self.stop()
        run = self.run
        self.build_on(run, lambda data: fieldlab.rival(run, data))
