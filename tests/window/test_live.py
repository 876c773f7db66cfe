"""Training as it is watched: what is shown together, Replay, the pace, the seed and the data."""

import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import fieldlab as fl
from fieldlab.clustering.similarity import nearest_correlation
from fieldlab.figures.curves import training_chart
from fieldlab.nn import metrics
from fieldlab_app.lessons.lesson import bundled_lessons
from fieldlab_app.state.examples import read_recording, recording_path
from fieldlab_app.state.replay import PACES, Pace
from fieldlab_app.state.session import example


def train(app):
    app.click("train")
    app.settle()
    return app.model.run


def test_the_correlation_curve_is_each_living_filter_s_best_pearson_r():
    filters = np.random.default_rng(0).normal(1, 1, (30, 20)).astype(np.float32)
    expected = (np.corrcoef(filters) - 2 * np.eye(30)).max(axis=1).mean()
    assert nearest_correlation(filters) == pytest.approx(expected, abs=1e-5)
    with_dead = np.vstack([filters, np.zeros((5, 20), np.float32)])
    assert nearest_correlation(with_dead) == pytest.approx(expected, abs=1e-5)
    assert nearest_correlation(filters[:1]) is None


def test_a_run_without_the_correlation_curve_has_its_error_alone():
    run = example("merge")
    error, alike = training_chart(run).series
    assert alike.y[-1] == pytest.approx(nearest_correlation(run.network.filters(0)), abs=1e-5)
    history = tuple(replace(point, nearest_correlation=None) for point in run.stages[0].history)
    old = replace(run, stages=(replace(run.stages[0], history=history),))
    assert [series.y for series in training_chart(old).series] == [error.y]


def test_the_error_the_pictures_and_the_tree_are_of_the_filters_on_show(small, monkeypatch):
    app = small
    monkeypatch.setitem(PACES, "slow", Pace("Slow", 0.03, 1))
    app.choose("pace", "slow")
    app.click("train")
    seen = set()
    while app.model.job:
        app.window.refresh()
        layer = app.model.layer
        if layer.units == 30 and layer.moment and app.model.data and app.model.is_changing:
            network = layer.moment.run.network
            probe = app.model.data.probe
            np.testing.assert_array_equal(layer.pictures.filters, network.filters(0))
            np.testing.assert_array_equal(layer.group.filters, network.filters(0))
            said = float(app.view.headline.sentence.text().split()[-1].rstrip("."))
            assert said == pytest.approx(metrics.error(network, probe), abs=0.006)
            if layer.moment.rebuilt is not None:
                np.testing.assert_allclose(
                    layer.moment.rebuilt, network.outputs(probe.rows[:30]), atol=1e-5
                )
            assert not app["grid"].is_gliding
            seen.add(network)
        app.idle()
    assert len(seen) > 3
    assert [run.progress[0] for run in app.model.timeline.frames] == [*range(41), 40]


def test_the_example_s_recording_is_of_its_own_training():
    run, data = fl.with_data(example("merge"))
    snapshots = read_recording(run, recording_path("merge"))
    assert snapshots[0].progress == (0, 40)
    for snapshot in snapshots:
        recorded = snapshot.stages[0].history[-1].test_error
        assert metrics.error(snapshot.network, data.probe) == pytest.approx(recorded, rel=0.003)


def test_the_example_replays_for_a_presenter_and_can_be_held(app, monkeypatch):
    app.menu("Presenter mode")
    app.window.showNormal()
    app.window.resize(1024, 768)
    app.idle()
    app.settle()
    run = app.model.run
    said = app.view.headline.sentence.text()
    app.click("replay")
    app.until(lambda: app.model.fade and app.model.layer.moment.run.progress[0] < 40)
    between = app.model.layer.pictures.filters
    app.until(lambda: not np.array_equal(app.model.layer.pictures.filters, between))
    app.click("replay")
    app.settle()
    held = app.model.scrubbed
    np.testing.assert_array_equal(app.model.layer.pictures.filters, held.network.filters(0))
    assert f"{held.stages[0].history[-1].test_error:.2f}" in app.view.headline.sentence.text()
    monkeypatch.setitem(PACES, "full", Pace("Full speed", 0, 0.3))
    app.click("replay")
    app.settle()
    assert app.model.shown is run
    assert app.view.headline.sentence.text() == said
    assert not app.window.session.unsaved


def test_a_slow_pace_is_not_counted_as_training_time(small, monkeypatch):
    monkeypatch.setitem(PACES, "slow", Pace("Slow", 0.3, 1))
    small.type("iterations", 2)
    quick = train(small)
    small.choose("pace", "slow")
    start = time.monotonic()
    slow = train(small)
    assert time.monotonic() - start - slow.seconds > 0.5
    np.testing.assert_array_equal(slow.network.vector(), quick.network.vector())


def test_train_starts_from_new_noise_until_a_seed_is_typed_or_a_lesson_plays(small):
    app = small
    app.window.session.keeps_seeds = False
    app.type("iterations", 2)
    first = train(app)
    second = train(app)
    assert first.settings.seed != second.settings.seed == app["seed"].value()
    again = fl.finish(fl.train(app.model.data, second.settings))
    np.testing.assert_array_equal(again.network.vector(), second.network.vector())
    app.type("seed", 7)
    assert not app["new_noise"].isChecked()
    assert train(app).settings.seed == 7
    app["new_noise"].setChecked(True)
    assert train(app).settings.seed != 7
    app.model.open(example("small"))
    app.model.history.discard_others()
    app.window.opening.open(bundled_lessons()[0].path)
    app.until(lambda: app.window.lesson_panel.player.is_set)
    app.model.settings = replace(app.model.settings, hidden=4, iterations=0)
    app.model.play_or_pause()
    app.until(lambda: app.model.job is None)
    assert app.model.run.settings.seed == 0


def test_data_follows_the_user_and_no_run_is_lost(small):
    app = small
    trained = train(app)
    app.window.show_workspace("classify")
    assert app["data"].currentData() == "mfeat"
    assert app.model.choice.options.samples == 10_000
    assert "still the earlier run" in app.view.notice.text.text()
    app.choose("data", "fashion")
    for name in ("grow", "compare", "merge"):
        app.window.show_workspace(name)
        assert app["data"].currentData() == "fashion"
        assert app.model.choice.for_growth == (name == "grow")
    assert app.model.choice.options.samples is None
    assert app.model.run is trained


def test_the_edge_detectors_settings_do_not_outlast_their_data(small):
    app = small
    app.click("open_settings")
    for leave in (lambda: app.click("undo"), lambda: app.choose("data", "mfeat")):
        app.click("edges")
        app.settle()
        assert "bundled photographs" in app.view.notice.text.text()
        assert (app["hidden"].value(), app["data"].currentData()) == (64, "patches")
        leave()
        app.settle()
        assert (app["hidden"].value(), app["data"].currentData()) == (30, "mfeat")
        assert app.model.settings == fl.TrainSettings(hidden=30)


@pytest.mark.parametrize(("bands", "shape"), [(3, (8, 8, 3)), (1, (8, 8))])
def test_colour_pictures_stay_in_colour_and_grey_ones_grey(app, tmp_path, bands, shape):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (30, 8, 8, bands))):
        Image.fromarray(np.uint8(pixels).squeeze()).save(folder / f"{number}.png")
    app.window.opening.open(folder)
    app.until(app.dialog().use.isEnabled)
    app.click(app.dialog().use)
    app.settle()
    assert app.model.chosen_data.value.shape == shape
