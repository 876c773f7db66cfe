"""Looking inside a model in the Network workspace."""

import threading

import numpy as np
import onnx
import onnx.parser
import pytest

import fieldlab as fl
from fieldlab.core.control import report
from fieldlab.figures.looking import TRACE_SHAPE
from fieldlab.graphs.gradient.backward import MissingRule
from fieldlab.importing import resnet18
from fieldlab_app.state import ideal_gallery
from fieldlab_app.state.session import example
from fieldlab_assets import EXAMPLES


@pytest.fixture
def net(app):
    app.menu("Network workspace")
    app.until(lambda: app.model.ready and app.model.layer.pictures)
    return app


def click_on(app, rows, is_it):
    """Click the first of a page's exhibits that passes a test, and return what it leads to."""
    app.until(lambda: any(is_it(own) for _, own in rows.spots))
    spot, exhibit = next(pair for pair in rows.spots if is_it(pair[1]))
    app.click(rows, spot.center().toPoint())
    app.window.refresh()
    return exhibit.target


def test_ideal_pictures_in_view_come_first_can_be_stopped_and_are_saved(net, monkeypatch, tmp_path):
    waves = []
    permits = threading.Semaphore(0)

    def held(model, layer, units):
        waves.append((layer, units))
        while not permits.acquire(timeout=0.01):
            report("Waiting", 0, 0)
        return fl.ideal(model, layer, units)

    monkeypatch.setattr(ideal_gallery, "ideal", held)
    gallery = net.model.findings.gallery
    net.model.closer = "Changed"  # which asks for no pictures of its own
    net.choose("layer", "conv3")
    grid = net.view.grid
    net.until(lambda: not grid.empty)
    grid.zoom_by(3)
    grid.bar.setValue(grid.bar.maximum())
    seen = set(grid.units_in_view().tolist())
    assert len(seen) < 24
    net.until(lambda: waves and waves[-1][0] == "conv3" and seen >= set(waves[-1][1]))
    permits.release()
    net.until(lambda: gallery.finished("conv3"))
    net.window.refresh()
    net.menu("Stop")
    net.window.refresh()
    assert gallery.wave.settled
    assert gallery.finished("conv3") <= seen
    assert net["drawing"].text().startswith("Go on")
    permits.release(100)
    net.click("drawing")
    net.until(lambda: len(gallery.finished("conv3")) == 48)
    net.until(lambda: gallery.wave.settled and not net["drawing"].isVisible())
    net.window.refresh()
    fresh = fl.finish(fl.ideal(fl.open_run(EXAMPLES / "network.fieldlab"), "conv3", [3]))
    assert np.abs(grid.tiles[3].astype(int) - fresh.pixels[0]).max() <= 1
    assert net.window.session.unsaved == {}

    net.model.history.save(net.model.run, path := tmp_path / "kept.fieldlab")
    tiles = grid.tiles.copy()
    waves.clear()
    net.window.opening.open(path)
    net.until(lambda: net.model.layer_name)
    net.window.refresh()
    net.choose("layer", "conv3")
    net.until(lambda: net.model.index == 2 and not net.view.grid.empty)
    assert np.array_equal(net.view.grid.tiles, tiles)
    assert "conv3" not in dict(waves)


def test_a_missing_rule_is_named_and_crops_are_shown(net, monkeypatch):
    def refusing(*_):
        raise MissingRule(["Hardmax"])

    monkeypatch.setattr(ideal_gallery, "ideal", refusing)
    net.choose("layer", "conv3")
    net.until(lambda: "holds the crops" in net.view.caption.text())
    assert "no rule for the gradient of Hardmax" in net.view.caption.text()
    assert net.view.grid.spot(0).width() >= 100
    assert net.model.failure is None


def test_a_click_walks_to_a_neighbour_which_can_be_silenced_and_dropped(net):
    page = net.view.filter_page
    layer, unit = click_on(net, page.rows, lambda own: own.target and own.target[0] == "conv2")
    assert (net["layer"].currentText(), net.model.layer.selection) == (layer, (unit,))
    net.until(
        lambda: "Fed by conv1: negative weights" in page.rows.text() and "eed" in page.rows.text()
    )
    net.click("silence")
    net.until(lambda: "accuracy" in net.view.headline.text() and net.model.ready)
    assert net.view.headline.title.text() == f"Without filter {unit + 1}"
    effect = fl.silencing_effect(net.model.run, layer, [unit])
    assert f"Needed by {effect.needs[0].name}" in page.rows.text()
    net.until(lambda: "stand in most" in page.rows.text())
    net.click("merge")
    net.until(lambda: len(net.model.run.graphs) == 2)
    assert net.model.stage.cut.dropped == {layer: (unit,)}


