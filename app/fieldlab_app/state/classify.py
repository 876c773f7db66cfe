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

# name → (settings, training images)
PRESETS = {
    "Classroom": (
        ClassifySettings(layers=(150, 30), iterations=40, finetune_iterations=100),
        10_000,
    ),
    "Paper": (ClassifySettings(tau=(0.7, 1.0)), None),
}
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
    """The state of the Classify workspace: a deep classifier, with all of its layers on show."""

    settings: ClassifySettings

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        self._preset = "Classroom"
        self._table: str | None = None  # that the form was filled in for
        self.settings = self._filled_in = self._preset_settings()
        self.cell: tuple[int, int] | None = None  # of the confusion matrix: (truth, answer)
        self._before = BackgroundValue(code_map, lambda: self.shown.network, leisurely=True)
        self._after = BackgroundValue(code_map, lambda: self.shown.network, leisurely=True)
        self.usage = BackgroundValue(usage_seconds, lambda: self.preview)
        super().__init__(data_cache, run)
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
        self._fit_settings_to_data()
        network = self.shown.network
        data = self.data
        if self.running or not (data and network.classifies):
            return
        self._before.want(network, 0, data, interrupt=True)
        before = self._before.value
        if before and (preview := self.preview) and self._preview.settled:
            self.usage.want(preview.network, data.test or data.train, interrupt=True)
            self._after.want(preview.network, 0, data, before, interrupt=True)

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

    def use_preset(self, name: str) -> None:
        self._preset = name
        self._filled_in = self._preset_settings()
        self.settings = replace(self._filled_in, seed=self.settings.seed)
        options: ReadOptions = replace(self.choice.options, samples=PRESETS[name][1])
        self.choice = DataChoice(self.choice.location, options)

    def begin(self, one_step: bool = False) -> None:
        settings = self.settings
        self.start_fresh(lambda data: fieldlab.classify(data, settings), one_step)
