"""A user's sweep: runs a plan's trials on their data, and writes what they find."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.source import DataSource, ReadOptions
from fieldlab.data.splitting import fingerprint
from fieldlab.experiments.plan import DEFAULT_WAY, WAYS, Plan, SweepPoint
from fieldlab.experiments.results_folder import SAVED, TABLE, require_apart, sweep_in
from fieldlab.experiments.rows import failed
from fieldlab.experiments.sweep_file import SweepResult, save_sweep
from fieldlab.experiments.sweep_trial import row_for, try_point
from fieldlab.experiments.trials import (
    Executor,
    TrainingTrial,
    TrialData,
    code_fingerprint,
    on_dask,
    run_trials,
    trials_folder,
)
from fieldlab.experiments.variables import method_for, plain_name
from fieldlab.exporting.numbers import write_csv

OF_RIVALS = "All but the default merge retrain as in the paper, so that they compare fairly."


def sweep(
    data: Dataset | str | os.PathLike[str],
    vary: Mapping[str, Iterable[Any]],
    folder: str | os.PathLike[str] | None = None,
    *,
    seeds: int = 3,
    method: str | None = None,
    rivals: bool = False,
    cluster: str | None = None,
    **fixed: Any,
) -> Iterator[SweepResult]:
    """Try every combination of some settings' values, each on several seeds.

    Parameters
    ----------
    data : Dataset, str or path
        A data set, or the name or path of one.
    vary : dict
        The values to try, such as {"hidden": [50, 100], "tau": [0.5, 0.7]}.
    folder : path, optional
        It gets results.csv and results.sweep, and the same call resumes from it. A folder with
        other results is refused.
    seeds : int, default=3
        How many times each combination is repeated.
    method : {"train", "grow", "classify"}, optional
        By default, the first of these that has the settings named.
    rivals : bool, default=False
        Also reach each merged size by removing filters, and by training from scratch.
    cluster : str, optional
        The address of a Dask scheduler, whose workers then run the trials.
    **fixed
        Any other setting, held at one value.

    Yields
    ------
    SweepResult
        The sweep after each trial. `rows` has a dictionary for each finished trial.
    """
    for name, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise FieldlabError(f"Give a list of values for {name}, not {values!r}.")
    varied = {plain_name(name): tuple(values) for name, values in vary.items()}
    fixed = {plain_name(name): value for name, value in fixed.items()}
    plan = Plan(method_for([*varied, *fixed], method), seeds, rivals, varied, fixed).checked()
    executor = on_dask(cluster) if cluster else None
    if not isinstance(data, Dataset):
        data = data_for(plan, data, ReadOptions())
    if folder is None:
        return run_plan(plan, data, executor=executor)
    return run_into(Path(folder), plan, data, executor)


def data_for(plan: Plan, location: str | os.PathLike[str], options: ReadOptions) -> Dataset:
    """Read the data as the method's own command would."""
    return (load_for_growth if plan.method == "grow" else load_data)(location, options)


def run_plan(
    plan: Plan,
    data: Dataset,
    kept_in: Path | None = None,
    executor: Executor | None = None,
    earlier: SweepResult | None = None,
) -> Iterator[SweepResult]:
    """Run the plan's trials, except those that `earlier` or the folder `kept_in` has."""
    source = _true_source(data)
    shared = TrialData(source, data)
    planned = {}
    for point in plan.points():
        trial = TrainingTrial(try_point, shared, point.settings, (point.merging, point.way))
        # Two points may share a trial, as when neither is merged, but each has its own row.
        planned[f"{trial.key} {point.values}"] = point, trial
    rows = {key: row for key, row in (earlier.found if earlier else {}).items() if not failed(row)}
    waiting = [trial for key, (_, trial) in planned.items() if key not in rows]
    notes = _why_run_again(earlier, source) if earlier else ()
    if plan.rivals:
        notes += (OF_RIVALS,)
    result = None
    for state in run_trials(waiting, kept_in, executor):
        for key, (point, trial) in planned.items():
            if key not in rows and state.outcomes[trial.key].has_ended:
                rows[key] = row_for(point, state.outcomes[trial.key].rows[0])
        found = {key: rows[key] for key in planned if key in rows}
        if result is None or len(found) > len(result.found):
            result = SweepResult(plan, source, found, len(planned), notes)
            yield result
    if result and not result.successes:
        raise FieldlabError(str(result.rows[0]["problem"]))


