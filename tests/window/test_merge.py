import gc
import re
import time
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QSlider,
    QTabBar,
    QWidget,
)
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.figures.cards import Section
from fieldlab.nn import metrics
from fieldlab_app import refresh_timer
from fieldlab_app.state.session import example
from fieldlab_app.widgets.sketch import pixels_of


def headline(app):
    return [float(n) for n in re.findall(r"\d+\.?\d*", app.view.headline.text())]


def error_shown(app):
    return float(re.search(r"error of (\S+)\.", app.view.headline.text())[1])


def seen(widget):
    return pixels_of(widget.grab().toImage())


def in_cards(grid):
    return sum(map(len, grid.layout_.members))


def come_to_rest(app):
    app.settle()
    app.until(lambda: not app["grid"].is_gliding)


def click_filter(app, place, modifier=Qt.KeyboardModifier.NoModifier):
    come_to_rest(app)
    unit = int(app["grid"].units_in_view()[place])
    app.click("grid", app["grid"].spot(unit).center().toPoint(), modifier)
    app.settle()
    return unit


def test_tau_is_one_value_in_four_places_and_the_preview_is_the_merge(app):
    app.settle()
    assert "Fieldlab" in app.window.windowTitle()
    framed = in_cards(app["grid"])
    app.slide("tau", 0.4)
    assert in_cards(app["grid"]) > framed > 0
    assert app["tau_box"].value() == pytest.approx(0.4, abs=0.01)
    for plot, point, tau in (
        (app["dendrogram"], (100, 0.55), 0.55),
        (app["tau_curve"], (0.3, 30), 0.3),
    ):
        app.reach(plot)
        app.drag(plot.view.viewport(), plot.point_of(*point).toPoint())
        assert app["tau"].value() / 1000 == pytest.approx(tau, abs=0.02)
    app.type("keep", 100)
    app.settle()
    for plot in ("dendrogram", "tau_curve"):
        assert app.reach(plot)._line.value() == pytest.approx(app["tau_box"].value(), abs=1e-3)
    run, data = app.model.run, app.model.data
    merged = fl.finish(
        fl.merge(run, data, fl.Cut(keep=100), fl.MergeSettings(iterations=0))
    ).network
    rise = metrics.error(merged, data.probe) / metrics.error(run.network, data.probe) - 1
    assert (
        app.view.headline.text() == f"200 filters → 100 The rebuilt pictures are {rise:.1%} worse."
    )
    np.testing.assert_allclose(
        app.view.reconstructions.strips[2].values, merged.outputs(data.probe.rows[:30]), atol=1e-5
    )


def test_each_cluster_is_one_card_that_its_filters_glide_into(app):
    come_to_rest(app)
    grid = app["grid"]
    tiles, size = grid.tiles, grid.spot(0).size()
    app.slide("tau", 0.5)
    assert grid.is_gliding
    assert grid.tiles is tiles
    assert grid.spot(0).size() == size
    clusters = app.model.layer.clusters
    assert len(grid.layout_.cards) == (np.bincount(clusters) > 1).sum()
    for members, card in zip(grid.layout_.members, grid.layout_.cards, strict=True):
        assert sorted(members) == np.flatnonzero(clusters == clusters[members[0]]).tolist()
        around = QRectF(*card).translated(1, 1 - grid.bar.value())
        assert all(around.contains(grid.spot(unit)) for unit in members)


def test_the_plain_grids_and_the_decoder_are_a_click_away(app):
    grid = app["grid"]
    app.click("open_settings")
    app.choose("view", "after")
    come_to_rest(app)
    assert len({grid.spot(unit).getRect() for unit in range(200)}) == app["keep"].value()
    app.choose("view", "before")
    come_to_rest(app)
    encoder = seen(grid)
    app.choose("filters_of", "0 decoder")
    come_to_rest(app)
    assert 0 < np.abs(seen(grid).astype(int) - encoder).mean() < 40


def test_tiles_are_drawn_upright_and_a_double_click_zooms(app):
    come_to_rest(app)
    app.window.timer.stop()
    grid = app["grid"]
    unit = int(grid.units_in_view()[20])
    small = grid.spot(unit)
    QTest.mouseDClick(grid, Qt.MouseButton.LeftButton, pos=small.center().toPoint())
    assert grid.spot(unit).width() > 2 * small.width()
    assert unit in grid.units_in_view()
    tile = np.zeros((1, 4, 6, 3), np.uint8)
    tile[0, 0, 5] = 255, 0, 0
    grid.selected = grid.crossed = ()
    grid.set_tiles(tile)
    grid.set_sections([Section("", singles=np.arange(1))])
    corner = grid.spot(0).topRight().toPoint() + QPoint(-5, 5)
    assert seen(grid)[corner.y(), corner.x()].tolist() == [255, 0, 0]


