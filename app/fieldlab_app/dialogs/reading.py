"""A dialog that works in the background, and shows the result before it is used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QProgressBar, QWidget

from fieldlab.core.errors import Ambiguous, explain, flag_name
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    Item,
    button,
    column,
    label,
    on_change,
    quietly,
    row,
)
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.form import Form, combo, with_labels

MOST_SKIPPED_SHOWN = 2000


def all_notes(notes: Sequence[str], skipped: Sequence[str]) -> str:
    """Return the notes, one a line, and then whatever was left out that they do not name."""
    text = "\n".join(map(with_labels, notes))
    rest = [f"Left out: {line}" for line in skipped[:MOST_SKIPPED_SHOWN] if line not in text]
    return "\n".join([text, *rest]).strip()


class ReadingDialog(QDialog):
    """A dialog that reads again, in the background, whenever an option changes."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        settings: Any,
        read: Callable[..., Any],
        picture: QWidget,
        more: list[Item],
        then: Callable[[Any], object],
        names: Sequence[str] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.reader = BackgroundValue(read)
        self.form = Form(settings, names or list(settings.specs()))
        self.form.edited.connect(self.refresh)  # at once, so that Open cannot take the old reading
        self.summary = Headline()
        self.bar = QProgressBar(textVisible=False)
        self.question = label(wrap=True)
        self.answers = combo("answer", "Answer", "Choose how to read the file.", {}, self._answer)
        self.answers.setMinimumContentsLength(14)
        self.asking = Panel(row((self.question, 1), self.answers, margin=8), look="notice")
        self.notes = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.notes.setFixedHeight(theme.px(76))
        self.use = button("use", "Open", "Use it as shown.", self.accept, "primary")
        self.accepted.connect(lambda: then(self.reader.value))
        self.form_column = column(*more, self.form, None, margin=10)
        options = Panel(self.form_column)
        options.setFixedWidth(theme.px(260))
        shown = Panel(
            column(self.summary, self.bar, self.asking, (picture, 1), self.notes, margin=10)
        )
        self.setLayout(
            column(
                (row(options, (shown, 1)), 1),
                row(None, button("cancel", "Cancel", "", self.reject), self.use),
                margin=10,
            )
        )
        self.resize(980, 580)
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()

    def inputs(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def present(self, found: Any) -> None:
        raise NotImplementedError

    def offer_remedies(self) -> None:
        """Show the options that a failure's message names."""
        message = str(self.reader.error)
        self.form.offer_only([name for name in self.form.fields if flag_name(name) in message])

    def _answer(self, value: str | None) -> None:
        if value and isinstance(error := self.reader.error, Ambiguous):
            self.form.show_settings(replace(self.form.settings, **{error.option: value}))

    def refresh(self) -> None:
        reader = self.reader
        reader.want(*self.inputs(), interrupt=True)
        activity, done, total = reader.control.progress or ("Reading", 0, 0)
        self.bar.setValue(100 * done // total if total else 0)
        self._show(not reader.settled, reader.value, reader.error, activity)

    @on_change
    def _show(self, busy: bool, found: Any, error: Exception | None, activity: str) -> None:
        self.bar.setVisible(busy)
        self.use.setEnabled(not busy and found is not None)
        self.asking.setVisible(not busy and error is not None)
        if busy:
            self.summary.say(f"{activity}…")
            return
        self.summary.say("A question" if isinstance(error, Ambiguous) else "This cannot be read")
        choices = (
            error.choices
            if isinstance(error, Ambiguous) and error.option in self.form.fields
            else ()
        )
        if isinstance(error, Ambiguous) and choices:
            self.question.setText(error.problem)
        else:
            self.question.setText(with_labels(explain(error)) if error else "")
        quietly(self.answers, lambda _: self.answers.clear(), None)
        for choice in (None, *choices):
            quietly(
                self.answers, lambda value: self.answers.addItem(value or "Choose…", value), choice
            )
        self.answers.setVisible(bool(choices))
        self.present(found)
        self.notes.setVisible(bool(self.notes.toPlainText()))

    def done(self, result: int) -> None:
        self._timer.stop()
        self.reader.close()
        super().done(result)
