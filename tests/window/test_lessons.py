from pathlib import Path

import numpy as np
import pupil
import pytest
from PySide6.QtCore import QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QPushButton

import fieldlab as fl
from fieldlab_app.lessons import progress
from fieldlab_app.lessons.editor import LessonEditor
from fieldlab_app.lessons.hand_in import read_hand_in
from fieldlab_app.lessons.lesson import bundled_lessons, read_lesson
from fieldlab_app.lessons.vocabulary import CONTROLS, FACTS, facts_of
from fieldlab_app.menus import welcome_once
from fieldlab_app.state.session import WORKSPACES

FORMAT_1 = Path(__file__).parents[1] / "lessons" / "format1"
QUIZ = """
version = 2
title = "Quiz"
[[step]]
text = "Look."
question = "Of {filters}?"
choices = ["a", "b", "c"]
answer = 3
[[step]]
text = "Cut."
task = "Keep 150."
until = "filters_left == 150"
solution = [["keep", 150]]
[[step]]
text = "{filters_left} are left."
question = "Why?"
then = "Our answer."
"""


def written(tmp_path, text):
    (tmp_path / "a.lesson").write_text(text, encoding="utf-8")
    return tmp_path / "a.lesson"


def test_a_lesson_of_format_1_survives_an_early_merge_skipping_and_going_back(app):
    panel = pupil.start(app, FORMAT_1 / "4-tau.lesson")
    pupil.press(app, "lesson_skip")
    assert app["keep"].value() == 195
    pupil.press(app, "lesson_skip")
    app.model.merging = fl.MergeSettings(iterations=0)
    app.type("keep", 60)
    app.settle()
    app.click("merge")
    app.settle()
    assert app["keep"].maximum() == 60
    assert "Reset" in panel.warning.text()
    pupil.answer(app)
    pupil.press(app, "show_me")
    pupil.finish(app)
    assert app.view.headline.text().startswith("200 filters → 100")
    assert not panel.player.claim_failed
    assert [run.network.sizes for run in app.model.history.unsaved_runs] == [[60]]
    pupil.press(app, "lesson_back")
    assert app["keep"].value() == 195


def test_answers_are_marked_kept_resumed_handed_in_and_added_up(app, tmp_path):
    panel = pupil.start(app, path := written(tmp_path, QUIZ))
    view = panel.view
    assert view.question.text() == "Of 200?"
    assert panel.skip.isVisible()
    assert not panel.forward.isEnabled()
    for _ in range(2):
        QTest.keyClick(app.window.focusWidget(), Qt.Key.Key_Tab)
    app.menu("Train or pause")
    pupil.finish(app)
    assert view.verdict.text() == "Not this time. The answer: c."
    marks = [mark.accessibleName() * mark.isVisible() for mark in view.choices.marks]
    assert marks == ["", "Wrong", "Right"]
    pupil.press(app, "lesson_next")
    pupil.press(app, "lesson_skip")
    assert view.text.text() == "150 are left."

    QTest.keyClicks(QApplication.focusWidget(), "=s, m <b>p</b>")  # these letters are shortcuts too
    app.idle(0.2)
    assert (app.model.job, panel.counter.text()) == (None, "3 of 3")
    assert not view.outcome.isVisible()
    app.click("lesson_close")
    app.type("keep", 20)

    pupil.start(app, path)
    assert (view.text.text(), view.words.toPlainText()) == ("150 are left.", "=s, m <b>p</b>")
    app.click("give_answer")
    pupil.finish(app)
    assert (view.outcome.text(), view.words.isReadOnly()) == ("Our answer.", True)
    assert view.score.text().endswith("Right predictions: 0 of 1")
    pupil.press(app, "lesson_back")
    pupil.press(app, "show_me")
    pupil.finish(app)
    (tmp_path / "class").mkdir()
    pupil.hand_in(app, "Student 1", tmp_path / "class" / "1.html")
    page = (tmp_path / "class" / "1.html").read_text(encoding="utf-8")
    for words in ("Name: Student 1", "Score: 0 of 1", "Step 2 (Show me) (skipped)", "b (wrong)"):
        assert words in page
    assert read_hand_in(tmp_path / "class" / "1.html").date.startswith("20")

    app.menu("Mark a folder of hand-ins")
    app.pick_file(tmp_path / "class")
    marks = app.dialog()
    assert marks.table.item(0, 0).text() == "Student 1"
    (said,) = [x for x in marks.findChildren(QLabel) if x.text() == "Student 1: =s, m <b>p</b>"]
    assert said.textFormat() == Qt.TextFormat.PlainText
    app.click("save_marks")
    app.pick_file(tmp_path / "marks.csv")
    assert "'=s, m" in (tmp_path / "marks.csv").read_text()
    marks.accept()

    app.menu("Start this lesson again")
    app.answer("Discard")
    pupil.wait_for_scene(app)
    assert not any(choice.isChecked() for choice in view.choices.buttons)


