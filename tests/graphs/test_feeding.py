"""A model gets what it asks for, and a sample's answer is its own. onnxruntime is the reference."""

import math
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import Builder, reference
from PIL import Image

import fieldlab as fl
from fieldlab.runs.summary import run_summary


def notes(run):
    return " ".join(run_summary(run)["notes"])


def reopened(run, folder):
    fl.save_run(run, folder / "run.fieldlab")
    return fl.open_run(folder / "run.fieldlab")


def sensitive(b, x, values):
    """Return bounded outputs that change with the place of every value."""
    x = b.op("Flatten", b.op("Cast", x, to=TensorProto.FLOAT))
    return b.op("Tanh", b.dense(b.relu(b.dense(x, "a", values, 8)), "b", 8, 3))


def pictures_in(folder, pixels):
    folder.mkdir()
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / f"{number}.png")
    return folder


@pytest.mark.parametrize("seed", range(40))
def test_an_array_of_the_inputs_shape_goes_straight_in(tmp_path, seed):
    random = np.random.default_rng(seed)
    shape = tuple(
        random.choice([1, 1, 2, 3, 3, 4, 5, 8], random.choice([1, 2, 3, 3, 3, 4])).tolist()
    )
    stated = [f"open{i}" if random.random() < 0.25 else size for i, size in enumerate(shape)]
    dtype = random.choice(["f4", "f4", "f8", "u1", "i8"])
    b = Builder(shape)
    b.input("x", [["n", "n", 1][seed % 3], *stated], dtype)
    scale = 100.0 if dtype in ("u1", "i8") else 1.0
    x = b.op("Div", b.op("Cast", "x", to=TensorProto.FLOAT), b.constant(scale))
    model = b.saved(tmp_path / "m.onnx", sensitive(b, x, math.prod(shape)))
    size = (random.choice([8, 21]), *shape)
    x = (random.normal(size=size) if scale == 1 else random.integers(0, 256, size)).astype(dtype)
    expected = np.concatenate([reference(model, row[None]) for row in x[:8]])
    np.save(tmp_path / "x.npy", x)

    run = reopened(fl.import_weights(model, tmp_path / "x.npy"), tmp_path)
    assert run.graphs[0].sample_shape == shape
    assert fl.with_data(run)[1].source == run.data
    whole = fl.apply(run, tmp_path / "x.npy").outputs
    np.testing.assert_allclose(whole[:8], expected, atol=1e-5)
    for count in (1, 3, shape[-1]):
        some = random.permutation(len(x))[:count]
        np.save(tmp_path / "some.npy", x[some])
        for given in (x[some], tmp_path / "some.npy"):
            np.testing.assert_array_equal(fl.apply(run, given).outputs, whole[some])

    if stated == list(shape) and len(shape) < 4:
        for data in (None, fl.from_arrays(x)):
            found = fl.apply(fl.import_weights(model, data), x[:8]).outputs
            np.testing.assert_allclose(found, expected, atol=1e-4)


def test_an_array_of_another_shape_is_named_or_its_change_is_noted(tmp_path, random):
    np.save(tmp_path / "x.npy", random.normal(size=(20, 6, 10)))
    b = Builder((10, 6))
    with pytest.raises(fl.FieldlabError, match=r"takes 10×6 inputs, and x\.npy has 6×10"):
        fl.import_weights(b.saved(tmp_path / "m.onnx", sensitive(b, "x", 60)), tmp_path / "x.npy")
    b = Builder((1, 8, 8))
    run = fl.import_weights(b.saved(tmp_path / "m.onnx", sensitive(b, "x", 64)), tmp_path / "x.npy")
    assert "pictures of 6×10, and are stretched to the model's 8×8" in notes(run)


