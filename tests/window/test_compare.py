import csv
import shlex
from dataclasses import replace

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


def pin_only(app, *runs):
    for pin in app.model.pins:
        app.model.unpin(pin)
    for run in runs:
        app.model.pin(run)
    app.settle()


def with_first_weights(run, weight):
    network = run.network
    layers = (replace(network.layers[0], weight=weight), *network.layers[1:])
    stage = replace(run.stages[-1], network=replace(network, layers=layers))
    return replace(run, stages=(*run.stages[:-1], stage))


def headings(app):
    return [section.heading for section in app["pairs"].sections]


def test_two_seeds_are_paired_counted_and_exported(compare, digits, tmp_path):
    app = compare
    runs = [fl.finish(fl.train(digits, fl.TrainSettings(hidden=12, seed=n))) for n in (1, 2)]
    pin_only(app, *runs)
    assert app["second_run"].currentText() == "Run 2: SAE, 12 filters, seed 2"
    app["comparison"].save_numbers(tmp_path / "pairs.csv")
    first, second, alike = np.loadtxt(tmp_path / "pairs.csv", delimiter=",", skiprows=1).T
    truth = np.corrcoef(*(run.network.layers[0].weight for run in runs))[:12, 12:]
    assert sorted(first) == sorted(second) == list(range(1, 13))
    assert alike == pytest.approx(truth[first.astype(int) - 1, second.astype(int) - 1], abs=1e-4)
    assert list(alike) == sorted(alike, reverse=True)

    app.type("alike_box", f"{alike[3]:.2f}")
    count = np.count_nonzero(alike.round(2) >= alike[3].round(2))
    assert app.view.headline.text().startswith(f"{count} of 12 pairs are alike The two seeds")
    assert headings(app)[0].startswith(f"{count} pairs are at least")
    app.click("pairs", app["pairs"].spot(2).center().toPoint())
    app.settle()
    close_up = app.view.pairs.close_up
    assert close_up.captions == [f"Run 1\nfilter {first[2]:.0f}", f"Run 2\nfilter {second[2]:.0f}"]
    figure = drawn(app["comparison"].panels(), "svg", FigureSettings()).decode()
    assert f"{second[-1]:.0f}: {alike[-1]:.2f}" in figure

    app.choose("first_run", "1")
    app.settle()
    assert app["second_run"].currentText().startswith("Run 1")
    assert app["pairs"].numbers()[0]["first"] == second[0]


def test_a_checkpoint_names_the_filter_that_changed_most(compare, trained):
    weight = trained.network.layers[0].weight.copy()
    weight[6] += weight[6].std() * np.random.default_rng(0).normal(size=weight.shape[1])
    weight[9] = 0
    pin_only(compare, trained, with_first_weights(trained, weight))
    assert "of 39 pairs" in compare.view.headline.text()
    assert "Filter 7 changed most" in compare.view.headline.text()
    assert headings(compare)[-1] == "1 pair is not counted, since a filter is dead"


def test_two_models_are_paired_in_any_layer_with_ideal_pictures(compare):
    app = compare
    run = example("network")
    pin_only(app, run, replace(run))
    assert "No filter of this layer has changed" in app.view.headline.text()
    assert app["pair_measure"].currentText() == "By weights"
    assert "cnn.onnx" in app["first_run"].currentText()
    app.choose("pair_layer", "conv2")
    app.until(lambda: app.model.pairs.pairing and all(app["pairs"].pictures))
    assert app["pair_measure"].currentText() == "By responses"
    assert app.model.pairs.pairing.matching.layers == ("conv2", "conv2")
    assert app["pairs"].numbers()[0]["similarity"] == pytest.approx(1)


