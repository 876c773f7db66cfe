"""With a network that was trained elsewhere, every option is honoured or refused."""

import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fieldlab as fl
from fieldlab.core.errors import flag_name
from fieldlab_app.cli import cli
from fieldlab_app.cli.replay import as_flags, commands_for
from fieldlab_assets import EXAMPLES

CNN = EXAMPLES / "cnn.onnx"
CHAIN = {"activation": "relu"}
MERGING = {
    "measure": "cosine",
    "outgoing": "mean",
    "iterations": 3,
    "ridge": 10.0,
    "scan_start": 0.5,
    "scan_step": 0.2,
    "scan_iterations": 2,
    "scan_tolerance": 0.5,
    "objective": "paper",
    "rule": "chosen",
}
IMPORTING = {
    "mean": (0.3,),
    "std": (2.0,),
    "bgr": True,
    "classes": "names.txt",
    "names": "names.txt",
    "input": "input=1",
    "judge": "values",
    "layer": "b",
    "activation": "tanh",
    "last_activation": "linear",
    "filter_shape": (14, 56),
}
SHAPING = {
    "shape": (14, 56),
    "size": 12,
    "crop": 0.5,
    "fit": "letterbox",
    "colour": True,
    "patch": 8,
    "whiten": True,
    "invert": True,
    "scale": "columns",
    "orientation": "columns",
    "channels": "first",
    "pages": "bands",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", lambda graphs: [1.0, 1.0])
    shapes = {"a.weight": (12, 784), "a.bias": 12, "b.weight": (10, 12), "b.bias": 10}
    weights = {name: random.normal(0, 0.1, shape) for name, shape in shapes.items()}
    weights["a.weight"] += random.normal(0, 0.1, (12, 1))
    np.savez("w.npz", **weights)
    np.save("x.npy", random.integers(0, 256, (30, 28, 28), np.uint8))
    (tmp_path / "names.txt").write_text("\n".join("abcdefghij"))
    (tmp_path / "pictures").mkdir()
    for number, pixels in enumerate(random.integers(0, 256, (5, 30, 44, 3), np.uint8)):
        Image.fromarray(pixels).save(f"pictures/{number}.png")


def command(*words):
    return CliRunner().invoke(cli, list(map(str, words)))


def imported(kind, data, settings=None, options=None):
    usual = CHAIN if kind == "chain" else {"layer": "a"} if kind == "layer" else {}
    settings = fl.ImportSettings(**usual | (settings or {}))
    path = CNN if kind == "onnx" else "w.npz"
    return fl.import_weights(path, data, settings, fl.ReadOptions(**options or {}))


def outcome(run, data):
    """Return all that a user could see of a run, for telling whether an option changed it."""
    if not run.method.knows_activations:
        return run.shape, run.network.vector().tobytes()
    answers = fl.apply(run, data or np.linspace(0, 1, 784).reshape(1, *run.shape))
    return (
        run.shape,
        run.shown_names,
        [(name, a.tobytes()) for name, a in answers.columns().items()],
    )


def require_effect(name, usual, attempt):
    try:
        found = attempt()
    except fl.FieldlabError:
        return
    assert found != usual, f"{flag_name(name)} was ignored"


def test_every_setting_is_tried():
    assert MERGING.keys() == fl.MergeSettings.specs().keys()
    assert IMPORTING.keys() == fl.ImportSettings.specs().keys()


KINDS = [("onnx", "x.npy"), ("onnx", None), ("chain", "x.npy"), ("chain", None), ("layer", None)]


@pytest.mark.parametrize(("kind", "data"), KINDS)
def test_a_merge_setting_changes_the_result_or_is_refused(kind, data):
    run, dataset = fl.with_data(imported(kind, data))
    fl.save_run(run, "a.fieldlab")
    layer, cut = ("conv2", fl.Cut(keep=5)) if run.graphs else (0, fl.Cut(keep=5))
    usual = {"outgoing": "sum"} if data is None else {}
    usual |= {"rule": "centroids"}

    def merged(changed):
        settings = fl.MergeSettings(**usual | changed)
        return outcome(fl.finish(fl.merge(run, dataset, {layer: cut}, settings)), data)

    before = merged({})
    for name, value in MERGING.items():
        require_effect(name, before, lambda: merged({name: value}))  # noqa: B023
    for flags in (["--scan-start", 0.1], ["--objective", "members"], ["--stop-after", 1]):
        result = command("merge", "a.fieldlab", "--tau", 0.5, *flags, "-o", "b.fieldlab")
        assert f"{flags[0]} cannot be used here" in result.output
    with pytest.raises(fl.FieldlabError, match="--scan-step cannot be used"):
        fl.merge_to(run, dataset, 0.8, settings=fl.MergeSettings(scan_step=0.2))
    with pytest.raises(fl.FieldlabError, match="--objective cannot be used"):
        fl.merge_by_hand(run, dataset, [0, 1], settings=fl.MergeSettings(objective="paper"))
    with pytest.raises(fl.FieldlabError, match="--objective cannot be used"):
        fl.auto_merge(run, dataset, fl.MergeSettings(objective="paper"))


@pytest.mark.parametrize(("kind", "data"), KINDS)
def test_an_import_setting_changes_the_result_or_is_refused(kind, data):
    before = outcome(imported(kind, data), data)
    for name, value in IMPORTING.items():
        require_effect(name, before, lambda: outcome(imported(kind, data, {name: value}), data))  # noqa: B023


@pytest.mark.parametrize("data", ["pictures", "x.npy", None])
@pytest.mark.parametrize("kind", ["onnx", "chain"])
def test_a_reading_option_changes_the_result_or_is_refused(kind, data):
    before = outcome(imported(kind, data), data)
    for name, value in SHAPING.items():
        require_effect(name, before, lambda: outcome(imported(kind, data, {}, {name: value}), data))  # noqa: B023


def test_options_that_say_what_happens_anyway_are_accepted():
    flags = as_flags({"size": 28, "shape": (28, 28), "fit": "trim"})
    assert command("import", CNN, "--data", "pictures", *flags, "-o", "a.fieldlab").exit_code == 0
    flags = as_flags({"measure": "ngc", "outgoing": "refit", "iterations": 0})
    assert command("merge", "a.fieldlab", "--tau", 0.5, *flags, "-o", "b.fieldlab").exit_code == 0


@pytest.mark.parametrize(
    "line",
    [
        "import w.npz --samples 9 -o b.fieldlab",
        "import w.npz --data x.npy --layer a -o b.fieldlab",
        "export a.fieldlab a.onnx --layer 1",
        "export a.fieldlab a.onnx --figure clusters",
        "export a.fieldlab a.csv --width 80",
        "export a.fieldlab a.png --tau 0.7",
        "export a.fieldlab a.png --layer 2 --figure layers",
        "export a.fieldlab a.onnx --data x.npy",
        "merge a.fieldlab --ridge 0.001 --tau 0.5 -o b.fieldlab",
    ],
)
def test_a_flag_without_effect_is_named(line):
    fl.save_run(imported("onnx", None), "a.fieldlab")
    result = command(*line.split())
    flag = next(word for word in line.split() if word.startswith("--"))
    assert (result.exit_code, result.output.split()[:2]) == (1, ["Error:", flag])


def test_the_commands_of_a_run_leave_out_what_would_be_refused(trained, digits):
    settings = fl.MergeSettings(scan_step=0.2, outgoing="sum", ridge=1.0, iterations=0)
    lines = commands_for(fl.finish(fl.merge(trained, digits, fl.Cut(0.5), settings)))
    flags = [word for word in shlex.split(lines.partition(" merge ")[2]) if word[:2] == "--"]
    assert flags == ["--tau", "--outgoing", "--iterations"]
