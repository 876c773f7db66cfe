"""The bundled examples, and the snapshots of their training that Replay plays."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from fieldlab.figures.replay import Pacing
from fieldlab.runs.file import SUFFIX
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import saved_runs
from fieldlab_assets import EXAMPLES

RECORDED_SNAPSHOTS = 13
LEVELS = 127  # on each side of zero, so that a weight takes one byte

# The file of snapshots of each example that has been opened, and has one.
recordings: WeakKeyDictionary[AnyRun, Path] = WeakKeyDictionary()


@cache
def example(name: str) -> AnyRun:
    run = saved_runs.read(EXAMPLES / f"{name}{SUFFIX}")
    if recording_path(name).exists():
        recordings[run] = recording_path(name)
    return run


def recording_path(name: str) -> Path:
    return EXAMPLES / f"{name}-replay.npz"


def write_recording(snapshots: list[AnyRun], path: Path) -> None:
    """Save the snapshots between which the filters change most, with their weights in 8 bits."""
    pacing = Pacing.of(run.network.filters(0) for run in snapshots)
    kept = [snapshots[key] for key in pacing.key_snapshots(RECORDED_SNAPSHOTS)[:-1]]
    arrays = {"iterations": np.array([run.stages[0].iterations for run in kept])}
    for number, layers in enumerate(zip(*(run.network.layers for run in kept), strict=True)):
        weights = np.stack([layer.weight for layer in layers])
        steps = np.abs(weights).max(axis=2, keepdims=True) / LEVELS
        arrays[f"levels{number}"] = np.rint(weights / np.where(steps, steps, 1)).astype(np.int8)
        arrays[f"steps{number}"] = steps
        arrays[f"biases{number}"] = np.stack([layer.bias for layer in layers])
    np.savez_compressed(path, allow_pickle=False, **arrays)


def read_recording(run: AnyRun, path: Path) -> list[AnyRun]:
    """Return the recorded snapshots that led to a run of one stage."""
    (stage,) = run.stages
    with np.load(path) as file:
        arrays = dict(file)
    snapshots = []
    for place, iteration in enumerate(arrays["iterations"]):
        layers = tuple(
            replace(
                layer,
                weight=arrays[f"levels{number}"][place] * arrays[f"steps{number}"][place],
                bias=arrays[f"biases{number}"][place],
            )
            for number, layer in enumerate(stage.network.layers)
        )
        network = replace(stage.network, layers=layers)
        then = replace(stage, network=network, history=stage.history[: iteration + 1], scores=None)
        snapshots.append(replace(run, stages=()).working_on(then, "Training"))
    return snapshots
