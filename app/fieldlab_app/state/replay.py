"""Playing a run's snapshots again, and the pace of that and of training."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldlab.core.arrays import Floats
from fieldlab.figures.replay import SECONDS, Pacing
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.examples import read_recording


class Pace(NamedTuple):
    """A pace says how long a step of training lasts at least, and how long a replay lasts."""

    label: str
    step_seconds: float
    replay_seconds: float


PACES = {
    "full": Pace("Full speed", 0.0, SECONDS),
    "slow": Pace("Slow", 0.25, 2 * SECONDS),
    "slowest": Pace("Very slow", 1.0, 4 * SECONDS),
}


class Fade(NamedTuple):
    """A fade is a place between two snapshots, at this share of the way from the first."""

    before: AnyRun
    after: AnyRun
    share: float

    @property
    def nearest(self) -> AnyRun:
        return self.before if self.share < 0.5 else self.after


@dataclass(eq=False)
class Playback:
    """A playback is the clock of one replay. Its `position` goes from 0 to 1."""

    snapshots: list[AnyRun]
    pacing: Pacing
    position: float
    ticked_at: float

    def advance(self, pace: Pace) -> Fade | None:
        """Move on by the time since the last call, and return the place, or None at the end."""
        now = time.monotonic()
        self.position += (now - self.ticked_at) / pace.replay_seconds
        self.ticked_at = now
        if self.position >= 1:
            return None
        before, after, share = self.pacing.at(self.position)
        return Fade(self.snapshots[before], self.snapshots[after], share)


def prepare_playback(
    frames: list[AnyRun], run: AnyRun, recording: Path | None, layer: int, start: AnyRun | None
) -> Playback:
    """Return a playback of the frames, or else of the recording, which ends with the run.

    It begins at the snapshot `start`, if that is one of them.
    """
    if recording and not frames:
        frames = read_recording(run, recording)
    snapshots = [*(frame for frame in frames if frame is not run), run]
    pacing = Pacing.of(_weights(snapshot, layer) for snapshot in snapshots)
    position = pacing.times[snapshots.index(start)] if start in snapshots[:-1] else 0
    return Playback(snapshots, pacing, float(position), time.monotonic())


def _weights(run: AnyRun, layer: int) -> Floats:
    """Return the weights whose changes set the pace of a replay."""
    if run.growth and run.growth.live:
        return run.growth.live.nodes
    if not run.stages:
        return np.zeros((1, 1), np.float32)
    return run.network.layers[min(layer, run.network.depth - 1)].weight