@pytest.mark.parametrize("batch", ["n", 4])
def test_a_model_that_mixes_its_batch_is_given_each_sample_alone(tmp_path, random, batch):
    b = Builder((6,), batch)
    centred = b.op("Sub", "x", b.op("ReduceMean", "x"))
    model = b.saved(tmp_path / "m.onnx", b.op("Softmax", b.dense(centred, "a", 6, 3)))
    x = (random.normal(size=(40, 6)) + random.normal(0, 5, (40, 1))).astype(np.float32)
    expected = np.array([reference(model, np.tile(row, (4, 1)))[0] for row in x])
    np.savez(tmp_path / "x.npz", x=x, y=expected.argmax(axis=1))
    run = fl.import_weights(model, tmp_path / "x.npz")
    assert run.graphs[0].accuracy == 1
    np.testing.assert_allclose(fl.apply(run, x).probabilities, expected, atol=1e-5)


def test_a_model_that_cannot_take_one_sample_answers_one(tmp_path, random):
    b = Builder((6,))
    model = b.saved(tmp_path / "m.onnx", b.dense(b.op("Squeeze", "x"), "a", 6, 3))
    x = random.normal(size=(2, 6)).astype(np.float32)
    found = fl.apply(fl.import_weights(model), x[:1]).outputs
    np.testing.assert_allclose(found, reference(model, x)[:1], atol=1e-6)


@pytest.fixture
def any_size(tmp_path):
    b = Builder((3, "height", "width"))
    return b.saved(tmp_path / "m.onnx", b.op("Tanh", b.head(b.relu(b.conv("x", "a", 3, 4)), 4)))


def test_open_sizes_come_from_the_pictures(tmp_path, random, any_size):
    pixels = random.integers(0, 256, (6, 70, 90, 3), np.uint8)
    np.save(tmp_path / "x.npy", pixels)
    expected = reference(any_size, np.float32(pixels.transpose(0, 3, 1, 2) / 255))
    for data in (pictures_in(tmp_path / "pictures", pixels), tmp_path / "x.npy"):
        run = reopened(fl.import_weights(any_size, data), tmp_path)
        assert "It gets samples of 70×90×3" in notes(run)
        np.testing.assert_allclose(fl.apply(run, data).outputs, expected, atol=1e-6)
        asked = fl.import_weights(any_size, data, options=fl.ReadOptions(shape=(7, 9)))
        assert fl.with_data(asked)[0].graphs[0].sample_shape == (3, 7, 9)


def test_without_data_the_size_that_the_work_is_counted_at_is_said(any_size):
    assert "counted at 224×224×3" in notes(fl.import_weights(any_size))
    run = fl.import_weights(any_size, options=fl.ReadOptions(shape=(10, 6)))
    assert "counted at 10×6×3" in notes(run)
    assert run.graphs[0].multiply_adds == 10 * 6 * 27 * 4 + 4 * 5
    x = np.random.default_rng(0).random((2, 3, 5, 7), np.float32)
    np.testing.assert_allclose(fl.apply(run, x).outputs, reference(any_size, x), atol=1e-6)
    with pytest.raises(fl.FieldlabError, match="the array has 10×6×3"):
        fl.apply(run, np.ones((2, 10, 6, 3)))
    with pytest.raises(fl.FieldlabError, match="the model takes any × any × 3"):
        fl.import_weights(any_size, options=fl.ReadOptions(shape=(10, 6, 2)))


@pytest.mark.parametrize("fit", ["trim", "stretch", "letterbox"])
def test_pictures_are_fitted_as_asked(tmp_path, random, fit):
    pixels = random.integers(0, 256, (6, 8, 16), np.uint8)
    side = 16 if fit == "letterbox" else 8
    b = Builder((1, side, side))
    model = b.saved(tmp_path / "m.onnx", sensitive(b, "x", side * side))
    fitted = {
        "trim": pixels[:, :, 4:12],
        "stretch": [Image.fromarray(p).resize((8, 8), Image.Resampling.BILINEAR) for p in pixels],
        "letterbox": np.pad(pixels, [(0, 0), (4, 4), (0, 0)]),
    }
    folder = pictures_in(tmp_path / "pictures", pixels)
    run = reopened(fl.import_weights(model, folder, options=fl.ReadOptions(fit=fit)), tmp_path)
    expected = reference(model, np.float32(fitted[fit])[:, None] / 255)
    np.testing.assert_allclose(fl.apply(run, folder).outputs, expected, atol=1e-5)


