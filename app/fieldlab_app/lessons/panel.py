"""Shows the lesson that is playing."""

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

from fieldlab.core.files import write_bytes
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.file_actions import FileActions
from fieldlab_app.lessons.controls import Controls
from fieldlab_app.lessons.handout import page_of
from fieldlab_app.lessons.lesson import Value, read_lesson
from fieldlab_app.lessons.player import Player
from fieldlab_app.lessons.vocabulary import EXAMPLES
from fieldlab_app.state.session import Session
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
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


class LessonPanel(Panel):
    def __init__(
        self,
        session: Session,
        file_actions: FileActions,
        control: Callable[[str], QWidget | None],
        fresh_views: Callable[[], None],
    ) -> None:
        self._session = session
        self._file_actions = file_actions
        self._fresh_views = fresh_views
        self._controls = Controls(control)
        self.player: Player | None = None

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
        self.words.textChanged.connect(lambda: self.playing.write(self.words.toPlainText()))
        self.show_me = button(
            "show_me",
            "Show me",
            "Let the lesson do this step.",
            lambda: self.playing.show_me(),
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
            "lesson_back",
            "Back",
            "The step before (Page Up).",
            lambda: self.go_to(self.playing.index - 1),
        )
        self.forward = button(
            "lesson_next",
            "Next",
            "The next step (Page Down).",
            lambda: self.go_to(self.playing.index + 1),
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
    def playing(self) -> Player:
        assert self.player
        return self.player

    @property
    def has_unsaved_answers(self) -> bool:
        """Typed ones: a click on a choice is soon made again."""
        player = self.player
        return bool(player and not player.exported and any(a.words for a in player.answers))

    def open(self, path: Path) -> None:
        lesson = read_lesson(path)

        def begin() -> None:
            self.player = Player(lesson, self._session, self._perform, self._photograph)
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
        if self.player:
            self._fresh_views()
            self._controls.release()
        self.player = None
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
                write_bytes(path, page_of(self.playing.lesson, self.playing.answers))
                self.playing.exported = True
                then()

        files.ask_to_save(self, "answers.html", {".html": "Web page"}, write)

    def go_to(self, index: int, keep_work: bool = True) -> None:
        player = self.playing
        if index >= len(player.answers):
            self.ask_to_export()
            return
        with self._file_actions.explained():
            player.go_to(index, keep_work)
        step = player.step
        self._offer_choices()
        quietly(self.words, self.words.setPlainText, player.answer.words)
        self.words.setVisible(bool(step.question and not step.choices))
        self.title.setText(player.lesson.title)
        self.counter.setText(f"{index + 1} of {len(player.answers)}")
        self.back.setEnabled(index > 0)
        self.forward.setEnabled(True)
        self.question.setVisible(bool(step.question))
        self._controls.restrict(player.lesson, step)
        self._show_progress(player)

    def _offer_choices(self) -> None:
        """In no group, for Tab would then reach only one of them."""
        empty(self._choices)
        self.choices = []
        for number, text in enumerate(self.playing.step.choices, 1):
            choice, words = described(QRadioButton(), "choice", text), label(text, wrap=True)
            choice.setAutoExclusive(False)
            choice.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            choice.clicked.connect(partial(self._choose, number))
            words.mouseReleaseEvent = partial(lambda button, _: button.click(), choice)  # type: ignore[method-assign]
            self.choices.append(choice)
            self._choices.addWidget(box(row(choice, (words, 1), spacing=6)))
        tab_in_reading_order(self)
        self.text.setFocus()

    def _choose(self, number: int, *_: object) -> None:
        self.playing.choose(number)

    def refresh(self) -> None:
        if (player := self.player) is None:
            return
        self.setFixedWidth(PANEL_WIDTH + 30 * theme.presenting)
        self._controls.restrict(player.lesson, player.step)
        with self._file_actions.explained():
            player.tick(is_dragging=QApplication.mouseButtons() != Qt.MouseButton.NoButton)
        self._show_progress(player)

    def _perform(self, name: str, value: Value) -> None:
        state = self._session.state(self._session.current)
        if name in ("select", "second") and hasattr(state, "layers") and isinstance(value, int):
            state.layers[0].select(value - 1, second=name == "second")
        else:
            self._controls.operate(name, value)

    def _photograph(self) -> bytes:
        buffer = QBuffer()
        self._controls.point_at("")
        self.window().grab().save(buffer, "PNG", 90)
        return bytes(buffer.data().data())

    def _show_progress(self, player: Player) -> None:
        step = player.step
        answer = player.answer
        self.text.setText(answer.text or "Setting the scene…")
        self.question.setText(answer.question)
        self.task.setText(answer.task)
        self._task_box.setVisible(bool(step.task and player.may_act))
        self.show_me.setVisible(bool(step.solution))
        self.show_me.setEnabled(not player.is_busy)
        self.outcome.setText(answer.outcome or "")
        self.outcome.setVisible(bool(answer.outcome))
        onward = "Next" if player.done else "Skip"
        self.forward.setText("Export…" if player.index + 1 == len(player.answers) else onward)
        for number, choice in enumerate(self.choices, 1):
            choice.setChecked(answer.choice == number)
            choice.setEnabled(answer.outcome is None or choice.isChecked())
        self._controls.point_at(step.point if player.may_act or not step.task else "")
