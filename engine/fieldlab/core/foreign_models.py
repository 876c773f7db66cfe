"""Models in formats that Fieldlab does not run, and how each becomes ONNX."""

import zipfile
from contextlib import suppress
from pathlib import Path

from fieldlab.core.errors import FieldlabError

CONVERTER = "python -m tf2onnx.convert"
KERAS_EXPORT = "model.export('model.onnx', format='onnx')"


def refuse_foreign_model(path: Path) -> None:
    """Raise an error that says how to get ONNX, if the path holds a Keras or TensorFlow model."""
    # Whatever cannot be read here is left to its own reader, which names the cause.
    with suppress(OSError, zipfile.BadZipFile):
        if advice := _advice(path):
            raise FieldlabError(f"{path.name} {advice}")


def _advice(path: Path) -> str:
    if path.is_dir():
        if not (path / "saved_model.pb").is_file():
            return ""
        return _by_converter("a TensorFlow model", "--saved-model", path)
    with path.open("rb") as file:
        head = file.read(8)
    if head[4:] == b"TFL3":
        return _by_converter("a TFLite model", "--tflite", path)
    names: set[str] = set()
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    if head.startswith(b"\x89HDF"):
        import h5py

        with h5py.File(path, "r") as file:
            names = {*file.attrs, *file}
    if "model_config" in names or names >= {"config.json", "model.weights.h5"}:
        return (
            "is a Keras model, and Fieldlab runs models in ONNX's format. Convert it in Python: "
            f"model = keras.saving.load_model({path.name!r}); {KERAS_EXPORT}"
        )
    if names >= {"keras_version", "layer_names"} or names >= {"layers", "vars"}:
        return (
            "holds a Keras model's weights, and Fieldlab runs models in ONNX's format. Build the "
            f"model in Python, and convert it: model.load_weights({path.name!r}); {KERAS_EXPORT}"
        )
    return ""


def _by_converter(kind: str, flag: str, path: Path) -> str:
    return (
        f"is {kind}, and Fieldlab runs models in ONNX's format. Install tf2onnx, and convert it: "
        f'{CONVERTER} {flag} "{path.name}" --output model.onnx'
    )
