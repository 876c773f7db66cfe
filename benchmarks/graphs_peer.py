"""Torch-Pruning at its best, on the layers that Fieldlab shrinks."""

import copy
import math
import time

import numpy as np
import onnx
import timm
import torch
import torch_pruning
from torch import nn
from torch.nn import functional

BATCH = 25
STEP = 0.005


class Block(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.added = width - inputs
        self.conv1 = nn.Conv2d(inputs, width, 3, 2 if self.added else 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)

    def forward(self, x):
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        if self.added:
            x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added // 2, self.added // 2))
        return (x + change).relu()


class CifarResNet(nn.Module):
    """He and others' network, with shortcuts that pad with zeros."""

    def __init__(self, blocks):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        for number, (inputs, width) in enumerate([(16, 16), (16, 32), (32, 64)], 1):
            rest = [Block(width, width) for _ in range(blocks - 1)]
            self.add_module(f"layer{number}", nn.Sequential(Block(inputs, width), *rest))
        self.linear = nn.Linear(64, 10)

    def forward(self, x):
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu())))
        return self.linear(x.mean((2, 3)))


def network(model, graph, train):
    """The model in PyTorch, or None where there is only an ONNX file to go by."""
    if model.from_timm:
        return timm.create_model(model.source, pretrained=True).eval()
    if model.data != "cifar":
        return None
    resnet = CifarResNet(len(graph.structure.groups) // 3).eval()
    tensors = onnx.load_from_string(graph.content).graph.initializer
    stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in tensors}
    resnet.load_state_dict(stored, strict=False)
    if "bn1.weight" not in stored:
        unfold(resnet, graph, train)
    sample = train[:BATCH]
    np.testing.assert_allclose(outputs(resnet, sample), graph.outputs(sample), atol=1e-2)
    return resnet


@torch.no_grad()
def unfold(resnet, graph, train):
    """The file has its BatchNorms folded. Put back ones that change nothing until measured."""
    hooks = []
    for layer in graph.structure.layers[:-1]:
        resnet.get_submodule(layer.name).weight.copy_(torch.tensor(layer.weights))

        def fit(norm, inputs, bias=layer.bias):
            variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
            norm.running_mean.copy_(mean)
            norm.running_var.copy_(variance)
            norm.weight.copy_((variance + norm.eps).sqrt())
            norm.bias.copy_(mean + torch.tensor(bias))

        norm = resnet.get_submodule(layer.name.replace("conv", "bn"))
        hooks.append(norm.register_forward_pre_hook(fit))
    resnet(torch.from_numpy(train[:]))
    for hook in hooks:
        hook.remove()


def batch_of(feed, rows):
    return torch.from_numpy(feed[rows]).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def outputs(module, feed):
    starts = range(0, len(feed), BATCH)
    return torch.cat([module(batch_of(feed, slice(start, start + BATCH))) for start in starts])


def accuracy(module, test):
    return float(np.mean(outputs(module.eval(), test).argmax(1).numpy() == test.labels))


def even_sizes(structure, multiply_adds):
    """Torch-Pruning's own way, one ratio for every layer: the least that has this much work."""
    for ratio in np.linspace(0, 1, 1001):
        sizes = {name: max(1, round(ratio * g.units)) for name, g in structure.groups.items()}
        if structure.cost(sizes).multiply_adds >= multiply_adds:
            break
    return sizes


def pruned(original, sizes, train):
    """By group magnitude, and with BatchNorm measured again on the training pictures."""
    module = copy.deepcopy(original)
    example = torch.from_numpy(train[:1])
    dependencies = torch_pruning.DependencyGraph().build_dependency(module, example)
    importance = torch_pruning.importance.GroupMagnitudeImportance(p=2)
    for name, size in sizes.items():
        layer = module.get_submodule(name)
        units = len(layer.weight)
        prune = dependencies.get_pruner_of_module(layer).prune_out_channels
        scores = importance(dependencies.get_pruning_group(layer, prune, list(range(units))))
        if weakest := scores.argsort()[: units - size].tolist():
            dependencies.get_pruning_group(layer, prune, weakest).prune()
    module.to(memory_format=torch.channels_last)
    measure_norms(module, train)
    return module


def measure_norms(module, train):
    norms = [part for part in module.modules() if isinstance(part, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # the plain mean over all batches
        norm.train()
    if norms:
        outputs(module, train)
    module.eval()


def fine_tune(module, train, teacher, seconds):
    """Train for `seconds` towards the original's probabilities, `teacher`, with mirroring.

    Those say more than one label a picture does, and most classes have no picture at all.
    """
    torch.manual_seed(0)
    # The models' weights differ in scale, so each tensor steps by a part of its own.
    optimiser = torch.optim.Adam(
        {"params": [tensor], "peak": STEP * float(tensor.detach().square().mean().sqrt())}
        for tensor in module.parameters()
    )
    module.train()
    start = time.perf_counter()
    while (elapsed := (time.perf_counter() - start) / seconds) < 1:
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * (1 + math.cos(math.pi * elapsed)) / 2
        rows = torch.randperm(len(train))[:BATCH].numpy()
        batch = batch_of(train, rows)
        batch = torch.where(torch.rand(BATCH, 1, 1, 1) < 0.5, batch, batch.flip(3))
        optimiser.zero_grad()
        functional.cross_entropy(module(batch), torch.from_numpy(teacher[rows])).backward()
        optimiser.step()
    measure_norms(module.eval(), train)
    return module
