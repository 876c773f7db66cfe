import csv
import ctypes
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.data.catalog import CATALOG
from fieldlab.experiments import growth_paper, merging_paper, sweep as sweeping
from fieldlab.experiments.report import write_report
from fieldlab.experiments.reproduce import EXPERIMENTS, named, trials_of
from fieldlab.experiments.rows import Outcome, Spread, summarise
from fieldlab.experiments.trials import AutoTrial, ClassifyTrial, MapTrial, MergeTrial
from fieldlab.nn.network import forward_all

WAYS = ("clustering", "random", "smallest norm", "from scratch")
UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


def trials(count, hidden=40):
    options = fl.ReadOptions(samples=400)
    return [
        MergeTrial(
            "mfeat", options, fl.TrainSettings(hidden=hidden, seed=seed), (fl.Cut(keep=20),), WAYS
        )
        for seed in range(count)
    ]


def test_every_table_and_figure_is_declared():
    assert (
        len({experiment.question for experiment in EXPERIMENTS.values()}) == len(EXPERIMENTS) == 31
    )
    assert named("table2") == ["merging-table-2", "growth-table-2"]
    places = {name: name for name in CATALOG}
    assert all(
        trials_of(name, fl.ReproduceSettings(scale), places)
        for name in EXPERIMENTS
        for scale in ("quick", "full")
    )
    full = trials_of("merging-table-2", fl.ReproduceSettings("full"), places)
    assert (len(full), {t.settings.layers for t in full}, {t.options.samples for t in full}) == (
        70,
        {(200, 20)},
        {None},
    )


def test_a_stopped_sweep_resumes_without_repeating_a_trial(tmp_path):
    for state in sweeping.run_trials(trials(3), tmp_path):
        if state.progress[0] == 2:
            break
    asked = []

    def spy(waiting):
        asked.extend(waiting)
        return sweeping.local(waiting)

    resumed = fl.finish(sweeping.run_trials(trials(3), tmp_path, spy))
    assert asked == trials(3)[2:]
    assert resumed.rows == fl.finish(sweeping.run_trials(trials(3))).rows
    assert {key: s.values for key, s in summarise(resumed.rows, ["way"], "filters").items()} == {
        (way,): (20,) * 3 for way in WAYS
    }


@pytest.mark.skipif(UNDER_WINE, reason="Dask waits for ever for a clock as coarse as Windows' own")
def test_a_cluster_that_loses_a_worker_gives_the_same_rows():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, processes=True
    ) as cluster:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host=127.0.0.1",
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
        ]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            for state in sweeping.run_trials(
                trials(8), executor=sweeping.on_dask(cluster.scheduler_address)
            ):
                if state.progress[0] == 1:
                    assert all(worker.processing for worker in cluster.scheduler.workers.values())
                    workers[0].kill()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert state.rows == fl.finish(sweeping.run_trials(trials(8))).rows


