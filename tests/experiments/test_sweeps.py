import csv
import json
import re
import shlex
import shutil
import statistics
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fieldlab as fl
from fieldlab.experiments import trials as trials_module
from fieldlab.experiments.curves import sweep_figure
from fieldlab.experiments.trials import TrainingTrial
from fieldlab_app.cli import cli
from fieldlab_app.cli.sweeping import command_for

QUICK = {"hidden": 8, "iterations": 3, "seeds": 1}
RELEASED = Path(__file__).with_name("saved-by-0.3.0.sweep")


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch, digits):
    monkeypatch.chdir(tmp_path)
    np.savez("own.npz", x=digits.train.rows[:120], y=digits.train.labels[:120])


@pytest.fixture
def ran(monkeypatch):
    trials, run = [], TrainingTrial.run
    monkeypatch.setattr(TrainingTrial, "run", lambda self: trials.append(self) or run(self))
    return trials


def command(line):
    return CliRunner().invoke(cli, shlex.split(line))


def ask(line):
    result = command(f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_each_row_is_what_the_commands_themselves_give():
    found = ask("sweep own.npz -o out --vary hidden=8,12 --vary keep=4,6 --seeds 2 --decay 0.001")
    with Path("out/results.csv").open(encoding="utf-8") as file:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    assert rows == found["rows"]
    assert len({(row["hidden"], row["keep"], row["seed"]) for row in rows}) == found["trials"] == 8
    ask("train own.npz -o a.fieldlab --hidden 12 --seed 1 --decay 0.001")
    merged = ask("merge a.fieldlab -o b.fieldlab --keep 6")
    at_once = ask("merge a.fieldlab -o b.fieldlab --keep 6 --iterations 0")
    for name in ("test_error", "train_error", "filters", "parameters", "objective"):
        assert rows[-1][name] == merged[name]
    assert rows[-1]["test_error_at_once"] == at_once["test_error"]

    sweep = fl.open_sweep("out/results.sweep")
    assert sweep.rows == rows
    line = sweep_figure(sweep, against="filters").chart.series[1]
    errors = [row["test_error"] for row in rows if (row["hidden"], row["keep"]) == (12, 6)]
    assert (line.name, line.x) == ("Filters 12", [4, 6])
    assert (line.y[1], line.spread[1]) == (statistics.fmean(errors), statistics.stdev(errors))
    fl.save_sweep_figure(sweep, "again.svg", against="filters")
    assert Path("again.svg").read_bytes() == Path("out/against-filters.svg").read_bytes()


def test_a_sweep_resumes_but_never_on_a_file_that_has_changed(ran, digits):
    def sweep(values):
        return fl.sweep("own.npz", {"decay": values}, "out", **QUICK)

    next(result for result in sweep([1e-3, 2e-3]) if result.rows)
    assert fl.open_sweep("out/results.sweep").progress == (1, 2)
    before = fl.finish(sweep([1e-3, 2e-3, 3e-3]))
    assert [trial.settings.decay for trial in ran] == [1e-3, 2e-3, 3e-3]
    np.savez("own.npz", x=digits.train.rows[120:240], y=digits.train.labels[120:240])
    after = fl.finish(sweep([1e-3, 2e-3, 3e-3]))
    assert len(ran) == 6
    assert "own.npz has changed" in after.notes[0]
    assert after.rows[0]["test_error"] != before.rows[0]["test_error"]


def test_any_change_to_the_code_outdates_the_kept_trials(ran, monkeypatch, request, tmp_path):
    def trials_run():
        trials_module.code_fingerprint.cache_clear()
        ran.clear()
        fl.finish(fl.sweep("own.npz", {"decay": [1e-3]}, "out", **QUICK))
        return len(ran)

    request.addfinalizer(trials_module.code_fingerprint.cache_clear)
    assert (trials_run(), trials_run()) == (1, 0)
    sources = shutil.ignore_patterns("__pycache__")
    engine = shutil.copytree(trials_module.ENGINE, tmp_path / "engine", ignore=sources)
    monkeypatch.setattr(trials_module, "ENGINE", engine)
    assert trials_run() == 0  # the same code in another place
    with (engine / "nn/lbfgs.py").open("a") as file:
        file.write("CURVATURE = 0.5")
    assert (trials_run(), trials_run()) == (1, 0)

    shutil.rmtree(engine)  # a bundle has only its program
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "program"))
    for build in ("one", "another"):
        Path(sys.executable).write_text(build)
        assert (trials_run(), trials_run()) == (1, 0)