def test_inspecting_comparing_silencing_and_merging_by_hand(app):
    grid, inspector, weights = app["grid"], app["inspector"], app.model.run.network.layers[0].weight
    a = click_filter(app, 25)
    assert app.model.layer.selection == (a,)
    assert inspector.isVisible()
    nearest, _, excited = inspector.strips.strips
    assert inspector.heading.text().startswith(f"Filter {a + 1},")
    assert nearest.captions[0] == f"{np.sort(np.corrcoef(weights)[a])[-2]:.2f}"
    assert app.model.run.network.encode(excited.tiles[..., 0].reshape(12, -1))[:, a].min() > 0.5
    app.click("silence")
    app.settle()
    assert app.view.headline.text().startswith(f"Without filter {a + 1}")
    assert app.view.headline.text().endswith("worse.")
    assert grid.crossed == [a]

    b = click_filter(app, 60, Qt.KeyboardModifier.ShiftModifier)
    formula = inspector.formula.text().replace("−", "-")
    assert formula.endswith(f"= {np.corrcoef(weights[[a, b]])[0, 1]:.3f}")
    app.choose("view", "similarity")
    app.click("matrix", app["matrix"].cells(3, 150).center().toPoint())
    assert app.model.layer.selection == tuple(app.model.layer.order[[3, 150]])
    app.type("merging_iterations", 0)
    app.click("join")
    app.click("merge")
    app.settle()
    assert app.model.run.network.sizes == [199]


def test_train_step_pause_stop_restart_and_undo(small):
    app, example = small, small.model.run
    for iteration in range(3):
        app.menu("Step")
        app.settle()
        assert app.view.transport.status.text().startswith(f"Paused · Training {iteration}/40")
    app.slide("tau", 0.2)
    assert headline(app)[1] < headline(app)[0] == 30
    app.click("stop")
    app.settle()
    assert app.view.transport.status.text() == "Stopped · Training 2/40"
    finished = []
    for restart in (0, 0, 1):
        app.view.transport.menu.actions()[restart].trigger()
        app.settle()
        finished.append(app.model.run.network.vector())
    assert np.array_equal(finished[0], finished[1])
    assert not (np.array_equal(finished[0], finished[2]))
    assert (app["seed"].value()) == (1)
    assert len(app["curves"].series[0].x) == 41
    for _ in range(4):
        app.menu("Undo")
        app.settle()
    assert (app.model.run, headline(app)[0]) == (example, 200)
    app.menu("Redo")
    app.settle()
    assert headline(app)[0] == 30
    undone = app.model.history.redos[0]
    app.click("train")
    app.settle()
    assert undone in app.model.history.undos


def test_merge_auto_and_the_rival_reach_the_curves(small):
    app = small
    app.click("train")
    app.settle()
    app.type("keep", 25)
    for control in ("merge", "auto", "rival"):
        app.click(control)
        app.settle()
    run, curves = app.model.run, {s.name: s for s in app["curves"].series}
    assert [stage.network.sizes[0] for stage in run.stages[:2]] == [30, 25]
    assert list(app.reach("tau_curve").series[-1].x) == [point.tau for point in run.scan]
    assert [stage.merging.objective for stage in run.stages[1:]] == ["members"] * 2
    assert [stage.merging.objective for stage in run.as_printed] == ["paper"] * 2
    # The scan trained its choice too.
    assert curves["paper's merge"].x[-1] == curves["rival"].x[-1] == 80 + 10
    gap = abs(run.rival.scores.test_error / run.as_printed[-1].scores.test_error - 1)
    assert app.view.verdict.text().startswith(f"The rival is {gap:.1%}")


def test_a_penalty_changed_in_mid_training_is_marked_and_the_timeline_looks_back(small):
    app = small
    for _ in range(4):
        app.menu("Step")
        app.settle()
    app.click("advanced")
    app.type("sparsity_target", 0.3)
    app.settle()
    assert app.model.run.stages[1].changed_from == {"sparsity_target": 0.05}
    assert [mark.label.format for mark in app["curves"]._extras] == ["p = 0.3"]
    now = error_shown(app)
    app.slide("timeline", 0)
    app.settle()
    assert error_shown(app) > 2 * now
    assert app.view.transport.status.text().startswith("Looking back")


