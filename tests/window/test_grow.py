import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from fieldlab_app.state.session import WORKSPACES


def go(app, name):
    app.tab("workspaces", WORKSPACES.index(name))


def test_the_threshold_reads_sizes_at_once_then_grows_what_is_missing(app):
    go(app, "grow")
    before, curve = app.model.run, app.model.growth.curve((400,))
    assert app.view.headline.text() == (
        "Grown to 280 and 200 nodes "
        f"The rebuilt pictures have an error of {before.stages[-1].scores.test_error:.2f}."
    )
    redundant = before.growth.rbm(before.growth.chosen[:2]).redundant
    assert app["grid"].units_in_view()[: len(redundant)].tolist() == redundant.tolist()
    app.type("threshold_box", "0.57")
    expected = min(size for size, value in curve.items() if value > 0.57) - 20
    assert app.model.job is None
    assert [(bar.nodes, bar.state) for bar in app["diagram"].bars[2:3]] == [(expected, "settled")]
    assert [bar.state for bar in app["diagram"].bars[3:]] == ["stale", "stale"]
    assert (
        app.view.headline.text() == f"Layer 2 needs {expected} nodes The network is not grown yet."
    )
    assert "must grow again" in app["layer_2"].title.text()
    app.settle()
    assert app.view.headline.text().startswith(f"Grown to {expected} and ")
    assert app.model.growth.curve((400,)) == curve
    app.tab("closer", 1)
    assert len(app["map"].series) == 10
    app.click("undo")
    app.settle()
    assert (app.model.run, app["threshold_box"].value()) == (before, 0.65)


def test_growing_can_be_stepped_stopped_saved_and_reopened(app, tmp_path):
    go(app, "grow")
    app.click("open_settings")
    short = app.view.estimate.text()
    app.click("preset_paper")
    app.settle()
    assert (app["epochs"].value()) == (300)
    assert app.view.estimate.text() != short
    for epoch in (1, 2):
        app.model.step()
        app.settle()
        assert f"Layer 1: 1000 nodes {epoch}/300" in app.view.transport.status.text()
    assert (app["diagram"].bars[1].state, len(app["grid"].tiles)) == ("live", 1000)
    assert app.view.headline.title.text() == "Layer 1 has 1,000 nodes"
    app.click("stop")
    app.menu("Save")
    app.pick_file(tmp_path / "g.fieldlab")
    app.window.opening.open(tmp_path / "g.fieldlab")
    app.settle()
    assert (app.model.rbm.epoch) == (2)
    assert not (app["trim"].isEnabled())


def test_a_nodes_three_pictures_add_up_and_the_new_part_is_what_no_mix_can_make(app):
    go(app, "grow")
    app.click("grid", app["grid"].spot(40).center().toPoint())
    app.settle()
    assert app.view.node.title.text() == "Node 41 of layer 2"
    whole, made, new = (strip.values[0] for strip in app["node_parts"].strips)
    assert made + new == pytest.approx(whole, abs=1e-4)
    assert whole == pytest.approx(app.model.pictures.value.filters[40], abs=1e-4)
    nodes = app.model.rbm.nodes.astype(float)
    others = np.delete(nodes, 40, axis=0)
    centred = others - others.mean(axis=0)
    mix = np.linalg.lstsq(centred.T, nodes[40], rcond=1e-10)[0]
    first_layer = app.model.growth.rbm((400,)).nodes
    assert made == pytest.approx(mix @ centred @ first_layer, abs=1e-3)
    assert all(np.ptp(strip.tiles) > 30 for strip in app["node_parts"].strips)

    diagram = app["diagram"]
    app.click(diagram, QPoint(round(0.3 * diagram.width()), 20))
    app.settle()
    assert app.view.node.title.text() == "Node 1 of layer 1"
    assert "more nodes than inputs" in app.view.node.sentence.text()
    assert np.ptp(app["node_parts"].strips[2].tiles) < 5


def test_the_scores_are_those_of_the_layer_on_show(app):
    go(app, "grow")
    diagram = app["diagram"]
    for share, title in ((0.7, "Layer 3"), (0.5, "Layer 2")):
        app.click(diagram, QPoint(round(share * diagram.width()), 20))
        app.settle()
        assert [part.title.text() for part in app.view.scores if part.isVisible()] == [title]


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
        app.model.step()
        app.until(lambda: not app.model.running)
        app.window.refresh()
        sizes += [bar.nodes for bar in app["diagram"].bars[2:3] if bar.state == "live"]
        told.add(app["decision"].text())
        if len(set(sizes)) == 3 or app.model.job is None:
            break
    assert sizes == sorted(sizes)
    assert sorted(set(sizes)) == [100, 120, 140]
    assert any(text.startswith("Layer 2: 100 nodes score") for text in told)


def test_layers_that_are_still_growing_are_not_handed_to_merge(app):
    example = app.model.run
    app.window.show_workspace("grow")
    app.menu("Step")
    app.settle()
    app.window.trim()
    assert "no network to trim" in app.window.notice.text.text()
    assert app.window.session.state("merge").run is example