def test_a_released_sweep_opens_whole_and_is_drawn_without_running_a_trial(ran):
    with zipfile.ZipFile(RELEASED) as file:
        rows = list(json.loads(file.read("fieldlab.json"))["sweep"]["found"].values())
    assert len(rows) == 22
    assert fl.open_sweep(RELEASED).rows == rows
    assert ask(f"sweep '{RELEASED.as_posix()}' -o out")["rows"] == rows
    assert not ran


def test_a_released_sweep_stays_in_its_folder_until_all_of_it_is_made_again():
    Path("out").mkdir()
    saved = Path(shutil.copy(RELEASED, "out/results.sweep"))
    data = fl.load_data("mfeat", fl.ReadOptions(samples=200))
    settings = {"seeds": 2, "rivals": True, "hidden": 10, "iterations": 4}
    for result in fl.sweep(data, {"keep": [None, 4, 6]}, "out", **settings):
        assert (saved.read_bytes() == RELEASED.read_bytes()) == (len(result.rows) < 22)
    assert "Fieldlab has changed" in result.notes[0]
    errors = [row["test_error"] for row in fl.open_sweep(RELEASED).rows]
    assert [row["test_error"] for row in result.rows] == pytest.approx(errors, rel=0.02)


def test_rivals_retrain_as_the_paper_prints_it_beside_the_default_merge(digits, trained):
    rows = fl.finish(fl.sweep(digits, {"keep": [15]}, seeds=1, hidden=40, rivals=True)).rows
    rivalled = fl.finish(fl.rival(fl.finish(fl.merge(trained, digits, fl.Cut(keep=15))), digits))
    errors = {row["way"]: row["test_error"] for row in rows}
    assert errors["clustering"] == rivalled.as_printed[-1].scores.test_error
    assert errors["default merge"] == rivalled.stages[-1].scores.test_error < errors["clustering"]
    assert errors["from scratch"] == rivalled.rival.scores.test_error
    assert (len(set(errors.values())), {row["filters"] for row in rows}) == (5, {15})


def test_growth_and_classifiers_are_swept_too(digits, tiny_growth, grown):
    fixed = {name: value for name, value in vars(tiny_growth).items() if name != "threshold"}
    (row,) = fl.finish(fl.sweep(digits, {"threshold": [0.72]}, seeds=1, **fixed)).rows
    assert row["layers_2"] == grown.network.sizes[1]
    assert row["test_error"] == grown.stages[-1].scores.test_error
    short = {"iterations": 2, "finetune_iterations": 2, "softmax_iterations": 5}
    sweep = fl.finish(fl.sweep(digits, {"layers": [(8, 4), (6,)]}, seeds=1, **short))
    assert [(row["layers"], row["layers_1"]) for row in sweep.rows] == [("8x4", 8), ("6", 6)]
    figure = sweep_figure(sweep)
    assert (figure.chart.y_title, list(figure.ticks.values())) == ("Test accuracy", ["8x4", "6"])


def test_a_setting_never_hides_the_figure_of_its_name_and_every_point_has_a_row():
    vary = {"objective": ["members", "paper"], "keep": [None, 3]}
    rows = fl.finish(fl.sweep("own.npz", vary, **QUICK)).rows
    assert [(row["objective"], row["filters"]) for row in rows] == [
        ("members", 8),
        ("members", 3),
        ("paper", 8),
        ("paper", 3),
    ]
    assert rows[1]["objective_reached"] != rows[3]["objective_reached"]


def test_a_trial_that_fails_costs_no_other_and_is_tried_again(ran):
    for _ in range(2):
        sweep = fl.finish(fl.sweep("own.npz", {"flops": [0.01, 0.5]}, "out", **QUICK))
    assert [trial.arguments[0].flops for trial in ran] == [0.01, 0.5, 0.01]
    assert sweep.rows[1]["filters"] == 4
    assert "1 of the trials failed" in sweep.remarks[0]
    with pytest.raises(fl.FieldlabError, match="cannot bring"):
        fl.finish(fl.sweep("own.npz", {"flops": [0.01]}, "other", **QUICK))
    assert not Path("other/results.sweep").exists()


