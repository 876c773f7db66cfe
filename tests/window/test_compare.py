import csv
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel

import fieldlab as fl
from fieldlab.figures.charts import drawn
from fieldlab.figures.settings import FigureSettings
from fieldlab_app.cli import cli
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.session import example


@pytest.fixture
def compare(app):
    app.window.show_workspace("compare")
    app.settle()
    return app


def legend(plot):
    return [series.name for series in plot.series]


def test_pins_of_other_data_are_drawn_apart_and_a_real_model_has_its_figures(
    compare, trained, tmp_path
):
    app = compare
    for name, run in (("digits", trained), ("model", example("network"))):
        fl.save_run(run, path := tmp_path / f"{name}.fieldlab")
        app.click("pin_file")
        app.pick_file(path)
        app.settle()
    errors = app.view.errors
    assert (legend(errors), errors.titles["left"]) == (["4  SAE 40"], "test error on MFEAT")
    app.choose("autoencoders_data", "MNIST")
    assert [name[0] for name in legend(errors)] == ["1", "2"]
    app.choose("axis", "seconds")
    assert errors.series[0].x[-1] == app.model.pins[0].run.seconds

    model, line = example("network").graphs[-1], app["table"].lines[-1]
    assert line["accuracy %"] == 100 * model.accuracy
    assert (line["parameters"], line["multiply-adds"]) == (model.parameters, model.multiply_adds)
    texts = [label.text() for label in app["comparison"].findChildren(QLabel)]
    assert any(f"{model.multiply_adds:,} multiply-adds" in text for text in texts)
    app.click("unpin")
    app.window.refresh()
    assert len(app["table"].lines) == 4


def test_a_sweep_of_open_data_is_saved_resumed_and_repeated(app, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(own := tmp_path / "own.npy", digits.train.rows[:100])
    app.model.choice = DataChoice(str(own), fl.ReadOptions(invert=True))
    app.window.show_workspace("compare")
    app.settle()
    assert app["data"].currentText() == "own.npy"
    app.choose("data", "mfeat")
    app.settle()
    app.click("use_merge_data")
    app.choose("vary", "hidden")
    app.type("values", "4, many")
    assert "whole number" in app.view.form.rows[0].complaint.text()
    app.type("values", "4, 8")
    assert not app["hidden"].isVisible()
    app.choose("vary_2", "decay")
    app.type("values_2", "0.001, 0.002")
    app.type("seeds", 2)
    for _ in range(2):
        app.click("one_step")
        app.settle()
    app.click("stop")
    app.menu("Save")
    app.pick_file(tmp_path / "part.sweep")
    first = app.model.sweep.rows[0]

    app.choose("method", "grow")
    app.choose("data", "mfeat")
    app.click("open_sweep")
    app.pick_file(tmp_path / "part.sweep")
    app.settle()
    plot = app.view.sweep_plot
    assert "1 of 8 trials are done" in plot.caption.text()
    assert (app["values"].text(), app["data"].currentText()) == ("4,8", "own.npy")
    app.click("train")
    app.settle()
    assert app.model.sweep.rows[0] == first  # its seconds too, so it was not run again
    assert legend(plot) == ["Decay α 0.001", "Decay α 0.002"]
    assert "±" in app["table"].lines[-1]["test error"]
    app["figures"].save_numbers(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        errors = [float(row["test_error"]) for row in csv.DictReader(file)]

    app.click("copy_sweep")
    line = QGuiApplication.clipboard().text().replace("\\", "/")
    QGuiApplication.clipboard().clear()
    assert "--invert" in line
    assert CliRunner().invoke(cli, shlex.split(line)[1:]).exit_code == 0
    assert [row["test_error"] for row in fl.open_sweep("sweep/results.sweep").rows] == errors
    app.choose("sweep_against", "filters")
    assert (plot.titles["bottom"], plot.series[0].x) == ("Filters left", [4, 8])
    figure = drawn(app["comparison"].panels(), "svg", FigureSettings())
    assert figure == (tmp_path / "sweep/against-filters.svg").read_bytes()


def test_the_first_sweep_sets_merging_beside_its_rivals(compare):
    app = compare
    app.choose("data", "mfeat")
    for name, value in (("samples", 100), ("hidden", 12), ("seeds", 1), ("values", "0.1,0.3")):
        app.type(name, value)
    app.click("train")
    app.settle()
    ways = ["clustering", "random", "smallest norm", "from scratch", "default merge"]
    assert legend(app.view.sweep_plot) == ways
    assert "retrain as in the paper" in app.view.sweep_plot.caption.text()
    assert len(app["table"].lines) == 10
    app.choose("vary", "negative_l2")
    app.click("train")
    app.settle()
    assert "no effect unless model is ncae" in app.view.notice.text.text()
    assert len(app["table"].lines) == 10
    app.choose("experiment", "merging-table-2")
    assert app.view.question.text().startswith("Does merging hurt a small classifier?")


def test_every_setting_can_be_chosen_with_values_that_are_allowed(compare):
    app = compare
    for method in ("train", "grow", "classify"):
        app.choose("method", method)
        for name in [app["vary"].itemData(i) for i in range(app["vary"].count())]:
            app.choose("vary", name)
            assert app["values"].text(), name
            try:
                app.model.checked_plan()
            except fl.FieldlabError as error:
                assert "no effect unless" in str(error), name
    app.choose("vary", "model")
    app.type("layers", "30,20,10")
    app.type("tau", "0.5,0.6,0.7")
    app.choose("vary", "layers")
    assert (app["values"].text(), app["tau"].text()) == ("30x20x10", "0.5,0.6,0.7")
