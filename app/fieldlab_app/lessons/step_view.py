"""One step as the student reads it: its text, question, task and outcome."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QScrollArea

from fieldlab_app.lessons.answers import MOST_LETTERS
from fieldlab_app.lessons.choices import Choices
from fieldlab_app.lessons.player import Player
from fieldlab_app.widgets.basics import box, button, column, described, label, quietly, row
from fieldlab_app.widgets.card import Panel

THIN_BAR = """
    QScrollBar { width: 10px; margin-left: 4px; border: none; }
    QScrollBar::handle { background: palette(placeholder-text); border-radius: 3px; }
    QScrollBar::add-line, QScrollBar::sub-line { height: 0; }
    QScrollBar::add-page, QScrollBar::sub-page { background: none; }
"""


class StepView(QScrollArea):
    def __init__(
        self, player: Callable[[], Player], show_me: Callable[[], None], hand_in: Callable[[], None]
    ) -> None:
        super().__init__(widgetResizable=True)
        self._player = player
        self.text = label(wrap=True)
        self.text.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # each step's tabbing starts here
        self.question = label(look="title", wrap=True)
        self.choices = Choices(lambda number: player().choose(number))

        self.words = described(
            QPlainTextEdit(tabChangesFocus=True, placeholderText="Your answer"),
            "words",
            "Your answer",
        )
        self.words.setMaximumHeight(110)
        self.words.textChanged.connect(lambda: player().write(self.words.toPlainText()))
        self.give = button(
            "give_answer",
            "Give my answer",
            "Give this answer for good, and see ours (Ctrl+Enter).",
            lambda: player().give_answer(),
            "primary",
        )
        QShortcut(QKeySequence("Ctrl+Return"), self.words, self.give.click)
        self.too_long = label(f"Shorten it to {MOST_LETTERS:,} letters.", "muted", wrap=True)

        self.task = label(look="title", wrap=True)
        self.show_me = button("show_me", "Show me", "Let the lesson do this step.", show_me)
        self._task_box = Panel(column(self.task, row(None, self.show_me), margin=8), look="notice")
        self.verdict = label(look="title", wrap=True)
        self.outcome = label(wrap=True)

        self.score = label(look="title", wrap=True)
        tip = "Save your answers and figures as one page, for your teacher."
        self.hand_in = button("hand_in", "Hand in…", tip, hand_in)
        self._ending = Panel(column(self.score, row(None, self.hand_in), margin=8), look="notice")

        asking = (self.question, self.choices, self.words, row((self.too_long, 1), None, self.give))
        telling = (self._task_box, self.verdict, self.outcome, self._ending)
        self.setWidget(box(column(self.text, *asking, *telling, None, spacing=9)))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().setStyleSheet(THIN_BAR)
        self.verticalScrollBar().rangeChanged.connect(self._follow_what_is_new)

    def _follow_what_is_new(self, _: int, end: int) -> None:
        answered = self.choices.isVisible() and self._task_box.isVisible()
        self.verticalScrollBar().setValue(end if answered or self.outcome.isVisible() else 0)

    def begin_step(self) -> None:
        player = self._player()
        is_typed = bool(player.step.question and not player.step.choices)
        self.choices.offer(player.step.choices)
        quietly(self.words, self.words.setPlainText, player.answer.words)
        self.words.moveCursor(self.words.textCursor().MoveOperation.End)
        self.words.setVisible(is_typed)
        self.refresh()
        # Letters that are typed anywhere else are shortcuts.
        (self.words if is_typed else self.text).setFocus()

    def refresh(self) -> None:
        player = self._player()
        step = player.step
        answer = player.answer
        self.text.setText(answer.text if player.is_set else "Setting the scene…")
        self.question.setText(answer.question if player.is_set else "")
        self.question.setVisible(bool(self.question.text()))
        self.choices.setVisible(player.is_set and bool(step.choices))
        self.choices.show_answer(answer, player.may_choose)

        is_too_long = len(self.words.toPlainText()) > MOST_LETTERS
        if self.words.isReadOnly() != answer.given:
            self.words.setReadOnly(answer.given)
        self.too_long.setVisible(is_too_long)
        self.give.setVisible(not self.words.isHidden() and not answer.given)
        self.give.setEnabled(bool(answer.words.strip()) and not is_too_long)

        self.task.setText(answer.task)
        self._task_box.setVisible(bool(step.task) and player.may_act)
        self.show_me.setVisible(bool(step.solution))
        self.show_me.setEnabled(not player.is_acting)
        for told, text in ((self.verdict, answer.verdict), (self.outcome, answer.outcome or "")):
            told.setText(text if player.done else "")
            told.setVisible(bool(told.text()))

        record = player.record
        score = f"\nRight predictions: {record.score} of {record.out_of}" if record.out_of else ""
        self.score.setText(f"That is the end of this lesson.{score}")
        self._ending.setVisible(player.is_last and answer.is_left_behind)
