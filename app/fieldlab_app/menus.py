"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QPushButton

from fieldlab_app.dialogs import files, pages
from fieldlab_app.dialogs.welcome import show_welcome
from fieldlab_app.lessons.lesson import bundled_lessons
from fieldlab_app.state.session import WORKSPACES
from fieldlab_app.theme import theme
from fieldlab_app.window import MainWindow

Key = QKeySequence.StandardKey


def build_menus(window: MainWindow) -> dict[str, QAction]:
    """Fill the menu bar, and return its actions by their plain titles."""
    actions: dict[str, QAction] = {}
    needing_a_run: list[QAction] = []
    bar = window.menuBar()

    def add(
        menu: QMenu,
        title: str,
        action: Callable[[], object],
        *keys: str | QKeySequence.StandardKey,
        checked: bool | None = None,
        needs_run: bool = False,
    ) -> None:
        made = actions[title.replace("&", "").rstrip("…")] = menu.addAction(title)
        made.setShortcuts(
            [
                s
                for key in keys
                for s in (
                    [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
                )
            ]
        )
        if needs_run:
            needing_a_run.append(made)
        made.setCheckable(checked is not None)
        made.setChecked(bool(checked))
        made.triggered.connect(lambda: action())
        window.addAction(made)  # so that it works while presenting, with no menu bar

    def press(name: str) -> Callable[[], None]:
        """Return an action that clicks a button, so that what a lesson locks stays locked."""
        return lambda: (
            found.click() if isinstance(found := window.control(name), QPushButton) else None
        )

    file = bar.addMenu("&File")
    add(
        file,
        "&Open…",
        lambda: files.ask_to_open(
            window, "Open a run, data, weights or a lesson", window.opening.open
        ),
        Key.Open,
    )
    add(
        file,
        "Open a &folder of pictures…",
        lambda: files.ask_to_open(window, "Open a folder", window.opening.open, folder=True),
        "Ctrl+Shift+O",
    )
    recent = file.addMenu("Open &recent")
    recent.aboutToShow.connect(
        lambda: _list(
            recent,
            {name: partial(window.opening.open, Path(name)) for name in window.opening.recent},
        )
    )
    file.addSeparator()
    add(file, "&Save", window.saving.save, Key.Save, needs_run=True)
    add(file, "Save &as…", lambda: window.saving.save(ask=True), "Ctrl+Shift+S", needs_run=True)
    add(file, "A&pply to new data…", window.exporting.apply, "Ctrl+Shift+A", needs_run=True)
    add(file, "&Export…", window.exporting.export, "Ctrl+E", needs_run=True)
    add(file, "Export training as a &GIF…", window.exporting.export_training, needs_run=True)
    file.addSeparator()
    add(file, "&Quit", window.close, "Ctrl+Q")

    edit = bar.addMenu("&Edit")
    add(edit, "&Undo", press("undo"), Key.Undo)
    add(edit, "&Redo", press("redo"), Key.Redo)
    edit.addSeparator()
    add(edit, "&Copy as command", window.exporting.copy_command, "Ctrl+Shift+C", needs_run=True)
    add(edit, "&Paste an image", window.paste_image, Key.Paste)

    run = bar.addMenu("&Run")
    add(run, "&Train or pause", window.press_space, "Space")
    add(run, "&Step", press("one_step"), "S")
    add(run, "St&op", window.press_escape, "Esc")
    add(run, "P&in for Compare", press("pin"))
    add(run, "Repro&duce the papers…", partial(_reproduce, window))
    run.addSeparator()
    add(run, "&Lower τ or the threshold", partial(window.nudge, -1), "[")
    add(run, "&Raise τ or the threshold", partial(window.nudge, 1), "]")
    add(run, "Merge the &next pair", press("merge_next"), ",")
    add(run, "Split the last &pair", press("merge_back"), ".")
    add(run, "&Merge", press("merge"), "M")

    view = bar.addMenu("&View")
    for number, name in enumerate(WORKSPACES, 1):
        add(
            view,
            f"{name.capitalize()} workspace",
            partial(window.show_workspace, name),
            f"Ctrl+{number}",
        )
    view.addSeparator()
    add(view, "&Settings", press("open_settings"), "Ctrl+,")
    add(view, "&Dark theme", partial(window.toggle, "dark"), "Ctrl+D", checked=theme.dark)
    add(
        view,
        "&Grey filters, as in the papers",
        partial(window.toggle, "grey_filters"),
        "Ctrl+G",
        checked=theme.grey_filters,
    )
    add(
        view,
        "&Presenter mode",
        partial(window.toggle, "presenting"),
        "F5",
        "Ctrl+Shift+P",
        checked=False,
    )

    lessons = bar.addMenu("&Lessons")
    for number, lesson in enumerate(bundled_lessons(), 1):
        add(lessons, f"&{number}  {lesson.title}", partial(window.opening.open, lesson.path))
    lessons.addSeparator()
    panel = window.lesson_panel
    of_playing = len(lessons.actions())
    add(lessons, "&Next step", panel.step_on, "PgDown", "N")
    add(lessons, "&Previous step", panel.step_back, "PgUp", "P")
    add(lessons, "&Reset this step", panel.reset.click)
    add(lessons, "&Hand in…", panel.hand_in)
    add(lessons, "Start this lesson &again…", panel.start_again)
    needing_a_lesson = lessons.actions()[of_playing:]
    lessons.addSeparator()
    add(lessons, "&Write a lesson…", panel.edit)
    add(lessons, "&Edit a lesson…", lambda: files.ask_to_open(window, "Edit a lesson", panel.edit))
    add(
        lessons,
        "&Mark a folder of hand-ins…",
        lambda: files.ask_to_open(window, "Mark a folder", partial(_mark, window), folder=True),
    )

    help_ = bar.addMenu("&Help")
    add(help_, "&Welcome", partial(welcome, window))
    add(help_, "&Glossary and keys", lambda: pages.show_glossary(window), Key.HelpContents)
    add(help_, "&About Fieldlab", lambda: pages.show_about(window))

    changing_the_scene = [*run.actions(), actions["Undo"], actions["Redo"]]

    def follow() -> None:
        actions["Presenter mode"].setChecked(theme.presenting)
        for action in needing_a_run:
            serves_a_sweep = action in map(actions.get, ("Save", "Save as", "Copy as command"))
            action.setEnabled(window.session.document is not None or serves_a_sweep)
        for action in needing_a_lesson:
            action.setEnabled(panel.player is not None)
        for action in changing_the_scene:
            action.setEnabled(not panel.is_acting)
        if not window.switcher.isEnabled():  # a lesson keeps the user out of Compare
            actions["Reproduce the papers"].setEnabled(False)

    window.refreshed.connect(follow)
    return actions


def welcome(window: MainWindow) -> None:
    opening = window.opening.open
    first = bundled_lessons()[0]
    offers = {
        f"Start lesson 1: {first.title}": partial(opening, first.path),
        "Open my own data or model…": partial(
            files.ask_to_open, window, "Open data or a model", opening
        ),
        "Open my own folder of pictures…": partial(
            files.ask_to_open, window, "Open a folder", opening, folder=True
        ),
    }
    show_welcome(window, offers)


def welcome_once(window: MainWindow, memory: QSettings) -> None:
    if not memory.value("welcomed", False, bool):
        memory.setValue("welcomed", True)
        welcome(window)


def _reproduce(window: MainWindow) -> None:
    from fieldlab_app.workspaces.compare.papers_dialog import PapersDialog

    show_report = partial(window.show_workspace, "compare")
    PapersDialog(window, window.session.state("compare"), show_report).open()


def _mark(window: MainWindow, folder: Path) -> None:
    from fieldlab_app.lessons.marks import read_marks
    from fieldlab_app.lessons.marks_dialog import MarksDialog

    with window.opening.explained():
        MarksDialog(window, read_marks(folder)).show()


def _list(menu: QMenu, entries: dict[str, Callable[[], None]]) -> None:
    menu.clear()
    for title, action in entries.items():
        menu.addAction(title.replace("&", "&&"), action)
    if not entries:
        menu.addAction("Nothing yet").setEnabled(False)
