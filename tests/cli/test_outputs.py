"""No command replaces an input, a read-only file or other results, and each says so at once."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fieldlab as fl
from fieldlab.experiments.reproduce import EXPERIMENTS
from fieldlab.experiments.rows import Outcome
from fieldlab_app.cli import cli

SWEEP = "sweep own.npz -o out --iterations 2 --hidden 6 --seeds 2 --vary keep=3,4"
QUICK = {"hidden": 6, "iterations": 2, "seeds": 1}
FIGURES = [f"{a}.{b}" for a in ("figure", "against-filters") for b in ("pdf", "svg", "png")]


def command(line):
    return CliRunner().invoke(cli, shlex.split(line))


@pytest.fixture(scope="module")
def earlier_work(tmp_path_factory, digits):
    """Return a folder with two sets of data, a run, its weights and a finished sweep."""
    folder = tmp_path_factory.mktemp("work")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        np.savez("own.npz", x=digits.train.rows[:60])
        np.savez("other.npz", x=digits.train.rows[60:120])
        train = "train own.npz --hidden 6 --iterations 2 -o a.fieldlab"
        for line in (train, "export a.fieldlab w.npz", SWEEP):
            assert command(line).exit_code == 0
    return folder


@pytest.fixture(autouse=True)
def work(earlier_work, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(earlier_work, tmp_path / "work"))


@pytest.fixture
def refusal(monkeypatch):
    """Return a function that gives a line's complaint, if it did no work and changed no file."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def complaint(line):
        before = files()
        with monkeypatch.context() as patch:
            for name in (
                "fieldlab_app.cli.learning.carry_out",
                "fieldlab.importing.models.import_with_data",
                "fieldlab.applying.apply",
                "fieldlab.exporting.formats.export",
                "fieldlab_app.lessons.marks.read_marks",
                "fieldlab.experiments.sweep.run_trials",
                "fieldlab.experiments.reproduce.run_trials",
            ):
                patch.setattr(name, lambda *_: 1 / 0)
            result = command(line)
        assert (result.exit_code, files()) == (1, before)
        assert "ZeroDivisionError" not in result.output, "the work had begun"
        return result.output

    return complaint


@pytest.mark.parametrize(
    "line",
    [
        "merge a.fieldlab --keep 3 -o a.fieldlab",
        "merge a.fieldlab --keep 3 -o out/../a.fieldlab",
        "merge a.fieldlab --keep 3 -o linked.fieldlab",
        "retrain a.fieldlab -o a.fieldlab",
        "import a.fieldlab -o a.fieldlab",
        "import w.npz --classes a.fieldlab -o a.fieldlab",
        "train a.fieldlab -o a.fieldlab",
        "grow a.fieldlab -o a.fieldlab",
        "classify a.fieldlab -o a.fieldlab",
        "apply a.fieldlab other.npz -o other.npz",
        "export a.fieldlab a.fieldlab",
        "export a.fieldlab own.npz --data own.npz",
        "reproduce merging-table-2 -o out --data mnist=out/results.csv",
    ],
)
def test_no_command_writes_over_its_input(line, refusal):
    Path("linked.fieldlab").hardlink_to("a.fieldlab")
    assert "is an input" in refusal(line)


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("train own.npz -o b.fieldlab", "b.fieldlab"),
        ("merge a.fieldlab --keep 3 -o b.fieldlab", "b.fieldlab"),
        ("import w.npz -o b.fieldlab", "b.fieldlab"),
        ("apply a.fieldlab own.npz -o b.csv", "b.csv"),
        ("export a.fieldlab b.onnx", "b.onnx"),
        ("marks out -o b.csv", "b.csv"),
        ("reproduce merging-table-2 -o .", "report.html"),
        *((SWEEP, f"out/{name}") for name in ("results.csv", "results.sweep", "figure.png")),
    ],
)
def test_no_command_replaces_a_read_only_file(line, file, refusal):
    Path(file).touch()
    Path(file).chmod(0o444)
    assert "read-only" in refusal(line)