def test_stepping_through_pairs_is_animated_both_ways(app):
    come_to_rest(app)
    grid, count = app["grid"], app["keep"].value()
    cards = grid.layout_.cards
    app.click("merge_next")
    assert app["keep"].value() == count - 1
    assert grid.is_gliding
    assert grid.glide.duration() > 1000
    app.menu("Split the last pair")
    assert np.array_equal(grid.layout_.cards, cards)


def test_a_drawn_or_pasted_stroke_lights_filters_and_is_classified(app):
    for workspace in ("merge", "classify"):
        app.window.show_workspace(workspace)
        app.turn("Draw")
        plain, pad = seen(app["grid"]), app["pad"]
        app.drag(pad, pad.rect().center() - QPoint(0, 25), pad.rect().center() + QPoint(0, 25))
        app.settle()
        assert seen(app["grid"]).mean() > plain.mean()
    assert re.fullmatch(r"Now: 1, .*\nMerged: 1, .*", app["sketch"].answer.text())
    zero = app.model.data.probe.rows[app.model.data.probe.labels == 0][0].reshape(28, 28)
    paper = np.ascontiguousarray(np.pad(255 - zero, 30, constant_values=255))
    QGuiApplication.clipboard().setImage(
        QImage(paper.data, 88, 88, 88, QImage.Format.Format_Grayscale8).copy()
    )
    app.menu("Paste an image")
    app.settle()
    assert app["sketch"].answer.text().startswith("Now: 0")
    QGuiApplication.clipboard().clear()


@pytest.mark.parametrize(
    "rows",
    [
        np.zeros((20, 25)),
        np.random.default_rng(0).random((20, 7)),
        np.random.default_rng(0).random((20, 5, 5, 3)),
    ],
)
@pytest.mark.parametrize("hidden", [1, 5])
def test_odd_data_and_sizes_show_no_nan(app, tmp_path, rows, hidden):
    np.save(tmp_path / "odd.npy", rows)
    app.model.choice = replace(app.model.choice, location=str(tmp_path / "odd.npy"))
    app.type("hidden", hidden)
    app.click("train")
    app.settle()
    app.slide("tau", 0)
    click_filter(app, 0)
    for view in ("clusters", "before", "after", "similarity"):
        app.choose("view", view)
        assert not app["matrix" if view == "similarity" else "grid"].empty
    assert np.isfinite([list(line.values()) for line in app["matrix"].numbers()]).all()
    assert app["grid"].tiles.any()
    assert headline(app)[0] == hidden
    assert "nan" not in app.view.headline.text() + app["inspector"].heading.text()
    assert app.view.notice.text.text()[:20] in ("", "Every filter is dead", "The network explains")
    assert rows.any() or app.view.notice.isVisible()


def test_after_a_merge_the_headline_says_what_was_done_until_tau_moves(small):
    app = small
    app.click("train")
    app.settle()
    app.type("keep", 15)
    app.click("merge")
    app.settle()
    before, after = (metrics.error(s.network, app.model.data.probe) for s in app.model.run.stages)
    assert headline(app) == pytest.approx([30, 15, 100 * abs(after / before - 1)], abs=0.06)
    assert app.view.headline.text().startswith("Merged 30 → 15")
    assert not in_cards(app["grid"])
    app.type("keep", 9)
    assert app.view.headline.text().startswith("15 filters → 9")


def test_the_smallest_within_a_rise_and_the_yardsticks(small):
    app = small
    app.click("train")
    app.settle()
    data = app.model.data
    app.type("tau_box", 1)
    app.settle()
    x, test = as_floats(data.train.rows), as_floats(data.probe.rows)
    pca = PCA(30, svd_solver="full").fit(x)
    theirs = np.sum((pca.inverse_transform(pca.transform(test)) - test) ** 2, axis=1).mean()
    app.turn("Cost")
    assert f"error is {theirs:.2f}," in app.view.explained.toolTip()
    app.type("within", 20)
    assert app["smallest"].text() == "Merge all that costs under 20%"
    app.click("smallest")
    app.settle()
    first, merged = app.model.run.stages
    assert merged.network.sizes[0] < 30
    assert merged.scores.train_error <= 1.21 * first.scores.train_error


