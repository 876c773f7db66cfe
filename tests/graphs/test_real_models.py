"""The bundled CNN, and other people's files."""

import numpy as np
import onnx
import pytest
from onnx_models import relative_error, samples

import fieldlab_assets
from fieldlab.graphs.reading import read_graph
from fieldlab.graphs.shrinking import shrink


def pictures(name, part, count):
    with np.load(fieldlab_assets.EXAMPLES.parent / "data" / f"{name}.npz") as data:
        return data[f"x_{part}"][:count, None].astype(np.float32), data[f"y_{part}"][:count]


def test_the_bundled_cnn_keeps_its_accuracy_at_half_the_work():
    graph = read_graph(fieldlab_assets.EXAMPLES / "cnn.onnx")
    train, _ = pictures("fashion", "train", 1000)
    test, labels = pictures("fashion", "test", 1000)
    small = shrink(graph, train / 255, graph.structure.sizes_for(0.5)).graph
    before = np.mean(graph.classes(test / 255) == labels)
    assert before > 0.86
    assert np.mean(small.classes(test / 255) == labels) > before - 0.02


def test_an_old_file_with_a_batch_of_one(shared):
    graph = read_graph(shared / "models" / "mnist-cntk.onnx")
    test, labels = pictures("mnist", "test", 300)
    small = shrink(graph, pictures("mnist", "train", 100)[0], graph.structure.sizes_for(0.7)).graph
    onnx.checker.check_model(small.content, full_check=True)
    assert small.input == graph.input
    assert np.mean(small.classes(test) == labels) > 0.95


def test_a_residual_network(shared, random):
    graph = read_graph(shared / "models" / "cifar-resnet20.onnx")
    with np.load(shared / "cifar10" / "cifar10-sample.npz") as data:
        x = (data["x_train"][random.permutation(1000)[:400]] / 255 - [0.485, 0.456, 0.406]) / [
            0.229,
            0.224,
            0.225,
        ]
    x = x.transpose(0, 3, 1, 2).astype(np.float32)
    small = shrink(graph, x[:100], graph.structure.sizes_for(0.7)).graph
    assert np.mean(small.classes(x[100:]) == graph.classes(x[100:])) > 0.75


def test_half_precision_with_concat(shared):
    graph = read_graph(shared / "models" / "squeezenet-fp16.onnx")
    result = shrink(graph, None, graph.structure.sizes_for(0.7))
    assert len(graph.structure.groups) == 25
    assert not result.left_whole
    assert result.graph.multiply_adds <= 0.7 * graph.multiply_adds


@pytest.mark.parametrize(
    "name",
    ["gather", "constant-bias", "gelu", "skl-binary-x", "standardised", "torch-view-legacy"],
)
def test_perceptrons_from_other_programs(shared, name):
    path = shared.parent / "cases" / "weights" / f"{name}.onnx"
    if onnx.load(path).ir_version > onnx.IR_VERSION:
        pytest.skip("This file is in a newer format than the installed libraries know.")
    graph = read_graph(path)
    x = samples(graph, 300)
    sizes = {name: group.units - 1 for name, group in graph.structure.groups.items()}
    result = shrink(graph, x, sizes)
    assert result.sizes == sizes != {}
    assert relative_error(result.graph.outputs(x), graph.outputs(x)) < 0.2
