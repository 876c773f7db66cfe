"""One τ for several trees at once."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.core.errors import FieldlabError


def falling_taus(trees: Iterable[Tree]) -> list[float]:
    """Return values from 1 to −1, with one between each join of any tree and the next."""
    heights = np.concatenate([[-1.0, 1.0], *(tree.heights for tree in trees)])
    bounds = np.unique(heights)[::-1]
    return [1.0, *((bounds[:-1] + bounds[1:]) / 2).tolist(), -1.0]


def tau_for_share(trees: Iterable[Tree], share_at: Callable[[float], float], share: float) -> float:
    """Return the highest τ that leaves at most this share of the multiply-adds."""
    taus = falling_taus(trees)
    least = share_at(taus[-1])
    if least > share:
        raise FieldlabError(
            f"Merging cannot bring this network to {share:g} of its multiply-adds. "
            f"The least that it can reach is {math.ceil(1000 * least) / 1000:g}."
        )
    return taus[bisect_left(taus, True, key=lambda tau: share_at(tau) <= share)]
