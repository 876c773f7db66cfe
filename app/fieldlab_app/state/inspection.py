"""What is known of one filter, and of one image passing through the network."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.figures.mosaic import Pixels, sample_tiles
from fieldlab.mergeable.dense import DenseNetwork
from fieldlab.mergeable.interface import MergeableNetwork
from fieldlab.nn.network import Network

SHOWN = 12
PART_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class Inspection:
    """One unit's nearest neighbours, its activations, and the images that excite it most."""

    unit: int
    neighbours: Ints
    activations: Floats | None
    exciting: Pixels | None  # the images that excite it most


def inspect(network: MergeableNetwork, layer: int, unit: int) -> Inspection:
    assert isinstance(network, DenseNetwork)
    group = network.filters(layer)
    samples = network.merger(layer).samples
    neighbours = group.nearest(unit, SHOWN)
    if group.activations is None or samples is None:
        return Inspection(unit, neighbours, None, None)
    own = group.activations[:, unit]
    return Inspection(
        unit,
        neighbours,
        own,
        sample_tiles(samples.rows[np.argsort(-own)[:SHOWN]], network.run.shape),
    )


def built_up(network: Network, index: int, image: Floats) -> tuple[list[int], Floats, Ints]:
    """Return an image's outputs with only its 1, 2, 4, … most active units, and with all.

    The result holds those counts, the outputs for each, and the most active units.
    """
    h = network.activations(index, image[None])[0]
    strongest = np.argsort(-h)
    counts = [count for count in PART_COUNTS if count < len(h)] + [len(h)]
    codes: Array = np.where(np.argsort(strongest) < np.array(counts)[:, None], h, 0)
    return counts, network.outputs_from(index, codes), strongest[:SHOWN]