def test_answers_are_saved_as_the_window_closes_or_else_asked_about(app, tmp_path):
    path = written(tmp_path, 'title = "A"\n[[step]]\ntext = "Look."\nquestion = "Why?"\n')
    panel = pupil.start(app, path)
    folder = progress.file_of("any").parent
    folder.rename(tmp_path / "aside") if folder.exists() else folder.parent.mkdir(parents=True)
    folder.write_text("in the way")
    QTest.keyClicks(panel.view.words, "Because")
    app.window.close()
    assert "could not be autosaved" in app.dialog(QMessageBox).text()
    app.answer("Cancel")
    folder.unlink()
    app.window.close()
    assert progress.load(read_lesson(path)).answers[0].words == "Because"


def test_in_presenter_mode_each_lesson_leads_on_and_any_can_be_chosen(app):
    app.menu("Presenter mode")
    panel = pupil.start(app, bundled_lessons()[0].path)
    assert app["mechanism"].isVisible()
    panel.go_to(len(panel.player.answers) - 1)
    pupil.wait_for_scene(app)
    pupil.answer(app)
    pupil.finish(app)
    pupil.press(app, "lesson_next")
    assert panel.title.text() == "Sparsity"
    assert app["pad"].isVisible()
    app.click("lesson_menu")
    panel.menu.close()
    next(action for action in panel.menu.actions() if action.text().startswith("3")).trigger()
    assert panel.title.text() == bundled_lessons()[2].title


def test_a_teacher_writes_previews_saves_and_reopens_a_lesson(app, tmp_path):
    app.type("tau_box", "0.45")
    app.choose("view", "after")
    count = app["keep"].value()
    app.menu("Write a lesson")
    editor = app.dialog(LessonEditor)
    fields = editor.form.fields
    fields["text"].setPlainText('See "<b>{filters_left}</b>".')
    fields["question"].setText("Fewer?")
    fields["choices"].setPlainText("No\nYes")
    app.choose("step_answer", "2")
    fields["task"].setText("Lower τ.")
    fields["until"].setText("tao < 0.4")
    app.type("tau_box", "0.3")
    app.click("capture_solution")
    assert fields["solution"].toPlainText() == "tau = 0.3"
    for choice in (("hide", "tree"), ("lock", "merge")):
        editor.boxes[choice].setChecked(True)
    app.click("save_lesson")
    assert editor.note.text() == "Step 1: there is no fact named 'tao'."
    fields["until"].setText("tau < 0.4")
    app.click("add_step")
    fields["text"].setPlainText("Start here.")
    app.click("step_up")
    app.click("remove_step")
    app.click("restore_step")
    app.click("step_down")

    panel = app.window.lesson_panel
    app.click("preview_lesson")
    pupil.wait_for_scene(app)
    assert (panel.view.text.text(), app["tau_box"].value()) == ("Start here.", 0.3)
    app.window.close()
    assert "is not saved" in app.dialog(QMessageBox).text()
    app.answer("Cancel")
    app.click("save_lesson")
    app.pick_file(tmp_path / "mine.lesson")
    app.click("close_editor")
    assert app.dialog() is None

    pupil.start(app, tmp_path / "mine.lesson")
    assert (panel.view.text.text(), app.model.view) == (f'See "<b>{count}</b>".', "after")
    assert not app["plots"].isTabVisible(1)
    assert [app[name].isEnabled() for name in ("merge", "auto", "smallest")] == [False] * 3
    pupil.answer(app)
    pupil.press(app, "show_me")
    pupil.finish(app)
    assert panel.view.verdict.text() == "Your prediction was right."
    app.click("lesson_close")
    app.settle()
    assert app.reach("dendrogram").isVisible()
    assert app["auto"].isEnabled()

    app.menu("Edit a lesson")
    app.pick_file(tmp_path / "mine.lesson")
    editor = app.dialog(LessonEditor)
    assert editor.form.fields["answer"].currentText() == "Yes"
    assert editor.steps.item(1).text() == "2  Start here."