def test_little_explained_variance_points_to_more_faithful_pictures(app):
    digits = fl.from_arrays(load_digits().data)
    app.model.data_cache.load = app.model.data_cache.reload = lambda _: digits
    app.model.open(fl.finish(fl.train(digits, fl.TrainSettings(hidden=40))))
    app.settle()
    assert "explains only" in app.view.notice.text.text()
    place = app["faithfulness"].value()
    app.click("remedy")
    app.settle()
    assert app["faithfulness"].value() > place
    assert app.model.run.stages[0].scores.variance_explained > 0.7


def test_one_click_finds_edge_detectors(app):
    app.click("edges")
    app.until(lambda: app.model.job is None)
    filters = app.model.run.network.layers[0].weight.reshape(64, 8, 8)
    # An edge detector's power lies along one direction of the spectrum, and noise's along none.
    power = np.abs(np.fft.fft2(filters, (16, 16))) ** 2
    angle = np.arctan2(*np.meshgrid(np.fft.fftfreq(16), np.fft.fftfreq(16)))
    oriented = np.abs((power * np.exp(2j * angle)).sum((1, 2))) / power.sum((1, 2))
    assert np.median(oriented) > 0.6


def test_a_panel_can_have_the_whole_window_and_columns_can_be_resized(app):
    app.settle()
    tree, columns = app["plots_card"], app.view.columns
    handle = columns.handle(2)
    narrow = tree.width()
    app.drag(handle, QPoint(2, 99), QPoint(-120, 99))
    app.idle()
    wider = tree.width()
    assert wider > narrow + 50
    QTest.mouseMove(tree, tree.rect().center())
    app.click("enlarge_plots_card")
    app.idle()
    assert tree.width() > 0.95 * app.window.width()
    assert not app["grid"].isVisible()
    app.menu("Stop")
    assert app["grid"].isVisible()
    assert abs(tree.width() - wider) <= 2


def test_an_impossible_setting_is_explained_and_not_used(app):
    app.type("iterations", "many")
    assert "Iterations must be a whole number" in app.view.form.complaint.text()
    assert (app["iterations"].text(), app.model.settings.iterations) == ("", None)


def test_a_layer_off_show_lets_go_of_its_arrays_and_keeps_its_tau(app):
    app.model.open(example("grow"))
    app.settle()
    app.choose("filters_of", "1 encoder")
    app.settle()
    app.type("keep", 100)
    app.settle()
    merger, tau = weakref.ref(app.model.network.merger(1)), app["tau_box"].value()
    app.choose("filters_of", "0 encoder")
    app.settle()
    gc.collect()
    assert merger() is None
    app.choose("filters_of", "1 encoder")
    app.settle()
    assert (app["tau_box"].value(), app["keep"].value()) == (tau, 100)


