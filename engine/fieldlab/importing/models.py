"""A run from a network that was trained elsewhere."""

import os
import zipfile
from dataclasses import replace
from pathlib import Path

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.foreign_models import refuse_foreign_model
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.data.readers.formats import first_bytes, is_pickle
from fieldlab.data.source import ReadOptions
from fieldlab.graphs.settings import FeedSettings, GraphSettings
from fieldlab.importing import resnet18
from fieldlab.importing.chains import import_arrays
from fieldlab.importing.settings import ImportSettings
from fieldlab.importing.weight_files import read_npz_weights, read_safetensors
from fieldlab.runs.run import AnyRun

Given = Dataset | str | os.PathLike[str] | None


def import_weights(
    path: str | os.PathLike[str],
    data: Given = None,
    settings: ImportSettings | None = None,
    options: ReadOptions | None = None,
) -> AnyRun:
    """Open an ONNX model, or a safetensors or .npz file of weights, as a run.

    Parameters
    ----------
    path : str or path
        The file to open, or "resnet18" for that model, which is downloaded once and then kept.
    data : str, path or Dataset, optional
        It goes in as the network expects it. Without data, merges are not refitted or measured.
    settings : ImportSettings, optional
        How the network is read and fed.
    options : ReadOptions, optional
        They say how to read `data`, if that is a path or a built-in name.

    Returns
    -------
    Run
        `with_data(run)` gives its data, in the form that the network takes.
    """
    return import_with_data(path, data, settings, options)[0]


def import_with_data(
    path: str | os.PathLike[str],
    data: Given,
    settings: ImportSettings | None,
    options: ReadOptions | None,
) -> tuple[AnyRun, Dataset | None]:
    options = options or resnet18.usual_options(path, data)
    if resnet18.is_meant_by(path):
        settings = resnet18.with_its_settings(settings or ImportSettings())
        path = resnet18.fetched()
    # The file itself may be a link, with its external data beside the link.
    path = Path(path).parent.resolve() / Path(path).name
    settings = replace(settings or ImportSettings(), file=str(path))
    if settings.classes:
        settings = replace(settings, classes=str(Path(settings.classes).resolve()))
    if settings.names:
        settings = replace(settings, names=str(Path(settings.names).resolve()))
    kind = kind_of(path)
    _check_data(data, options, kind)
    if kind != "onnx":
        refuse_unused(given(settings), {"names": "it is for an ONNX model (see --classes)"})
        arrays, facts = read_npz_weights(path) if kind == "npz" else read_safetensors(path)
        return import_arrays(arrays, facts, data, options, settings)
    from fieldlab.graphs.files import read_model
    from fieldlab.graphs.importing import import_graph

    for_graph = _for_graph(settings)
    return import_graph(read_model(path), data, options, for_graph)


def import_again(
    run: AnyRun, data: Given, settings: ImportSettings, options: ReadOptions
) -> AnyRun:
    """Import the run's original ONNX model with other data. Its file is not needed."""
    from fieldlab.graphs.importing import import_graph

    content = run.graphs[0].content
    assert content is not None
    _check_data(data, options, "onnx")
    return import_graph(content.tobytes(), data, options, _for_graph(settings))[0]


def _check_data(data: object, options: ReadOptions, kind: str) -> None:
    if data is None:
        unused = dict.fromkeys(ReadOptions.specs(), "there is no data to read (see --data)")
        if kind == "onnx":
            del unused["shape"]  # it settles the size that the work is counted at
        refuse_unused(given(options), unused)
    elif not isinstance(data, Dataset | str | os.PathLike):
        raise FieldlabError(
            "The data must be a path, a built-in name or a data set. Make one with from_arrays, or "
            "save the arrays with np.savez."
        )


def _for_graph(settings: ImportSettings) -> GraphSettings:
    own = ImportSettings.specs().keys() - FeedSettings.specs().keys()
    reason = "it is for a file of weights, and an ONNX model says what its layers are"
    refuse_unused(given(settings), dict.fromkeys(own, reason))
    return GraphSettings(**{n: getattr(settings, n) for n in (*FeedSettings.specs(), "file")})


def kind_of(path: Path) -> str:
    """Return "npz", "safetensors" or "onnx", by the file's first bytes."""
    refuse_foreign_model(path)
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
