"""The Compare workspace's model: pinned runs, sweeps and the papers' experiments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

import fieldlab
from fieldlab.autoencoders.settings import MODELS, MOST_UNITS, TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_writable
from fieldlab.core.settings import Settings, setting
from fieldlab.data.catalog import CATALOG
from fieldlab.data.source import ReadOptions
from fieldlab.experiments.rows import Row
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.growth.settings import PRESETS
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.workspace import WorkspaceState

if TYPE_CHECKING:
    from fieldlab.experiments.sweep import Sweep

WAYS = ("clustering", "random", "smallest norm", "from scratch")
MOST_PINS = 8


@dataclass(frozen=True)
class SweepSettings(Settings):
    vary: str = setting(
        "tau",
        "Vary",
        "τ, beside random and smallest-norm removal and training from scratch; the model; or the "
        "growth threshold, with the classroom preset.",
        choices={"tau": "τ", "model": "Model", "threshold": "Threshold"},
    )
    seeds: int = setting(3, "Seeds", "How many times each point is repeated.", low=1, high=100)
    model: str = setting(
        "sae",
        "Model",
        "The autoencoder to merge.",
        choices={name: model.label for name, model in MODELS.items()},
        only_with=("vary", ("tau",)),
    )
    hidden: int = setting(
        100,
        "Filters",
        "Hidden units before merging (n′).",
        low=1,
        high=MOST_UNITS,
        only_with=("vary", ("tau", "model")),
    )
    taus: tuple[float, ...] = setting(
        (0.2, 0.35, 0.5, 0.7),
        "τ values",
        "Where to cut.",
        low=-1,
        high=1,
        only_with=("vary", ("tau", "model")),
    )
    thresholds: tuple[float, ...] = setting(
        (0.55, 0.6, 0.65),
        "Thresholds",
        "Where layers stop growing (TH).",
        high=1,
        only_with=("vary", ("threshold",)),
    )

    @property
    def axes(self) -> tuple[str, str | None]:
        """The column along x, and the one that tells the curves apart."""
        return {"tau": ("tau", "way"), "model": ("tau", "model")}.get(
            self.vary, ("threshold", None)
        )


@dataclass(frozen=True, eq=False)
class Pin:
    run: AnyRun

    @property
    def title(self) -> str:
        run = self.run
        kind = run.method.title
        last = run.stages[-1]
        merged = "Merged " * any(stage.merged for stage in run.stages)
        stopped = f", at {last.iterations}/{last.planned}" * bool(last.history and not last.scores)
        sizes = "-".join(map(str, run.network.sizes))
        return f"{merged}{kind}{' classifier' * run.network.classifies} {sizes}{stopped}"

    @property
    def figures(self) -> Row:
        run = self.run
        last, labelled = run.stages[-1], run.network.classifies
        train = error = sparsity = None
        if scores := last.scores:
            train, error, sparsity = scores.train_error, scores.test_error, scores.sparsity
        elif last.history:  # a moment of training has only the curves' figures
            point = last.history[-1]
            train, error, sparsity = point.error, point.test_error, point.sparsity
        return {
            "run": self.title,
            "data": run.data.name if run.data else None,
            "parameters": run.network.parameters,
            "train error": None if labelled else train,
            "test error": None if labelled else error,
            "sparsity": sparsity or None,
            "accuracy %": 100 * (1 - error) if labelled and error is not None else None,
            "seconds": round(run.seconds, 1),
        }


class CompareModel(WorkspaceState["Sweep"]):
    def __init__(self, data_cache: DataCache) -> None:
        super().__init__(data_cache, DataChoice("mnist", ReadOptions(samples=2500)))
        self.settings, self.how = SweepSettings(), ReproduceSettings()
        self.page = "pins"
        self.experiment = "all"
        self.axis = "iteration"  # of the pinned runs' curves
        self.measure = ""  # of the sweep, if the user has chosen one
        self.pins: tuple[Pin, ...] = ()
        self.sweep: Sweep | None = None
        self.swept: SweepSettings | None = None  # None while the sweep is a paper's experiment
        self._saved_sweep: Sweep | None = None
        self.report: Path | None = None

    @property
    def report_is_ready(self) -> bool:
        return bool(self.report and not self.job and self.report.exists())

    @property
    def has_unsaved_sweep(self) -> bool:
        """A paper's experiment writes its own report, but only once it has ended."""
        has_rows = self.swept and self.sweep and self.sweep.rows
        return bool(self.job or (has_rows and self.sweep is not self._saved_sweep))

    def save_sweep(self, path: Path) -> None:
        from fieldlab.exchange.numbers import write_csv

        write_csv(path, self.sweep.rows if self.sweep else [])
        self._saved_sweep = self.sweep

    def pin(self, run: AnyRun) -> None:
        if len(self.pins) >= MOST_PINS:
            raise fieldlab.FieldlabError(
                f"{MOST_PINS} runs are pinned, which is the most. Unpin one in Compare."
            )
        if run.network and all(pin.run is not run for pin in self.pins):
            self.pins, self.page = (*self.pins, Pin(run)), "pins"

    def unpin(self, pin: Pin) -> None:
        self.pins = tuple(other for other in self.pins if other is not pin)

    def take(self, snapshot: "Sweep", first: bool) -> None:
        self.sweep = snapshot

    def restart(self, new_seed: bool = False) -> None:
        self.begin()

    def begin(self, one_step: bool = False) -> None:
        settings, choice = self.settings, self.choice

        def method() -> Iterator["Sweep"]:
            from fieldlab.experiments.sweep import sweep

            # A user's own file may have changed since, so only the named sets' trials are kept.
            folder = _trials_folder()
            return sweep(_trials(settings, choice), folder if choice.location in CATALOG else None)

        self.start(method, one_step)
        self.sweep, self.swept, self.report, self.page = None, settings, None, "sweep"

    def reproduce(self, name: str, folder: Path) -> None:
        how = self.how
        self.start(lambda: fieldlab.reproduce(name, folder, how))
        self.sweep, self.swept, self.report, self.page = None, None, folder / "report.html", "sweep"


def _trials_folder() -> Path | None:
    """None where nothing can be written: the sweep then runs without keeping its trials."""
    folder = platformdirs.user_cache_path("fieldlab") / "trials"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        require_writable(folder / "trial")
    except (OSError, FieldlabError):
        return None
    return folder


def _trials(s: SweepSettings, choice: DataChoice) -> list[Any]:
    from fieldlab.experiments.trials import GrowTrial, MergeTrial

    where, seeds = (choice.location, choice.options), range(s.seeds)
    if s.vary == "threshold":
        preset = PRESETS["classroom"].settings
        return [GrowTrial(*where, replace(preset, seed=seed), s.thresholds) for seed in seeds]
    models, ways = (tuple(MODELS), WAYS[:1]) if s.vary == "model" else ((s.model,), WAYS)
    cuts = tuple(map(Cut, s.taus))
    return [
        MergeTrial(*where, TrainSettings(model=m, hidden=s.hidden, seed=seed), cuts, ways)
        for seed in seeds
        for m in models
    ]
