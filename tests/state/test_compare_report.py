import pytest

from fieldlab.experiments.reproduce import EXPERIMENTS
from fieldlab.experiments.rows import Outcome
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.data_cache import DataCache

NAME = "growth-table-4"  # of bundled data, so nothing is downloaded


@pytest.mark.parametrize("obstacle", [None, "before", "meanwhile"])
def test_a_report_is_ready_only_if_it_was_written(obstacle, tmp_path, monkeypatch):
    page = tmp_path / "report.html"
    row = dict.fromkeys((*EXPERIMENTS[NAME].by, *EXPERIMENTS[NAME].measures), 1.0)

    def at_once(trials):
        if obstacle == "meanwhile":
            page.write_text("mine")
        return ((trial, Outcome((row,), seconds=0)) for trial in trials)

    monkeypatch.setattr("fieldlab.experiments.trials.local", at_once)
    if obstacle == "before":
        page.write_text("mine")
    model = CompareModel(DataCache())
    try:
        model.reproduce(NAME, tmp_path)
        assert model.job.wait(60)
        model.collect()
    finally:
        model.close()
    assert page.exists()
    assert ("is already there" in str(model.problem)) == bool(obstacle)
    assert model.report_is_ready == (obstacle is None)
