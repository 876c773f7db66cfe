"""The data behind a run."""

import os
from dataclasses import replace

from fieldlab.data.dataset import Dataset
from fieldlab.data.for_model import with_outputs
from fieldlab.data.load import reload
from fieldlab.data.preparation import Preparation
from fieldlab.runs.run import AnyRun


def with_data(
    run: AnyRun, moved_to: str | os.PathLike[str] | None = None
) -> tuple[AnyRun, Dataset | None]:
    """The run, knowing where its data is now, and that data; None if it was made without any.

    `moved_to` is the data's new place. Data that has changed is refused.
    """
    if run.data is None:
        return run, None
    data = reload(run.data, moved_to)
    if data.source != run.data:
        run = replace(run, data=data.source)
    return run, run.method.judged(run, data)


def as_the_run_read_it(run: AnyRun, data: Dataset) -> Dataset:
    """A program may load the file for itself, and so prepare it otherwise than the model needs."""
    if run.data is None or data.source == run.data:
        return data
    if run.data.location and data.source.location == run.data.location:
        return reload(run.data)
    return with_outputs(data, run.preparation.classes) if run.preparation else data


def preparation_of(run: AnyRun) -> Preparation:
    """How new data becomes the run's inputs. A run of format 1 needs its own data to tell."""
    if run.data is None:
        return Preparation(run.shape, as_they_are=True)
    known = run.preparation or reload(run.data).source.preparation
    assert known
    return known