def test_a_mistake_is_explained_for_any_class(net):
    names = net.model.data.classes
    net.click("closer", net["closer"].tabRect(2).center())
    sample = click_on(net, net["mistakes"], lambda own: True)
    rows = net["explanation"]
    net.until(lambda: rows.isVisible() and "true class" in rows.text())
    truth = int(net.model.data.test.labels[sample])
    assert f"The true class is {names[truth]}." in rows.text()
    assert net["explained_class"].currentText() != names[truth]
    heat = rows.spots[1][1].tile
    net.choose("explained_class", str(truth))
    net.until(lambda: f"log odds of {names[truth]}" in rows.text())
    assert not np.array_equal(rows.spots[1][1].tile, heat)
    net.choose("view", "overlay")
    net.until(lambda: "over the picture" in net.view.caption.text())
    assert net.view.scale.isVisible()


def test_the_list_of_dead_filters_leads_to_a_crossed_tile(net):
    net.click("plots", net["plots"].tabRect(3).center())
    net.until(net["spare"].count)
    lines = net.view.spare.numbers()
    line = next(n for n, own in enumerate(lines) if own["kind"] == "dead")
    net["spare"].setCurrentRow(line)
    unit = int(lines[line]["filters"]) - 1
    net.until(lambda: net.view.filter_page.heading.text() == f"Filter {unit + 1} is dead")
    net.until(lambda: unit in net.view.grid.crossed)
    assert net["layer"].currentText() == lines[line]["layer"]


def test_resnet_is_fetched_only_on_request_with_progress_and_credit(app, monkeypatch, tmp_path):
    kept = tmp_path / "cache" / resnet18.NAME / "resnet18.onnx"
    calls = []
    arrived = threading.Event()

    def fetched():
        calls.append(1)
        report("Downloading ResNet-18, in MB", 20, 47)
        arrived.wait(20)
        kept.parent.mkdir(parents=True)
        onnx.save(onnx.load(EXAMPLES / "cnn.onnx"), kept)
        return kept

    monkeypatch.setattr(resnet18, "fetched", fetched)
    monkeypatch.setattr(resnet18, "kept_file", lambda: kept)
    monkeypatch.setattr(resnet18, "with_its_settings", lambda settings: settings)
    monkeypatch.setattr("fieldlab_app.state.network.RESNET_LAYER", "conv2")
    app.menu("Network workspace")
    app.until(lambda: app.model.layer.pictures)
    assert not calls
    app.click("resnet")
    app.until(lambda: "20/47" in app.view.transport.status.text())
    arrived.set()
    app.until(lambda: app["layer"].currentText() == "conv2")
    app.until(lambda: app.model.findings.gallery.finished("conv2"))
    assert "timm" in app.view.legend.text()
    assert not app["resnet"].isVisible()
    app.click("undo")
    assert app.model.run is example("network")


def test_a_sound_that_is_stored_as_a_column_is_drawn_as_a_trace(app, tmp_path, random):
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        sound (float[n, 400, 1] x) => (float[n, 2, 398] y)
        <float[2, 1, 3] w = {1, 0, -1, 1, 2, 1}>
        { t = Transpose<perm = [0, 2, 1]>(x) y = Conv(t, w) }
    """)
    onnx.save(graph, tmp_path / "sound.onnx")
    np.savez(tmp_path / "x.npz", x=random.normal(size=(12, 400, 1)).astype(np.float32))
    app.window.opening.show_run(fl.import_weights(tmp_path / "sound.onnx", tmp_path / "x.npz"))
    app.window.refresh()
    app.choose("view", "maps")
    rows = app["explanation"]
    app.until(lambda: rows.spots and "answers" in app.view.caption.text())
    assert rows.spots[0][1].tile.shape[:2] == TRACE_SHAPE
    assert app.view.grid.tiles.shape[1:3] == TRACE_SHAPE
