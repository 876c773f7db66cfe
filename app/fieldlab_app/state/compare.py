"""The Compare workspace's model: pins, pairs, sweeps and the papers' experiments."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

import fieldlab
from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import CATALOG
from fieldlab.data.source import ReadOptions
from fieldlab.experiments import sweep_file
from fieldlab.experiments.plan import Plan
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.sweep_file import SweepResult
from fieldlab.experiments.trials import TrialProgress, trials_folder
from fieldlab.exporting.numbers import write_csv
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import planning
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.pairs import PairsState
from fieldlab_app.state.pins import Pin
from fieldlab_app.state.workspace import WorkspaceState

MOST_PINS = 8
SWEEP_ENDINGS = {sweep_file.SUFFIX: "Fieldlab sweep", ".csv": "Table, a row for each trial"}


class CompareModel(WorkspaceState[SweepResult | TrialProgress]):
    """This is the state of Compare. Only the window's thread may call it.

    `open_data` gives the data of each of the other workspaces, by the workspace's name.
    """

    def __init__(
        self, data_cache: DataCache, open_data: Callable[[], Mapping[str, DataChoice]] = dict
    ) -> None:
        super().__init__(data_cache, DataChoice("mnist", ReadOptions(samples=2500)))
        self._open_data = open_data
        self._default_choice = self.choice
        self.page = "pairs"
        self.pins: tuple[Pin, ...] = ()
        self.pairs = PairsState()
        self.axis = "iteration"  # of the pinned runs' curves
        self.curves_of: dict[bool, Pin] = {}  # whose data is drawn, for classifiers and the rest
        self.plan = planning.first_plan("train")
        self.sweep: SweepResult | None = None
        self._saved_sweep: SweepResult | None = None
        self.measure = ""  # of the sweep, if the user has chosen one
        self.against = ""
        self.how = ReproduceSettings()
        self.experiment = "all"
        self.report: Path | None = None
        self.report_trials: TrialProgress | None = None
        self._reproducing = False

    @property
    def other_data(self) -> dict[DataChoice, str]:
        """Return the data that is open elsewhere and not chosen here, each with its workspace."""
        found: dict[DataChoice, str] = {}
        for workspace, choice in self._open_data().items():
            if choice.location:
                found.setdefault(replace(choice, for_growth=self.choice.for_growth), workspace)
        found.pop(self.choice, None)
        return found

    def poll(self) -> None:
        # Until data is chosen here, a file that the user has opened is the likeliest wish.
        if self.choice is self._default_choice and not self.sweep and not self.job:
            own = [choice for choice in self.other_data if choice.location not in CATALOG]
            if own and self.choice.location in CATALOG:
                self.choice = self._default_choice = own[0]
        if self.choice.for_growth != (self.plan.method == "grow"):
            self.choice = replace(self.choice, for_growth=self.plan.method == "grow")
        super().poll()
        if self.page == "pairs":
            self.pairs.poll(self.colour_map)
        else:
            self.pairs.tiles.pause()

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), *self.pairs.parts()]

    def pin(self, run: AnyRun) -> None:
        if len(self.pins) >= MOST_PINS:
            raise FieldlabError(
                f"{MOST_PINS} runs are pinned, which is the most. Unpin one in Compare."
            )
        if (run.graphs or run.network) and all(pin.run is not run for pin in self.pins):
            self.pins = (*self.pins, Pin(run))
            self.curves_of = {}  # so that the new one's data is drawn
            self.pairs.choose_newest(self.pins)
            if self.page != "pins":
                self.page = "pairs"

    def unpin(self, pin: Pin) -> None:
        self.pins = tuple(other for other in self.pins if other is not pin)
        if pin in (self.pairs.pins or ()):
            self.pairs.choose_newest(self.pins)

    def take(self, snapshot: SweepResult | TrialProgress, first: bool) -> None:
        if isinstance(snapshot, SweepResult):
            self.sweep = snapshot
        else:
            self.report_trials = snapshot

    def restart(self, new_seed: bool = False) -> None:
        self.begin()

    def checked_plan(self) -> Plan:
        return planning.as_shown(self.plan).checked()

    def begin(self, one_step: bool = False) -> None:
        """Start the form's sweep. Trials that the sweep on show has finished are not run again."""
        try:
            plan = self.checked_plan()
        except FieldlabError as error:
            self.problem = error
            return
        choice = replace(self.choice, for_growth=plan.method == "grow")
        earlier = self.sweep

        def method() -> Iterator[SweepResult]:
            from fieldlab.experiments.sweep import run_plan

            return run_plan(plan, self.data_cache.load(choice), _cache(), earlier=earlier)

        self.start(method, one_step)
        self._reproducing = False
        self.page = "sweep"

    @property
    def has_unsaved_sweep(self) -> bool:
        """Tell whether closing would lose work. A report is written only when its job ends."""
        has_rows = self.sweep and self.sweep.rows
        return bool(self.job or (has_rows and self.sweep is not self._saved_sweep))

    def save_sweep(self, path: Path) -> None:
        sweep = self.sweep
        if sweep is None:
            raise FieldlabError("There is no sweep to save. A report keeps its own trials.")
        if path.suffix.lower() == ".csv":
            write_csv(path, sweep.rows)
        else:
            sweep_file.save_sweep(sweep, path)
        self._saved_sweep = sweep

    def show_sweep(self, sweep: SweepResult) -> None:
        """Show a sweep that was read from a file, with its plan in the form and its data chosen."""
        self.stop()
        self.sweep = self._saved_sweep = sweep
        self.plan = sweep.plan
        if sweep.data.location:
            self.choice = DataChoice(sweep.data.location, sweep.data.options)
        self.problem = None
        self.page = "sweep"

    @property
    def is_reproducing(self) -> bool:
        return self._reproducing and self.job is not None

    @property
    def report_is_ready(self) -> bool:
        # A report.html in the folder proves nothing: it may be an earlier one.
        return self.report_trials is not None and self.report_trials.is_reported

    def reproduce(self, name: str, folder: Path) -> None:
        how = self.how
        self.start(lambda: fieldlab.reproduce(name, folder, how))
        self._reproducing = True
        self.report = folder / "report.html"
        self.report_trials = None
        self.page = "report"


def _cache() -> Path | None:
    """Return the folder that keeps finished trials, or None if it cannot be written."""
    try:
        return trials_folder(platformdirs.user_cache_path("fieldlab"))
    except FieldlabError:
        return None
