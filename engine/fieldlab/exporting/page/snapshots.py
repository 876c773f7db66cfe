"""The snapshots of training that a page replays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.core.arrays import Floats
from fieldlab.core.control import report
from fieldlab.data.dataset import Dataset
from fieldlab.exporting.page.subject import SAMPLES_SHOWN
from fieldlab.runs.run import AnyRun

MOST_FILTERS = 200
MOST_WEIGHTS = 400_000  # in the filters that are kept of one snapshot
STEP_GROWTH = 1.05  # late steps change little, so ever fewer of them are kept


@dataclass(frozen=True, eq=False)
class TrainingFrame:
    """What a page needs of one snapshot."""

    step: int
    units: int  # in the layer, of which `filters` may be only the first
    filters: Floats
    error: float | None
    rebuilt: Floats | None


def trained_again(run: AnyRun, data: Dataset | None) -> Iterator[AnyRun]:
    """Yield the snapshots of an autoencoder's or a classifier's training, from the run's seed."""
    if data is None:
        return
    if run.method.can_carry_on:
        from fieldlab.autoencoders.training import train

        for snapshot in train(data, run.settings_at(0)):
            yield snapshot
            if snapshot.stages[-1].iterations >= run.stages[0].iterations:
                return  # the run may have been stopped early
    elif isinstance(run.settings, ClassifySettings):
        from fieldlab.classifiers.stacking import classify

        yield from classify(data, run.settings)


def training_frames(
    snapshots: Iterable[AnyRun], layer: int, shape: tuple[int, ...], data: Dataset | None
) -> list[TrainingFrame]:
    """Return a layer's frames from its first snapshot until the network changes its shape."""
    frames: list[TrainingFrame] = []
    first = None
    for run in snapshots:
        report("Training again for the replay", *run.progress)
        if not run.stages or run.shape != shape or layer >= run.network.depth:
            continue
        first = first or run
        if run.network.shapes != first.network.shapes:
            break
        step = sum(stage.iterations for stage in run.stages[len(first.stages) - 1 :])
        if frames and step <= frames[-1].step:
            continue
        if len(frames) > 1 and frames[-1].step < STEP_GROWTH * frames[-2].step:
            frames.pop()
        frames.append(_frame(run, layer, step, data))
    return frames


def _frame(run: AnyRun, layer: int, step: int, data: Dataset | None) -> TrainingFrame:
    network = run.network
    shown = max(1, min(MOST_FILTERS, MOST_WEIGHTS // network.inputs))
    filters = network.filters(layer)[:shown].copy()  # a view would keep the whole layer alive
    error = None
    rebuilt = None
    if network.reconstructs and (history := run.stages[-1].history):
        error = history[-1].error if history[-1].test_error is None else history[-1].test_error
    if network.reconstructs and data:
        rebuilt = network.outputs(data.probe.rows[:SAMPLES_SHOWN])
    return TrainingFrame(step, network.sizes[layer], filters, error, rebuilt)
