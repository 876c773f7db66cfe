"""Reading and running models."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Builder, built, perceptron, plain, reference, samples

from fieldlab.core.errors import FieldlabError
from fieldlab.graphs import reading
from fieldlab.graphs.graph import Graph, latencies
from fieldlab.graphs.reading import read_graph


def saved_with_external_data(folder):
    builder = Builder((3, 8, 8))
    model = builder.model(plain(builder))
    content = model.SerializeToString()
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path, content


def test_outputs_are_onnxruntimes_for_any_number_of_samples():
    graph = built(plain)
    x = samples(graph, 150)
    np.testing.assert_allclose(graph.outputs(x), reference(graph.content, x), atol=1e-6)
    assert graph.outputs(x[:0]).shape == (0, 5)


@pytest.mark.parametrize(("options", "tolerance"), [({"batch": 4}, 1e-6), ({"dtype": "f2"}, 1e-2)])
def test_a_fixed_batch_and_half_precision_give_the_same_outputs(options, tolerance):
    graph = built(plain, **options)
    x = samples(graph, 7)
    np.testing.assert_allclose(graph.outputs(x), built(plain).outputs(x), atol=tolerance)


def test_a_model_that_claims_any_batch_and_takes_one():
    b = Builder((3, 8, 8))
    graph = b.graph(b.dense(b.op("Reshape", "x", b.constant([1, -1])), "a", 192, 4))
    x = samples(graph, 3)
    expected = x.reshape(3, -1) @ b.weights["a.weight"].T + b.weights["a.bias"]
    np.testing.assert_allclose(graph.outputs(x), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((3, 8, 8), "channels first"), ((8, 8, 3), "channels last"), ((192,), "flat")],
)
def test_layout(shape, layout):
    b = Builder(shape)
    assert b.graph(perceptron(b)).input.layout == layout


def test_open_sizes_are_marked_and_settled_by_the_data():
    b = Builder((3, "height", "width"))
    graph = b.graph(b.head(b.conv("x", "a", 3, 4), 4))
    assert graph.input.shape == (3, None, None)
    assert graph.for_samples((3, 10, 6)).multiply_adds == 10 * 6 * 27 * 4 + 4 * 5
    with pytest.raises(FieldlabError, match="3 × any × any, and these are 1 × 8 × 8"):
        graph.outputs(np.zeros((2, 1, 8, 8), np.float32))


def test_the_main_output_is_the_one_with_class_scores():
    b = Builder((3, 8, 8))
    maps = b.conv("x", "a", 3, 4)
    logits = b.head(maps, 4)
    with_logits = b.graph(maps, logits)
    with_softmax = b.graph(b.op("Softmax", logits))
    assert (with_logits.output.name, with_logits.output.kind) == (logits, "logits")
    assert with_softmax.output.kind == "probabilities"
    assert not b.graph(maps).output.is_scores
    x = samples(with_logits, 3)
    found = with_logits.output.probabilities(with_logits.outputs(x))
    np.testing.assert_allclose(found, with_softmax.outputs(x), atol=1e-6)


def test_a_label_and_a_map_of_probabilities():
    b = Builder((6,))
    scores = b.op("Softmax", b.dense("x", "a", 6, 3))
    expected = b.graph(scores)
    label = b.op("ArgMax", scores, axis=1, keepdims=0)
    table = b.op("ZipMap", scores, domain="ai.onnx.ml", classlabels_strings=["c", "a", "b"])
    model = b.model()
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (label, table))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    graph = Graph(model.SerializeToString())
    x = samples(graph, 9)
    assert graph.output.class_names == ("c", "a", "b")
    np.testing.assert_allclose(graph.outputs(x), expected.outputs(x), atol=1e-6)
    np.testing.assert_array_equal(graph.classes(x), reference(graph.content, x))


def test_several_inputs_are_refused_by_name():
    b = Builder((6,))
    model = b.model(b.op("Add", "x", "mask"))
    model.graph.input.append(helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["n", 6]))
    with pytest.raises(FieldlabError, match=r"2 inputs \(x, mask\)"):
        Graph(model.SerializeToString())


@pytest.mark.parametrize("domain", ["", "my.company"])
def test_an_unknown_operator_is_named(domain):
    b = Builder((6,))
    model = b.model(b.op("Sparkle", "x", domain=domain))
    model.opset_import.append(helper.make_opsetid("my.company", 1))
    with pytest.raises(FieldlabError, match="uses the operator Sparkle"):
        Graph(model.SerializeToString())


def test_external_data_is_taken_in(tmp_path):
    path, content = saved_with_external_data(tmp_path)
    graph = read_graph(path)
    (tmp_path / "weights.bin").unlink()
    x = samples(graph, 3)
    np.testing.assert_array_equal(reference(graph.content, x), reference(content, x))
    with pytest.raises(FieldlabError, match=r"weights\.bin, which is missing"):
        read_graph(path)


def test_external_data_that_is_cut_short_or_outside_the_folder(tmp_path):
    path, _ = saved_with_external_data(tmp_path)
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.bin"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(FieldlabError, match="outside the model's folder"):
        read_graph(tmp_path / "inner" / "model.onnx")
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(FieldlabError, match="cut short"):
        read_graph(path)


def test_the_size_limit_counts_external_data(tmp_path, monkeypatch):
    path, _ = saved_with_external_data(tmp_path)
    monkeypatch.setattr(reading, "MOST_BYTES", path.stat().st_size + 10)
    with pytest.raises(FieldlabError, match="opens models of up to"):
        read_graph(path)


@pytest.mark.parametrize("content", [b"", b"not a model at all"])
def test_a_damaged_file(tmp_path, content):
    (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(FieldlabError, match=r"bad\.onnx is damaged"):
        read_graph(tmp_path / "bad.onnx")


def test_latency_tells_a_large_model_from_a_tiny_one():
    b = Builder((3, 64, 64))
    large = b.graph(b.conv(b.relu(b.conv("x", "a", 3, 64)), "b", 64, 64))
    slow, fast = latencies([large, built(plain)], rounds=9)
    assert slow > 3 * fast > 0
