"""One trial of a user's sweep: make a network with some settings, perhaps merge it, and measure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fieldlab import methods
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.experiments.plan import DEFAULT_WAY, SweepPoint
from fieldlab.experiments.rivals import shrunk
from fieldlab.experiments.rows import Row
from fieldlab.experiments.trials import Findings, TrialData
from fieldlab.experiments.variables import MergeRequest, value_text
from fieldlab.merging.algorithms import auto_merge
from fieldlab.merging.merger import agglomerate, merger_for
from fieldlab.nn import metrics
from fieldlab.nn.network import Network
from fieldlab.runs.method import MethodSettings
from fieldlab.runs.run import AnyRun, finish
from fieldlab.runs.summary import run_summary


def try_point(
    data: TrialData, settings: MethodSettings, merging: MergeRequest | None, way: str | None
) -> Findings:
    """Train a network, merge it if that is asked for, and yield its row."""
    dataset = data.dataset
    at_once = None
    try:
        run = data.trained(settings)
        if merging:
            run, at_once = _smaller(run, dataset, merging, way)
    except FieldlabError as error:  # one bad combination must not cost the others
        yield {"problem": str(error)}
        return
    row = plain_numbers(run_summary(run))
    if at_once and len(dataset.test):
        row["test_error_at_once"] = metrics.error(at_once, dataset.test)
    yield row | {"seconds": run.seconds}


def _smaller(
    run: AnyRun, data: Dataset, how: MergeRequest, way: str | None
) -> tuple[AnyRun, Network | None]:
    """Return the retrained run, and its network as it was before retraining."""
    if way and way not in ("clustering", DEFAULT_WAY):
        merger = merger_for(run, data, 0, how)
        at_once, stage = shrunk(run, merger, Cut(how.tau, how.keep), way, data)
        return replace(run, stages=(*run.stages, stage) if at_once else (stage,)), at_once
    if how.auto:
        merged = finish(auto_merge(run, data, how))
    elif how.flops is not None or how.within is not None:
        merged = finish(methods.merge_to(run, data, how.flops, how.within, how))
    else:
        merged = finish(methods.merge(run, data, Cut(how.tau, how.keep), how))
    records = merged.stages[-1].merged
    cuts = [(merger_for(run, data, r.layer, how), r.cut) for r in records if r.cut]
    return merged, agglomerate(cuts).network


def plain_numbers(figures: Mapping[str, Any]) -> Row:
    """Return the numbers among what `--json` prints, with a column for each entry of a list."""
    cells: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, list):
            cells |= {f"{name}_{place}": part for place, part in enumerate(value, 1)}
        else:
            cells[name] = value
    return {name: value for name, value in cells.items() if isinstance(value, int | float)}


def row_for(point: SweepPoint, found: Row) -> Row:
    """Return a row of what was asked for, and then what was found."""
    row: Row = {
        name: value if type(value) in (int, float) else value_text(value)
        for name, value in point.values.items()
    }
    if point.way:
        row["way"] = point.way
    row["seed"] = point.seed
    for name, value in found.items():
        if name not in row:
            row[name] = value
        elif name not in ("tau", "decay"):  # these only repeat what was asked for
            row[f"{name}_reached"] = value
    return row
