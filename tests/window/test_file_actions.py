import csv
import io
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QLocale, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMessageBox

import fieldlab as fl
from driver import Driver
from fieldlab.figures.charts import drawn
from fieldlab_app.state import recovery
from fieldlab_app.state.session import WORKSPACES
from fieldlab_app.widgets.card import Card
from spreadsheets import save_as


def drop(app, path):
    (mime := QMimeData()).setUrls([QUrl.fromLocalFile(str(path))])
    app.window.dropEvent(
        QDropEvent(
            QPointF(),
            Qt.DropAction.CopyAction,
            mime,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
    )
    app.idle()


def read(app):
    dialog = app.dialog()
    dialog.refresh()
    app.until(lambda: dialog.reader.settled)
    dialog.refresh()
    return dialog


def test_closing_in_mid_training_asks_and_saves(small, tmp_path):
    app = small
    app.type("iterations", 50_000)
    app.choose("model", "ncae")
    app.click("train")
    app.until(lambda: app.model.history.undos)
    app.window.close()
    app.answer("Cancel")
    assert app.window.isVisible()
    app.window.close()
    app.answer("Save")
    app.pick_file(tmp_path / "missing" / "a.fieldlab")
    assert app.window.isVisible()
    assert "Cannot write" in app.window.notice.text.text()
    app.window.close()
    app.answer("Save")
    app.pick_file(tmp_path / "a.fieldlab")
    assert not app.window.isVisible()
    assert fl.open_run(tmp_path / "a.fieldlab").network.sizes == [30]


def test_opening_asks_first_and_a_damaged_file_changes_nothing(small, tmp_path, trained):
    app = small
    app.click("train")
    app.settle()
    app.click("undo")
    (tmp_path / "bad.fieldlab").write_bytes(b"PK nonsense")
    drop(app, tmp_path / "bad.fieldlab")
    assert "bad.fieldlab is damaged" in app.window.notice.text.text()
    markup = "&amp;" if os.name == "nt" else "<b>"  # Windows allows no < in a name
    fl.save_run(trained, good := tmp_path / f"{markup}good.fieldlab")
    drop(app, good)
    app.answer("Discard")  # the undone run is still only in memory
    app.settle()
    assert app.view.headline.text().startswith("40 filters")
    assert app.window.opening.recent == [str(good)]
    app.click("train")
    app.settle()
    app.menu("Save")  # a new run does not silently replace the file
    assert app.dialog().windowTitle() == "Save"


def test_the_preview_asks_what_is_ambiguous_and_takes_corrections(app, tmp_path, random):
    np.savez(
        tmp_path / "d.npz",
        a=(images := random.random((40, 24))),
        b=random.random((40, 24)),
        y=np.arange(40) % 2,
    )
    drop(app, tmp_path / "d.npz")
    dialog = read(app)
    assert "several arrays" in dialog.question.text()
    assert not (dialog.use.isEnabled())
    dialog.answers.setCurrentText("a")
    app.type(dialog.form.fields["shape"], "4x6")
    assert read(app).summary.text() == "34 + 6 test · 4×6 · 2 classes"
    app.click(dialog.use)
    app.settle()
    app.click("remedy")
    app.settle()
    assert (app.model.run.shape, app["data"].currentText()) == ((4, 6), "d.npz")
    assert np.isin(app.model.data.train.rows, np.float32(images)).all()


def test_a_run_whose_data_moved_opens_and_offers_to_find_it(app, tmp_path, random):
    np.save(tmp_path / "a.npy", random.random((30, 25)))
    fl.save_run(
        fl.finish(fl.train(fl.load_data(tmp_path / "a.npy"), fl.TrainSettings(hidden=7))),
        tmp_path / "a.fieldlab",
    )
    (tmp_path / "a.npy").rename(tmp_path / "b.npy")
    drop(app, tmp_path / "a.fieldlab")
    app.settle()
    assert (len(app["grid"].tiles)) == (7)
    assert "error" not in app.view.headline.text()
    app.click("remedy")
    app.pick_file(tmp_path / "b.npy")
    app.settle()
    assert "error" in app.view.headline.text()
    assert app.model.failure is None


@pytest.mark.parametrize("data", ["", "mfeat"])
def test_weights_open_with_or_without_data(app, tmp_path, trained, data):
    fl.export(trained, tmp_path / "w.safetensors")
    drop(app, tmp_path / "w.safetensors")
    app.dialog().data.setCurrentIndex(app.dialog().data.findData(data))
    app.click(read(app).use)
    app.settle()
    app.type("keep", 20)
    app.settle()
    assert ("worse" in app.view.headline.text()) == bool(data)
    app.click("merge")
    app.settle()
    assert (app.model.problem, app.model.run.network.sizes) == (None, [20])


SMALL_FIGURE = fl.FigureSettings(width=50, type_size=4)


ONLY_PICTURES = {("compare", "pair"), ("network", "closer_card")}


@pytest.mark.parametrize("name", WORKSPACES)
def test_every_card_exports_its_picture_and_numbers(app, tmp_path, name):
    app.window.show_workspace(name)
    app.settle()
    cards = [card for card in app.view.findChildren(Card) if card.isVisible()]
    for card in cards:
        if (name, card.objectName()) not in ONLY_PICTURES:
            card.save_numbers(tmp_path / f"{card.objectName()}.csv")
            with (tmp_path / f"{card.objectName()}.csv").open(encoding="utf-8-sig") as numbers:
                assert len(list(csv.reader(numbers))) > 1
        if card.objectName() != "figures":  # a table
            picture = Image.open(io.BytesIO(drawn(card.panels(), "png", SMALL_FIGURE)))
            assert np.asarray(picture).std() > 5
    assert app.model.problem is None


@pytest.mark.parametrize(
    ("card", "figure"), [("filters", "clusters"), ("plots_card", "dendrogram")]
)
def test_a_figure_is_the_same_from_the_window_and_from_python(app, tmp_path, card, figure):
    app.settle()
    app.turn("Tree")
    app[card].menu.actions()[2].trigger()
    dialog = app.dialog()
    app.type(dialog.form.fields["width"], 85)
    app.until(lambda: dialog.use.isEnabled() and dialog.summary.text().startswith("85 ×"))
    app.click(dialog.use)
    app.pick_file(tmp_path / "window.png")
    app.until((tmp_path / "window.png").exists)
    look = fl.FigureSettings(width=85)
    fl.export_figure(app.model.run, tmp_path / "python.png", figure, settings=look)
    ours, theirs = (np.asarray(Image.open(tmp_path / f"{n}.png")) for n in ("window", "python"))
    assert ours.shape[1] == int(85 / 25.4 * 300)
    assert np.array_equal(ours, theirs)
    app[card].menu.actions()[1].trigger()
    assert QGuiApplication.clipboard().image().width() > 1000
    QGuiApplication.clipboard().clear()


def test_the_menus_export_and_copy_the_command(small, tmp_path):
    app = small
    app.click("train")
    app.settle()
    for title, name in (("Export", "n.onnx"), ("Export training as a GIF", "t.gif")):
        app.menu(title)
        app.pick_file(tmp_path / name)
        app.until(lambda name=name: app.window.notice.text.text() == f"Wrote {tmp_path / name}")
    assert list(fl.import_weights(tmp_path / "n.onnx").graphs[0].sizes.values()) == [30]
    app.menu("Copy as command")
    assert QGuiApplication.clipboard().text() == "fieldlab train mfeat --hidden 30 -o run.fieldlab"
    QGuiApplication.clipboard().clear()


KILLED = """
import os, sys, pathlib, platformdirs
sys.path.insert(0, {tests!r})
platformdirs.user_data_path = lambda name: pathlib.Path({folder!r}) / "user-data" / name
from PySide6.QtWidgets import QApplication
from driver import Driver
from fieldlab_app.state import recovery
qt = QApplication([]); app = Driver(pathlib.Path({folder!r}))
app.choose("data", "mfeat"); app.type("hidden", 17); app.click("train"); app.settle()
app.until(lambda: list(recovery.folder().glob("*.fieldlab")))
print("saved", flush=True); app.idle(60)
"""


def test_work_is_recovered_after_a_kill(app, tmp_path, request):
    code = KILLED.format(tests=str(request.config.rootpath / "tests"), folder=str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "saved\n"
        assert recovery.abandoned() == []  # it is still alive
        process.kill()
    second = Driver(tmp_path)
    second.click("remedy")
    second.settle()
    assert (second.view.headline.text()[:10]) == ("17 filters")
    assert second.window.isWindowModified()
    second.window.close()
    assert second.dialog(QMessageBox)
    second.close()
    assert list(recovery.folder().iterdir()) == []


def train(app):
    app.click("train")
    app.settle()


def test_saving_over_a_run_unsaves_it(small, tmp_path):
    app = small
    train(app)
    app.menu("Save")
    app.pick_file(tmp_path / "a.fieldlab")
    app.click("undo")
    app.settle()
    assert "a.fieldlab" not in app.window.windowTitle()
    app.menu("Save")  # the file is the other run's, so this asks
    app.pick_file(tmp_path / "a.fieldlab")
    app.settle()
    app.click("redo")
    app.window.close()
    assert "The run in Merge is not saved" in app.dialog(QMessageBox).text()


def test_closing_asks_about_every_run_that_undo_holds(small, tmp_path):
    app = small
    train(app)
    app.type("hidden", 11)
    train(app)
    app.type("keep", 5)
    app.click("merge")  # the run before this is part of the run after it
    app.settle()
    app.window.close()
    assert app.dialog(QMessageBox).text().startswith("2 runs in Merge")
    app.answer("Save")
    app.pick_file(tmp_path / "a.fieldlab")
    assert fl.open_run(tmp_path / "a.fieldlab").network.sizes == [5]
    assert fl.open_run(tmp_path / "a-2.fieldlab").network.sizes == [30]
    assert not app.window.isVisible()


def test_closing_asks_about_a_sweep_and_an_export(app, tmp_path):
    app.window.show_workspace("compare")
    app.click("train")
    release = threading.Event()
    app.window.exporting.writer.want(release.wait, tmp_path)
    app.window.close()
    assert "sweep" in app.dialog(QMessageBox).text()
    app.answer("Discard")
    assert "export" in app.dialog(QMessageBox).text()
    app.answer("Save")  # Wait
    assert app.window.isVisible()
    release.set()
    app.until(lambda: not app.window.isVisible())


def test_a_failed_save_is_not_hidden_by_a_failed_autosave(small, tmp_path):
    app = small
    (tmp_path / "user-data").write_text("in the way")
    train(app)
    app.menu("Save")
    app.pick_file(tmp_path / "missing" / "a.fieldlab")
    app.until(app.window.recovering.banner.isVisible)
    assert app.window.notice.text.text().startswith("The run was not saved. Cannot write")


def test_a_table_from_opening_to_answers(app, tmp_path, random):
    def save(name, count):
        rows = (random.random((count, 3)) * [1, 50, 900]).round(2).tolist()
        return save_as("plain", [["<b>pH", "age", "pay"], *rows], tmp_path, name)

    drop(app, data := save("data", 40))
    dialog = read(app)
    offered = {name for name, field in dialog.form.fields.items() if field.isVisible()}
    assert {"label", "header", "ignore"} <= offered
    assert not offered & {"colour", "size", "patch", "variable", "orientation", "sheet"}
    assert "Column pay: scaled from" in dialog.notes.toPlainText()
    app.click(dialog.use)
    app.type("hidden", 4)
    train(app)
    assert app["column_key"].text() == "Bars, from the left: <b>pH, age, pay"
    app.click("grid", app["grid"].spot(0).center().toPoint())
    app.settle()
    assert app["bars"].isVisible()
    assert [line["column"] for line in app["bars"].numbers()] == ["<b>pH", "age", "pay"]

    save("data", 60)
    train(app)
    assert len(app.model.data.train) + len(app.model.data.test) == 60

    app.menu("Export")
    app.pick_file(data)
    assert "never writes over" in app.window.notice.text.text()
    app.menu("Apply to new data")
    app.pick_file(save("new", 7))
    assert read(app).summary.text().startswith("7 samples · mean error")
    app.click(app.dialog().use)
    app.pick_file(tmp_path / "answers.csv")
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 8
    assert app.dialog() is None


@pytest.mark.parametrize("language", ["en_US", "de_DE"])
def test_the_tau_box_takes_either_decimal_mark(app, language):
    app["tau_box"].setLocale(QLocale(language))
    for typed, meant in (("0,6", 0.6), ("0.55", 0.55)):
        app.type("tau_box", typed)
        assert app.model.layer.tau == meant
    assert fl.ClassifySettings.specs()["tau"].parsed("τ", "0,6; 0,55") == (0.6, 0.55)


def test_a_sweep_runs_where_nothing_can_be_cached(app, tmp_path):
    (tmp_path / "user-cache").write_text("in the way")
    app.window.show_workspace("compare")
    app.choose("data", "mfeat")
    app.click("train")
    app.until(lambda: app.model.problem or (app.model.sweep and app.model.sweep.rows))
    assert app.model.problem is None


@pytest.mark.parametrize(("answer", "filters"), [("Save", 100), ("Discard", 200)])
def test_an_export_asks_whether_the_previewed_merge_is_meant(app, tmp_path, answer, filters):
    app.model.merging = fl.MergeSettings(iterations=1)
    app.type("keep", 100)
    app.menu("Export")
    app.pick_file(tmp_path / "a.npz")
    app.answer(answer)
    app.until(lambda: "Wrote" in app.window.notice.text.text())
    assert len(np.load(tmp_path / "a.npz")["encoder.0.weight"]) == filters
