import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import fieldlab as fl
from fieldlab_app.lessons.lesson import bundled_lessons, holds, read_lesson
from fieldlab_app.lessons.vocabulary import CONTROLS, FACTS, facts_of
from fieldlab_app.state.session import WORKSPACES


@pytest.mark.parametrize("lesson", bundled_lessons(), ids=lambda lesson: lesson.path.stem)
def test_each_lesson_plays_to_its_end_and_its_claims_come_true(app, tmp_path, lesson):
    panel = app.window.lesson_panel
    app.window.file_actions.open(lesson.path)
    for number, step in enumerate(lesson.step):
        app.until(lambda: panel.player.answers[panel.player.index].text)
        assert panel.player.index == number
        assert panel.player.done == (not step.question and not step.until), step.text
        if step.choices:
            app.click(panel.choices[step.answer - 1])
        elif step.question:
            panel.words.setPlainText("<i>my words</i>")
        if step.task:
            app.idle(0.15)
            assert app[step.point].isVisible(), step.point
            assert not panel.player.done, f"done before the student acted: {step.task}"
            app.click(panel.show_me)
        app.until(lambda: panel.player.done, 40)
        assert not panel.player.claim_failed, panel.outcome.text()
        assert not {"…", "{"} & set(panel.text.text() + panel.outcome.text())
        assert not app.window.notice.isVisible()
        assert app.view.minimumSizeHint().width() <= app.view.width()
        app.click(panel.forward)
    app.pick_file(tmp_path / "answers.html")
    page = (tmp_path / "answers.html").read_text(encoding="utf-8")
    assert page.count("<img") == sum(bool(step.until) for step in lesson.step)
    assert "(right)" in page
    assert "<i>" not in page


def test_a_teacher_saves_a_state_with_controls_hidden_and_locked(app, tmp_path):
    app.type("tau_box", "0.45")
    app.tab("view", 2)
    app.menu("Save this as a lesson")
    dialog = app.dialog()
    dialog.text.setPlainText('See "<b>{filters_left}</b>".\nWhy so few?\n---\nThe end.')
    for choice in (("hide", "auto"), ("lock", "tau")):
        dialog.boxes[choice].setChecked(True)
    count = app["keep"].value()
    dialog.save(tmp_path / "mine.lesson")
    app.slide("tau", 0.9)
    app.tab("view", 0)

    panel = app.window.lesson_panel
    app.window.file_actions.open(tmp_path / "mine.lesson")
    app.until(lambda: panel.text.text() == f'See "<b>{count}</b>".' and app.model.view == "after")
    assert (panel.question.text(), panel.counter.text()) == ("Why so few?", "1 of 2")
    app.menu("Lower τ or the threshold")
    assert not (app["auto"].isVisible())
    assert not (app["keep"].isEnabled())
    assert (app["tau_box"].value()) == (0.45)
    panel.words.setPlainText("Because.")
    app.click("lesson_close")
    app.answer("Discard")
    app.settle()
    assert app["auto"].isVisible()
    assert app["tau"].isEnabled()
    assert not (panel.isVisible())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("point = oops", "line 7: Invalid value"),
        ('piont = "tau"', "line 7: .*unknown field `piont`"),
        ('point = "tao"', "line 7: there is no control named 'tao'"),
        ('until = "__import__(1)"', "line 7: .* is no condition"),
        ('until = "taux < 1"', "line 7: there is no fact named 'taux'"),
        ('answer = "a"', "line 7: Expected `int`"),
        ("answer = 3", "line 7: the answer must be"),
        ('run = "gone.fieldlab"', "line 7: gone.fieldlab does not lie beside"),
    ],
)
def test_a_faulty_lesson_names_the_line(tmp_path, fault, words):
    (tmp_path / "a.lesson").write_text(
        f'title = "A"\n[[step]]\ntext = "one"\n\n[[step]]\ntext = "two"\n{fault}\n'
    )
    with pytest.raises(fl.FieldlabError, match=f"a.lesson, {words}"):
        read_lesson(tmp_path / "a.lesson")


def test_the_vocabulary_is_the_windows_and_the_manuals(app, request):
    missing = {
        name for name in CONTROLS if name not in ("select", "second") and name[-1] not in "3456789"
    }
    for name in WORKSPACES:
        app.window.show_workspace(name)
        missing = {control for control in missing if not app.window.control(control)}
        assert facts_of(app.window.session).keys() == FACTS.keys()
    assert missing == set()
    manual = (request.config.rootpath / "docs" / "lessons.md").read_text(encoding="utf-8")
    assert [fact for fact in FACTS if f"`{fact}`" not in manual] == []
    assert not holds("tau < 1", {"tau": None})


@pytest.mark.parametrize(
    ("run", "slider", "plots"),
    [("grow", "threshold", ["coefficients_1"]), ("merge", "tau", ["dendrogram", "tau_curve"])],
)
def test_a_locked_slider_cannot_be_dragged_in_its_plots(app, tmp_path, run, slider, plots):
    text = f'title = "A"\nlock = ["{slider}"]\n[[step]]\nrun = "{run}"\ntext = "Look."\n'
    (tmp_path / "a.lesson").write_text(text)
    app.window.file_actions.open(tmp_path / "a.lesson")
    app.until(lambda: app.window.lesson_panel.text.text() == "Look.")
    before = app[f"{slider}_box"].value()
    for surface in (app[name].view.viewport() for name in plots):
        app.drag(surface, surface.rect().center())
    app.window.refresh()
    assert app[f"{slider}_box"].value() == before


def test_tab_and_space_reach_every_answer_to_a_question_with_the_apps_numbers(app, tmp_path):
    (tmp_path / "a.lesson").write_text(
        'title = "A"\n[[step]]\ntext = "Look."\nquestion = "Of {filters}?"\n'
        'choices = ["a", "b", "c"]\nanswer = 3\n'
    )
    panel = app.window.lesson_panel
    app.window.file_actions.open(tmp_path / "a.lesson")
    app.until(panel.question.text)
    for _ in range(3):
        QTest.keyClick(app.window.focusWidget(), Qt.Key.Key_Tab)
    app.menu("Train or pause")
    app.until(panel.outcome.text)
    assert (panel.question.text(), panel.outcome.text()) == (
        "Of 200?",
        "Your prediction was right. ",
    )


def test_the_panels_symbols_follow_the_theme(app):
    def ink():
        image = app["lesson_close"].icon().pixmap(32).toImage()
        return image.pixelColor(image.rect().center()).lightness()

    before = ink()
    app.menu("Dark theme")
    assert before < 100 < ink()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_lesson_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.lesson").write_text(
        'title = "Größe"\r\n[[step]]\r\ntext = "é"', encoding, newline=""
    )
    assert read_lesson(tmp_path / "a.lesson").title == "Größe"
