"""What a table or figure of a paper is: some trials, and how to show their rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from fieldlab.experiments.rows import Cell
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.trials import TrainingTrial, TrialData

Key = tuple[Cell, ...]
Trials = Sequence[TrainingTrial]


@dataclass(frozen=True)
class ReportPlot:
    """A plot in the report draws column `y` against `x`, with a line for each of the `series`."""

    x: str
    y: str
    series: tuple[str, ...] = ()
    panels: str | None = None  # one plot for each value of this column


@dataclass(frozen=True)
class Experiment:
    """An experiment's rows are grouped `by` some columns, and its `measures` are averaged."""

    question: str  # what it asks, in plain words
    title: str
    data: tuple[str, ...]
    trials: Callable[[TrialData, ReproduceSettings, int], Trials]  # for one seed
    by: tuple[str, ...]
    measures: tuple[str, ...]
    seeds: int = 1  # the paper's
    paper: Mapping[Key, Mapping[str, float]] = field(default_factory=dict)
    # For p-values: the row that a row is tested against.
    against: Callable[[Key], Key | None] = lambda _: None
    plots: tuple[ReportPlot, ...] = ()
    remark: str = ""