@pytest.mark.parametrize("name", ["results.csv", "results.sweep", *FIGURES])
@pytest.mark.parametrize("folder", ["out", "."])
def test_a_sweep_leaves_an_unrelated_file_alone(name, folder, refusal):
    Path(folder, name).write_bytes(b"seed,yield\n1,\xff\n")
    assert name in refusal(f"{SWEEP} -o {folder}")


@pytest.mark.parametrize(("old", "new"), [("seed", "my notes,seed"), ("\n", "\n1\n")])
def test_a_sweep_leaves_a_table_that_was_added_to(old, new, refusal):
    table = Path("out/results.csv")
    table.write_text(table.read_text().replace(old, new, 1))
    assert "results.csv is already there" in refusal(SWEEP)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("own.npz", "other.npz"),
        ("own.npz", "own.npz --samples 30"),
        ("keep=3,4", "keep=3,5"),
        ("keep=3,4", "decay=0.1,0.2"),
        ("--seeds 2", "--seeds 1"),
        ("--hidden 6", "--hidden 7"),
    ],
)
def test_a_sweep_leaves_another_sweep_alone(old, new, refusal):
    assert "holds another sweep" in refusal(SWEEP.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "trials"),
    [
        ("keep=3,4", "keep=2,3,4", 6),
        ("--seeds 2", "--seeds 3", 6),
        ("--hidden 6", "--vary hidden=6,7", 8),
        ("--seeds 2", "--seeds 2 --rivals", 20),
    ],
)
def test_a_sweep_may_grow_even_after_an_update(old, new, trials, monkeypatch):
    monkeypatch.setattr("fieldlab.experiments.trials.code_fingerprint", lambda: "updated")
    monkeypatch.setattr("fieldlab.experiments.sweep_figures.write_figures", lambda *_: [])
    assert command(SWEEP.replace(old, new)).exit_code == 0
    assert len(fl.open_sweep("out/results.sweep").rows) == trials


def test_a_value_that_was_never_tried_may_be_taken_back():
    next(state for state in fl.sweep("own.npz", {"keep": [3, 4]}, "new", **QUICK) if state.rows)
    assert len(fl.finish(fl.sweep("own.npz", {"keep": [3, 5]}, "new", **QUICK)).rows) == 2


def test_of_two_sweeps_that_start_together_the_slower_is_refused():
    slower = fl.sweep("own.npz", {"keep": [3]}, "new", **QUICK)
    next(slower)
    faster = fl.finish(fl.sweep("own.npz", {"keep": [4]}, "new", **QUICK))
    with pytest.raises(fl.FieldlabError, match="holds another sweep"):
        fl.finish(slower)
    assert fl.open_sweep("new/results.sweep").rows == faster.rows


@pytest.mark.parametrize("name", ["results.csv", "report.html"])
def test_a_report_leaves_an_unrelated_file_alone(name, refusal):
    Path(name).write_text("mine")
    assert f"{name} is already there" in refusal("reproduce merging-table-2 -o .")


def test_a_report_is_replaced_only_by_one_that_holds_all_of_it(refusal):
    name = "growth-table-4"  # of bundled data, so nothing is downloaded
    row = dict.fromkeys((*EXPERIMENTS[name].by, *EXPERIMENTS[name].measures), 1.0)

    def at_once(trials):
        return ((trial, Outcome((row,), seconds=0)) for trial in trials)

    for seeds in (2, 2, 3):
        fl.finish(fl.reproduce(name, "report", fl.ReproduceSettings(seeds=seeds), at_once))
    for other in ("merging-table-2", f"{name} --scale full", f"{name} --optimizer paper"):
        assert "another report" in refusal(f"reproduce {other} --seeds 3 -o report")
    assert "another report" in refusal(f"reproduce {name} --seeds 2 -o report")
    assert "results.csv is already there" in refusal(f"reproduce {name} -o out")
    assert "results.csv is already there" in refusal(f"{SWEEP} -o report")
