import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fieldlab as fl
from fieldlab_app import system
from fieldlab_app.cli import cli
from fieldlab_app.cli.replay import commands_for
from fieldlab_assets import EXAMPLES

FIELDLAB = [sys.executable, "-m", "fieldlab_app"]
SMALL = "mfeat --samples 300"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ask(line):
    result = CliRunner().invoke(cli, [*shlex.split(line), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_main_job():
    data = ask("data mfeat")
    assert (data["samples"], data["image_shape"], data["classes"]) == (2000, [16, 15], 10)
    assert data["mean"] == pytest.approx(0.5045, abs=1e-4)
    trained = ask(f"train {SMALL} --hidden 30 -o a.fieldlab")
    assert trained["filters"] == 30
    assert trained["train_error"] / 2 < trained["objective"] < trained["test_error"]
    merged = ask("merge a.fieldlab --keep 12 --iterations 0 -o b.fieldlab")
    assert (merged["filters"], merged["iterations"]) == (12, 0)
    assert (
        ask(f"merge a.fieldlab --tau {merged['tau']} --iterations 0 -o b.fieldlab")["test_error"]
        == merged["test_error"]
    )
    assert ask("merge a.fieldlab --auto --rival -o c.fieldlab")["rival"]["layers"][0] <= 30
    ask("export b.fieldlab w.safetensors")
    assert ask(f"import w.safetensors --data {SMALL} -o d.fieldlab")["layers"] == [12]
    assert ask("merge d.fieldlab --tau 1 -o e.fieldlab")["test_error"] == pytest.approx(
        merged["test_error"]
    )
    assert ask("export a.fieldlab t.gif --training")["bytes"] > 10_000


def test_apply_and_no_command_writes_over_an_input(random):
    np.savetxt("data.csv", random.random((30, 3)) * 9, "%.2f", ",", header="a,b,c", comments="")
    Path("new.csv").write_text("C;b;a\n1,5;2;3\n")
    before = {name: Path(name).read_bytes() for name in ("data.csv", "new.csv")}
    assert [c["name"] for c in ask("data data.csv")["preparation"]["columns"]] == ["a", "b", "c"]
    assert "Column b: scaled from" in CliRunner().invoke(cli, ["data", "data.csv"]).stdout
    ask("train data.csv --hidden 2 -o a.fieldlab")
    assert ask("apply a.fieldlab new.csv -o out.csv")["samples"] == 1
    assert Path("out.csv").read_text().split()[0] == '"sample","code_1","code_2","error"'
    ask("export a.fieldlab w.npz")
    ask("import w.npz -o b.fieldlab")
    for line in (
        "export a.fieldlab data.csv",
        "export a.fieldlab ./elsewhere/../data.csv",
        "apply a.fieldlab new.csv -o new.csv",
        "apply a.fieldlab new.csv -o data.csv",
        "export b.fieldlab w.npz",
    ):
        Path("elsewhere").mkdir(exist_ok=True)
        assert "never writes over" in CliRunner().invoke(cli, line.split()).stderr
    assert {name: Path(name).read_bytes() for name in before} == before


def test_a_model_is_merged_by_layer_and_its_commands_repeat_that():
    model = shlex.quote(str(EXAMPLES / "cnn.onnx"))
    ask(f"import {model} --data fashion --samples 200 -o a.fieldlab")
    merged = ask("merge a.fieldlab --layer rest,conv2 --tau 0.4 --keep 9 -o b.fieldlab")
    assert merged["groups"]["conv2"] == 9
    assert merged["groups"]["conv1"] < 32
    for line in re.split(" && |\n", commands_for(fl.open_run("b.fieldlab"))):
        again = ask(line.removeprefix("fieldlab "))
    assert (again["groups"], again["accuracy"]) == (merged["groups"], merged["accuracy"])
    assert ask("export b.fieldlab l.svg --figure layers --width 85")["bytes"] > 5000


def test_grow_classify_and_the_lists():
    grown = ask(
        "grow mfeat --per-class 20,5 --epochs 3 --first-layer 50 --starts 10,5 --step 5 --code 3 "
        "--finetune-epochs 1 -o g.fieldlab"
    )
    assert (grown["layers"][::3]) == ([50, 3])
    assert 0 < grown["distance_correlation"] <= 1
    assert ask("merge g.fieldlab --keep 20 -o h.fieldlab")["layers"][0] == 20
    found = ask(f"classify {SMALL} --layers 30,10 --tau 0.4,1 -o c.fieldlab")
    assert found["layers"][0] < 30
    assert 0.5 < found["accuracy_before"] < found["accuracy_after"] <= 1
    assert len(ask("reproduce")["experiments"]) == 31
    assert [Path(lesson["path"]).is_file() for lesson in ask("lessons")["lessons"]] == [True] * 9


@pytest.mark.skipif(os.name == "nt", reason="splits the line as a POSIX shell does")
def test_copy_as_command_repeats_a_run_to_the_bit(digits):
    stopped = list(fl.train(digits, fl.TrainSettings(hidden=20, model="ncae", seed=5)))[9]
    run = fl.finish(fl.carry_on(stopped, digits, {"sparsity_weight": 1.0}))
    run = fl.finish(
        fl.merge(run, digits, fl.Cut(0.2), fl.MergeSettings(outgoing="sum", iterations=4))
    )
    run = fl.finish(fl.merge_by_hand(run, digits, join=(0, 3), drop=(2,)))
    for line in commands_for(run).split(" && "):
        ask(line.removeprefix("fieldlab "))
    assert np.array_equal(fl.open_run("run.fieldlab").network.vector(), run.network.vector())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train nothing -o a.fieldlab", "no file or folder nothing"),
        ("train mfeat --hidden 0 -o a.fieldlab", "hidden must be"),
        ("train mfeat -o missing/a.fieldlab", "Cannot write"),
        ("train mfeat -o a.txt", "ends in .fieldlab"),
        ("merge ok.fieldlab -o b.fieldlab", "Say how to merge"),
        ("merge ok.fieldlab --tau nan -o b.fieldlab", "tau must be"),
        ("merge ok.fieldlab --keep 5 --layer 3 -o b.fieldlab", "no layer 3"),
        ("export ok.fieldlab b.xyz", "the ending must be"),
        ("classify patches -o a.fieldlab", "has no labels"),
        ("classify mfeat --layers 5,x5y -o a.fieldlab", "layers must be"),
        ("grow mfeat --per-class 500,50 -o a.fieldlab", "fewer than the 500"),
        ("reproduce nothing -o out", "no experiment"),
    ],
)
def test_bad_input_is_one_sentence(trained, line, words):
    fl.save_run(trained, "ok.fieldlab")
    result = CliRunner().invoke(cli, line.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr.splitlines()[-1]
    assert "did not expect" not in result.stderr


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_partial_run(name):
    line = "train fashion --iterations 5000 --optimizer paper -o a.fieldlab --json"
    with subprocess.Popen(
        [*FIELDLAB, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr.readline().startswith("Training")
            process.send_signal(getattr(signal, name))
            figures = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()  # or a failure would leave it training
    assert process.returncode == 130
    assert figures["interrupted"]
    assert fl.open_run("a.fieldlab").stages[0].scores.test_error == figures["test_error"]


@pytest.mark.skipif(sys.platform != "linux", reason="about X11")
def test_without_a_display_it_points_to_the_command_line(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    result = subprocess.run(FIELDLAB, capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (1, system.NO_DISPLAY)
    monkeypatch.setattr(system, "_loads", lambda library: "cursor" not in library)
    monkeypatch.setattr(system.shutil, "which", lambda program: program == "apt-get")
    assert "apt-get install -y libxcb-cursor0\n" in system.advice(system.missing_libraries())


def test_help_and_the_models_load_neither_qt_nor_numba():
    code = (
        "import sys, fieldlab_app.cli, fieldlab_app.state.session; print({'PySide6', 'numba', "
        "'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