def test_the_vocabulary_is_the_windows_and_the_manuals(app, request):
    special = ("select", "second", "cut")
    missing = {name for name in CONTROLS if name not in special and name[-1] not in "3456789"}
    for name in WORKSPACES:
        app.window.show_workspace(name)
        missing = {control for control in missing if not app.window.control(control)}
        assert facts_of(app.window.session).keys() == FACTS.keys()
    assert missing == set()
    manual = (request.config.rootpath / "docs" / "lessons.md").read_text(encoding="utf-8")
    assert [fact for fact in FACTS if f"`{fact}`" not in manual] == []


@pytest.mark.parametrize(
    ("run", "slider", "plots"),
    [("grow", "threshold", ["coefficients_1"]), ("merge", "tau", ["dendrogram", "tau_curve"])],
)
def test_a_locked_slider_cannot_be_dragged_in_its_plots(app, tmp_path, run, slider, plots):
    text = f'title = "A"\nlock = ["{slider}"]\n[[step]]\nrun = "{run}"\ntext = "Look."\n'
    pupil.start(app, written(tmp_path, text))
    before = app[f"{slider}_box"].value()
    for surface in (app[name].view.viewport() for name in plots):
        app.drag(surface, surface.rect().center())
    app.menu("Lower τ or the threshold")
    app.window.refresh()
    assert app[f"{slider}_box"].value() == before


def test_inside_and_the_formula_show_the_networks_own_numbers(app):
    app.turn("Inside")
    app.click("next_image")
    app.model.layer.select(41)
    app.settle()
    layer = app.model.run.network.layers[0]
    total = float(layer.weight[41] @ app.model.sketch)
    activation = 1 / (1 + np.exp(-total - layer.bias[41]))
    shown = app["mechanism"].accessibleDescription().replace("−", "-")
    assert app["mechanism"].isVisible()
    assert shown == f"sum {total:.2f}, bias {layer.bias[41]:.2f} → activation {activation:.2f}"
    app.model.layer.select(86, second=True)
    app.settle()
    assert app["formula"].isVisible()
    assert app["formula"].text().endswith(f"= {np.corrcoef(layer.weight[[41, 86]])[0, 1]:.3f}")


def test_only_the_first_launch_offers_lesson_1(app, tmp_path):
    memory = QSettings(str(tmp_path / "first.ini"), QSettings.Format.IniFormat)
    welcome_once(app.window, memory)
    offers = app.dialog().findChildren(QPushButton, "offer")
    assert "my own data or model" in offers[1].text()
    app.click(offers[0])
    assert app.window.lesson_panel.title.text() == "What a filter is"
    welcome_once(app.window, memory)
    assert app.dialog() is None


def test_the_panels_symbols_follow_the_theme(app):
    def ink():
        image = app["lesson_close"].icon().pixmap(32).toImage()
        return image.pixelColor(image.rect().center()).lightness()

    before = ink()
    app.menu("Dark theme")
    assert before < 100 < ink()


def test_next_keeps_what_the_student_did_as_asked_and_undoes_the_rest(app):
    panel = pupil.start(app, bundled_lessons()[0].path)
    pupil.press(app, "lesson_skip")
    pupil.answer(app, choice=1)
    pupil.answer(app, choice=3)  # it has not been put to the test yet
    app.model.layer.select(6)
    pupil.finish(app)
    assert [choice.isChecked() for choice in panel.view.choices.buttons] == [False, False, True]
    app.click("silence")
    pupil.press(app, "lesson_next")
    assert (app.model.layer.selection, app["mechanism"].passage.unit) == ((6,), 6)
    assert app.view.headline.text().split()[:3] == ["200", "filters", "The"]
    assert "→" not in app.view.headline.text()  # nothing is merged, and merging is not yet taught
    app.click("next_image")
    drawn = app.model.sketch
    pupil.press(app, "lesson_reset")
    assert app.model.sketch is not drawn
