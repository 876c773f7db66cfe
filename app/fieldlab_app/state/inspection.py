"""What is known of one filter, and of one image passing through the network."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints, Rows
from fieldlab.nn.network import Network, forward
from fieldlab_app.state.layer import Analysis

SHOWN = 12
PART_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class Inspection:
    analysis: Analysis
    unit: int
    neighbours: Ints
    activations: Floats | None
    exciting: Rows | None  # the images that excite it most


def inspect(analysis: Analysis, unit: int) -> Inspection:
    merger = analysis.merger
    nearest = np.argsort(-merger.similarity[unit], kind="stable")
    neighbours = nearest[nearest != unit][:SHOWN]
    if merger.activations is None or merger.samples is None:
        return Inspection(analysis, unit, neighbours, None, None)
    own = merger.activations[:, unit]
    return Inspection(
        analysis, unit, neighbours, own, merger.samples.rows[np.argsort(-own)[:SHOWN]]
    )


def built_up(network: Network, index: int, image: Floats) -> tuple[list[int], Floats, Ints]:
    """The outputs with only the most active 1, 2, 3, … units of a layer at work, and last with
    all of them; and those units."""
    h = forward(network.layers[: index + 1], image[None])[0]
    strongest = np.argsort(-h)
    counts = [count for count in PART_COUNTS if count < len(h)] + [len(h)]
    codes: Array = np.where(np.argsort(strongest) < np.array(counts)[:, None], h, 0)
    return counts, forward(network.layers[index + 1 :], codes), strongest[:SHOWN]
