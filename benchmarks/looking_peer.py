"""The peers of looking.py: plain PyTorch with our recipe, and Lucent as its users run it."""

import contextlib
import json
import sys
import time

import timm
import torch
from lucent.optvis import objectives, render

task = json.loads(sys.argv[1])
torch.set_num_threads(task["threads"])
torch.manual_seed(0)
net = timm.create_model("resnet18.tv_in1k", pretrained=True).eval().requires_grad_(False)
for module in net.modules():  # or Lucent would see responses only after their ReLU
    module.inplace = False
stage, block, _ = task["layer"].split(".")
blocks = [b for name in ("layer1", "layer2", "layer3", "layer4") for b in getattr(net, name)]
last = getattr(net, stage)[int(block)]
stem = [net.conv1, net.bn1, net.act1, net.maxpool]
part = torch.nn.Sequential(*stem, *blocks[: blocks.index(last)], last.conv1, last.bn1)
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
COLOURS = torch.tensor([[0.26, 0.09, 0.02], [0.27, 0.0, -0.05], [0.27, -0.09, 0.03]])
COLOURS /= COLOURS.norm(dim=0).max()


def response(pictures, units):
    maps = part((pictures - MEAN) / STD)[range(len(units)), units]
    side = maps.shape[-1]
    middle = slice(side // 2, side // 2 + 1) if side <= 4 else slice(side // 4, side - side // 4)
    return maps[:, middle, middle].mean((1, 2))


def our_recipe(units, side):
    frequencies = torch.hypot(torch.fft.fftfreq(side)[:, None], torch.fft.rfftfreq(side))
    scale = 1 / frequencies.clamp(min=1 / side) / 4
    spectrum = (0.01 * torch.randn(len(units), 3, *scale.shape, 2)).requires_grad_()
    adam = torch.optim.Adam([spectrum], task["rate"])
    for _ in range(task["steps"]):
        planes = torch.fft.irfft2(
            torch.view_as_complex(spectrum) * scale, (side, side), norm="ortho"
        )
        pictures = torch.einsum("ij,njhw->nihw", COLOURS, planes).sigmoid()
        found = response(pictures.roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3)), units)
        adam.zero_grad()
        (-found.sum()).backward()
        adam.step()
    return found.mean().item()


def lucent_seconds(unit, wanted):
    """Return the time to the first eighth step whose picture reaches the response, or to 512."""
    objective = objectives.channel(f"{stage}_{block}_bn1", unit)
    for steps in (64, 512):
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            frames = render.render_vis(
                net, objective, thresholds=range(8, steps + 1, 8), show_image=False, progress=False
            )
        each = (time.perf_counter() - start) / len(frames)
        for number, frame in enumerate(frames, 1):
            # Lucent shows its picture to the model at 224 pixels, so it is judged there.
            picture = torch.nn.functional.interpolate(
                torch.tensor(frame).permute(0, 3, 1, 2), size=224, mode="bilinear"
            )
            if part((picture - MEAN) / STD)[0, unit].max() >= wanted:
                return number * each
    return len(frames) * each


our_recipe(task["filters"][:1], task["side"])  # the first call sets things up
start = time.perf_counter()
reached = our_recipe(task["filters"], task["side"])
plain = (time.perf_counter() - start) / len(task["filters"])
times = list(map(lucent_seconds, task["filters"][:3], task["responses"]))
figures = {"pytorch_seconds": plain, "pytorch_response": reached, "lucent_seconds": sum(times) / 3}
print(json.dumps(figures))
