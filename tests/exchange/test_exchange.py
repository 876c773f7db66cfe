import json
import pickle
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.neural_network import MLPClassifier, MLPRegressor

import fieldlab as fl
from fieldlab.core.errors import Ambiguous
from fieldlab.exchange.numbers import write_csv
from fieldlab.figures.mosaic import filter_tiles

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("kind", ["trained", "grown", "classifier"])
@pytest.mark.parametrize("ending", [".npz", ".safetensors", ".onnx"])
def test_networks_survive_the_round_trip(tmp_path, request, digits, kind, ending):
    run, x = request.getfixturevalue(kind), digits.test.rows
    fl.export(run, path := tmp_path / f"n{ending}")
    back = fl.import_weights(path).network
    assert back.sizes == run.network.sizes
    np.testing.assert_array_equal(back.outputs(x), run.network.outputs(x))
    if ending == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        np.testing.assert_allclose(
            onnxruntime.InferenceSession(path).run(None, {"input": x})[0],
            run.network.outputs(x),
            atol=1e-5,
        )


def test_exports_use_pytorchs_names_and_carry_the_unit_map(tmp_path, trained, digits):
    run = fl.finish(fl.merge(trained, digits, fl.Cut(keep=30), fl.MergeSettings(iterations=0)))
    for ending in ("npz", "safetensors", "onnx"):
        fl.export(run, tmp_path / f"n.{ending}")
    with np.load(tmp_path / "n.npz") as arrays, safe_open(tmp_path / "n.safetensors", "np") as file:
        assert (arrays["encoder.0.weight"].shape, arrays["decoder.0.weight"].shape) == (
            (30, 240),
            (240, 30),
        )
        assert sorted(file.keys()) == [
            "decoder.0.bias",
            "decoder.0.weight",
            "encoder.0.bias",
            "encoder.0.weight",
        ]
        units = arrays["unit_map.0"]
        stated = {p.key: p.value for p in onnx.load(tmp_path / "n.onnx").metadata_props}
        assert (
            json.loads(file.metadata()["unit_map.0"])
            == json.loads(stated["unit_map.0"])
            == units.tolist()
        )
        np.testing.assert_allclose(
            arrays["encoder.0.weight"][5],
            trained.network.layers[0].weight[units == 5].mean(0),
            atol=1e-6,
        )


def saved(model, path):
    np.savez(
        path,
        **{
            f"{name}{i}": a
            for name in ("coefs_", "intercepts_")
            for i, a in enumerate(getattr(model, name))
        },
    )
    return path


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
def test_a_scikit_learn_classifier_is_read_merged_and_exported(tmp_path, digits, activation):
    model = MLPClassifier((40, 40), activation, max_iter=150, random_state=0).fit(
        digits.train.rows, digits.train.labels
    )
    settings = fl.ImportSettings(activation=activation.replace("logistic", "sigmoid"))
    run = fl.import_weights(saved(model, tmp_path / "m.npz"), digits, settings)
    np.testing.assert_allclose(
        run.network.outputs(digits.test.rows), model.predict_proba(digits.test.rows), atol=1e-5
    )
    merged = fl.finish(fl.merge(run, digits, {1: fl.Cut(keep=25)}))
    assert merged.stages[-1].scores.test_error < 1.05 - model.score(
        digits.test.rows, digits.test.labels
    )
    fl.export(merged, tmp_path / "m.onnx")
    theirs = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        None, {"input": digits.test.rows}
    )[0]
    np.testing.assert_allclose(theirs, merged.network.outputs(digits.test.rows), atol=1e-5)


def test_an_unstated_activation_is_never_guessed_into_an_export(tmp_path, digits):
    model = MLPRegressor(hidden_layer_sizes=(12,), max_iter=20, random_state=0).fit(
        digits.train.rows, digits.train.rows[:, :3]
    )
    path = saved(model, tmp_path / "m.npz")
    with pytest.raises(fl.FieldlabError, match="--activation"):
        fl.export(fl.import_weights(path), tmp_path / "m.onnx")
    with pytest.raises(Ambiguous, match="--activation"):
        fl.import_weights(path, digits)
    run, data = fl.with_data(
        fl.import_weights(
            path, digits, fl.ImportSettings(activation="relu", last_activation="linear")
        )
    )
    np.testing.assert_allclose(data.test.targets, model.predict(digits.test.rows), atol=1e-5)
    assert fl.finish(fl.merge(run, data, fl.Cut(1))).stages[-1].scores.test_error < 1e-9


