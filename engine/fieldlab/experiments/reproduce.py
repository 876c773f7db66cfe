"""Runs the papers' experiments by name, and writes their report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.readers.known import CAVEATS
from fieldlab.data.source import ReadOptions
from fieldlab.experiments import growth_paper, merging_paper
from fieldlab.experiments.results_folder import REPORT, TABLE, require_apart, require_same_report
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.trials import (
    Executor,
    TrainingTrial,
    TrialData,
    TrialProgress,
    run_trials,
    trials_folder,
)

EXPERIMENTS = merging_paper.EXPERIMENTS | growth_paper.EXPERIMENTS
QUICK_SEEDS = 2
QUICK_SAMPLES = 2000  # for the merging paper; the growth paper has its own splits


def named(pattern: str) -> list[str]:
    """Return the experiments that a pattern names, as `reproduce` describes it."""
    found = []
    for part in pattern.lower().split(","):
        hyphenated = part.replace("table", "table-").replace("figure", "figure-")
        globs = ["*"] if part == "all" else [part, f"{part}-*", f"*-{part}", f"*-{hyphenated}"]
        if not (matches := [name for name in EXPERIMENTS if any(fnmatch(name, g) for g in globs)]):
            raise FieldlabError(
                f"There is no experiment {part!r}. `fieldlab reproduce` lists them."
            )
        found += matches
    return list(dict.fromkeys(found))


def in_words(name: str) -> str:
    paper, kind, number = name.split("-")
    return f"{paper} paper, {kind.capitalize()} {number}"


def _seeds_of(name: str, how: ReproduceSettings) -> int:
    papers = EXPERIMENTS[name].seeds
    return how.seeds or (papers if how.full else min(papers, QUICK_SEEDS))


def trials_of(
    name: str, how: ReproduceSettings, found: Mapping[str, TrialData]
) -> list[TrainingTrial]:
    """List an experiment's trials on those of its data sets that were found, seed by seed."""
    experiment = EXPERIMENTS[name]
    return [
        trial
        for seed in range(_seeds_of(name, how))
        for data in experiment.data
        if data in found
        for trial in experiment.trials(found[data], how, seed)
    ]


def reproduce(
    pattern: str,
    folder: str | os.PathLike[str],
    how: ReproduceSettings | None = None,
    executor: Executor | None = None,
    files: Mapping[str, str] | None = None,
) -> Iterator[TrialProgress]:
    """Repeat tables and figures of the papers, and write their report.

    Parameters
    ----------
    pattern : str
        "all", a name such as "merging-table-2", its beginning, or several of those with commas.
    folder : path
        It gets report.html and results.csv, and the same call resumes from it. A report there is
        replaced only by one that holds all of its experiments.
    how : ReproduceSettings, optional
        The scale, the seeds and the optimiser.
    executor : callable, optional
        It takes a list of trials, and yields each with its outcome. By default they run here.
    files : dict, optional
        Your own file for a data set's name. An experiment whose data cannot be had is left out,
        and the report says so.

    Yields
    ------
    TrialProgress
        The `rows` found so far, and `progress` as (finished trials, all trials).
    """
    from fieldlab.experiments.report import write_report

    how = how or ReproduceSettings()
    names = named(pattern)
    folder = Path(folder)
    files = files or {}
    inputs = [str(Path(file).absolute()) for file in files.values()]
    require_apart(folder, [folder / TABLE, folder / REPORT], inputs)
    seeds = {name: _seeds_of(name, how) for name in names}
    require_same_report(folder, how, seeds)
    if unknown := set(files) - set(CATALOG):
        raise FieldlabError(
            f"{min(unknown)} is no built-in data set; those are {', '.join(CATALOG)}."
        )
    found, remarks = _find_data(names, how, files)
    trials = {name: trials_of(name, how, found[name]) for name in names}
    notes = tuple(note for data in sorted(remarks) for note in remarks[data])
    if not any(trials.values()):
        raise MissingData(" ".join(notes))
    # Again, because an experiment whose data has gone would drop out of the report.
    seeds = {name: count for name, count in seeds.items() if trials[name]}
    require_same_report(folder, how, seeds)
    every = [trial for own in trials.values() for trial in own]
    for state in run_trials(every, trials_folder(folder), executor):
        yield replace(state, notes=notes)
    results = {
        name: (EXPERIMENTS[name], [state.outcomes[trial.key] for trial in own])
        for name, own in trials.items()
    }
    require_same_report(folder, how, seeds)  # other work may have gone there meanwhile
    write_report(folder, how, results, remarks)
    yield replace(state, notes=notes, is_reported=True)


def _find_data(
    names: Sequence[str], how: ReproduceSettings, files: Mapping[str, str]
) -> tuple[dict[str, dict[str, TrialData]], dict[str, Sequence[str]]]:
    """Return the data sets of each experiment, read once for each paper, and remarks on them."""
    found: dict[str, dict[str, TrialData]] = {}
    remarks: dict[str, Sequence[str]] = {}
    options = ReadOptions(samples=None if how.full else QUICK_SAMPLES)
    for paper, read in (
        (merging_paper.EXPERIMENTS, lambda place: load_data(place, options)),
        (growth_paper.EXPERIMENTS, load_for_growth),
    ):
        wanted = [name for name in names if name in paper]
        shared = {}
        for data in sorted({data for name in wanted for data in paper[name].data}):
            try:
                dataset = read(files.get(data, data))
            except MissingData as error:
                remarks[data] = [f"Not run. {error}"]
            else:
                shared[data] = TrialData(dataset.source, dataset)
                remarks[data] = [note for note in dataset.notes if note in CAVEATS]
        found |= dict.fromkeys(wanted, shared)
    return found, remarks
