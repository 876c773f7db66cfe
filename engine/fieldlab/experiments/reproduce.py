"""Runs the papers' experiments by name, and writes their report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.load import load_data
from fieldlab.data.readers.known import CAVEATS
from fieldlab.data.source import DataSource
from fieldlab.experiments import growth_paper, merging_paper
from fieldlab.experiments.results_folder import REPORT, TABLE, require_apart, require_same_report
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.sweep import Executor, Sweep, run_trials, trials_folder
from fieldlab.experiments.trials import Trial

EXPERIMENTS = merging_paper.EXPERIMENTS | growth_paper.EXPERIMENTS
QUICK_SEEDS = 2


def named(pattern: str) -> list[str]:
    """`all`, a name, its beginning (`merging-table`), or several of those with commas."""
    found = []
    for part in pattern.lower().split(","):
        globs = (
            ["*"]
            if part == "all"
            else [
                part,
                f"{part}-*",
                f"*-{part}",
                f"*-{part.replace('table', 'table-').replace('figure', 'figure-')}",
            ]
        )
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


def trials_of(name: str, how: ReproduceSettings, places: Mapping[str, str]) -> list[Trial]:
    """Those whose data has a place, seed by seed."""
    experiment = EXPERIMENTS[name]
    return [
        trial
        for seed in range(_seeds_of(name, how))
        for data in experiment.data
        if data in places
        for trial in experiment.trials(places[data], how, seed)
    ]


def reproduce(
    pattern: str,
    folder: str | os.PathLike[str],
    how: ReproduceSettings | None = None,
    executor: Executor | None = None,
    files: Mapping[str, str] | None = None,
) -> Iterator[Sweep]:
    """Run the papers' experiments that `pattern` names, and write their report into `folder`.

    `files` gives the user's own file for a data set's name. An experiment whose data cannot be
    had is left out, and the report says so. A report that is already in the folder is replaced
    only by one that holds all of its experiments.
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
    sources, remarks = _find_data(
        {data for name in names for data in EXPERIMENTS[name].data}, files
    )
    places = {name: source.location for name, source in sources.items()}
    contents = {source.location: source.fingerprint for source in sources.values()}
    trials = {
        name: [replace(t, fingerprint=contents[t.data]) for t in trials_of(name, how, places)]
        for name in names
    }
    if not any(trials.values()):
        raise MissingData(" ".join(remark for lines in remarks.values() for remark in lines))
    # Again, because an experiment whose data has gone would drop out of the report.
    seeds = {name: count for name, count in seeds.items() if trials[name]}
    require_same_report(folder, how, seeds)
    every = [trial for own in trials.values() for trial in own]
    for state in run_trials(every, trials_folder(folder), executor):
        yield replace(state, notes=tuple(note for notes in remarks.values() for note in notes))
    results = {
        name: (EXPERIMENTS[name], [state.outcomes[t] for t in own]) for name, own in trials.items()
    }
    require_same_report(folder, how, seeds)  # other work may have gone there meanwhile
    write_report(folder, how, results, remarks)


def _find_data(
    names: set[str], files: Mapping[str, str]
) -> tuple[dict[str, DataSource], dict[str, Sequence[str]]]:
    if unknown := set(files) - set(CATALOG):
        raise FieldlabError(
            f"{min(unknown)} is no built-in data set; those are {', '.join(CATALOG)}."
        )
    sources = {}
    remarks = dict[str, Sequence[str]]()
    for name in sorted(names):
        try:
            data = load_data(files.get(name, name))
        except MissingData as error:
            remarks[name] = [f"Not run. {error}"]
        else:
            sources[name] = data.source
            remarks[name] = [note for note in data.notes if note in CAVEATS]
    return sources, remarks
