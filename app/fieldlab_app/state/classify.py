"""The state of the Classify workspace."""

from dataclasses import replace
from typing import Any

import fieldlab
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.data.source import DataSource, ReadOptions
from fieldlab.nn.metrics import usage_seconds
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.dense import DenseState
from fieldlab_app.state.maps import CodeMap, code_map
from fieldlab_app.state.previewing import curve_of

# name → (settings, training images)
PRESETS = {
    "Classroom": (
        ClassifySettings(layers=(150, 30), iterations=40, finetune_iterations=100),
        10_000,
    ),
    "Paper": (ClassifySettings(tau=(0.7, 1.0)), None),
}
LEAST_CURVE_POINTS = 6
# What suits pictures, or one table, does not suit another table. There the engine chooses these.
CHOSEN_FOR_A_TABLE = (
    "iterations",
    "finetune_iterations",
    "sparsity_target",
    "decay",
    "finetune_decay",
    "history",
)


def _table_of(source: DataSource | None) -> str | None:
    """Return a table's fingerprint, or None for pictures."""
    return source.fingerprint if source and len(source.shape) == 1 else None


class ClassifyModel(DenseState):
    """The state of the Classify workspace: a deep classifier, with a τ for each layer."""

    settings: ClassifySettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self._preset = "Classroom"
        self._table: str | None = None  # that the form was filled in for
        self.settings = self._filled_in = self._preset_settings()
        self.cell: tuple[int, int] | None = None  # of the confusion matrix: (truth, answer)
        self.wants_maps = False  # they take seconds, so they are made only while they can be seen
        self._pretrained: int | None = None  # the layer that the last snapshot was training
        self._before = BackgroundValue(code_map, lambda: self.shown.network, leisurely=True)
        self._after = BackgroundValue(code_map, lambda: self.shown.network, leisurely=True)
        self.usage = BackgroundValue(usage_seconds, lambda: self.preview)
        super().__init__(data_cache, run)
        self._curve = BackgroundValue(
            curve_of, lambda: (self.subject(), self.merging, self.index), leisurely=True
        )
        self.poll()

    def indices(self) -> range:
        return range(self.shown.network.depth)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._before, self._after, self.usage]

    @property
    def maps(self) -> tuple[CodeMap | None, CodeMap | None]:
        """Return the first layer's t-SNE maps (Figure 12), before and after the previewed merge."""
        return self._before.value, self._after.value

    def scene(self) -> dict[str, Any]:
        return {f"tau_{layer.index + 1}": layer.tau for layer in self.layers[:9]}

    def poll(self) -> None:
        super().poll()
        self._follow_training()
        self._fit_settings_to_data()
        network = self.shown.network
        data = self.data
        if self.running or self.replaying or not (data and network.classifies):
            self._curve.forget()
            return
        if self.network and self.network.run.network is network and self.can_preview:
            self._curve.want(self.network, self.index, LEAST_CURVE_POINTS, False, interrupt=True)
        preview = self.preview if self._preview.settled else None
        if preview and self._curve.settled:  # a time that is taken beside other work is too long
            self.usage.want(preview.network, data.test or data.train, interrupt=True)
        if self.wants_maps:
            self._before.want(network, 0, data, interrupt=True)
            if preview and (before := self._before.value):
                self._after.want(preview.network, 0, data, before, interrupt=True)

    def _follow_training(self) -> None:
        """Show each layer as its pretraining begins, and the first again after the last."""
        layer = self.shown.stages[-1].layer
        if layer != self._pretrained:
            self._pretrained = layer
            self.index = layer or 0
        self.index = min(self.index, len(self.layers) - 1)

    def adopt_settings(self) -> None:
        super().adopt_settings()
        self._filled_in = self.settings
        self._table = _table_of(self.run.data)

    def _fit_settings_to_data(self) -> None:
        """Take back what was filled in for other data. What the user has typed stays."""
        chosen = self.chosen_data.value
        if self.job or chosen is None or _table_of(chosen.source) == self._table:
            return
        self._table = _table_of(chosen.source)
        old = self._filled_in
        self._filled_in = self._preset_settings()
        for name in CHOSEN_FOR_A_TABLE:
            if getattr(self.settings, name) == getattr(old, name):
                self.settings = replace(self.settings, **{name: getattr(self._filled_in, name)})

    def _preset_settings(self) -> ClassifySettings:
        left_open: dict[str, Any] = dict.fromkeys(CHOSEN_FOR_A_TABLE if self._table else ())
        return replace(PRESETS[self._preset][0], **left_open)

    @property
    def usual_settings(self) -> ClassifySettings:
        """Return the classroom's settings. What was filled in for the data counts as no change."""
        filled_in = {name: getattr(self._filled_in, name) for name in CHOSEN_FOR_A_TABLE}
        return replace(PRESETS["Classroom"][0], **filled_in)

    def restack(self) -> None:
        """Train afresh in the paper's way, which merges each layer before the next is trained."""
        depth = len(self.settings.layers)
        taus = [round(layer.tau, 3) for layer in self.layers[:depth]]
        taus += [1.0] * (depth - len(taus))
        self.settings = replace(self.settings, tau=tuple(taus), keep=None, auto=False)
        self.begin()

    def use_preset(self, name: str) -> None:
        self._preset = name
        self._filled_in = self._preset_settings()
        self.settings = replace(self._filled_in, seed=self.settings.seed)
        options: ReadOptions = replace(self.choice.options, samples=PRESETS[name][1])
        self.choice = DataChoice(self.choice.location, options)

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self.start_fresh(lambda data: fieldlab.classify(data, settings), one_step)