def test_training_is_redrawn_every_frame_only_while_someone_acts(app, monkeypatch):
    refreshes, clock = [], [time.monotonic() + 10]
    monkeypatch.setattr(refresh_timer, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(app.window.timer, "_refresh", lambda: refreshes.append(clock[0]))
    monkeypatch.setattr(type(app.model), "running", True)

    def frames_drawn():
        refreshes.clear()
        for _ in range(21):
            clock[0] += 0.016
            app.window.timer.timeout.emit()
        return len(refreshes)

    assert frames_drawn() == 3
    QTest.keyClick(app.window.windowHandle(), Qt.Key.Key_Shift)
    assert frames_drawn() == 21


@pytest.mark.parametrize(("field", "value"), [("hidden", 7), ("iterations", 3), ("samples", 90)])
def test_train_uses_a_value_that_was_typed_and_not_entered(small, field, value):
    small.reach(field).setFocus()
    small[field].selectAll()
    QTest.keyClicks(small[field], str(value))
    small.click("train")
    small.settle()
    run = small.model.run
    assert getattr(run.data.options if field == "samples" else run.settings, field) == value


def test_dragging_from_the_dendrograms_leaves_selects_nothing_and_a_click_does(app):
    app.settle()
    tree = app.reach("dendrogram")
    leaf, above = (tree.point_of(50, height).toPoint() for height in (1, 0.5))
    app.drag(tree.view.viewport(), leaf, above)
    assert app.model.layer.selection == ()
    app.drag(tree.view.viewport(), leaf)
    assert len(app.model.layer.selection) == 1


def test_the_pad_never_sets_a_network_beside_the_preview_of_another(app):
    app.model.open(example("classify"))
    app.turn("Draw")
    app.click("sketch_sample")
    app.settle()
    assert "Merged" in app.view.sketch.answer.text()
    run = app.model.run
    # Its first autoencoder, as if the timeline had moved since this frame's poll.
    app.model.scrubbed = replace(run, stages=run.stages[:1])
    app.view.sketch.refresh()
    assert re.fullmatch(r"Error now: [\d.]+", app.view.sketch.answer.text())


def test_the_pad_shows_the_image_that_the_figures_are_of(app):
    app.turn("Draw")
    app.click("sketch_sample")
    app.menu("Dark theme")
    app.settle()
    assert not (app["pad"].blank)
    assert "Error now" in app.view.sketch.answer.text()
    app.model.open(example("grow"))
    app.settle()
    assert app["pad"].blank
    assert (app.view.sketch.answer.text()) == ("")
    assert app["data"].currentText() == "MFEAT"


def test_the_timeline_starts_at_the_start_however_quick_the_training(small):
    small.model.begin()
    small.model.job.wait()
    small.settle()
    assert [run.progress[0] for run in small.model.timeline.frames] == [*range(41), 40]


def test_a_lone_filter_is_inspected_without_a_row_of_neighbours(app, digits):
    app.model.open(fl.finish(fl.train(digits, fl.TrainSettings(hidden=1, iterations=2))))
    app.settle()
    strips = app.turn("Filter").strips
    strips.grab()
    assert [strip.title for strip in strips.strips] == ["Its\ncard", "Excited by"]


CONTROL_KINDS = QAbstractButton | QComboBox | QSlider | QAbstractSpinBox


def test_the_first_screen_has_few_controls_and_nothing_tiny(app):
    app.window.resize(1024, 768)
    come_to_rest(app)
    shown = [widget for widget in app.window.findChildren(QWidget) if widget.isVisible()]
    tabs = sum(bar.count() for bar in shown if isinstance(bar, QTabBar))
    assert tabs + sum(isinstance(widget, CONTROL_KINDS) for widget in shown) <= 25
    assert min(widget.fontInfo().pixelSize() for widget in shown) >= 12
    assert app["grid"].spot(0).width() >= 28
    assert app["grid"].width() > 0.6 * app.window.width()


def test_a_notice_moves_nothing(app):
    app.settle()
    place = app["grid"].geometry(), app["tau"].mapTo(app.window, QPoint())
    app.window.notice.say("A long notice. " * 20)
    app.settle()
    assert app.window.notice.isVisible()
    assert (app["grid"].geometry(), app["tau"].mapTo(app.window, QPoint())) == place


def test_a_changed_setting_is_marked_on_its_button(app):
    assert "•" not in app["open_settings"].text()
    app.type("iterations", 7)
    assert "•" in app["open_settings"].text()


def test_a_web_page_opens_at_the_windows_tau(small, tmp_path, monkeypatch):
    small.click("train")
    small.settle()
    small.type("tau_box", 0.45)
    asked = []
    monkeypatch.setattr(fl, "export_page", lambda *arguments: asked.append(arguments))
    small.window.exporting.export()
    small.pick_file(tmp_path / "page.html")
    small.until(lambda: asked)
    frames = small.model.timeline.frames
    assert asked == [(small.model.run, tmp_path / "page.html", 0, 0.45, frames)]


def test_a_figure_shows_only_the_selection_if_that_is_asked_for(app):
    unit = click_filter(app, 0)
    card, asked = app["filters"], []
    card.wants_figure.disconnect()
    card.wants_figure.connect(asked.extend)
    for action in card.menu.actions()[2:4]:
        action.trigger()
    whole, part = (np.flatnonzero(~np.isnan(panel.layout.tiles[:, 0])) for panel in asked)
    clusters = app.model.layer.clusters
    assert len(whole) == 200
    assert part.tolist() == np.flatnonzero(clusters == clusters[unit]).tolist()


def test_a_deeper_layers_ideal_pictures_are_a_view(app):
    app.model.open(example("classify"))
    app.settle()
    app.choose("filters_of", "1 filters")
    app.choose("view", "ideal")
    app.settle()
    expected = fl.finish(fl.ideal(app.model.run, 1))
    in_order = expected.pixels[np.argsort(expected.filters)]
    assert np.abs(app["grid"].tiles.astype(int) - in_order).max() <= 1
    app.choose("view", "clusters")
    assert app["grid"].tiles is app.model.layer.pictures.tiles