def test_a_deeper_layer_of_shuffled_filters_is_not_called_different(compare):
    app = compare
    run = example("classify")
    layers = list(run.network.layers)
    for index in (0, 1):  # the same function, with both layers' units in the opposite order
        own, above = layers[index : index + 2]
        layers[index] = replace(own, weight=own.weight[::-1].copy(), bias=own.bias[::-1].copy())
        layers[index + 1] = replace(above, weight=above.weight[:, ::-1].copy())
    stage = replace(run.stages[-1], network=replace(run.network, layers=tuple(layers)))
    pin_only(app, run, replace(run, stages=(*run.stages[:-1], stage)))
    app.choose("pair_layer", "layer 2")
    app.settle()
    assert "learnt the same filters" in app.view.headline.text()
    app.choose("pair_measure", "weights")
    app.settle()
    assert "weights say little" in app.view.headline.text()


def test_what_cannot_be_paired_is_explained(compare, trained):
    app = compare
    assert headings(app)[-1] == "30 filters are left over in run 3"
    app.model.pin(trained)
    app.settle()
    assert app["pairs"].empty
    assert "no data suits both" in app["pairs"].placeholder
    assert not app.view.notice.isVisible()
    app.click("pin_file")
    app.pick_file("model.onnx")
    app.settle()
    assert "Open it with File → Open" in app.view.notice.text.text()
    pin_only(app)
    assert "Pin for Compare" in app["pairs"].placeholder
    assert not app["alike"].isVisible()
    assert not app.view.side.isVisible()


def test_a_report_is_made_from_the_menu(app, tmp_path):
    app.menu("Reproduce the papers")
    app.choose("experiment", "merging-table-2")
    assert app.dialog().question.text().startswith("Does merging hurt a small classifier?")
    app.choose("experiment", "merging-figure-8")
    app.click("reproduce")
    app.pick_file(tmp_path / "report")
    app.settle()
    assert app.dialog() is None
    assert app.view.headline.text() == "The report is ready"
    assert app["open_report"].isEnabled()
    assert "paper 125" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")


def test_a_new_theme_keeps_the_choices(compare):
    app = compare
    app.choose("first_run", "0")
    app.choose("axis", "seconds")
    app.menu("Dark theme")
    app.settle()
    assert app["first_run"].currentText().startswith("Run 1")
    app.tab("page", 1)
    assert app["axis"].currentData() == "seconds"


def test_pins_of_other_data_are_drawn_apart_and_a_real_model_has_its_figures(
    compare, trained, tmp_path
):
    app = compare
    app.tab("page", 1)
    for name, run in (("digits", trained), ("model", example("network"))):
        fl.save_run(run, path := tmp_path / f"{name}.fieldlab")
        app.click("pin_file")
        app.pick_file(path)
        app.settle()
    errors = app.view.errors
    assert (legend(errors), errors.titles["left"]) == (
        ["Run 4: SAE, 40 filters"],
        "test error on MFEAT",
    )
    app.choose("autoencoders_data", "MNIST")
    assert [name[:5] for name in legend(errors)] == ["Run 1", "Run 2"]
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
    app.click("open_settings")
    app.choose("vary", "hidden")
    app.type("values", "4, many")
    assert "whole number" in app.view.form.rows[0].complaint.text()
    app.type("values", "4, 8")
    assert not app["hidden"].isVisible()
    app.choose("vary_2", "decay")
    app.type("values_2", "0.001, 0.002")
    app.type("seeds", 2)
    for _ in range(2):
        app.menu("Step")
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
    app.tab("page", 2)
    assert "4 values of “Merge at τ”, with 3 seeds" in app.view.headline.text()
    app.click("open_settings")
    app.choose("data", "mfeat")
    for name, value in (("samples", 100), ("hidden", 12), ("seeds", 1), ("values", "0.1,0.3")):
        app.type(name, value)
    app.click("train")
    app.settle()
    ways = ["clustering", "random", "smallest norm", "from scratch", "default merge"]
    assert legend(app.view.sweep_plot) == ways
    lowest = min(row["test_error"] for row in app.model.sweep.rows)
    assert f"Test error is lowest, at {lowest:.4g}," in app.view.headline.text()
    assert "retrain as in the paper" in app.view.sweep_plot.caption.text()
    assert len(app["table"].lines) == 10
    app.choose("vary", "negative_l2")
    app.click("train")
    app.settle()
    assert "no effect unless model is ncae" in app.view.notice.text.text()
    assert len(app["table"].lines) == 10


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