def test_a_convolution_is_chosen_and_shown_in_colour(tmp_path, random):
    first = random.normal(size=(8, 3, 5, 7)).astype(np.float16)
    save_file(
        {"conv1.weight": first, "bn1.weight": np.ones(8), "conv2.weight": np.ones((4, 8, 3, 3))},
        path := tmp_path / "m.safetensors",
    )
    with pytest.raises(Ambiguous, match="--layer: conv1, conv2"):
        fl.import_weights(path)
    run = fl.import_weights(path, settings=fl.ImportSettings(layer="conv1"))
    assert np.array_equal(
        run.network.layers[0].weight[2].reshape(run.shape), first[2].transpose(1, 2, 0)
    )
    assert fl.import_weights(path, settings=fl.ImportSettings(layer="conv2")).shape == (6, 12)
    assert fl.finish(fl.merge(run, None, fl.Cut(keep=3))).network.sizes == [3]


@pytest.mark.parametrize("between", ["Relu", "Erf"])
def test_onnx_with_matmul_and_an_operation_that_we_lack(tmp_path, random, between):
    a, b, c = (random.normal(size=shape).astype(np.float32) for shape in ((4, 6), (6,), (6, 4)))
    steps = [
        ("MatMul", ["x", "a"], "1"),
        ("Add", ["1", "b"], "2"),
        (between, ["2"], "3"),
        ("MatMul", ["3", "c"], "y"),
    ]
    ends = [[helper.make_tensor_value_info(name, 1, [None, 4])] for name in "xy"]
    stored = [
        numpy_helper.from_array(array, name) for array, name in zip((a, b, c), "abc", strict=True)
    ]
    onnx.save(
        helper.make_model(
            helper.make_graph(
                [helper.make_node(op, i, [o]) for op, i, o in steps], "g", *ends, stored
            )
        ),
        path := tmp_path / "m.onnx",
    )
    if between == "Erf":
        with pytest.raises(Ambiguous, match="no plain chain"):
            fl.import_weights(path)
    else:
        x = random.random((3, 4), np.float32)
        np.testing.assert_allclose(
            fl.import_weights(path).network.outputs(x), np.maximum(x @ a + b, 0) @ c, atol=1e-5
        )


def test_a_pickle_is_refused_with_the_line_that_converts_it(tmp_path):
    (tmp_path / "m.pt").write_bytes(pickle.dumps({}))
    with pytest.raises(
        fl.FieldlabError, match=r"save_file\(torch.load\('m.pt', weights_only=True\)"
    ):
        fl.import_weights(tmp_path / "m.pt")


def test_pictures_and_numbers(tmp_path, trained):
    for ending in ("png", "svg", "gif", "csv"):
        fl.export(trained, tmp_path / f"f.{ending}")
    with Image.open(tmp_path / "f.png") as picture, Image.open(tmp_path / "f.gif") as film:
        assert np.asarray(picture).std() > 10
        assert film.n_frames == 35
    assert ElementTree.parse(tmp_path / "f.svg").getroot().tag.endswith("svg")
    objectives = np.genfromtxt(tmp_path / "f.csv", delimiter=",", names=True)["objective"]
    assert objectives.tolist() == [point.objective for point in trained.stages[0].history]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", [{"=class": "@SUM(A1)", "n": -1}])
    assert (tmp_path / "t.csv").read_text().split() == ["'=class,n", "'@SUM(A1),-1"]


def test_a_faint_filter_looks_faint_and_zero_is_the_middle():
    tiles = filter_tiles(np.float32([[-2, 0, 2, 0], [0, 1e-4, 0, 0]]), (2, 2), "grey")
    assert tiles[..., 0].tolist() == [[[0, 128], [255, 128]], [[128, 128], [128, 128]]]