def test_the_report_sets_ours_beside_the_papers(tmp_path, monkeypatch, tiny_growth):
    monkeypatch.setattr(growth_paper, "QUICK", tiny_growth)
    monkeypatch.setitem(
        CATALOG, "yale", type(CATALOG["yale"])("Yale", "http://127.0.0.1:1/", {"none.mat": None})
    )
    fl.finish(
        fl.reproduce(
            "growth-table-4,merging-figure-8,merging-figure-5",
            tmp_path,
            fl.ReproduceSettings(seeds=2),
        )
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for expected in (
        "<b>reduced</b>",
        "paper 6.8433",
        "paper 125",
        "p = ",
        "Not run. Yale",
        "data:image/png",
    ):
        assert expected in page
    assert 'src="http' not in page
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        line = next(
            r for r in csv.DictReader(file) if (r["row"], r["measure"]) == ("0.65", "test error")
        )
    assert (line["seeds"], line["paper"], line["scale"]) == ("2", "6.8433", "quick (reduced)")
    assert float(line["sd"]) > 0


def test_spreads():
    a, b = Spread((1.0, 2.0, 4.0)), Spread((3.0, 5.0, 9.0, 4.0))
    # By hand: equal variances of 2 on two seeds each give t = 4/√2 with 2 degrees of freedom, for
    # which p = 1 − t/√(t² + 2).
    assert Spread((0.0, 2.0)).p_value(Spread((4.0, 6.0))) == pytest.approx(1 - (8 / 10) ** 0.5)
    # With no variance on one side Welch's test has 1 degree of freedom, where Student's has 2.
    assert Spread((0.0, 2.0)).p_value(Spread((2.0, 2.0))) == pytest.approx(0.5)
    assert a.mean == pytest.approx(7 / 3)
    assert a.sd == pytest.approx((7 / 3) ** 0.5)
    assert (
        Spread((1.0,)).sd,
        Spread((1.0,)).p_value(b),
        Spread((2.0, 2.0)).p_value(Spread((2.0, 2.0))),
    ) == (None, None, None)


def test_the_papers_trials_merge_as_algorithm_1_is_printed(digits, monkeypatch):
    from fieldlab.autoencoders import training

    stages, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda stage, *r: stages.append(stage) or fit(stage, *r))
    monkeypatch.setattr("fieldlab.experiments.trials.MAP_SAMPLES", 30)
    monkeypatch.setattr("fieldlab.experiments.trials.load_data", lambda *_: digits)
    places = {name: name for name in CATALOG}
    kinds = set()
    for name in merging_paper.EXPERIMENTS:
        for trial in trials_of(name, fl.ReproduceSettings(seeds=1), places):
            settings = replace(trial.settings, iterations=1)
            if isinstance(trial, ClassifyTrial):
                short = {"softmax_iterations": 1, "finetune_iterations": 1}
                cut = {"tau": settings.tau and (-0.1,), "keep": settings.keep and (3,)}
                trial = replace(trial, settings=replace(settings, layers=(6, 5), **short, **cut))
                kind = type(trial), settings.tau is None, settings.keep is None
            elif isinstance(trial, AutoTrial):
                trial, kind = replace(trial, settings=replace(settings, hidden=6)), (AutoTrial,)
            else:
                trial = replace(trial, settings=replace(settings, hidden=6), cuts=(fl.Cut(keep=3),))
                kind = type(trial), getattr(trial, "ways", None)
            if kind not in kinds:
                kinds.add(kind)
                list(trial.run())
    merges = [stage for stage in stages if stage.kind == "merge"]
    assert {kind[0] for kind in kinds} == {MergeTrial, AutoTrial, MapTrial, ClassifyTrial}
    assert len(merges) >= 5
    assert {(stage.merging.objective, stage.members) for stage in merges} == {("paper", None)}


def test_a_trials_error_is_that_of_algorithm_1_and_not_of_the_default_merge(digits, trained):
    cut = fl.Cut(0.2)
    (row,) = MergeTrial("mfeat", digits.source.options, fl.TrainSettings(hidden=40), (cut,)).run()
    printed = fl.finish(fl.offline_feature_extraction(digits, fl.TrainSettings(hidden=40), 0.2))
    default = fl.finish(fl.merge(trained, digits, cut))
    assert row["test error"] == printed.stages[-1].scores.test_error
    assert row["test error"] != default.stages[-1].scores.test_error


def test_each_map_is_made_afresh(digits, trained, monkeypatch):
    from fieldlab.figures.tsne import tsne

    monkeypatch.setattr("fieldlab.experiments.trials.MAP_SAMPLES", 60)
    cut = fl.Cut(keep=20)
    trial = MapTrial("mfeat", digits.source.options, fl.TrainSettings(hidden=40), (cut,))
    *_, row, picture = trial.run()
    merged = fl.finish(fl.merge(trained, digits, cut, fl.MergeSettings(objective="paper")))
    codes = forward_all(merged.network.encoder, digits.test.subset(60).rows)
    assert np.array_equal(picture.values, tsne(codes))
    assert row["merged away"] == 20


def test_a_row_that_merges_nothing_is_no_evidence(tmp_path):
    figures = {"SAE": None, "agglo-SAE": 20, "NCAE": None, "agglo-NCAE": 0}
    rows = tuple(
        {"model": model, "merged away": away, "Λa": 0.9 + seed / 100}
        for model, away in figures.items()
        for seed in range(2)
    )
    results = {"merging-table-2": (EXPERIMENTS["merging-table-2"], [Outcome(rows)])}
    write_report(tmp_path, fl.ReproduceSettings(), results, {"mnist": []})
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        found = {r["row"]: (r["merges_nothing"], r["p"]) for r in csv.DictReader(file)}
    assert (found["agglo-SAE"], found["agglo-NCAE"]) == (("False", "1.0"), ("True", ""))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("merges nothing") == 1
    assert "Does merging hurt a small classifier?" in page
