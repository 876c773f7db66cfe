import re
from dataclasses import replace

import numpy as np
import pytest

from fieldlab_app.state.session import WORKSPACES


def go(app, name):
    app.tab("workspaces", WORKSPACES.index(name))


def test_the_threshold_reads_sizes_at_once_then_grows_what_is_missing(app):
    go(app, "grow")
    before, curve = app.model.run, app.model.growth.curve((400,))
    assert app["grid"].ringed == before.growth.rbm(before.growth.chosen[:2]).redundant.tolist()
    app.type("threshold_box", "0.57")
    expected = min(size for size, value in curve.items() if value > 0.57) - 20
    assert app.model.job is None
    assert [(bar.nodes, bar.state) for bar in app["diagram"].bars[2:3]] == [(expected, "settled")]
    assert [bar.state for bar in app["diagram"].bars[3:]] == ["stale", "stale"]
    assert "stale" in app["layer_2"].title.text()
    app.settle()
    assert app.view.headline.text().startswith(f"400-{expected}-")
    assert app.model.growth.curve((400,)) == curve
    assert len(app["map"].series) == 10
    app.click("undo")
    app.settle()
    assert (app.model.run, app["threshold_box"].value()) == (before, 0.65)


def test_growing_can_be_stepped_stopped_saved_and_reopened(app, tmp_path):
    go(app, "grow")
    short = app.view.estimate.text()
    app.click("preset_paper")
    app.settle()
    assert (app["epochs"].value()) == (300)
    assert app.view.estimate.text() != short
    for epoch in (1, 2):
        app.click("one_step")
        app.settle()
        assert f"Layer 1: 1000 nodes {epoch}/300" in app.view.transport.status.text()
    assert (app["diagram"].bars[1].state, len(app["grid"].tiles)) == ("live", 1000)
    app.click("stop")
    app.menu("Save")
    app.pick_file(tmp_path / "g.fieldlab")
    app.window.opening.open(tmp_path / "g.fieldlab")
    app.settle()
    assert (app.model.rbm.epoch) == (2)
    assert not (app["trim"].isEnabled())


def test_a_node_is_worked_out_and_a_grown_layer_is_trimmed_in_merge(app):
    go(app, "grow")
    app.click("grid", app["grid"].spot(5).center().toPoint())
    app.settle()
    figures = map(float, re.findall(r"\d\.\d+", app.view.node.formula.text()))
    inside, _, outside, correction, result = figures
    assert np.hypot(inside, outside) == pytest.approx(
        np.linalg.norm(app.model.rbm.up.weight[5]), abs=0.02
    )
    assert result == pytest.approx(correction * inside / (inside + outside), abs=0.008)
    sizes = app.model.run.network.sizes
    app.click("trim")
    app.settle()
    app.type("keep", sizes[1] - 30)
    app.type("merging_iterations", 1)
    app.settle()
    app.click("merge")
    app.settle()
    assert app.model.run.network.sizes == [400, sizes[1] - 30, *sizes[2:]]


def test_the_classroom_layer_only_ever_grows_and_each_decision_is_told(app):
    go(app, "grow")
    assert app["preset_classroom"].isChecked()
    app.model.settings = replace(app.model.settings, epochs=5, first_layer=200, threshold=0.85)
    sizes, told = [], set()
    for _ in range(400):
        app.click("one_step")
        app.until(lambda: not app.model.running)
        app.window.refresh()
        sizes += [bar.nodes for bar in app["diagram"].bars[2:3] if bar.state == "live"]
        told.add(app["decision"].text())
        if len(set(sizes)) == 3 or app.model.job is None:
            break
    assert sizes == sorted(sizes)
    assert sorted(set(sizes)) == [100, 120, 140]
    assert any(text.startswith("Layer 2: 100 nodes score") for text in told)
