"""The pace of a replay of training, for the window and the exported page alike.

Filters form in the first few steps and then barely move. A replay therefore gives each step time
in proportion to how much it changes their pictures, and blends between the snapshots.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.figures.mosaic import full_scales

SECONDS = 8.0  # that a whole replay lasts
EVEN_SHARE = 0.1  # of the time is spread evenly, so that quiet steps are still seen to pass


@dataclass(frozen=True, eq=False)
class Pacing:
    """The time at which a replay reaches each snapshot, from 0 at its start to 1 at its end."""

    times: Doubles

    @classmethod
    def of(cls, snapshots: Iterable[Floats]) -> "Pacing":
        """Return the pacing for one or more snapshots, each an array of filters × weights.

        They are read one at a time, so a generator need not hold them all.
        """
        as_drawn = (filters / full_scales(filters) for filters in snapshots)
        changes = np.array([_change(*pair) for pair in pairwise(as_drawn)])
        if not len(changes):
            return cls(np.zeros(1))
        # A merge changes the number of filters. It gets as long as the largest other change.
        changes[np.isnan(changes)] = np.nanmax(changes, initial=0) or 1
        shares = EVEN_SHARE / len(changes) + (1 - EVEN_SHARE) * changes / (changes.sum() or 1)
        times = np.append(0, np.cumsum(shares))
        return cls(times / times[-1])

    def at(self, time: float) -> tuple[int, int, float]:
        """Return the snapshots before and after a time, and the share of the way between them."""
        last = len(self.times) - 1
        position = float(np.interp(time, self.times, np.arange(last + 1)))
        before = int(position)
        return before, min(before + 1, last), position - before

    def key_snapshots(self, most: int) -> Ints:
        """Return at most this many snapshots, about evenly spaced in time, with both ends."""
        wanted = np.linspace(0, 1, most)
        return np.unique(np.abs(self.times - wanted[:, None]).argmin(axis=1))


def blend(before: Floats, after: Floats, share: float) -> Floats:
    """Return the filters that look this share of the way from one snapshot to the next.

    Weights can grow tenfold in a step, and a plain average would look like the later snapshot
    almost at once. So each filter's pattern and its strength are blended separately.
    """
    if before.shape != after.shape:
        return before if share < 0.5 else after
    scale_before = full_scales(before)
    scale_after = full_scales(after)
    pattern = before * ((1 - share) / scale_before) + after * (share / scale_after)
    return np.asarray(pattern * ((1 - share) * scale_before + share * scale_after), np.float32)


def _change(before: Floats, after: Floats) -> float:
    """Return the mean change of a pixel, or NaN if the two cannot be compared."""
    if before.shape != after.shape:
        return np.nan
    return float(np.abs(after - before).mean())
