"""The data behind a run."""

import os
from dataclasses import replace

from fieldlab.core.arrays import Samples
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import reload
from fieldlab.data.preparation import Preparation
from fieldlab.exchange.settings import ImportSettings
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.run import AnyRun


def with_data(
    run: AnyRun, moved_to: str | os.PathLike[str] | None = None
) -> tuple[AnyRun, Dataset | None]:
    """The run, knowing where its data is now, and that data."""
    if run.data is None:
        return run, None
    data = reload(run.data, moved_to)
    return run if data.source == run.data else replace(run, data=data.source), judged_by(run, data)


def preparation_of(run: AnyRun) -> Preparation:
    """How new data becomes the run's inputs. A run of format 1 needs its own data to tell."""
    if run.data is None:
        return Preparation(run.shape, as_they_are=True)
    known = run.preparation or reload(run.data).source.preparation
    assert known
    return known


def judged_by(run: AnyRun, data: Dataset) -> Dataset:
    """Where the data has nothing to compare an imported network's outputs with, its own first
    outputs stand in: the error is then how far merging has moved them."""
    first = run.stages[0].network if run.stages else None
    if not isinstance(run.settings, ImportSettings) or first is None or has_answers(first, data):
        return data

    def answered(samples: Samples) -> Samples:
        outputs = forward_all(first.layers, samples.rows)
        return Samples(samples.rows, outputs.argmax(axis=1), None if first.classifies else outputs)

    return replace(data, train=answered(data.train), test=answered(data.test), classes=())


def has_answers(network: Network, data: Dataset) -> bool:
    return network.reconstructs or (
        network.classifies and len(data.classes) == network.layers[-1].units
    )
