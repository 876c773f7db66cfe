"""Random things are done at every step of every lesson, and the lesson must still come true.

FIELDLAB_LESSON_SEEDS=5 tries five seeds, with more actions, Skip, Back and a full growth.
"""

import os
import random

import pupil
import pytest
from PySide6.QtWidgets import QApplication, QWidget

import monkey
from fieldlab_app.lessons.bookmark import JOBS
from fieldlab_app.lessons.hand_in import read_hand_in
from fieldlab_app.lessons.lesson import bundled_lessons, filled
from fieldlab_app.lessons.vocabulary import facts_of
from fieldlab_app.theme import theme

SEEDS = int(os.environ.get("FIELDLAB_LESSON_SEEDS", "0"))
KEYS = ["Undo", "Redo", "Merge", "Step", "Lower τ or the threshold", "Merge the next pair"]


def fiddle(app, luck):
    """With anything in the workspace, and with the keys."""
    for _ in range(luck.randint(1, 8 if SEEDS else 3)):
        usable = [
            widget
            for part in (app.view, app.view.toolbar)
            for widget in part.findChildren(QWidget)
            if isinstance(widget, monkey.KINDS) and widget.isVisible() and widget.isEnabled()
            if widget.objectName() not in monkey.AVOIDED
        ]
        if luck.random() < 0.2:
            app.menu(luck.choice(KEYS))
        else:
            monkey._use(luck.choice(usable), app, luck)
        app.window.refresh()
        if popup := QApplication.activePopupWidget():
            popup.close()
        while dialog := app.dialog():
            dialog.reject()


def assert_the_step_can_be_seen(app, step):
    assert app.window.lesson_panel.view.text.isVisible()
    assert not app.window.notice.isVisible(), app.window.notice.text.text()
    assert app.view.minimumSizeHint().width() <= app.view.width()
    if step.point:
        named = [*app.view.findChildren(QWidget, step.point), app[step.point]]
        assert any(widget.isVisible() for widget in named), step.point
        assert app[step.point].isEnabled(), step.point
        assert app["pointer"].isVisible()


@pytest.mark.parametrize("seed", range(SEEDS or 1))
@pytest.mark.parametrize("number", range(1, len(bundled_lessons()) + 1))
def test_whatever_is_done_show_me_finishes_each_step(app, tmp_path, number, seed):
    lesson = bundled_lessons()[number - 1]
    luck = random.Random(100 * seed + number)
    source = lesson.path.read_text(encoding="utf-8")
    if not SEEDS:  # growing at full length takes as long as four other lessons
        source = source.replace("preset_classroom = true", "preset_classroom = true, epochs = 20")
    (tmp_path / "a.lesson").write_text(source, encoding="utf-8")
    panel = pupil.start(app, tmp_path / "a.lesson")
    player = panel.player
    view = panel.view
    presenting_from = 0 if (number + seed) % 2 else luck.randrange(1, len(lesson.step))
    for index, step in enumerate(lesson.step):
        assert panel.counter.text() == f"{index + 1} of {len(lesson.step)}"
        text = view.text.text()
        if index == presenting_from:
            app.menu("Presenter mode")
            app.window.showNormal()
            app.window.resize(1280, 720)
            assert theme.presenting
        fiddle(app, luck)
        if SEEDS and index and luck.random() < 0.3:
            pupil.press(app, "lesson_back")
            fiddle(app, luck)
            pupil.press(app, "lesson_next")
        elif SEEDS and index + 1 < len(lesson.step) and luck.random() < 0.3:
            pupil.press(app, "lesson_skip")
            pupil.press(app, "lesson_back")
        else:
            pupil.press(app, "lesson_reset")
        assert view.text.text() == text == filled(step.text.strip(), facts_of(app.window.session))
        assert not panel.warning.isVisible()

        pupil.answer(app)
        assert_the_step_can_be_seen(app, step)
        if step.task:
            app.idle(0.06)
            assert not player.done, f"done before the student acted: {step.task}"
            fiddle(app, luck)
            if player.done:  # by luck
                pupil.press(app, "lesson_reset")
            pupil.press(app, "show_me")
        pupil.finish(app)
        assert not player.claim_failed, view.outcome.text()
        assert view.outcome.isVisible()
        assert not {"…", "{"} & set(view.text.text() + view.outcome.text())
        if index + 1 < len(lesson.step):
            if SEEDS or set(JOBS).isdisjoint(dict(step.solution)):
                fiddle(app, luck)  # after a training, this would have it done again
            pupil.press(app, "lesson_next")

    pupil.hand_in(app, "Student 1", tmp_path / "answers.html")
    assert (tmp_path / "answers.html").stat().st_size < 1_000_000
    page = (tmp_path / "answers.html").read_text(encoding="utf-8")
    assert page.count("<img") == sum(bool(step.until) for step in lesson.step)
    assert "<i>" not in page
    record = read_hand_in(tmp_path / "answers.html")
    assert record.score == record.out_of > 0
