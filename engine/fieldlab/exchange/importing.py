"""A run from a network that was trained elsewhere."""

import os
import zipfile
from dataclasses import replace
from pathlib import Path

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.data.dataset import Dataset
from fieldlab.data.readers.formats import first_bytes, is_pickle
from fieldlab.data.source import ReadOptions
from fieldlab.exchange.chains import import_arrays
from fieldlab.exchange.settings import ImportSettings
from fieldlab.exchange.weight_files import read_npz_weights, read_safetensors
from fieldlab.graphs.settings import FeedSettings, GraphSettings
from fieldlab.runs.run import AnyRun

Given = Dataset | str | os.PathLike[str] | None


def import_weights(
    path: str | os.PathLike[str],
    data: Given = None,
    settings: ImportSettings | None = None,
    options: ReadOptions | None = None,
) -> AnyRun:
    """Open an ONNX model, or a safetensors or .npz file of weights, as a run.

    `data` is a path, a built-in name or a data set; `options` says how to read a path. It goes in
    as the network expects it, and `with_data(run)` gives it in that form.
    """
    return import_with_data(path, data, settings, options)[0]


def import_with_data(
    path: str | os.PathLike[str],
    data: Given,
    settings: ImportSettings | None,
    options: ReadOptions | None,
) -> tuple[AnyRun, Dataset | None]:
    path = Path(path).resolve()
    options = options or ReadOptions()
    settings = replace(settings or ImportSettings(), file=str(path))
    if settings.classes:
        settings = replace(settings, classes=str(Path(settings.classes).resolve()))
    kind = kind_of(path)
    if kind != "onnx":
        arrays, facts = read_npz_weights(path) if kind == "npz" else read_safetensors(path)
        return import_arrays(arrays, facts, data, options, settings)
    from fieldlab.graphs.importing import import_graph
    from fieldlab.graphs.reading import read_graph

    graph = read_graph(path)
    if settings.layer:
        graph.structure.layer(settings.layer)  # every layer is on show, but a slip is named
    return import_graph(graph, data, options, _for_graph(settings))


def import_again(
    run: AnyRun, data: Given, settings: ImportSettings, options: ReadOptions
) -> AnyRun:
    """The run's ONNX model as it was imported, with other data. Its file is not needed."""
    from fieldlab.graphs.importing import graph_of, import_graph

    return import_graph(graph_of(run.graphs[0]), data, options, _for_graph(settings))[0]


def _for_graph(settings: ImportSettings) -> GraphSettings:
    return GraphSettings(**{n: getattr(settings, n) for n in (*FeedSettings.specs(), "file")})


def kind_of(path: Path) -> str:
    """ "npz", "safetensors" or "onnx", by the file's first bytes."""
    head = first_bytes(path)
    if head[8:9] == b"{":
        return "safetensors"
    names = []
    if head.startswith(b"PK"):
        with reading(path, "an .npz file"), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    if is_pickle(head) or any(name.endswith(".pkl") for name in names):
        raise FieldlabError(
            f"{path.name} is a pickle, which can run any code, so Fieldlab never loads one. Export "
            "the model to ONNX. For the weights alone, convert PyTorch's with: "
            f"safetensors.torch.save_file(torch.load({path.name!r}, weights_only=True), "
            "'model.safetensors'); scikit-learn's with: np.savez('model.npz', **{f'{name}{i}': a "
            "for name in ('coefs_', 'intercepts_') for i, a in enumerate(getattr(model, name))})"
        )
    return "npz" if names else "onnx"
