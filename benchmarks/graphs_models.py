"""The models and pictures of the graphs benchmark."""

import io
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
ASSETS = Path(__file__).resolve().parents[1] / "assets" / "fieldlab_assets"
CACHE = platformdirs.user_cache_path("fieldlab") / "benchmark-models"
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@dataclass(frozen=True)
class Model:
    source: str | Path  # timm's name, or a file
    data: str
    mean: tuple = (0,)  # of pixels in [0, 1]
    std: tuple = (1,)
    bgr: bool = False

    @property
    def from_timm(self):
        return isinstance(self.source, str)


MODELS = {
    "resnet18": Model("resnet18.tv_in1k", "imagenet", **IMAGENET),
    "resnet50": Model("resnet50.a1_in1k", "imagenet", **IMAGENET),
    "resnet20": Model(SHARED / "models/cifar-resnet20.onnx", "cifar", **IMAGENET),
    "resnet56": Model(SHARED / "models/cifar-resnet56.onnx", "cifar", **IMAGENET),
    "mobilenet": Model("mobilenetv2_100.ra_in1k", "imagenet", **IMAGENET),
    "vit": Model("vit_tiny_patch16_224.augreg_in21k_ft_in1k", "imagenet", (0.5,), (0.5,)),
    "squeezenet": Model(
        SHARED / "models/squeezenet-fp16.onnx",
        "imagenet",
        mean=(104 / 255, 117 / 255, 123 / 255),
        std=(1 / 255,),
        bgr=True,
    ),
    "cntk": Model(SHARED / "models/mnist-cntk.onnx", "mnist", std=(1 / 255,)),
    "bundled": Model(ASSETS / "examples/cnn.onnx", "fashion"),
}


class Pictures:
    """A feed that keeps bytes, and scales a batch when it is asked for."""

    def __init__(self, pixels, labels, model):
        pixels = pixels.reshape(*pixels.shape[:3], -1).transpose(0, 3, 1, 2)
        self.pixels = np.ascontiguousarray(pixels[:, ::-1] if model.bgr else pixels)
        self.labels = labels.astype(np.intp)
        self.mean = 255 * np.float32(model.mean).reshape(-1, 1, 1)
        self.std = 255 * np.float32(model.std).reshape(-1, 1, 1)

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, which):
        return (self.pixels[which] - self.mean) / self.std


def pictures(model, part):
    """`part` is "train" or "test"."""
    if model.data == "imagenet":
        return Pictures(*imagenet(part), model)
    path = ASSETS / "data" / f"{model.data}.npz"
    if model.data == "cifar":
        path = SHARED / "cifar10" / "cifar10-sample.npz"
    count = 1000 if part == "train" else 2000
    with np.load(path) as data:
        # CIFAR's file is sorted by class, which would spoil the peer's BatchNorm statistics.
        rows = np.random.default_rng(0).permutation(len(data[f"y_{part}"]))[:count]
        return Pictures(data[f"x_{part}"][rows], data[f"y_{part}"][rows], model)


def imagenet(part):
    classes = (SHARED / "imagenet" / "classes.txt").read_text().split()
    pixels = []
    labels = []
    with zipfile.ZipFile(SHARED / "imagenet" / "imagenet-sample.zip") as archive:
        for name in archive.namelist():
            if name.startswith(part):
                picture = Image.open(io.BytesIO(archive.read(name))).convert("RGB")
                left = (picture.width - 224) // 2
                top = (picture.height - 224) // 2
                pixels.append(np.asarray(picture.crop((left, top, left + 224, top + 224))))
                labels.append(classes.index(name.split("/")[1]))
    rows = np.random.default_rng(0).permutation(len(labels))
    return np.array(pixels)[rows], np.array(labels)[rows]


def onnx_file(model, exporter="legacy"):
    """The model's file. One of timm's is exported once, by the "legacy" or "dynamo" exporter."""
    if not model.from_timm:
        return model.source
    path = CACHE / f"{model.source}.{exporter}.onnx"
    if not path.exists():
        import timm
        import torch

        CACHE.mkdir(parents=True, exist_ok=True)
        network = timm.create_model(model.source, pretrained=True).eval()
        options = {"dynamo": False, "dynamic_axes": {"input": {0: "batch"}}}
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": ({0: torch.export.Dim("batch")},)}
        example = (torch.zeros(2, 3, 224, 224),)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network, example, path, input_names=["input"], verbose=False, **options
            )
    return path
