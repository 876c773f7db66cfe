"""The bundled CNN, and other people's files."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import relative_error, samples
from PIL import Image, ImageDraw
from scipy.special import softmax

import fieldlab as fl
import fieldlab_assets
from fieldlab.graphs.editing.shrinking import shrink
from fieldlab.graphs.files import read_graph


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


def hand_gestures(path, _):
    table = np.loadtxt(path.with_suffix(".csv.gz"), np.float32, delimiter=",")
    return table[::40, 1:]


def noise(shape, low=0, high=1):
    return lambda _, random: random.uniform(low, high, shape).astype(np.float32)


SAMPLES = {
    "basic-pitch": noise((2, 43844, 1), -1),
    "cifar-resnet20": noise((3, 3, 32, 32), -2, 2),
    "cifar-resnet56": noise((3, 3, 32, 32), -2, 2),
    "espcn": noise((2, 1, 224, 224)),
    "hand-lstm": hand_gestures,
    "hand-mlp": hand_gestures,
    "mnist-cntk": noise((3, 1, 28, 28), 0, 255),
    "paddleocr-angle": noise((3, 3, 48, 192), -1),
    "squeezenet-fp16": noise((2, 3, 224, 224), -100, 100),
    "style-transfer": noise((1, 3, 720, 720), 0, 255),
    "ultraface": noise((2, 3, 240, 320), -1),
}


def test_every_model_has_samples(shared):
    assert {path.stem for path in (shared / "models").glob("*.onnx")} == SAMPLES.keys()


@pytest.mark.parametrize("name", SAMPLES)
def test_other_peoples_models_answer_as_in_onnxruntime(shared, tmp_path, random, name):
    path = shared / "models" / f"{name}.onnx"
    x = SAMPLES[name](path, random)
    np.save(tmp_path / "x.npy", x)
    constants = {"score_threshold": np.zeros((), np.float32)} if name == "hand-lstm" else {}
    settings = fl.ImportSettings(input="score_threshold=0" if constants else None)
    answers = fl.apply(fl.import_weights(path, tmp_path / "x.npy", settings), tmp_path / "x.npy")

    session = onnxruntime.InferenceSession(path)
    (first, *_) = session.get_inputs()
    x = x.astype(np.float16 if "fp16" in name else np.float32)
    expected = [session.run(None, {first.name: row[None]} | constants)[0].ravel() for row in x]
    if name.startswith("hand"):
        np.testing.assert_array_equal(answers.classes, np.ravel(expected).astype(str))
    elif answers.outputs is not None:
        assert relative_error(answers.outputs, np.array(expected)) < 1e-4
    else:
        are_logits = name.startswith(("cifar", "mnist"))
        expected = softmax(expected, axis=1) if are_logits else expected
        np.testing.assert_allclose(answers.probabilities, expected, atol=1e-3)


@pytest.mark.parametrize(("name", "constant"), [("mlp", None), ("lstm", "score_threshold=0")])
def test_models_that_end_in_an_argmax_are_scored(shared, name, constant):
    path = shared / "models" / f"hand-{name}.onnx"
    settings = fl.ImportSettings(input=constant)
    run = fl.import_weights(path, path.with_suffix(".csv.gz"), settings, fl.ReadOptions(label="1"))
    assert run.graphs[0].accuracy > 0.94


def test_a_residual_network_with_open_sizes_keeps_its_accuracy(shared, tmp_path):
    model = onnx.load(shared / "models" / "cifar-resnet20.onnx")
    for axis in (2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    onnx.save(model, tmp_path / "open.onnx")
    settings = fl.ImportSettings(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    data = shared / "cifar10" / "cifar10-sample.npz"
    run = fl.import_weights(tmp_path / "open.onnx", data, settings)
    assert run.graphs[0].accuracy == pytest.approx(0.805, abs=0.003)


def test_lines_of_text_are_told_from_upside_down_ones(shared, tmp_path, random):
    words = ["the", "quick", "brown", "fox", "jumps", "seven", "dogs", "Monday", "Street", "2046"]
    for number in range(40):
        line = Image.new("RGB", (192, 48), "white")
        text = " ".join(random.choice(words, 3))
        ImageDraw.Draw(line).text((4, 6), text, "black", font_size=30)
        (folder := tmp_path / str(number % 2)).mkdir(exist_ok=True)
        line.rotate(180 * (number % 2)).save(folder / f"{number}.png")
    settings = fl.ImportSettings(mean=0.5, std=0.5, bgr=True)
    run = fl.import_weights(shared / "models" / "paddleocr-angle.onnx", tmp_path, settings)
    assert run.graphs[0].sample_shape == (3, 48, 192)
    assert fl.apply(run, tmp_path).accuracy > 0.95
