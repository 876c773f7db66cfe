import csv
import ctypes
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.data.catalog import CATALOG
from fieldlab.experiments import growth_paper, merging_paper, paper_trials, trials as sweeping
from fieldlab.experiments.report import write_report
from fieldlab.experiments.reproduce import EXPERIMENTS, named, trials_of
from fieldlab.experiments.rows import Outcome, Spread, summarise
from fieldlab.experiments.trials import TrainingTrial, TrialData
from fieldlab.nn.network import forward_all

WAYS = ("clustering", "random", "smallest norm", "from scratch")
UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


@pytest.fixture
def data(digits):
    return TrialData(digits.source, digits)


@pytest.fixture
def trials(data):
    def first(count):
        each = [fl.TrainSettings(hidden=40, seed=seed) for seed in range(count)]
        arguments = ([fl.Cut(keep=20)], WAYS)
        return [TrainingTrial(paper_trials.merge_at_cuts, data, own, arguments) for own in each]

    return first


def test_every_table_and_figure_is_declared(data):
    assert (
        len({experiment.question for experiment in EXPERIMENTS.values()}) == len(EXPERIMENTS) == 31
    )
    assert named("table2") == ["merging-table-2", "growth-table-2"]
    places = dict.fromkeys(CATALOG, data)
    assert all(
        trials_of(name, fl.ReproduceSettings(scale), places)
        for name in EXPERIMENTS
        for scale in ("quick", "full")
    )
    full = trials_of("merging-table-2", fl.ReproduceSettings("full"), places)
    assert (len(full), {t.settings.layers for t in full}) == (70, {(200, 20)})


@pytest.mark.parametrize(("scale", "samples"), [("quick", 2000), ("full", None)])
def test_only_the_quick_scale_leaves_samples_out(scale, samples, tmp_path):
    def executor(waiting):
        assert {trial.data.source.options.samples for trial in waiting} == {samples}
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fl.finish(fl.reproduce("merging-figure-8", tmp_path, fl.ReproduceSettings(scale), executor))


def test_a_stopped_sweep_resumes_without_repeating_a_trial(trials, tmp_path):
    for state in sweeping.run_trials(trials(3), tmp_path):
        if state.progress[0] == 2:
            break
    asked = []

    def spy(waiting):
        asked.extend(waiting)
        return sweeping.local(waiting)

    resumed = fl.finish(sweeping.run_trials(trials(3), tmp_path, spy))
    assert [trial.key for trial in asked] == [trials(3)[2].key]
    assert resumed.rows == fl.finish(sweeping.run_trials(trials(3))).rows
    assert {key: s.values for key, s in summarise(resumed.rows, ["way"], "filters").items()} == {
        (way,): (20,) * 3 for way in WAYS
    }


@pytest.mark.skipif(UNDER_WINE, reason="Dask waits for ever for a clock as coarse as Windows' own")
def test_a_cluster_that_loses_a_worker_gives_the_same_rows(trials):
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


def test_the_papers_trials_merge_as_algorithm_1_is_printed(data, monkeypatch):
    from fieldlab.autoencoders import fitting

    stages, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda stage, *r: stages.append(stage) or fit(stage, *r))
    monkeypatch.setattr("fieldlab.experiments.paper_trials.MAP_SAMPLES", 30)
    places = dict.fromkeys(CATALOG, data)
    kinds = set()
    for name in merging_paper.EXPERIMENTS:
        for trial in trials_of(name, fl.ReproduceSettings(seeds=1), places):
            settings = replace(trial.settings, iterations=1)
            if trial.procedure is paper_trials.score_classifier:
                short = {"softmax_iterations": 1, "finetune_iterations": 1}
                cut = {"tau": settings.tau and (-0.1,), "keep": settings.keep and (3,)}
                trial = replace(trial, settings=replace(settings, layers=(6, 5), **short, **cut))
                kind = trial.procedure, settings.tau is None, settings.keep is None
            else:
                small_cuts = [[fl.Cut(keep=3)] for _ in trial.arguments[:1]]
                arguments = (*small_cuts, *trial.arguments[1:])
                trial = replace(trial, settings=replace(settings, hidden=6), arguments=arguments)
                kind = trial.procedure, arguments[1:2]
            if kind not in kinds:
                kinds.add(kind)
                list(trial.run())
    merges = [stage for stage in stages if stage.kind == "merge"]
    assert len({kind[0] for kind in kinds}) == 4
    assert len(merges) >= 5
    assert {(stage.merging.objective, stage.members) for stage in merges} == {("paper", None)}


def test_a_trials_error_is_that_of_algorithm_1_and_not_of_the_default_merge(data, digits, trained):
    cut = fl.Cut(0.2)
    (row,) = paper_trials.merge_at_cuts(data, fl.TrainSettings(hidden=40), [cut], ["clustering"])
    printed = fl.finish(fl.offline_feature_extraction(digits, fl.TrainSettings(hidden=40), 0.2))
    default = fl.finish(fl.merge(trained, digits, cut))
    assert row["test error"] == printed.stages[-1].scores.test_error
    assert row["test error"] != default.stages[-1].scores.test_error


def test_each_map_is_made_afresh(data, digits, trained, monkeypatch):
    from fieldlab.figures.tsne import tsne

    monkeypatch.setattr("fieldlab.experiments.paper_trials.MAP_SAMPLES", 60)
    cut = fl.Cut(keep=20)
    *_, row, picture = paper_trials.map_codes(data, fl.TrainSettings(hidden=40), [cut])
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