@pytest.mark.parametrize("invert", [False, True])
def test_bytes_go_to_a_byte_input(tmp_path, random, invert):
    b = Builder((8, 8, 3))
    b.input("x", ["n", 8, 8, 3], np.uint8)
    x = b.op("Div", b.op("Cast", "x", to=TensorProto.FLOAT), b.constant(255.0))
    model = b.saved(tmp_path / "m.onnx", sensitive(b, x, 192))
    pixels = random.integers(0, 256, (9, 8, 8, 3), np.uint8)
    folder = pictures_in(tmp_path / "pictures", pixels)
    run = fl.import_weights(model, folder, options=fl.ReadOptions(invert=invert))
    expected = reference(model, 255 - pixels if invert else pixels)
    np.testing.assert_allclose(fl.apply(run, folder).outputs, expected, atol=1e-6)
    for wrong in (pixels / 255, pixels + 256.0):
        np.save(tmp_path / "x.npy", wrong)
        with pytest.raises(fl.FieldlabError, match="takes whole numbers from 0 to 255"):
            fl.import_weights(model, tmp_path / "x.npy")


def with_several_inputs(path, shape, batch="n"):
    """The layer "a" has twins. `gain` is one number, and `shift` has no axis for the samples."""
    b = Builder(shape, batch)
    ids = b.op("Gather", b.normal(9, 4), b.input("ids", [batch], np.int64))
    extra = b.input("extra", [batch, "k"])
    x = b.op("Concat", b.op("Flatten", "x"), ids, extra, axis=1)
    x = b.op("Mul", b.dense(x, "a", math.prod(shape) + 6, 8), b.input("gain", []))
    x = b.op("Add", b.dense(b.relu(x), "b", 8, 3), b.input("shift", [3]))
    b.plant("a", 2, 5)
    return b.saved(path, b.op("Softmax", x))


def arrays_for(shape, random, count=60):
    return {
        "x": random.normal(size=(count, *shape)).astype(np.float32),
        "ids": random.integers(0, 9, count),
        "extra": random.normal(size=(count, 2)).astype(np.float32),
        "gain": np.array(1.5, np.float32),
        "shift": np.float32([0.5, 0, -0.25]),
    }


@pytest.mark.parametrize("shape", [(5,), (3, 4, 4), (2, 2, 3, 2)])
def test_several_inputs_are_fed_merged_and_exported(tmp_path, random, shape):
    model = with_several_inputs(tmp_path / "m.onnx", shape)
    arrays = arrays_for(shape, random)
    expected = reference(model, arrays)
    varying = {name: arrays[name] for name in ("extra", "ids", "x")}
    np.savez(tmp_path / "all.npz", **arrays, y=expected.argmax(axis=1))
    np.savez(tmp_path / "varying.npz", **varying, y=expected.argmax(axis=1))
    typed = fl.ImportSettings(input="gain=1.5; shift=0.5,0,-0.25")
    for file, settings in (("all.npz", None), ("varying.npz", typed)):
        run = reopened(fl.import_weights(model, tmp_path / file, settings), tmp_path)
        assert run.graphs[0].accuracy == 1
        whole = fl.apply(run, tmp_path / file).probabilities
        np.testing.assert_allclose(whole, expected, atol=1e-6)
    some = random.permutation(60)[:3]
    found = fl.apply(run, {name: array[some] for name, array in varying.items()}).probabilities
    np.testing.assert_array_equal(found, whole[some])

    merged = reopened(fl.finish(fl.merge(*fl.with_data(run), {"a": fl.Cut(keep=7)})), tmp_path)
    assert merged.graphs[-1].sizes == {"a": 7}
    fl.export(merged, tmp_path / "small.onnx")
    assert onnx.load(tmp_path / "small.onnx").graph.input == onnx.load(model).graph.input
    other = arrays | {"gain": np.array(0.3, np.float32)}  # the constants are still inputs
    np.testing.assert_allclose(
        reference(tmp_path / "small.onnx", other), reference(model, other), atol=1e-4
    )
    with pytest.raises(fl.FieldlabError, match=r"gain is fixed at 1\.5"):
        fl.apply(merged, other)


