"""Two-dimensional maps of a network's codes."""

from dataclasses import dataclass

from fieldlab.core.arrays import Floats, Samples
from fieldlab.data.dataset import Dataset
from fieldlab.nn.network import Network
from fieldlab_app.state import warmup


@dataclass(frozen=True, eq=False)
class CodeMap:
    network: Network
    places: Floats
    samples: Samples
    classes: tuple[str, ...]
    dimensions: int


def code_map(network: Network, layer: int, data: Dataset, start: CodeMap | None = None) -> CodeMap:
    """t-SNE of the probe. With `start` it sets out from that map, so that the two compare."""
    if start and start.network is network:
        return start
    warmup.wait()
    from fieldlab.figures.tsne import tsne

    codes = network.activations(layer, data.probe.rows)
    return CodeMap(
        network,
        tsne(codes, start.places if start else None),
        data.probe,
        data.classes,
        codes.shape[1],
    )
