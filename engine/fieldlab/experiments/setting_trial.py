"""One trial of a user's sweep: make a network with some settings, perhaps merge it, and measure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from fieldlab import methods
from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import DataSource
from fieldlab.experiments.plan import DEFAULT_WAY, Point
from fieldlab.experiments.rivals import shrunk
from fieldlab.experiments.rows import Row
from fieldlab.experiments.trials import Findings, Trial
from fieldlab.experiments.variables import MergeRequest, value_text
from fieldlab.growth.settings import GrowSettings
from fieldlab.merging.algorithms import auto_merge
from fieldlab.merging.merger import agglomerate, merger_for
from fieldlab.nn import metrics
from fieldlab.nn.network import Network
from fieldlab.runs.method import MethodSettings
from fieldlab.runs.reload import reload
from fieldlab.runs.run import AnyRun, finish
from fieldlab.runs.summary import run_summary


class Bench:
    """What a sweep's trials share: the data, and the network that was trained last."""

    def __init__(self, source: DataSource, data: Dataset | None = None) -> None:
        self._source = source
        self._given = data
        self._last: tuple[MethodSettings, AnyRun] | None = None

    @cached_property
    def data(self) -> Dataset:
        return self._given or reload(self._source)

    def trained(self, settings: MethodSettings) -> AnyRun:
        last = self._last
        if last is None or last[0] != settings:
            last = self._last = settings, finish(_made(self.data, settings))
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """How it goes to a Dask worker, which reads a file for itself and refuses a changed one."""
        if self._source.location:
            return _workers_bench, (self._source,)
        return Bench, (self._source, self._given)


@lru_cache(maxsize=1)
def _workers_bench(source: DataSource) -> Bench:
    return Bench(source)


def _made(data: Dataset, settings: MethodSettings) -> Iterator[AnyRun]:
    from fieldlab.autoencoders.training import train
    from fieldlab.classifiers.stacking import classify
    from fieldlab.growth.grow import grow

    if isinstance(settings, GrowSettings):
        return grow(data, settings)
    if isinstance(settings, ClassifySettings):
        return classify(data, settings)
    assert isinstance(settings, TrainSettings)
    return train(data, settings)


@dataclass(frozen=True)
class SettingTrial(Trial):
    settings: MethodSettings
    merging: MergeRequest | None
    way: str | None
    bench: Bench = field(compare=False)

    def run(self) -> Findings:
        data = self.bench.data
        try:
            run = self.bench.trained(self.settings)
            at_once = None
            if self.merging:
                run, at_once = self._smaller(run, self.merging, data)
        except FieldlabError as error:  # one bad combination must not cost the others
            yield {"problem": str(error)}
            return
        row = plain_numbers(run_summary(run))
        if at_once and len(data.test):
            row["test_error_at_once"] = metrics.error(at_once, data.test)
        yield row | {"seconds": run.seconds}

    def _smaller(
        self, run: AnyRun, how: MergeRequest, data: Dataset
    ) -> tuple[AnyRun, Network | None]:
        """The retrained run, and its network as it was before retraining."""
        if self.way not in (None, "clustering", DEFAULT_WAY):
            merger = merger_for(run, data, 0, how)
            at_once, stage = shrunk(run, merger, Cut(how.tau, how.keep), str(self.way), data)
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
    """The numbers among what `--json` prints. A list such as `layers` gets a column for each."""
    cells: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, list):
            cells |= {f"{name}_{place}": part for place, part in enumerate(value, 1)}
        else:
            cells[name] = value
    return {name: value for name, value in cells.items() if isinstance(value, int | float)}


def row_for(point: Point, found: Row) -> Row:
    """What was asked for, and then what was found."""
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
