"""Everything that a run can be written as. The file's ending chooses."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input, write_bytes
from fieldlab.core.unused import refuse_unused
from fieldlab.exporting import numbers, weight_files
from fieldlab.exporting.page.writing import export_page
from fieldlab.figures import animation, filters
from fieldlab.figures.card_pictures import sweep_frames
from fieldlab.figures.run_figures import export_figure
from fieldlab.figures.settings import ENDINGS as FIGURE_ENDINGS
from fieldlab.mergeable import as_mergeable
from fieldlab.nn.network import Network
from fieldlab.runs.description import description
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun

FORMATS = {
    ".npz": "NumPy weights",
    ".safetensors": "safetensors weights",
    ".onnx": "ONNX network",
    ".csv": "Curves as numbers",
    ".pdf": "Filters as a PDF figure",
    ".svg": "Filters as an SVG figure",
    ".png": "Filters as a PNG figure",
    ".gif": "A sweep of τ, animated",
    ".html": "A web page with a τ slider",
}
PICTURE_ENDINGS = (*FIGURE_ENDINGS, ".gif", ".html")
MODEL_ENDINGS = (".onnx", ".csv", *FIGURE_ENDINGS, ".html")  # those that an ONNX model has


def export(run: AnyRun, path: str | os.PathLike[str], layer: int = 0) -> None:
    """Write a run's network, curves or filters to a file.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    path : str or path
        Its ending chooses the format: .npz, .safetensors, .onnx, .csv, .pdf, .svg, .png, .gif
        or .html.
    layer : int, default=0
        The layer that pictures show, counted from 0.
    """
    path = Path(path)
    ending = path.suffix.lower()
    if ending not in FORMATS:
        raise FieldlabError(
            f"Cannot export to {path.name}: the ending must be one of {', '.join(FORMATS)}."
        )
    if layer and ending not in PICTURE_ENDINGS:
        refuse_unused(["layer"], {"layer": f"a {ending} file holds the whole network"})
    require_not_input(path, run.inputs)
    if run.data and not run.preparation:  # format 1: its data tells, if that is to be had
        with suppress(FieldlabError):
            run = with_data(run)[0]
    if ending in FIGURE_ENDINGS:
        export_figure(run, path, "filters", layer)
    elif ending == ".html":
        export_page(run, path, layer)
    elif run.graphs:
        _export_graph(run, path)
    elif ending == ".csv":
        numbers.write_csv(path, numbers.history_rows(run))
    elif ending == ".npz":
        weight_files.write_npz(run, path)
    elif ending == ".safetensors":
        weight_files.write_safetensors(run, path)
    elif ending == ".onnx":
        from fieldlab.exporting.onnx_files import write_onnx

        write_onnx(run, path)
    else:
        tree = as_mergeable(run).filters(layer).tree
        about = json.dumps(description(run))
        weights = run.network.filters(layer)
        frames = sweep_frames(weights, tree, run.shape, run.network.flat_units(layer))
        animation.write_gif(frames, path, animation.SWEEP_MILLISECONDS, about)


def _export_graph(run: AnyRun, path: Path) -> None:
    from fieldlab.graphs.importing import graph_of

    graph = graph_of(run.graphs[-1])
    ending = path.suffix.lower()
    if ending == ".onnx":
        write_bytes(path, graph.content)
    elif ending == ".csv":
        numbers.write_csv(path, numbers.layer_rows(run, graph.structure.units_left({})))
    else:
        raise FieldlabError(f"An ONNX model exports as one of {', '.join(MODEL_ENDINGS)}.")


def export_training(
    networks: Iterable[tuple[int, Network]], shape: tuple[int, ...], path: Path
) -> None:
    """Write a GIF of the first layer at each (iteration, network)."""
    captioned = (
        (f"iteration {iteration}", filters.layer_tiles(network, 0, shape))
        for iteration, network in networks
    )
    animation.write_gif(animation.grid_frames(captioned), path, animation.TRAINING_MILLISECONDS)
