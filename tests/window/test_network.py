"""The Network workspace, on the bundled CNN."""

import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from PySide6.QtWidgets import QLabel
from safetensors.numpy import save_file

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing.shrinking import shrink
from fieldlab_app.cli.replay import commands_for
from fieldlab_app.state import graph_layer, recovery
from fieldlab_app.state.session import example
from fieldlab_assets import EXAMPLES


def previewed(app):
    def is_measured():
        app.window.refresh()
        model = app.model
        return model.ready and model.can_preview and model.preview and model.result

    app.until(lambda: is_measured() or app.model.failure)
    app.window.refresh()


@pytest.fixture
def net(app):
    app.menu("Network workspace")
    previewed(app)
    return app


def test_what_is_previewed_is_what_is_merged_and_exported(net, tmp_path):
    view = net.view
    net.type("tau_box", 0.2)
    going = sum(len(card) - 1 for card in view.grid.layout_.members)
    assert going == 32 - net["keep"].value() > 0
    assert {card[0] for card in view.grid.layout_.members} <= set(net.model.survivors)
    assert "about" in view.headline.text() or "…" in view.headline.text()
    previewed(net)
    promised = view.headline.text()
    assert "about" not in promised
    net.click("open_settings")
    net.window.refresh()
    net.click("export_model")  # which merges first
    net.until(net.dialog)
    net.pick_file(path := tmp_path / "small.onnx")
    net.until(lambda: len(net.model.run.graphs) == 2 and net.model.graph and net.model.ready)
    net.idle(0.1)
    assert view.headline.text() == promised.replace("Needs", "Now needs")
    assert " ms" in view.caption.text()
    assert not net["merge"].isEnabled()

    net.until(path.exists)
    test = net.model.data.test
    session = onnxruntime.InferenceSession(path)
    x = as_floats(test.rows).reshape(-1, 1, 28, 28)
    answers = session.run(None, {session.get_inputs()[0].name: x})[0].argmax(axis=1)
    lost = 100 * (example("network").graphs[0].accuracy - np.mean(answers == test.labels))
    assert promised.endswith(f"falls by {lost:.1f} points.")
    assert net.window.session.unsaved == {"network": [net.model.run]}
    net.click("undo")
    assert net.model.run is example("network")


def test_the_map_chooses_a_layer_which_can_have_its_own_cut(net):
    view = net.view
    net.click(view.map, view.map.row(2).center().toPoint())
    net.until(lambda: "picture that excites" in view.caption.text())
    others = {name: size for name, size in net.model.sizes.items() if name != "conv3"}
    net.type("keep", 11)
    assert net["own_cut"].isChecked()
    assert net.model.sizes == others | {"conv3": 11}
    assert view.map.numbers()[2]["filters left"] == 11
    net.click(view.map, view.map.row(3).center().toPoint())
    net.until(lambda: "Left whole" in view.caption.text())
    assert not net["keep"].isEnabled()


def test_no_filters_are_shown_under_another_layers_name(net, monkeypatch):
    release = threading.Event()
    draw = graph_layer._view_of
    monkeypatch.setattr(graph_layer, "_view_of", lambda *given: release.wait(20) and draw(*given))
    net.model.plot = "Tree"
    net.until(lambda: not net["grid"].empty and net["dendrogram"].series)
    net.choose("layer", "conv2")
    assert net["grid"].empty
    assert not net["dendrogram"].series
    release.set()
    net.until(lambda: not net["grid"].empty and net["dendrogram"].series)


@pytest.mark.parametrize("raises", [False, True])
def test_a_model_whose_edit_failed_is_shown_whole(net, monkeypatch, raises):
    def failing(graph, feed, sizes, *rest):
        if raises:
            raise FieldlabError("The edit failed.")
        return shrink(graph, feed, {}, *rest)

    monkeypatch.setattr("fieldlab.mergeable.onnx_model.shrink", failing)
    net.type("tau_box", 0.1)
    previewed(net)
    assert net.view.headline.text().startswith("Needs 100% of the work")
    assert not net["merge"].isEnabled()


def test_a_layers_own_cut_stays_off_the_shared_curve_and_undo_keeps_it(net):
    net.settle()
    curve = net.model.curve
    net.type("keep", 5)
    net.settle()
    assert net.model.curve == curve
    assert len(curve) > 3
    sizes = net.model.sizes
    net.click("merge")
    net.until(net["undo"].isEnabled)
    net.click("undo")
    net.until(lambda: net.model.sizes == sizes)


def test_a_dropped_picture_gets_feature_maps_and_both_answers(net, tmp_path):
    data = net.model.data
    bag = as_floats(data.test.rows[data.test.labels == data.classes.index("bag")])[1]
    picture = Image.fromarray(np.uint8(255 * bag.reshape(28, 28))).resize((84, 84))
    picture.convert("RGB").save(path := tmp_path / "bag.jpg")
    net.window.opening.open(path)
    net.until(lambda: net["verdicts"].text().count("bag") == 2)
    net.until(lambda: net.view.grid.tiles.shape == (32, 28, 28, 3))