def test_the_copied_command_and_the_saved_file_both_repeat_a_sweep(ran, monkeypatch):
    monkeypatch.setattr("fieldlab.experiments.sweep_figures.write_figures", lambda *_: [])
    data = fl.load_data("own.npz", fl.ReadOptions(samples=60, invert=True))
    vary = {"tau": [-0.2, 0.0], "outgoing": ["sum"]}
    sweep = fl.finish(fl.sweep(data, vary, "sweep", retraining=0, model="ncae", **QUICK))
    line = command_for(sweep.plan, data.source.location, data.source.options)
    assert ask(line.removeprefix("fieldlab ").replace("\\", "/"))["rows"] == sweep.rows
    assert ask("sweep sweep/results.sweep -o elsewhere")["rows"] == sweep.rows
    assert len(ran) == 2


def test_a_cluster_gives_the_same_rows_and_refuses_a_changed_file(digits):
    from distributed import LocalCluster

    def errors(data, **where):
        sweep = fl.sweep(data, {"keep": [3, 5]}, **QUICK, **where)
        return [row["test_error"] for row in fl.finish(sweep).rows]

    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        for data in ("own.npz", fl.from_arrays(digits.train.rows[:50])):
            assert errors(data, cluster=cluster.scheduler_address) == errors(data)
        stale = fl.load_data("own.npz", fl.ReadOptions(samples=50))
        np.savez("own.npz", x=digits.train.rows[120:240], y=digits.train.labels[120:240])
        with pytest.raises(fl.FieldlabError, match="has changed"):
            errors(stale, cluster=cluster.scheduler_address)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("", "Say what to vary"),
        ("--vary hidden", "NAME=V,V"),
        ("--vary hidden=", "Give the values"),
        ("--vary hiden=4", "Did you mean hidden"),
        ("--vary hidden=4,many", "whole number"),
        ("--vary tau=7", "from -1 to 1"),
        ("--vary hidden=4 --hidden 5", "both varied"),
        ("--vary hidden=4 --vary threshold=0.5", "No one of"),
        ("--vary samples=10,20", "one data set"),
        ("--vary negative-l2=0.1,0.2", "no effect unless model"),
        ("--vary measure=ngc,cosine", "needs a merge"),
        ("--vary tau=0.5 --keep 3", "one way to merge"),
        ("--vary hidden=4 --rivals", "Rivals are for"),
        ("--vary tau=0.5 --rivals --objective members", "must be paper"),
        ("--vary hidden=1,2,3,4,5,6,7 --vary history=1,2,3 --seeds 100", "limit is 2,000"),
    ],
)
def test_a_senseless_sweep_is_refused_before_any_work(flags, complaint):
    result = command(f"sweep own.npz -o out {flags}")
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert complaint in result.output


def test_a_sweep_never_writes_over_its_data(random):
    np.savetxt("results.csv", random.random((30, 4)), delimiter=",")
    before = Path("results.csv").read_bytes()
    assert "is an input" in command("sweep results.csv -o . --vary hidden=2").output
    assert Path("results.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('{"format": 1', '{"format": 2', "newer Fieldlab"),
        ('"vary": {"decay"', '"vary": {"colours"', "no setting"),
        ('{"decay": 0.001,', "{", "lacks its settings"),
        ('"filters": 8,', "", "lacks its figures"),
        ('"found"', '"lost"', "damaged"),
    ],
)
def test_a_damaged_sweep_is_explained(old, new, complaint):
    fl.save_sweep(fl.finish(fl.sweep("own.npz", {"decay": [1e-3]}, **QUICK)), "a.sweep")
    with zipfile.ZipFile("a.sweep") as file:
        text = file.read("fieldlab.json").decode()
    with zipfile.ZipFile("a.sweep", "w") as file:
        file.writestr("fieldlab.json", text.replace(old, new))
    with pytest.raises(fl.FieldlabError, match=complaint):
        fl.open_sweep("a.sweep")


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/sweeps.md").read_text("utf-8")
    (block,) = re.findall(r"```python\n(.*?)```", page, re.S)
    names = {}
    exec(block, names)
    assert len(names["result"].rows) == 6
    assert Path("decay.pdf").read_bytes().startswith(b"%PDF")