def run_into(
    folder: Path,
    plan: Plan,
    data: Dataset,
    executor: Executor | None = None,
    earlier: SweepResult | None = None,
) -> Iterator[SweepResult]:
    """Run a plan, and bring the folder's table and saved sweep up to date after each trial."""
    require_apart(folder, [folder / TABLE, folder / SAVED], [data.source.location])
    saved = _same_sweep_in(folder, plan, data)
    kept_in = trials_folder(folder)
    if earlier and earlier.is_complete and earlier.data.fingerprint == data.source.fingerprint:
        results = iter([earlier])  # whichever version made it, there is nothing left to run
    else:
        if earlier and saved:
            earlier = replace(earlier, found=saved.found | earlier.found)
        results = run_plan(plan, data, kept_in, executor, earlier or saved)
    has_written = False
    for result in results:
        # Results that must be made again stay in the folder until there are as many new ones.
        has_caught_up = not saved or not result.activity or result.successes >= saved.successes
        if result.successes and has_caught_up:
            if not has_written:  # another sweep may have started there during our first trial
                _same_sweep_in(folder, plan, data)
            save_sweep(result, folder / SAVED)
            write_csv(folder / TABLE, result.rows)
            has_written = True
        yield result


def _same_sweep_in(folder: Path, plan: Plan, data: Dataset) -> SweepResult | None:
    """Return the folder's saved sweep, if any. Refuse one whose results this plan would drop."""
    saved = sweep_in(folder)
    if saved is None:
        return None
    source = _true_source(data)
    if saved.data.fingerprint != source.fingerprint and not _is_same_file(saved.data, source):
        difference = "It is of other data, or its data was read in another way."
    elif not _finished(saved) <= set(map(_identity, plan.points())):
        difference = "This one leaves out some of its values or seeds, or has other settings."
    else:
        return saved
    raise FieldlabError(
        f"{folder} holds another sweep, of {' and '.join(saved.plan.vary)} on {saved.data.name}. "
        f"{difference} Choose another folder, or move its results away."
    )


def _finished(result: SweepResult) -> set[Hashable]:
    """Return what each trial with a result tried. Keys would not do: they change by version."""
    columns = [*result.plan.columns, "seed"]
    found = {tuple(row.get(name) for name in columns) for row in result.rows if not failed(row)}
    return {
        _identity(point)
        for point in result.plan.points()
        if tuple(row_for(point, {})[name] for name in columns) in found
    }


def _identity(point: SweepPoint) -> Hashable:
    """Return what a point tries. Our own merge is the same with rivals beside it as without."""
    rival = None if point.way in (WAYS[0], DEFAULT_WAY) else point.way
    return point.settings, point.merging, rival


def _is_same_file(before: DataSource, now: DataSource) -> bool:
    """Tell whether both were read from one place in one way, whatever it held at the time."""
    return bool(now.location) and (before.location, before.options) == (now.location, now.options)


def _true_source(data: Dataset) -> DataSource:
    """Return the data's source, with no location if a program has changed the samples since."""
    contents = fingerprint(data.train, data.test)
    if contents == data.source.fingerprint:
        return data.source
    return replace(data.source, location="", fingerprint=contents)


def _why_run_again(earlier: SweepResult, now: DataSource) -> tuple[str, ...]:
    """Return a note, if a change to the data or to Fieldlab has outdated an earlier sweep."""
    if earlier.data.fingerprint != now.fingerprint:
        changed = now.name if _is_same_file(earlier.data, now) else ""
    else:
        is_current = any(key.startswith(code_fingerprint()) for key in earlier.found)
        changed = "Fieldlab" if earlier.found and not is_current else ""
    note = f"{changed} has changed since the last sweep, so none of its trials was used."
    return (note,) if changed else ()
