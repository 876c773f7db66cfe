"""What a student does in the lesson panel. The tests of lessons share this."""

from PySide6.QtTest import QTest


def start(app, path):
    app.window.opening.open(path)
    panel = app.window.lesson_panel
    assert panel.player, app.window.notice.text.text()
    wait_for_scene(app)
    return panel


def wait_for_scene(app):
    panel = app.window.lesson_panel
    app.until(lambda: panel.player.is_set and not panel.is_acting, 300)
    app.window.refresh()
    app.idle()


def press(app, name):
    """A button of the panel that sets a scene."""
    app.click(name)
    wait_for_scene(app)


def answer(app, choice=None, words="<i>my words</i>"):
    """The right choice, unless another is given."""
    panel = app.window.lesson_panel
    step = panel.player.step
    if step.choices:
        app.click(panel.view.choices.buttons[(choice or step.answer) - 1])
    elif step.question:
        QTest.keyClicks(panel.view.words, words)
        app.window.refresh()
        app.click("give_answer")
    app.window.refresh()
    app.idle()


def finish(app):
    """Wait until the step is done."""
    app.until(lambda: app.window.lesson_panel.player.done, 300)
    app.window.refresh()
    app.idle()


def hand_in(app, name, path):
    app.menu("Hand in")
    app["student_name"].setText(name)
    app.click("name_given")
    app.pick_file(path)
