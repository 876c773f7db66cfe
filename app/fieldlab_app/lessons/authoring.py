"""Saves the present state as a lesson that a teacher can hand out."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import tomli_w
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QGridLayout, QLineEdit, QPlainTextEdit, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes
from fieldlab.runs.file import SUFFIX, save_run
from fieldlab_app.dialogs import files
from fieldlab_app.lessons.lesson import PLACEHOLDER, LessonFile, Step
from fieldlab_app.lessons.vocabulary import MAIN_CONTROLS, facts_of
from fieldlab_app.state.session import Session
from fieldlab_app.widgets.basics import button, column, described, label, row
from fieldlab_app.widgets.card import Panel


class LessonDialog(QDialog):
    def __init__(
        self, parent: QWidget, session: Session, control: Callable[[str], QWidget | None]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save this as a lesson")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self.title = described(QLineEdit("My lesson"), "lesson_title", "Title")
        self.text = described(QPlainTextEdit(tabChangesFocus=True), "lesson_text", "Text")
        self.text.setPlaceholderText(
            "What the students read. A line of --- starts a new step.\nA last line that ends in "
            "? is a question for them to answer.\nNames in braces, such as {error}, become the "
            "app's own numbers."
        )
        self.boxes: dict[tuple[str, str], QCheckBox] = {}
        grid = QGridLayout()
        for down, (name, title) in enumerate(
            (n, t) for n, t in MAIN_CONTROLS.items() if control(n)
        ):
            grid.addWidget(label(title), down, 0)
            for across, how in enumerate(("hide", "lock"), 1):
                self.boxes[how, name] = described(QCheckBox(how), f"{how}_{name}", f"{how} {title}")
                grid.addWidget(self.boxes[how, name], down, across)
        self.boxes["hide", "settings"].setChecked(True)
        self.note = label(
            "Two files are written: the lesson and its run. Hand out both.", "muted", wrap=True
        )
        save = button(
            "save_lesson",
            "Save…",
            "",
            lambda: files.ask_to_save(self, "my.lesson", {".lesson": "Lesson"}, self.save),
            "primary",
        )
        body = row(
            (Panel(column(self.title, (self.text, 1), margin=10)), 1),
            Panel(column(grid, None, margin=10)),
        )
        self.setLayout(
            column(
                (body, 1),
                row((self.note, 1), button("cancel", "Cancel", "", self.reject), save),
                margin=10,
            )
        )
        self.resize(860, 500)

    def save(self, path: Path) -> None:
        facts, wanted = facts_of(self._session), PLACEHOLDER.findall(self.text.toPlainText())
        if absent := [name for name in wanted if facts.get(name) is None]:
            known = ", ".join(name for name, value in facts.items() if value is not None)
            self.note.setText(f"{{{absent[0]}}} has no value here. These have: {known}.")
            return
        # Its own ending, so that it cannot replace a run of the same name.
        run_file = path.with_name(f"{path.stem}.lesson{SUFFIX}")
        steps = []
        for part in f"\n{self.text.toPlainText()}\n".split("\n---\n"):
            *lines, last = part.strip().splitlines() or [""]
            asks = last.endswith("?")
            steps.append(
                Step(
                    "\n".join(lines if asks else [*lines, last]) or " ",
                    question=last if asks else "",
                )
            )
        first = {
            "run": run_file.name,
            "workspace": self._session.current,
            "scene": self._session.state(self._session.current).scene(),
        }
        steps[0] = msgspec.structs.replace(steps[0], **first)
        hide, lock = (
            [name for (kind, name), box in self.boxes.items() if kind == how and box.isChecked()]
            for how in ("hide", "lock")
        )
        lesson = msgspec.to_builtins(LessonFile(self.title.text(), hide, lock, steps))
        try:
            save_run(self._session.state(self._session.current).shown, run_file)
            write_bytes(
                path.with_suffix(".lesson"), tomli_w.dumps(lesson, multiline_strings=True).encode()
            )
        except FieldlabError as error:
            self.note.setText(str(error))
        else:
            self.note.setText(f"Saved. Hand out {path.stem}.lesson and {run_file.name}.")
            self.accept()