def test_shrinking_can_be_paused_and_stopped_and_its_result_is_autosaved(net):
    net.click("train")
    net.window.refresh()
    net.click("train")
    net.window.refresh()
    assert net["train"].text() == "Resume"
    net.click("stop")
    assert net.model.run is example("network")
    net.choose("goal", "flops")
    net.type("flops", 0.5)
    net.click("train")
    net.until(lambda: len(net.model.run.graphs) == 2)
    folder = recovery.folder()
    net.until(lambda: list(folder.glob("*.fieldlab")))
    kept = fl.open_run(next(folder.glob("*.fieldlab")))
    assert kept.graphs[-1].multiply_adds <= 0.5 * kept.graphs[0].multiply_adds


def test_a_model_opens_without_data_and_gets_it_afterwards(app):
    app.window.opening.open(EXAMPLES / "cnn.onnx")
    dialog = app.dialog()
    app.until(dialog.use.isEnabled)
    assert dialog.summary.text() == "4 layers, 3 can shrink"
    app.click(dialog.use)
    app.until(lambda: app.window.session.current == "network" and app.model.layer.pictures)
    app.idle(0.1)
    assert app.view.headline.text().endswith("Without data, the loss is not measured.")
    app.click("open_settings")
    app.window.refresh()
    app.click("model_data")
    dialog = app.dialog()
    app.choose("import_data", "mnist")
    app.type(dialog.options.fields["samples"], 100)
    app.until(lambda: dialog.use.isEnabled() and "guessing" in dialog.notes.toPlainText())


def test_a_model_with_several_inputs_asks_for_them(app, tmp_path, random):
    model = onnx.load(EXAMPLES / "cnn.onnx")
    graph = model.graph
    graph.node.append(onnx.helper.make_node("Mul", [graph.output[0].name, "gain"], ["scaled"]))
    graph.output[0].name = "scaled"
    graph.input.append(onnx.helper.make_tensor_value_info("gain", onnx.TensorProto.FLOAT, []))
    onnx.save(model, tmp_path / "two.onnx")
    np.savez(tmp_path / "x.npz", **{graph.input[0].name: random.random((30, 1, 28, 28))})
    app.window.opening.open(tmp_path / "two.onnx")
    dialog = app.dialog()
    app.until(lambda: "“Constants” gain=VALUE" in dialog.question.text())
    app.type(dialog.form.fields["input"], "gain=2")
    app.click("browse")
    app.pick_file(tmp_path / "x.npz")
    dialog.refresh()
    app.until(dialog.use.isEnabled)
    assert app["import_fit"].isVisible()
    app.click(dialog.use)
    app.until(lambda: app.window.session.current == "network")
    app.settle()
    assert "same answers" in app.view.headline.text()
    assert "--input gain=2" in commands_for(app.model.run).replace('"', "")


def test_a_dropped_tflite_file_is_told_how_to_become_onnx(app, tmp_path):
    (tmp_path / "a.tflite").write_bytes(b"\x1c\0\0\0TFL3" + bytes(40))
    app.window.opening.open(tmp_path / "a.tflite")
    app.window.refresh()
    assert app.dialog() is None
    assert any("tf2onnx" in w.text() and w.isVisible() for w in app.window.findChildren(QLabel))


def test_the_layers_of_a_file_of_weights_can_be_switched(app, tmp_path, random):
    arrays = {"a.weight": (8, 3, 5, 5), "b.weight": (6, 8, 3, 3)}
    save_file({n: random.normal(size=s) for n, s in arrays.items()}, tmp_path / "w.safetensors")
    app.window.opening.show_run(fl.import_weights(tmp_path / "w.safetensors"))
    app.settle()
    assert len(app.view.grid.tiles) == 8
    app.choose("filters_of", "stored b")
    app.settle()
    assert len(app.view.grid.tiles) == 6
    app.click("open_settings")
    app.window.refresh()
    app.click("merging_advanced")
    app.type("merging_scan_step", 0.2)  # which is for Auto, and must not stop another merge
    app.type("keep", 4)
    app.settle()
    app.click("merge")
    app.settle()
    assert app.model.run.network.sizes == [4]


def test_as_for_imagenet_crops_the_pictures_whenever_they_are_chosen(app, tmp_path, random):
    pixels = random.integers(0, 256, (20, 32, 41), np.uint8)  # no pixel is in the very middle
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    app.window.opening.open(EXAMPLES / "cnn.onnx")
    dialog = app.dialog()
    app.click("imagenet")
    for name in ("mean", "std"):  # this model takes grey pictures
        app.type(dialog.form.fields[name], 0.5)
    app.click("browse_folder")
    app.pick_file(tmp_path)
    dialog.refresh()
    app.until(dialog.use.isEnabled)
    assert app["import_crop"].text() == "0.875"
    app.click(dialog.use)
    app.settle()
    found = np.vstack([app.model.data.train.rows, app.model.data.test.rows])
    assert set(map(bytes, found)) == {middle.tobytes() for middle in pixels[:, 2:30, 6:34]}
