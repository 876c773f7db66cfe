import json
import pickle
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.neural_network import MLPClassifier, MLPRegressor

import fieldlab as fl
from fieldlab.core.errors import Ambiguous
from fieldlab.exporting.numbers import write_csv
from fieldlab.figures.mosaic import filter_tiles

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("kind", ["trained", "grown", "classifier"])
@pytest.mark.parametrize("ending", [".npz", ".safetensors", ".onnx"])
def test_networks_survive_the_round_trip(tmp_path, request, digits, kind, ending):
    run, x = request.getfixturevalue(kind), digits.test.rows
    fl.export(run, path := tmp_path / f"n{ending}")
    back = fl.import_weights(path)
    if ending != ".onnx":
        assert back.network.sizes == run.network.sizes
        np.testing.assert_array_equal(back.network.outputs(x), run.network.outputs(x))
        return
    onnx.checker.check_model(path, full_check=True)
    assert list(back.graphs[0].sizes.values()) == run.network.sizes + decoder_sizes(run.network)
    fl.export(back, again := tmp_path / "again.onnx")
    for file in (path, again):
        theirs = onnxruntime.InferenceSession(file).run(None, {"input": x})[0]
        np.testing.assert_allclose(theirs, run.network.outputs(x), atol=1e-5)


def decoder_sizes(network):
    return [layer.units for layer in network.layers[len(network.sizes) : -1]]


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
    np.testing.assert_allclose(data.test.targets, model.predict(data.test.rows), atol=1e-5)
    assert fl.finish(fl.merge(run, data, fl.Cut(1))).stages[-1].scores.test_error < 1e-9


def test_a_convolution_is_chosen_and_shown_in_colour(tmp_path, random):
    first = random.normal(size=(8, 3, 5, 7)).astype(np.float16)
    save_file(
        {"conv1.weight": first, "bn1.weight": np.ones(8), "conv2.weight": np.ones((4, 8, 3, 3))},
        path := tmp_path / "m.safetensors",
    )
    with pytest.raises(Ambiguous, match="--layer: conv1, conv2"):
        fl.import_weights(path, settings=fl.ImportSettings(layer="conv9"))
    run = fl.import_weights(path)
    assert np.array_equal(
        run.network.layers[0].weight[2].reshape(run.shape), first[2].transpose(1, 2, 0)
    )
    assert fl.import_weights(path, settings=fl.ImportSettings(layer="conv2")).shape == (6, 12)
    fl.export(run, tmp_path / "back.safetensors")
    assert np.array_equal(load_file(tmp_path / "back.safetensors")["conv1.weight"], first)
    assert fl.finish(fl.merge(run, None, fl.Cut(keep=3))).network.sizes == [3]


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
        assert film.n_frames == 18
    assert ElementTree.parse(tmp_path / "f.svg").getroot().tag.endswith("svg")
    objectives = np.genfromtxt(tmp_path / "f.csv", delimiter=",", names=True)["objective"]
    assert objectives.tolist() == [point.objective for point in trained.stages[0].history]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", [{"=class": "@SUM(A1)", "n": -1}])
    assert (tmp_path / "t.csv").read_text().split() == ["'=class,n", "'@SUM(A1),-1"]


def test_a_faint_filter_looks_faint_and_zero_is_the_middle():
    tiles = filter_tiles(np.float32([[-2, 0, 2, 0], [0, 1e-4, 0, 0]]), (2, 2), "grey")
    assert tiles[..., 0].tolist() == [[[0, 128], [255, 128]], [[128, 128], [128, 128]]]