@pytest.mark.parametrize(
    ("without", "typed", "message"),
    [
        ("gain", None, "--input gain=VALUE"),
        ("gain", "gian=1", "no input gian. It has: x, ids"),
        ("gain", "gain", "takes NAME=NUMBER"),
        ("gain", "gain=1,2", "is one number, and 2 values"),
        ("gain", "gain=1;gain=2", "twice"),
        ("ids", "ids=0.5", "whole numbers"),
        ("", "gain=2", "the data has other values"),
    ],
)
def test_what_is_wrong_with_the_inputs_is_named(tmp_path, random, without, typed, message):
    arrays = arrays_for((5,), random)
    arrays.pop(without, None)
    np.savez(tmp_path / "x.npz", **arrays)
    model = with_several_inputs(tmp_path / "m.onnx", (5,))
    with pytest.raises(fl.FieldlabError, match=message):
        fl.import_weights(model, tmp_path / "x.npz", fl.ImportSettings(input=typed))


def test_a_constant_takes_the_sizes_that_it_shares_with_the_samples(tmp_path, random):
    b = Builder(("steps", 3))
    masked = b.op("Mul", "x", b.input("mask", ["n", "steps", 1]))
    model = b.saved(tmp_path / "m.onnx", sensitive(b, masked, 12))
    x = random.normal(size=(20, 4, 3)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    run = fl.import_weights(model, tmp_path / "x.npy", fl.ImportSettings(input="mask=2"))
    expected = reference(model, {"x": x, "mask": np.full((20, 4, 1), 2, np.float32)})
    np.testing.assert_allclose(fl.apply(run, x).outputs, expected, atol=1e-6)


def test_a_state_with_the_samples_on_its_second_axis_is_one_value_or_is_refused(tmp_path, random):
    b = Builder((6,))
    state = b.op("ReduceSum", b.input("state", [1, "n", 6]), b.constant([0]), keepdims=0)
    model = b.saved(tmp_path / "m.onnx", sensitive(b, b.op("Add", "x", state), 6))
    arrays = {"x": random.random((9, 6), np.float32), "state": np.ones((1, 9, 6), np.float32)}
    np.savez(tmp_path / "x.npz", **arrays)
    found = fl.apply(fl.import_weights(model, tmp_path / "x.npz"), tmp_path / "x.npz").outputs
    np.testing.assert_allclose(found, reference(model, arrays), atol=1e-6)
    with pytest.raises(fl.FieldlabError, match="--input state=VALUE"):
        fl.import_weights(model)
    np.savez(tmp_path / "x.npz", x=arrays["x"], state=arrays["x"][None])
    with pytest.raises(fl.FieldlabError, match="state counts the samples along a later axis"):
        fl.import_weights(model, tmp_path / "x.npz")


@pytest.mark.parametrize("ending", ["plain", "unsure", "numbers", "words"])
def test_an_argmax_has_an_accuracy(tmp_path, random, ending):
    b = Builder((6,))
    scores = b.dense(b.relu(b.dense("x", "a", 6, 8)), "b", 8, 3)
    b.plant("a", 2, 5)
    label = b.op("ArgMax", scores, axis=-1, keepdims=0)
    if ending == "unsure":
        is_low = b.op("Less", b.op("ReduceMax", scores, axes=[1], keepdims=0), b.constant(0.1))
        label = b.op("Where", is_low, b.constant(-1), label)
    elif ending != "plain":
        table = [30, 10, 20] if ending == "numbers" else np.array(["c", "a", "b"], object)
        label = b.op("Gather", b.constant(table), label)
    model = b.saved(tmp_path / "m.onnx", label)
    x = random.normal(size=(200, 6)).astype(np.float32)
    expected = reference(model, x).astype(str)
    sure = expected != "-1"
    assert sure.all() == (ending != "unsure")
    np.savez(tmp_path / "x.npz", x=x[sure], y=expected[sure])
    run, data = fl.with_data(fl.import_weights(model, tmp_path / "x.npz"))
    merged = reopened(fl.finish(fl.merge(run, data, {"a": fl.Cut(keep=7)})), tmp_path)
    assert run.graphs[0].accuracy == merged.graphs[-1].accuracy == 1
    assert fl.apply(merged, tmp_path / "x.npz").accuracy == 1
    answers = fl.apply(run, x)
    assert list(answers.columns()) == ["sample", "class"]
    np.testing.assert_array_equal(answers.classes, expected)

    saved_earlier = replace(run, graphs=(replace(run.graphs[0], signature=None, criteria=()),))
    if ending == "plain":  # format 2 gave the number as a value
        found = fl.apply(reopened(saved_earlier, tmp_path), x).outputs
        np.testing.assert_array_equal(found[:, 0], expected.astype(float))


@pytest.mark.parametrize("heads", [1, 2])
def test_sigmoid_scores_are_no_classes_even_where_they_add_up_to_one(tmp_path, random, heads):
    b = Builder((1, 4, 4))
    hidden = b.relu(b.dense(b.op("Flatten", "x"), "a", 16, 8))
    scores = [b.op("Sigmoid", b.dense(hidden, f"b{i}", 8, 2)) for i in range(heads)]
    for i in range(heads):
        b.weights[f"b{i}.bias"][:] = [12 if i == 0 else -12, -12]
    model = b.saved(tmp_path / "m.onnx", b.op("Concat", *scores, axis=1))
    x = random.normal(size=(60, 1, 4, 4)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    run, data = fl.with_data(fl.import_weights(model, tmp_path / "x.npy"))
    merged = reopened(fl.finish(fl.merge(run, data, {"a": fl.Cut(keep=2)})), tmp_path)
    assert fl.apply(run, x).classes is fl.apply(merged, x).classes is None
    assert [own.measure for own in merged.graphs[-1].judgements] == ["same responses"]


def test_the_kind_of_an_output_is_read_from_the_run_and_not_decided_again(tmp_path, random):
    b = Builder((6,))
    logits = b.dense(b.relu(b.dense("x", "a", 6, 8)), "b", 8, 3)
    run = fl.import_weights(b.saved(tmp_path / "m.onnx", b.op("ArgMax", logits, axis=1), logits))
    x = random.normal(size=(5, 6))
    assert fl.apply(run, x).probabilities.shape == (5, 3)
    (stage,) = run.graphs
    stage = replace(stage, signature=replace(stage.signature, kind="values"))
    run = reopened(replace(run, graphs=(stage,)), tmp_path)
    assert fl.apply(fl.finish(fl.merge(run, None, {"a": fl.Cut(keep=4)})), x).classes is None


def test_keras_and_tflite_files_are_told_how_to_become_onnx(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["model_config"] = "{}"
        file["model_weights/dense/kernel"] = np.ones((30, 9))
    with h5py.File(tmp_path / "a.weights.h5", "w") as file:
        file["layers/dense/vars/0"] = np.ones((30, 9))
        file.create_group("vars")
    with zipfile.ZipFile(tmp_path / "a.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.write(tmp_path / "a.weights.h5", "model.weights.h5")
    (tmp_path / "a.tflite").write_bytes(b"\x1c\0\0\0TFL3" + bytes(40))
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "saved_model.pb").write_bytes(b"\x08\x01")
    for name in ("a.h5", "a.weights.h5", "a.keras", "a.tflite", "saved"):
        for opening in (fl.load_data, fl.import_weights):
            with pytest.raises(fl.FieldlabError, match=r"ONNX's format\..*model\.onnx"):
                opening(tmp_path / name)
