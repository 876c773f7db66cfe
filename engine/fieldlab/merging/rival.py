"""A fair rival for a merged autoencoder: the same size, from scratch."""

from collections.abc import Iterator
from dataclasses import replace

from fieldlab.autoencoders.fitting import fit
from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.autoencoders.training import from_scratch_as
from fieldlab.data.dataset import Dataset
from fieldlab.merging.merger import merger_for
from fieldlab.runs.run import AnyRun, Run, watched


def rival(run: Run[TrainSettings], data: Dataset) -> Iterator[AnyRun]:
    """Train a network of the run's present size from scratch, for as many iterations in all.

    A fair opponent must minimise the same objective, so merges whose units paid as their members
    are also done again as Algorithm 1 is printed.

    Parameters
    ----------
    run : Run
        A run that `train` began.
    data : Dataset
        The samples to train on.

    Yields
    ------
    Run
        The run with its `rival` and `as_printed` so far. Its own network stays as it is.
    """
    run = replace(run, rival=None, as_printed=())
    if any(stage.members is not None for stage in run.stages):
        run = yield from watched(_as_printed(run, data))
    iterations = sum(stage.iterations + stage.inherited for stage in run.stages)
    for stage in from_scratch_as(run, data, run.network.sizes[0], iterations):
        yield run.rivalled_by(stage, "Training the rival")


def _as_printed(run: Run[TrainSettings], data: Dataset) -> Iterator[AnyRun]:
    """Repeat the stages with the same clusters, retraining each on the plain objective."""
    first = next(i for i, stage in enumerate(run.stages) if stage.members is not None)
    done = replace(run, stages=run.stages[:first])
    for index, old in enumerate(run.stages[first:], first):
        network = done.network
        merging = old.merging and replace(old.merging, objective="paper")
        if merging:
            network = merger_for(done, data, 0, merging).merged(old.merged[0].units)
        planned = old.inherited + old.planned
        start = replace(old, network=network, merging=merging, planned=planned, inherited=0)
        start = replace(start, members=None, history=(), scores=None)
        for stage in fit(start, data, run.settings_at(index).recipe):
            now = done.working_on(stage, "")
            activity = "Retraining a copy as in the paper"
            copy = now.stages[first:]
            yield replace(run, as_printed=copy, activity=activity, progress=now.progress)
        done = now
