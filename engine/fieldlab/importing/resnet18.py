"""ResNet-18 for a newcomer who has no ONNX file: timm's weights, in a graph that is built here."""

import hashlib
import io
import os
import tempfile
from collections.abc import Mapping
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

import fieldlab_assets
from fieldlab.core.arrays import Array
from fieldlab.core.control import Cancelled, report
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes
from fieldlab.data.source import ReadOptions
from fieldlab.importing.settings import ImportSettings

NAME = "resnet18"
REPOSITORY = "timm/resnet18.tv_in1k"
SHA256 = "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81"
MEGABYTES = 47
# From the config.json beside the weights.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
CROP = 0.875
SIDE = 224


def kept_file() -> Path:
    """Return where the model is kept. Once that file exists, the network is not used again."""
    return platformdirs.user_cache_path("fieldlab") / "models" / f"{NAME}.onnx"


def fetched() -> Path:
    """Return the model's ONNX file, having downloaded its weights if this is the first time."""
    path = kept_file()
    if not path.exists():
        from safetensors.numpy import load

        content = _download()
        if hashlib.sha256(content).hexdigest() != SHA256:
            raise FieldlabError(f"The weights that came from {REPOSITORY} are not ResNet-18's.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, built(load(content)))
    return path


def with_its_settings(settings: ImportSettings) -> ImportSettings:
    """Return the settings with ImageNet's scale and classes, where the user gave no others."""
    return replace(
        settings,
        mean=settings.mean or MEAN,
        std=settings.std or STD,
        classes=settings.classes or str(fieldlab_assets.DATA / "imagenet-classes.txt"),
        names=settings.names or str(fieldlab_assets.DATA / "imagenet-names.txt"),
    )


def is_meant_by(path: str | os.PathLike[str]) -> bool:
    """Return whether a path is just this model's name, and no file's."""
    return os.fspath(path) == NAME and not Path(path).is_file()


def is_kept_as(path: str | os.PathLike[str]) -> bool:
    """Return whether a path names the downloaded model, on this computer or on another."""
    return Path(path).parts[-3:] == kept_file().parts[-3:]


def usual_options(path: str | os.PathLike[str], data: object) -> ReadOptions:
    """Return the defaults for reading a model's data. ResNet-18 takes its photographs cropped."""
    place = Path(data) if isinstance(data, str | os.PathLike) else None
    has_files = place is not None and (place.is_dir() or place.suffix.lower() == ".zip")
    is_resnet = is_meant_by(path) or is_kept_as(path)
    return ReadOptions(crop=CROP) if has_files and is_resnet else ReadOptions()


def _download() -> bytes:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    job = copy_context()  # the client may tell of its progress on another thread

    class Reporting(tqdm):  # type: ignore[misc]
        """This progress bar draws nothing, and tells the job that it belongs to."""

        def __init__(self, **options: Any) -> None:
            super().__init__(initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            job.copy().run(report, "Downloading ResNet-18, in MB", int(self.n / 1e6), MEGABYTES)

    report("Downloading ResNet-18, in MB", 0, MEGABYTES)
    try:
        with tempfile.TemporaryDirectory() as folder:
            file = hf_hub_download(
                REPOSITORY, "model.safetensors", local_dir=folder, token=False, tqdm_class=Reporting
            )
            return Path(file).read_bytes()
    except Cancelled:
        raise
    except Exception as error:  # the client's errors share no narrower class
        raise FieldlabError(
            f"ResNet-18 could not be downloaded from Hugging Face ({type(error).__name__}). It "
            f"needs the network once, for {MEGABYTES} MB. Or copy {NAME}.onnx from a computer "
            f"that has it to {kept_file().parent}."
        ) from error


def built(weights: Mapping[str, Array]) -> bytes:
    """Return the ONNX model for weights that are named as in timm and torchvision."""
    from onnx import TensorProto, helper, numpy_helper

    nodes = []

    def add(operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def convolved(x: str, conv: str, norm: str, stride: int = 1) -> str:
        pads = [weights[f"{conv}.weight"].shape[2] // 2] * 4
        x = add("Conv", [x, f"{conv}.weight"], conv, strides=[stride] * 2, pads=pads)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", [x, *(f"{norm}.{part}" for part in parts)], norm)

    x = add("Relu", [convolved("input", "conv1", "bn1", 2)], "act1")
    x = add("MaxPool", [x], "maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = add("Relu", [convolved(x, f"{block}.conv1", f"{block}.bn1", stride)], f"{block}.act1")
        y = convolved(y, f"{block}.conv2", f"{block}.bn2")
        if stride > 1:
            x = convolved(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = add("Relu", [add("Add", [y, x], f"{block}.sum")], f"{block}.act2")
    x = add("Flatten", [add("GlobalAveragePool", [x], "pool")], "features")
    add("Gemm", [x, "fc.weight", "fc.bias"], "logits", transB=1)

    used = [name for node in nodes for name in node.input if name in weights]
    graph = helper.make_graph(
        nodes,
        NAME,
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", None])],
        [numpy_helper.from_array(weights[name], name) for name in used],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"source": REPOSITORY, "fieldlab.crop": str(CROP)})
    return bytes(model.SerializeToString())
