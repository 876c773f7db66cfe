"""Everything that a run can be written as. The file's ending chooses."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.exchange import numbers, weight_files
from fieldlab.figures import filters
from fieldlab.merging.merger import merger_for
from fieldlab.nn.network import Network, in_pixels
from fieldlab.runs.run import AnyRun

FORMATS = {
    ".npz": "NumPy weights",
    ".safetensors": "safetensors weights",
    ".onnx": "ONNX network",
    ".csv": "Curves as numbers",
    ".png": "Filters as a picture",
    ".svg": "Filters as a drawing",
    ".gif": "A sweep of τ, animated",
}


def export(run: AnyRun, path: str | os.PathLike[str], layer: int = 0) -> None:
    """`layer`, counted from 0, is the one that pictures show."""
    path = Path(path)
    ending = path.suffix.lower()
    if ending not in FORMATS:
        raise FieldlabError(
            f"Cannot export to {path.name}: the ending must be one of {', '.join(FORMATS)}."
        )
    if ending == ".csv":
        numbers.write_csv(path, numbers.history_rows(run))
    elif ending == ".npz":
        weight_files.write_npz(run, path)
    elif ending == ".safetensors":
        weight_files.write_safetensors(run, path)
    elif ending == ".onnx":
        from fieldlab.exchange.onnx_files import write_onnx

        write_onnx(run, path)
    else:
        merger = merger_for(run, None, layer, MergeSettings())
        if ending == ".gif":
            weights = in_pixels(merger.layer.weight, run.network.layers[:layer])
            filters.write_gif(filters.sweep_frames(weights, merger.tree, run.shape), path)
        else:
            tiles = filters.layer_tiles(run.network, layer, run.shape)
            title = f"{len(tiles)} filters" + (f" on {run.data.name}" if run.data else "")
            filters.write_figure(
                filters.filters_figure(tiles, title, scale=len(run.shape) < 3), path
            )


def export_training(
    networks: Iterable[tuple[int, Network]], shape: tuple[int, ...], path: Path
) -> None:
    """A GIF of the first layer at each (iteration, network)."""

    def frames() -> Iterator[filters.Frame]:
        for iteration, network in networks:
            yield f"iteration {iteration}", filters.layer_tiles(network, 0, shape)

    filters.write_gif(frames(), path)
