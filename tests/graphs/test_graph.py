"""Reading and running models."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_models import Builder, built, perceptron, plain, reference, samples

import fieldlab as fl
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs import files as reading
from fieldlab.graphs.editing.shrinking import shrink
from fieldlab.graphs.files import read_graph
from fieldlab.graphs.running.graph import Graph, latencies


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


def test_external_data_in_a_cache_of_links(tmp_path):
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    _, content = saved_with_external_data(tmp_path / "snapshot")
    for name, blob in (("model.onnx", "1f"), ("weights.bin", "2e")):
        link = tmp_path / "snapshot" / name
        link.rename(tmp_path / "blobs" / blob)
        try:
            link.symlink_to(f"../blobs/{blob}")
        except OSError:
            pytest.skip("This system does not allow links.")
    run = fl.import_weights(tmp_path / "snapshot" / "model.onnx")
    x = np.ones((1, 3, 8, 8), np.float32)
    assert (reference(run.graphs[0].content.tobytes(), x) == reference(content, x)).all()

    link.unlink()
    link.symlink_to((tmp_path / "blobs" / "2e").rename(tmp_path / "elsewhere"))
    with pytest.raises(FieldlabError, match="outside the model's folder"):
        read_graph(tmp_path / "snapshot" / "model.onnx")


def with_functions(b):
    x = b.relu(b.op("Dense", b.op("Flatten", "x"), b.normal(8, 192, name="a.weight"), domain="own"))
    b.plant("a", 2, 5)
    model = b.model(b.op("Dense", x, b.normal(5, 8), domain="own"))
    body = [helper.make_node("Gemm", ["i", "w"], ["o"], transB=1)]
    dense = helper.make_function("own", "Dense", ["i", "w"], ["o"], body, model.opset_import)
    model.functions.append(dense)
    model.opset_import.append(helper.make_opsetid("own", 1))
    return model


def with_sparse_weights(b):
    output = plain(b)
    b.plant("a", 2, 5)
    stored = {name: np.maximum(b.weights.pop(name), 0) for name in ("b.weight", "head.weight")}
    model = b.model(output)
    for (name, dense), places in zip(stored.items(), (np.flatnonzero, np.argwhere), strict=True):
        parts = (
            numpy_helper.from_array(dense[dense > 0], name),
            numpy_helper.from_array(places(dense)),
        )
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, dense.shape))
    return model


def resized_to_sizes(b, computed=False):
    x = b.relu(b.conv("x", "a", 3, 8))
    b.plant("a", 2, 5)
    sizes = b.constant([1, 8, 16, 16])
    if computed:
        sizes = b.op("Concat", b.op("Shape", x, end=1), b.constant([8, 16, 16]), axis=0)
    return b.model(b.head(b.conv(b.op("Resize", x, "", "", sizes), "b", 8, 6), 6))


@pytest.mark.parametrize(
    "make",
    [with_functions, with_sparse_weights, resized_to_sizes, lambda b: resized_to_sizes(b, True)],
)
def test_twins_merge_however_the_model_is_written(tmp_path, make):
    onnx.save(make(Builder((3, 8, 8), batch=1)), path := tmp_path / "m.onnx")
    graph = read_graph(path)
    small = shrink(graph, None, {"a": 7}).graph
    assert 0 < small.multiply_adds < graph.multiply_adds
    x = samples(graph, 1)
    np.testing.assert_allclose(reference(small.content, x), reference(path, x), atol=1e-5)


def test_work_that_cannot_be_edited_is_counted_or_named(tmp_path):
    b = Builder((3, 8, 8))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(b.model(plain(b)).SerializeToString(), options)
    fused = read_graph(tmp_path / "fused.onnx")
    assert fused.multiply_adds == built(plain).multiply_adds
    assert "fused" in fused.structure.reasons["a"]

    b = Builder((6,))
    product = b.op("Einsum", "x", b.normal(6, 4), equation="ni,io->no")
    (stage,) = fl.import_weights(b.saved(tmp_path / "m.onnx", product)).graphs
    assert stage.multiply_adds == 24
    assert list(stage.left_whole) == ["Einsum"]

    b = Builder((6,))
    weights = b.normal(6, 4)
    product = b.op("FusedMatMul", "x", weights, domain="com.microsoft")
    model = b.model(product)
    model.opset_import.add(domain="com.microsoft", version=1)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    (stage,) = fl.import_weights(tmp_path / "m.onnx").graphs
    assert "neither counts nor edits the work of com.microsoft.FusedMatMul" in " ".join(stage.notes)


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
