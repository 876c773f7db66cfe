import csv
import ctypes
import subprocess
import sys

import pytest

import fieldlab as fl
from fieldlab.data.catalog import CATALOG
from fieldlab.experiments import growth_paper, sweep as sweeping
from fieldlab.experiments.reproduce import EXPERIMENTS, named, trials_of
from fieldlab.experiments.rows import Spread, summarise
from fieldlab.experiments.trials import MergeTrial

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
    assert len(EXPERIMENTS) == 30
    assert named("table2") == ["merging-table-2", "growth-table-2"]
    places = {name: name for name in CATALOG}
    assert all(
        trials_of(name, fl.ReproduceSettings(scale), places)
        for name in EXPERIMENTS
        for scale in ("quick", "full")
    )
    full = trials_of("merging-table-2", fl.ReproduceSettings("full"), places)
    assert (len(full), {t.settings.layers for t in full}, {t.options.samples for t in full}) == (
        60,
        {(200, 20)},
        {None},
    )


def test_a_stopped_sweep_resumes_without_repeating_a_trial(tmp_path):
    for state in sweeping.sweep(trials(3), tmp_path):
        if state.progress[0] == 2:
            break
    asked = []

    def spy(waiting):
        asked.extend(waiting)
        return sweeping.local(waiting)

    resumed = fl.finish(sweeping.sweep(trials(3), tmp_path, spy))
    assert asked == trials(3)[2:]
    assert resumed.rows == fl.finish(sweeping.sweep(trials(3))).rows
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
            for state in sweeping.sweep(
                trials(8), executor=sweeping.on_dask(cluster.scheduler_address)
            ):
                if state.progress[0] == 1:
                    assert all(worker.processing for worker in cluster.scheduler.workers.values())
                    workers[0].kill()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert state.rows == fl.finish(sweeping.sweep(trials(8))).rows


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
