"""Plays a lesson: sets the scene, points, asks for a prediction, and checks what was done."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect, Qt
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QMessageBox,
    QPlainTextEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

from fieldlab.archive import write_bytes
from fieldlab.errors import FieldlabError
from fieldlab.runfile import open_run
from fieldlab_app.dialogs import files
from fieldlab_app.filing import Filing
from fieldlab_app.lessons.acting import act, whole_control
from fieldlab_app.lessons.facts import facts_of
from fieldlab_app.lessons.handout import Answer, page_of
from fieldlab_app.lessons.lesson import Lesson, Step, Value, filled, holds, read_lesson
from fieldlab_app.lessons.vocabulary import EXAMPLES
from fieldlab_app.models.explorer import Explorer
from fieldlab_app.models.studio import Studio, example, workspace_for
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Changes, box, button, column, described, label, quietly, row
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.form import Form

PANEL_WIDTH = 290
CALM_FRAMES = 3
# These all move τ, so locking it locks them.
ALSO_MOVE_TAU = (
    "keep",
    "merge_next",
    "merge_back",
    "dendrogram",
    "tau_curve",
    *(f"{name}_{n}" for name in ("tau", "keep") for n in range(1, 10)),
)


class LessonPanel(Panel):
    def __init__(
        self,
        studio: Studio,
        filing: Filing,
        control: Callable[[str], QWidget | None],
        fresh_views: Callable[[], None],
    ) -> None:
        self._studio, self._filing, self._control, self._fresh_views = (
            studio,
            filing,
            control,
            fresh_views,
        )
        self.lesson: Lesson | None = None
        self.index, self.answers, self.claim_failed = 0, list[Answer](), False
        self._queue: deque[tuple[str, Value]] = deque()
        self._changed, self._exported, self._calm = Changes(), True, 0
        self._ring: QFrame | None = None

        self.title, self.counter = label(look="title", wrap=True), label(look="muted")
        self.text, self.question, self.task, self.outcome = (
            label(look=look, wrap=True) for look in ("", "title", "title", "")
        )
        self._choices, self.group = column(spacing=6), QButtonGroup()
        self.group.idClicked.connect(self._choose)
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
                    self._choices,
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
            else list(self._studio.documents)
        )
        self.confirm_leaving(lambda: self._filing.confirm(list(dict.fromkeys(touched)), begin))

    def leave(self) -> None:
        if self.lesson:
            self._fresh_views()
            self._restrict_switcher(False, False)
        self.lesson, self.answers = None, []
        self._queue.clear()
        for control in (self.back, self.forward):
            control.setEnabled(False)
        self._point(None)
        self.hide()

    def confirm_leaving(self, then: Callable[[], object]) -> None:
        if not self.has_unsaved_answers:
            then()
            return
        buttons = QMessageBox.StandardButton
        question = QMessageBox(
            QMessageBox.Icon.Question,
            "Fieldlab",
            "Your answers are not exported. Export them?",
            buttons.Save | buttons.Discard | buttons.Cancel,
            self.window(),
        )
        question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        question.finished.connect(
            lambda answer: (
                self.ask_to_export(then)
                if answer == buttons.Save
                else then()
                if answer == buttons.Discard
                else None
            )
        )
        question.open()

    def ask_to_export(self, then: Callable[[], object] = lambda: None) -> None:
        def write(path: Path) -> None:
            with self._filing.explained():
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
        with self._filing.explained():
            self._set_scene(step, keep_work)
        for old in self.group.buttons():
            self.group.removeButton(old)
        while (item := self._choices.takeAt(0)) and (widget := item.widget()):
            widget.hide()
            widget.deleteLater()
        for number, text in enumerate(step.choices, 1):
            choice, words = (
                described(QRadioButton(), "choice", text),
                label(text, wrap=True),
            )
            words.mouseReleaseEvent = partial(lambda button, _: button.click(), choice)  # type: ignore[method-assign]
            choice.setChecked(answer.choice == number)
            self.group.addButton(choice, number)
            self._choices.addWidget(box(row(choice, (words, 1), spacing=6)))
        QWidget.setTabOrder(self.forward, self.group.buttons()[0]) if step.choices else None
        quietly(self.words, self.words.setPlainText, answer.words)
        self.words.setVisible(bool(step.question and not step.choices))
        self.title.setText(self.lesson.title)
        self.counter.setText(f"{index + 1} of {len(self.lesson.step)}")
        self.back.setEnabled(index > 0)
        self.forward.setEnabled(True)
        self.question.setText(step.question)
        self.question.setVisible(bool(step.question))
        self._calm = 0
        self._restrict()
        self._show_progress()

    def _set_scene(self, step: Step, keep_work: bool) -> None:
        assert self.lesson
        run = (
            None
            if not step.run
            else example(step.run)
            if step.run in EXAMPLES
            else open_run(self.lesson.path.parent / step.run)
        )
        name = step.workspace or (workspace_for(run) if run else self._studio.current)
        if run and name != workspace_for(run) and not (name == "merge" and run.stages):
            raise FieldlabError(f"The run {step.run} cannot be shown in {name.capitalize()}.")
        self._studio.current = name
        if run:
            self._studio.desk(name).open(run, undoable=keep_work)

    def _choose(self, number: int) -> None:
        self.answers[self.index].choice, self._exported = number, False

    def _note_words(self) -> None:
        self.answers[self.index].words, self._exported = self.words.toPlainText(), False

    def refresh(self) -> None:
        if self.lesson is None:
            return
        if self._changed("look", theme.presenting):
            self.setFixedWidth(PANEL_WIDTH + 30 * theme.presenting)
        self._restrict()
        # One result asks for the next, so the workspace must be ready for a few frames running.
        self._calm = self._calm + 1 if self._studio.desk(self._studio.current).ready else 0
        if self._calm >= CALM_FRAMES and self._queue:
            self._calm = 0
            with self._filing.explained():
                self._perform(*self._queue.popleft())
        elif self._calm >= CALM_FRAMES and self._calm % CALM_FRAMES == 0:
            self._check()
        self._show_progress()

    def _perform(self, name: str, value: Value) -> None:
        desk = self._studio.desk(self._studio.current)
        if name in ("select", "second") and isinstance(desk, Explorer) and isinstance(value, int):
            desk.layers[0].select(value - 1, second=name == "second")
        elif widget := self._control(name):
            act(widget, value)
        else:
            raise FieldlabError(f"The lesson asks for {name}, which this workspace does not have.")

    def _check(self) -> None:
        step, answer = self.step, self.answers[self.index]
        if answer.outcome is not None:
            return
        facts = facts_of(self._studio)
        answer.text = answer.text or filled(step.text.strip(), facts) or " "
        answered = answer.choice or answer.words or not step.question
        if not (answered and holds(step.until, facts)):
            return
        self.claim_failed = not holds(step.claim, facts)
        verdict = (
            ""
            if not (step.answer and answer.choice)
            else "Your prediction was right. "
            if answer.choice == step.answer
            else f"The answer: {step.choices[step.answer - 1].rstrip('.')}. "
        )
        caveat = (
            "\n\nWith your settings this came out differently from the lesson's. Can you see why?"
            * self.claim_failed
        )
        answer.outcome = verdict + filled(step.then.strip(), facts) + caveat
        if step.until:
            buffer = QBuffer()
            self._point(None)
            self.window().grab().save(buffer, "PNG", 90)
            answer.figure = bytes(buffer.data().data())

    def _show_progress(self) -> None:
        step, answer = self.step, self.answers[self.index]
        may_act = answer.text and (answer.choice or not step.choices) and answer.outcome is None
        self.text.setText(answer.text or "Setting the scene…")
        self.task.setText(step.task)
        self._task_box.setVisible(bool(step.task and may_act))
        self.show_me.setVisible(bool(step.solution))
        self.show_me.setEnabled(
            not self._queue and self._studio.desk(self._studio.current).job is None
        )
        self.outcome.setText(answer.outcome or "")
        self.outcome.setVisible(bool(answer.outcome))
        last = self.index + 1 == len(self.answers)
        self.forward.setText("Export…" if last else "Next" if self.done else "Skip")
        for choice in self.group.buttons():
            choice.setEnabled(answer.outcome is None or choice.isChecked())
        self._point(
            self._control(step.point) if step.point and (may_act or not step.task) else None
        )

    def _restrict(self) -> None:
        """Hide and lock. This follows the workspace's own refresh, which may enable a control."""
        assert self.lesson
        lesson, step = self.lesson, self.step
        self._restrict_switcher(
            "workspaces" in lesson.hide, "workspaces" in (*lesson.hide, *lesson.lock)
        )
        hidden = {*lesson.hide, *(["side"] if "settings" in step.show else [])} - {
            *step.show,
            "workspaces",
        }
        if self._changed("hidden", hidden, step.show, self._control("settings")):
            for name in {*lesson.hide, *step.show, "side"} - {"workspaces"}:
                if widget := self._control(name):
                    whole_control(widget).setVisible(name not in hidden)
        barred = {*lesson.lock, *(hidden & {"train", "merge", "auto", "tau", "threshold"})} - {
            "workspaces"
        }
        for name in (
            *barred,
            *(ALSO_MOVE_TAU if "tau" in barred else ()),
            *(("one_step", "restart") if "train" in barred else ()),
        ):
            if widget := self._control(name):
                whole_control(widget).setEnabled(False)

    def _restrict_switcher(self, hidden: bool, locked: bool) -> None:
        if switcher := self._control("workspaces"):
            switcher.setVisible(not hidden)
            switcher.setEnabled(not locked)

    def _point(self, target: QWidget | None) -> None:
        if target and self._changed("target", target):
            for form in self.window().findChildren(Form):
                form.reveal(target)
        if target is None or not target.isVisible():
            self._ring.hide() if self._ring else None
            return
        if self._ring is None:
            self._ring = described(QFrame(self.window()), "pointer", "The lesson's pointer")
            self._ring.setStyleSheet("border: 3px solid #E69F00; border-radius: 8px")
            self._ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        target = whole_control(target)
        self._ring.setGeometry(
            QRect(target.mapTo(self.window(), QPoint()), target.size()).adjusted(-4, -4, 4, 4)
        )
        self._ring.show()
