"""Two-dimensional maps of a network's codes."""

from dataclasses import dataclass

from fieldlab.core.arrays import Floats, Samples
from fieldlab.data.dataset import Dataset
from fieldlab.nn.network import Network
from fieldlab_app.state import warmup


@dataclass(frozen=True, eq=False)
class CodeMap:
    """The place of each sample in a t-SNE map of one layer's activations."""

    network: Network
    places: Floats
    samples: Samples
    classes: tuple[str, ...]
    dimensions: int


def code_map(network: Network, layer: int, data: Dataset, start: CodeMap | None = None) -> CodeMap:
    """Return the probe's t-SNE map. It sets out from `start`, so that the two can be compared."""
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
