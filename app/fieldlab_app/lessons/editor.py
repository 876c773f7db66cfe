"""The lesson editor. It stays open beside the window, from which it captures scenes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QGridLayout,
    QLineEdit,
    QListWidget,
    QScrollArea,
    QStackedWidget,
    QTabBar,
    QWidget,
)

from fieldlab.core.errors import FieldlabError, explain
from fieldlab.runs.run import AnyRun
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.lessons.draft import Draft, Fields, fields_of
from fieldlab_app.lessons.lesson import Lesson, Step, filled
from fieldlab_app.lessons.step_form import StepForm
from fieldlab_app.lessons.vocabulary import CONTROLS, EXAMPLES, FACTS, MAIN_CONTROLS, facts_of
from fieldlab_app.state.session import Session
from fieldlab_app.widgets.basics import box, button, column, described, label, quietly, row, tabs
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.table import ReadOnlyTable

Preview = Callable[[Lesson, Mapping[str, AnyRun], int], None]


class LessonEditor(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        control: Callable[[str], QWidget | None],
        preview: Preview,
        lesson: Lesson | None,
    ) -> None:
        draft = Draft(lesson)  # first, since a run of the lesson may be damaged
        super().__init__(parent)
        self.setWindowTitle("Lesson editor[*]")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.draft = draft
        self._session = session
        self._control = control
        self._preview = preview
        self._file_name = lesson.path.name if lesson else "my.lesson"
        self._removed: list[tuple[int, Fields]] = []

        self.title = described(QLineEdit(draft.title), "lesson_title", "Title")
        self.title.textChanged.connect(self._retitle)
        self.steps = described(QListWidget(), "lesson_steps", "Steps")
        self.steps.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.steps.currentRowChanged.connect(lambda _: self._show_step())
        self.form = StepForm(
            partial(self._capture, draft.capture_scene),
            partial(self._capture, draft.capture_solution),
        )
        self.form.edited.connect(self._edit)
        self.boxes: dict[tuple[str, str], QCheckBox] = {}
        self.facts = ReadOnlyTable("lesson_facts", "Facts")
        self._pages = QStackedWidget()
        for page in (_scrolling(self.form), _scrolling(self._restrictions()), self.facts):
            self._pages.addWidget(page)
        titles = ["This step", "Hide and lock", "Facts to quote"]
        turner = tabs("editor_page", "Page", titles, self._turn)
        self.note = label("The saved file holds the lesson, its runs and their data.", wrap=True)

        listing = column(label("Title", "title"), self.title, label("Steps", "title"), margin=10)
        listing.addWidget(self.steps, 1)
        listing.addLayout(self._step_buttons())
        tip = "Play the lesson in the window, from this step."
        actions = row(
            (self.note, 1),
            button("preview_lesson", "Preview", tip, self._play, symbol="play"),
            button("close_editor", "Close", "", self.close),
            button("save_lesson", "Save…", "", self._ask_to_save, "primary"),
        )
        body = row((Panel(listing), 3), (Panel(column(turner, (self._pages, 1), margin=10)), 7))
        self.setLayout(column((body, 1), actions, margin=10))
        self.resize(880, min(800, self.screen().availableSize().height() - 60))
        if lesson is None:
            draft.capture_scene(0, session, self._closer)
        self._list_steps(0)

    def _step_buttons(self) -> QGridLayout:
        grid = QGridLayout()
        self._put_back = button("restore_step", "Undo remove", "", self._restore_step)
        self._remove = button("remove_step", "Remove", "Remove this step.", self._remove_step)
        up = button("step_up", "Up", "Move this step up.", partial(self._move, -1))
        down = button("step_down", "Down", "Move this step down.", partial(self._move, 1))
        add = button("add_step", "Add a step", "After this one.", self._add_step, symbol="plus")
        grid.addWidget(add, 0, 0, 1, 2)
        for place, each in enumerate((up, down, self._remove, self._put_back), 2):
            grid.addWidget(each, *divmod(place, 2))
        return grid

    def _restrictions(self) -> QWidget:
        grid = QGridLayout()
        others = sorted(CONTROLS - set(MAIN_CONTROLS))
        for down, name in enumerate([*MAIN_CONTROLS, *others]):
            title = f"{MAIN_CONTROLS[name]} ({name})" if name in MAIN_CONTROLS else name
            grid.addWidget(label(title), down, 2)
            for across, how in enumerate(("hide", "lock")):
                tick = described(QCheckBox(how), f"{how}_{name}", f"{how} {title}")
                tick.setChecked(name in getattr(self.draft, how))
                tick.toggled.connect(partial(self._restrict, getattr(self.draft, how), name))
                grid.addWidget(tick, down, across)
                self.boxes[how, name] = tick
        grid.setColumnStretch(2, 1)
        return box(grid)

    @property
    def _index(self) -> int:
        return self.steps.currentRow()

    @property
    def _closer(self) -> str:
        bar = self._control("closer")
        return bar.tabText(bar.currentIndex()) if isinstance(bar, QTabBar) else ""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (FieldlabError, MemoryError, OSError) as error:
            self.note.setText(explain(error))

    def _turn(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        now = facts_of(self._session)
        self.facts.show_lines(
            [
                {"write": f"{{{name}}}", "now": filled(f"{{{name}}}", now), "meaning": meaning}
                for name, meaning in FACTS.items()
            ]
        )

    def _retitle(self, title: str) -> None:
        self.draft.title = title
        self.setWindowModified(True)

    def _restrict(self, names: list[str], name: str, ticked: bool) -> None:
        names[:] = [other for other in names if other != name]
        if ticked:
            names.append(name)
        self.setWindowModified(True)

    def _edit(self, key: str, text: str) -> None:
        fields = self.draft.steps[self._index]
        fields[key] = text
        self.steps.currentItem().setText(_heading(self._index, fields))
        self._offer_answers(fields)
        self.setWindowModified(True)

    def _capture(self, capture: Callable[[int, Session, str], None]) -> None:
        with self._explained():
            capture(self._index, self._session, self._closer)
            self._changed_steps(self._index)

    def _add_step(self) -> None:
        self.draft.steps.insert(self._index + 1, fields_of(Step("")))
        self._changed_steps(self._index + 1)
        self.form.fields["text"].setFocus()

    def _remove_step(self) -> None:
        self._removed.append((self._index, self.draft.steps.pop(self._index)))
        self._changed_steps(max(self._index - 1, 0))

    def _restore_step(self) -> None:
        index, fields = self._removed.pop()
        self.draft.steps.insert(index, fields)
        self._changed_steps(index)

    def _move(self, direction: int) -> None:
        place = self._index + direction
        if 0 <= place < len(self.draft.steps):
            self.draft.steps.insert(place, self.draft.steps.pop(self._index))
            self._changed_steps(place)

    def _changed_steps(self, current: int) -> None:
        self._list_steps(min(current, len(self.draft.steps) - 1))
        self.setWindowModified(True)

    def _list_steps(self, current: int) -> None:
        quietly(self.steps, lambda _: self.steps.clear(), None)
        self.steps.addItems([_heading(n, fields) for n, fields in enumerate(self.draft.steps)])
        self.steps.setCurrentRow(current)
        self._remove.setEnabled(len(self.draft.steps) > 1)
        self._put_back.setEnabled(bool(self._removed))

    def _show_step(self) -> None:
        fields = self.draft.steps[self._index]
        runs = {"": "Go on from the step before"}
        runs |= {name: f"The example “{name}”" for name in EXAMPLES}
        runs |= {name: f"Captured {Path(name).stem.replace('-', ' ')}" for name in self.draft.runs}
        self.form.offer("run", runs, fields["run"])
        self._offer_answers(fields)
        self.form.show_step(fields)

    def _offer_answers(self, fields: Fields) -> None:
        choices = ["None", *filter(str.strip, fields["choices"].splitlines())]
        self.form.offer(
            "answer", {str(n): text for n, text in enumerate(choices)}, fields["answer"]
        )

    def _play(self) -> None:
        with self._explained():
            self._preview(self.draft.lesson(), self.draft.runs, self._index)
            self.note.setText("The lesson is playing in the main window.")
            if parent := self.parentWidget():
                parent.activateWindow()

    def _ask_to_save(self, then: Callable[[], object] = lambda: None) -> None:
        def save(path: Path) -> None:
            with self._explained():
                if path.suffix.lower() != ".lesson":
                    raise FieldlabError(f"A lesson's name ends in .lesson; {path.name} does not.")
                self.draft.save(path)
                self._file_name = str(path)
                self.setWindowModified(False)
                self.note.setText(f"Saved. {path.name} is all that you need to hand out.")
                then()

        with self._explained():
            self.draft.lesson()  # a fault is told before a name is asked for
            files.ask_to_save(self, self._file_name, {".lesson": "Lesson"}, save)

    def confirm_closing(self, then: Callable[[], object]) -> None:
        def close() -> None:
            self.setWindowModified(False)
            self.reject()
            then()

        text = f"The lesson “{self.draft.title}” is not saved. Save it?"
        ask_to_keep(self, text, partial(self._ask_to_save, close), close)

    def reject(self) -> None:
        if self.isWindowModified():
            self.confirm_closing(lambda: None)
        else:
            super().reject()


def _scrolling(page: QWidget) -> QScrollArea:
    scroller = QScrollArea(widgetResizable=True)
    scroller.setWidget(page)
    return scroller


def _heading(index: int, fields: Fields) -> str:
    words = (fields["text"].strip() or fields["question"] or fields["task"]).split()
    return f"{index + 1}  {' '.join(words[:12]) or '(empty)'}"
