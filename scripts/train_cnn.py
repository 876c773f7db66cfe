"""Train the small convolutional network that the window opens on:  python scripts/train_cnn.py

It learns the bundled Fashion-MNIST pictures, with pixels in [0, 1]. This needs PyTorch, which
Fieldlab itself does not.
"""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

ASSETS = Path(__file__).resolve().parents[1] / "assets" / "fieldlab_assets"
EPOCHS = 20
BATCH = 100
# Plain weight decay pulls filters that do one job onto each other, so the duplicates show.
WEIGHT_DECAY = 5e-3
NOISE = 0.15  # added to the pixels, which makes the first filters smooth


def block(number: int, inputs: int, filters: int, side: int) -> list[tuple[str, nn.Module]]:
    return [
        (f"conv{number}", nn.Conv2d(inputs, filters, side, padding=side // 2)),
        (f"relu{number}", nn.ReLU()),
        (f"pool{number}", nn.MaxPool2d(2)),
    ]


def network() -> nn.Module:
    layers = [*block(1, 1, 32, 7), *block(2, 32, 32, 3), *block(3, 32, 48, 3)]
    layers += [("flatten", nn.Flatten()), ("classes", nn.Linear(48 * 3 * 3, 10))]
    return nn.Sequential(OrderedDict(layers))


def load(part: str) -> tuple[torch.Tensor, torch.Tensor]:
    with np.load(ASSETS / "data" / "fashion.npz") as data:
        pictures = torch.from_numpy(data[f"x_{part}"])[:, None] / 255
        return pictures, torch.from_numpy(data[f"y_{part}"]).long()


def train(model: nn.Module) -> None:
    pictures, labels = load("train")
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=WEIGHT_DECAY)
    steps = EPOCHS * len(pictures) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(pictures)).split(BATCH):
            optimiser.zero_grad()
            noisy = pictures[rows] + NOISE * torch.randn_like(pictures[rows])
            nn.functional.cross_entropy(model(noisy), labels[rows]).backward()
            optimiser.step()
            schedule.step()
    model.eval()


def export(model: nn.Module, path: Path) -> None:
    torch.onnx.export(
        model,
        (torch.zeros(2, 1, 28, 28),),
        path,
        input_names=["picture"],
        output_names=["logits"],
        dynamic_axes={"picture": {0: "samples"}, "logits": {0: "samples"}},
        opset_version=17,
        dynamo=False,  # the newer exporter writes the paths of source files into the model
    )
    exported = onnx.load(path)
    exported.doc_string = "A small CNN for Fashion-MNIST, from scripts/train_cnn.py."
    onnx.save(exported, path)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)  # so that the result does not depend on the number of cores
    cnn = network()
    train(cnn)
    export(cnn, ASSETS / "examples" / "cnn.onnx")
    test_pictures, test_labels = load("test")
    with torch.no_grad():
        right = cnn(test_pictures).argmax(dim=1) == test_labels
    print(f"Test accuracy: {right.float().mean():.3f}")
