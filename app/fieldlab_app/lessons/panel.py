"""Plays a lesson: sets the scene, points, asks for a prediction, and checks what was done."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, Qt
from PySide6.QtWidgets import (
    QApplication,
    QPlainTextEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.file_actions import FileActions
from fieldlab_app.lessons.controls import Controls, act
from fieldlab_app.lessons.facts import facts_of
from fieldlab_app.lessons.handout import Answer, page_of
from fieldlab_app.lessons.lesson import Lesson, Step, Value, filled, holds, read_lesson
from fieldlab_app.lessons.vocabulary import EXAMPLES
from fieldlab_app.state import saved_runs
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.session import Session, example, workspace_for
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Changes,
    box,
    button,
    column,
    described,
    empty,
    label,
    quietly,
    row,
    tab_in_reading_order,
)
from fieldlab_app.widgets.card import Panel

PANEL_WIDTH = 290
CALM_FRAMES = 3


class LessonPanel(Panel):
    def __init__(
        self,
        session: Session,
        file_actions: FileActions,
        control: Callable[[str], QWidget | None],
        fresh_views: Callable[[], None],
    ) -> None:
        self._session, self._file_actions, self._control, self._fresh_views = (
            session,
            file_actions,
            control,
            fresh_views,
        )
        self.lesson: Lesson | None = None
        self.index, self.answers, self.claim_failed = 0, list[Answer](), False
        self._queue: deque[tuple[str, Value]] = deque()
        self._changed, self._exported, self._calm = Changes(), True, 0
        self._controls = Controls(control)

        self.title, self.counter = label(look="title", wrap=True), label(look="muted")
        self.text, self.question, self.task, self.outcome = (
            label(look=look, wrap=True) for look in ("", "title", "title", "")
        )
        self.text.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # each step's tabbing starts here
        self._choices, self.choices = column(spacing=6), list[QRadioButton]()
        self.words = described(
            QPlainTextEdit(tabChangesFocus=True, placeholderText="Your answer"),
            "words",
            "Your answer",
        )
        self.words.setMaximumHeight(90)
        self.words.textChanged.connect(self._note_words)
        self.show_me = button(
            "show_me",
            "Show me",
            "Let the lesson do this step.",
            lambda: self._queue.extend(self.step.solution),
        )
        self._task_box = Panel(column(self.task, row(None, self.show_me), margin=8), look="notice")
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setWidget(
            box(
                column(
                    self.text,
                    self.question,
                    box(self._choices),
                    self.words,
                    self._task_box,
                    self.outcome,
                    None,
                    spacing=9,
                )
            )
        )
        self._scroller.verticalScrollBar().rangeChanged.connect(
            lambda _, end: self._scroller.verticalScrollBar().setValue(
                end * self.outcome.isVisible()
            )
        )
        self.back = button(
            "lesson_back", "Back", "The step before (Page Up).", lambda: self.go_to(self.index - 1)
        )
        self.forward = button(
            "lesson_next",
            "Next",
            "The next step (Page Down).",
            lambda: self.go_to(self.index + 1),
            "primary",
        )
        self.export = button(
            "lesson_export",
            "Export my answers",
            "Save your answers and figures as one page.",
            self.ask_to_export,
            symbol="export-variant",
            bare=True,
        )
        leave = button(
            "lesson_close",
            "Close the lesson",
            "Close the lesson.",
            lambda: self.confirm_leaving(self.leave),
            "flat",
            "close",
            bare=True,
        )
        super().__init__(
            column(
                row((self.title, 1), leave),
                (self._scroller, 1),
                row(self.counter, None, self.export, self.back, self.forward, spacing=4),
                margin=10,
            ),
            "lesson",
        )
        self.leave()

    @property
    def step(self) -> Step:
        assert self.lesson
        return self.lesson.step[self.index]

    @property
    def done(self) -> bool:
        return self.answers[self.index].outcome is not None

    @property
    def has_unsaved_answers(self) -> bool:
        """Typed ones: a click on a choice is soon made again."""
        return not self._exported and any(answer.words for answer in self.answers)

    def open(self, path: Path) -> None:
        lesson = read_lesson(path)

        def begin() -> None:
            self.lesson, self.answers = lesson, [Answer() for _ in lesson.step]
            self._fresh_views()
            self.show()
            self.go_to(0, keep_work=False)

        # Each scene replaces a run, and the student is asked once, here, rather than at every step.
        used = [
            step.workspace or (step.run if step.run in ("grow", "classify") else "merge")
            for step in lesson.step
            if step.run
        ]
        touched = (
            used
            if all(step.run in ("", *EXAMPLES) or step.workspace for step in lesson.step)
            else list(self._session.documents)
        )
        self.confirm_leaving(
            lambda: self._file_actions.confirm(list(dict.fromkeys(touched)), begin)
        )

    def leave(self) -> None:
        if self.lesson:
            self._fresh_views()
            self._controls.release()
        self.lesson, self.answers = None, []
        self._queue.clear()
        for control in (self.back, self.forward):
            control.setEnabled(False)
        self.hide()

    def confirm_leaving(self, then: Callable[[], object]) -> None:
        if self.has_unsaved_answers:
            text = "Your answers are not exported. Export them?"
            ask_to_keep(self, text, partial(self.ask_to_export, then), then)
        else:
            then()

    def ask_to_export(self, then: Callable[[], object] = lambda: None) -> None:
        def write(path: Path) -> None:
            with self._file_actions.explained():
                assert self.lesson
                write_bytes(path, page_of(self.lesson, self.answers))
                self._exported = True
                then()

        files.ask_to_save(self, "answers.html", {".html": "Web page"}, write)

    def go_to(self, index: int, keep_work: bool = True) -> None:
        assert self.lesson
        if index >= len(self.lesson.step):
            self.ask_to_export()
            return
        self.index, self.claim_failed = index, False
        step, answer = self.step, self.answers[index]
        self._queue = deque(step.scene.items())
        self.text.setText("")
        with self._file_actions.explained():
            self._set_scene(step, keep_work)
        self._offer_choices()
        quietly(self.words, self.words.setPlainText, answer.words)
        self.words.setVisible(bool(step.question and not step.choices))
        self.title.setText(self.lesson.title)
        self.counter.setText(f"{index + 1} of {len(self.lesson.step)}")
        self.back.setEnabled(index > 0)
        self.forward.setEnabled(True)
        self.question.setVisible(bool(step.question))
        self._calm = 0
        self._controls.restrict(self.lesson, self.step)
        self._show_progress()

    def _offer_choices(self) -> None:
        """In no group, for Tab would then reach only one of them."""
        empty(self._choices)
        self.choices = []
        for number, text in enumerate(self.step.choices, 1):
            choice, words = described(QRadioButton(), "choice", text), label(text, wrap=True)
            choice.setAutoExclusive(False)
            choice.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            choice.clicked.connect(partial(self._choose, number))
            words.mouseReleaseEvent = partial(lambda button, _: button.click(), choice)  # type: ignore[method-assign]
            self.choices.append(choice)
            self._choices.addWidget(box(row(choice, (words, 1), spacing=6)))
        tab_in_reading_order(self)
        self.text.setFocus()

    def _set_scene(self, step: Step, keep_work: bool) -> None:
        assert self.lesson
        run = None
        if step.run:
            own = self.lesson.path.parent / step.run
            run = example(step.run) if step.run in EXAMPLES else saved_runs.read(own)
        name = step.workspace or (workspace_for(run) if run else self._session.current)
        if run and name != workspace_for(run) and not (name == "merge" and run.stages):
            raise FieldlabError(f"The run {step.run} cannot be shown in {name.capitalize()}.")
        self._session.current = name
        if run:
            self._session.state(name).open(run, undoable=keep_work)

    def _choose(self, number: int, *_: object) -> None:
        self.answers[self.index].choice, self._exported = number, False

    def _note_words(self) -> None:
        self.answers[self.index].words, self._exported = self.words.toPlainText(), False

    def refresh(self) -> None:
        if self.lesson is None:
            return
        if self._changed("look", theme.presenting):
            self.setFixedWidth(PANEL_WIDTH + 30 * theme.presenting)
        self._controls.restrict(self.lesson, self.step)
        # One result asks for the next, so the workspace must be ready for a few frames running.
        dragging = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        ready = self._session.state(self._session.current).ready and not dragging
        self._calm = self._calm + 1 if ready else 0
        if self._calm >= CALM_FRAMES and self._queue:
            self._calm = 0
            with self._file_actions.explained():
                self._perform(*self._queue.popleft())
        elif self._calm >= CALM_FRAMES and self._calm % CALM_FRAMES == 0:
            self._check()
        self._show_progress()

    def _perform(self, name: str, value: Value) -> None:
        state = self._session.state(self._session.current)
        if name in ("select", "second") and isinstance(state, Mergeable) and isinstance(value, int):
            state.layers[0].select(value - 1, second=name == "second")
        elif widget := self._control(name):
            act(widget, value)
        else:
            raise FieldlabError(f"The lesson asks for {name}, which this workspace does not have.")

    def _check(self) -> None:
        step, answer = self.step, self.answers[self.index]
        if answer.outcome is not None:
            return
        facts = facts_of(self._session)
        if not answer.text:
            answer.text = filled(step.text.strip(), facts) or " "
            answer.question, answer.task = filled(step.question, facts), filled(step.task, facts)
        answered = answer.choice or answer.words or not step.question
        if not (answered and holds(step.until, facts)):
            return
        self.claim_failed = not holds(step.claim, facts)
        verdict = ""
        if step.answer and answer.choice == step.answer:
            verdict = "Your prediction was right. "
        elif step.answer and answer.choice:
            verdict = f"The answer: {step.choices[step.answer - 1].rstrip('.')}. "
        caveat = (
            "\n\nWith your settings this came out differently from the lesson's. Can you see why?"
            * self.claim_failed
        )
        answer.outcome = verdict + filled(step.then.strip(), facts) + caveat
        if step.until:
            buffer = QBuffer()
            self._controls.point_at("")
            self.window().grab().save(buffer, "PNG", 90)
            answer.figure = bytes(buffer.data().data())

    def _show_progress(self) -> None:
        step, answer = self.step, self.answers[self.index]
        may_act = answer.text and (answer.choice or not step.choices) and answer.outcome is None
        self.text.setText(answer.text or "Setting the scene…")
        self.question.setText(answer.question)
        self.task.setText(answer.task)
        self._task_box.setVisible(bool(step.task and may_act))
        self.show_me.setVisible(bool(step.solution))
        self.show_me.setEnabled(
            not self._queue and self._session.state(self._session.current).job is None
        )
        self.outcome.setText(answer.outcome or "")
        self.outcome.setVisible(bool(answer.outcome))
        last = self.index + 1 == len(self.answers)
        self.forward.setText("Export…" if last else "Next" if self.done else "Skip")
        for number, choice in enumerate(self.choices, 1):
            choice.setChecked(answer.choice == number)
            choice.setEnabled(answer.outcome is None or choice.isChecked())
        self._controls.point_at(step.point if may_act or not step.task else "")
