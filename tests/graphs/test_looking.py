"""Ideal pictures, explanations and reports, on small networks whose answers are known."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from onnx_models import Builder, plain, reference, residual
from PIL import Image

import fieldlab as fl
from fieldlab.figures.looking import as_tiles
from fieldlab.graphs.looking.crops import strongest_crops
from fieldlab.graphs.looking.links import connections
from fieldlab.graphs.looking.silencing import silenced
from fieldlab.importing import resnet18
from fieldlab_app.cli import cli
from fieldlab_app.cli.replay import commands_for


def imported(folder, builder, output, with_data=True, **settings):
    data = None
    if with_data:
        random = np.random.default_rng(0)
        data = folder / "data.npz"
        x = random.random((60, *builder.shape[1:]), np.float32)
        np.savez(data, x=x, y=np.arange(60) % 5)
    path = builder.saved(folder / "model.onnx", output)
    return fl.import_weights(path, data, fl.ImportSettings(**settings))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """In the layer "a", 5 is a twin of 2, 6 is the opposite of 1, and 7 never fires."""
    b = Builder((3, 8, 8))
    output = plain(b)
    b.weights["a.bias"][:] = -b.weights["a.weight"].sum(axis=(1, 2, 3)) / 2
    b.plant("a", 2, 5, 3)
    b.plant("a", 1, 6, -1)
    b.weights["a.bias"][7] = -50
    return imported(tmp_path_factory.mktemp("planted"), b, output)


def command(*words):
    result = CliRunner().invoke(cli, [*map(str, words), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("bgr", [False, True])
def test_a_filter_for_one_colour_gets_that_colour_on_a_small_canvas(tmp_path, bgr):
    b = Builder((3, 64, 64))
    output = b.head(b.conv("x", "a", 3, 3, 1), 3)
    b.weights["a.weight"][:, :, 0, 0] = 2 * np.eye(3) - 1
    run = imported(tmp_path, b, output, False, bgr=bgr, std=(0.2,))
    found = fl.finish(fl.ideal(run, "a", [2, 0]))
    assert found.pictures.shape == (2, 32, 32, 3)
    colours = found.pictures[:, 12:20, 12:20].mean(axis=(1, 2)).argmax(axis=1)
    assert colours.tolist() == ([0, 2] if bgr else [2, 0])


def test_pictures_sharpen_in_the_order_asked_and_are_kept_for_their_own_network(planted, tmp_path):
    snapshots = list(fl.ideal(planted, "b", [4, 0, 2]))
    last = snapshots[-1]
    assert (last.filters.tolist(), snapshots[0].finished, last.finished) == ([4, 0, 2], 0, 3)
    assert (last.responses > snapshots[0].responses).all()
    fl.save_run(fl.keep_ideal(planted, last), tmp_path / "a.fieldlab")
    run, data = fl.with_data(fl.open_run(tmp_path / "a.fieldlab"))
    (again,) = fl.ideal(run, "b", [2, 4])
    np.testing.assert_array_equal(again.pixels, last.pixels[[2, 0]])
    assert fl.finish(fl.ideal(run, "b", [1, 4])).filters.tolist() == [1, 4]
    merged = fl.finish(fl.merge_by_hand(run, data, drop=[0], layer="a"))
    assert next(fl.ideal(merged, "b", [2])).finished == 0


def test_the_heat_lies_on_what_makes_the_class(tmp_path):
    b = Builder((3, 16, 16))
    output = b.op("Softmax", b.head(b.relu(b.conv("x", "a", 3, 3, 1)), 3, 3))
    b.weights["a.weight"][:, :, 0, 0] = b.weights["head.weight"][:] = np.eye(3)
    b.weights["a.bias"][:] = b.weights["head.bias"][:] = 0
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    run = imported(tmp_path, b, output, False, names=str(tmp_path / "names.txt"))
    picture = np.zeros((16, 16, 3), np.uint8)
    picture[:8, :8, 0] = picture[12:, 12:, 2] = 255
    Image.fromarray(picture).save(tmp_path / "a.png")
    found = fl.explain(run, tmp_path / "a.png")
    assert [guess.name for guess in found.top] == ["red", "blue", "green"]
    np.testing.assert_array_equal(found.heat > 0, picture[..., 0] > 0)
    blue = fl.explain(run, tmp_path / "a.png", "blue")
    np.testing.assert_array_equal(blue.heat > 0, picture[..., 2] > 0)
    assert (found.strongest("a")[0], blue.strongest("a")[0]) == (0, 2)


def test_without_a_rule_the_error_names_it_and_the_heat_comes_from_covering(tmp_path):
    b = Builder((3, 8, 8))
    x = b.op("LRN", b.conv(b.op("Sin", "x"), "a", 3, 4), size=3)
    run = imported(tmp_path, b, b.op("ArgMax", b.head(x, 4), axis=1))
    with pytest.raises(fl.FieldlabError, match="gradient of Sin"):
        next(fl.ideal(run, "a"))
    found = fl.explain(run, 0)
    assert found.method.startswith("covering") and found.heat.shape == (8, 8) and found.heat.any()


def test_a_transformers_maps_are_a_grid_after_the_activation(tmp_path):
    b = Builder((3, 8, 8), batch=1)
    x = b.conv("x", "patches", 3, 6, 2, strides=[2, 2], pads=[0] * 4)
    x = b.op("Transpose", b.op("Reshape", x, b.constant([1, 6, 16])), perm=[0, 2, 1])
    x = b.linear(b.op("Concat", b.normal(1, 1, 6), x, axis=1), "a", 6, 5)
    x = b.op("Mul", x, b.op("Sigmoid", x))
    found = fl.explain(imported(tmp_path, b, b.op("ReduceMean", x, axes=[1], keepdims=0)), 0)
    assert found.maps["a"].shape == (5, 4, 4)
    assert found.maps["a"].min() > -0.279  # the least that x · sigmoid(x) can be


def test_inspect_finds_what_was_planted(planted):
    layers = fl.inspect(planted).layers
    assert layers[0].dead == (7,)
    assert [pair[:2] for pair in layers[0].twins] == [(2, 5)]
    assert [pair[:2] for pair in layers[0].opposites] == [(1, 6)]
    assert all(layer.time_share > 0 for layer in layers)
    assert sum(layer.time_share for layer in layers) <= 1 + 1e-9
    report = fl.inspect_filter(planted, "a", 5)
    assert report.stand_ins[0].filter == 2 and report.explained > 0.99


def test_links_pass_through_a_residual_sum():
    b = Builder((3, 8, 8))
    links = connections(b.graph(residual(b)))
    assert set(links) == {("stem", "a"), ("a", "b"), ("stem", "head"), ("b", "head")}
    np.testing.assert_allclose(links["a", "b"], b.weights["b.weight"].sum(axis=(2, 3)), atol=1e-6)


def test_silencing_and_dropping_are_as_no_outgoing_weights(tmp_path):
    b = Builder((3, 8, 8))
    output = plain(b)
    run = imported(tmp_path, b, output, with_data=False)
    b.weights["b.weight"][:, [1, 4]] = 0
    x = np.random.default_rng(0).random((3, 3, 8, 8), np.float32)
    expected = reference(b.model(output).SerializeToString(), x)
    quiet = silenced(fl.InspectedModel(run), "a", [1, 4])
    np.testing.assert_allclose(quiet.outputs(x), expected, atol=1e-5)
    dropped = fl.finish(fl.merge_by_hand(run, None, drop=[1, 4], layer="a"))
    np.testing.assert_allclose(fl.InspectedModel(dropped).graph.outputs(x), expected, atol=1e-5)
    assert "--layer a --drop 2,5" in commands_for(dropped)


def test_no_class_needs_a_dead_filter(planted):
    assert fl.silencing_effect(planted, "a", [7]).output_change < 1e-6
    assert fl.silencing_effect(planted, "a", [5]).needs


def test_by_activations_dead_filters_merge_though_their_weights_differ(tmp_path):
    b = Builder((3, 8, 8))
    output = plain(b)
    b.weights["a.bias"][:] = [1, 1, 1, -50, 1, 1, -50, 1]
    run, data = fl.with_data(imported(tmp_path, b, output))
    for measure, size in (("ngc", 8), ("activation", 7)):
        merged = fl.finish(
            fl.merge(run, data, {"a": fl.Cut(0.99)}, fl.MergeSettings(measure=measure))
        )
        assert merged.graphs[-1].sizes["a"] == size


@pytest.mark.parametrize("measure", ["weights", "activations"])
def test_matching_undoes_a_shuffle(tmp_path, measure):
    b = Builder((3, 8, 8))
    output = plain(b)
    b.weights["a.bias"][:] = 1
    first = imported(tmp_path, b, output)
    order = np.array([3, 0, 7, 1, 6, 2, 5, 4])
    b.weights["a.weight"] = b.weights["a.weight"][order]
    b.weights["a.weight"][0, 0] = 0
    found = fl.match_filters(first, imported(tmp_path, b, output), "a", measure)
    np.testing.assert_array_equal(order[found.second], found.first)
    assert found.second[-1] == 0 and found.similarities[-2] > 0.999


def test_a_crop_is_cut_to_what_excites_the_filter(tmp_path):
    b = Builder((1, 32, 32))
    output = b.head(b.conv("x", "a", 1, 2), 2)
    b.weights["a.weight"][:] = 1
    x = np.zeros((20, 1, 32, 32), np.float32)
    x[:, :, 20:23, 6:9] = 1
    np.savez(tmp_path / "x.npz", x=x)
    run = fl.import_weights(b.saved(tmp_path / "m.onnx", output), tmp_path / "x.npz")
    crop = strongest_crops(fl.InspectedModel(run), "a", [0], 1, side=8)[0, 0, :, :, 0]
    assert np.count_nonzero(crop) == 9 and crop[4, 4] == 255


def test_a_signal_is_drawn_as_a_trace():
    tile = as_tiles(np.linspace(-1, 1, 5000, dtype=np.float32).reshape(1, 1, -1, 1))[0]
    heights = (tile[..., 0] < 128).argmax(axis=0)
    assert (np.diff(heights) <= 0).all() and heights[0] > 80 and heights[-1] < 10


def test_a_dense_networks_deep_picture_beats_its_samples():
    random = np.random.default_rng(0)
    data = fl.from_arrays(random.random((80, 6, 6), np.float32), np.arange(80) % 2)
    run = fl.finish(fl.classify(data, fl.ClassifySettings(layers=(8, 4))))
    found = fl.finish(fl.ideal(fl.InspectedModel(run, data), 1))
    ours = run.network.activations(1, found.pictures.reshape(4, -1)).diagonal()
    assert (ours >= run.network.activations(1, data.train.rows).max(axis=0) - 1e-4).all()


def test_the_commands(planted, tmp_path):
    run = tmp_path / "a.fieldlab"
    fl.save_run(planted, run)
    command("ideal", run, "--layer", "b", "--filters", "1,6", "-o", tmp_path / "a.npz")
    assert np.load(tmp_path / "a.npz")["pictures"].shape == (2, 8, 8, 3)
    assert command("ideal", run, "--class", "3", "-o", tmp_path / "a.png")["classes"] == ["3"]
    wrong = command("explain", run, "--mistakes")["mistakes"][0]
    told = command("explain", run, "--sample", wrong["sample"], "-o", tmp_path / "b.npz")
    assert (told["true_class"], told["class"]) == (wrong["true_class"], wrong["answer"])
    assert np.load(tmp_path / "b.npz")["heat"].shape == (8, 8)
    assert command("inspect", run)["layers"][0]["dead"] == [8]
    one = command("inspect", run, "--layer", "a", "--filter", "6", "-o", tmp_path / "c.pdf")
    assert one["stand_ins"][0]["filter"] == 3
    assert command("inspect", run, "--against", run)["mean"] == pytest.approx(1)
    command("merge", run, "--layer", "a", "--drop", "8", "-o", tmp_path / "b.fieldlab")
    assert fl.open_run(tmp_path / "b.fieldlab").graphs[-1].unit_maps["a"][7] == -1


def made_up_resnet():
    random = np.random.default_rng(0)
    weights = {"fc.weight": random.normal(size=(1000, 2)), "fc.bias": np.zeros(1000)}
    pairs = {"conv1": ("bn1", 3, 7)}
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        pairs |= {f"{block}.conv{n}": (f"{block}.bn{n}", 2, 3) for n in (1, 2)}
    pairs |= {f"layer{n}.0.downsample.0": (f"layer{n}.0.downsample.1", 2, 1) for n in (2, 3, 4)}
    for conv, (norm, inputs, side) in pairs.items():
        weights[f"{conv}.weight"] = random.normal(0, 0.2, (2, inputs, side, side))
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = np.ones(2)
    return {name: value.astype(np.float32) for name, value in weights.items()}


def test_resnet18_is_fetched_once_and_only_if_it_is_whole(tmp_path, monkeypatch):
    import hashlib

    from safetensors.numpy import save

    content = save(made_up_resnet())
    downloads = [content, content]
    monkeypatch.setattr(resnet18, "_download", downloads.pop)
    monkeypatch.setattr(resnet18, "kept_file", lambda: tmp_path / "models" / "resnet18.onnx")
    with pytest.raises(fl.FieldlabError, match="not ResNet-18's"):
        fl.import_weights("resnet18")
    monkeypatch.setattr(resnet18, "SHA256", hashlib.sha256(content).hexdigest())
    fl.import_weights("resnet18")
    model = fl.InspectedModel(fl.import_weights("resnet18"))  # a third download would fail
    assert len(model.layers) == 21 and model.run.settings.std == (0.229, 0.224, 0.225)
    assert model.graph.wiring.shapes[model.layer("layer4.1.conv2").output][2:] == (7, 7)
    assert (model.labels[1], model.class_names[1]) == ("n01443537", "goldfish")
