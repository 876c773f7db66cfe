"""The panel beside the workspace: it opens a lesson, turns its steps and keeps its answers."""

import re
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from fieldlab.core.errors import FieldlabError, explain
from fieldlab.core.files import write_bytes
from fieldlab.runs.run import AnyRun
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.questions import ask_to_keep
from fieldlab_app.file_actions.opening import Opening
from fieldlab_app.lessons import progress
from fieldlab_app.lessons.answers import StudentRecord
from fieldlab_app.lessons.bookmark import layers_of
from fieldlab_app.lessons.controls import Controls, show_every_panel
from fieldlab_app.lessons.editor import LessonEditor
from fieldlab_app.lessons.hand_in import page_of, small_figure
from fieldlab_app.lessons.lesson import Lesson, Value, bundled_lessons, lesson_after, read_lesson
from fieldlab_app.lessons.name_dialog import ask_for_name
from fieldlab_app.lessons.player import Player
from fieldlab_app.lessons.step_view import StepView
from fieldlab_app.state.session import Session, workspace_for
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, label, row, tab_in_reading_order
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.sketch import pixels_of

PANEL_WIDTH = 290
SECONDS_BETWEEN_AUTOSAVES = 1.0
STRAYED = "The network or its settings are no longer this step's. Reset brings them back."


class LessonPanel(Panel):
    def __init__(
        self,
        session: Session,
        opening: Opening,
        control: Callable[[str], QWidget | None],
        fresh_views: Callable[[], None],
    ) -> None:
        self._session = session
        self._opening = opening
        self._control = control
        self._fresh_views = fresh_views
        self._controls = Controls(control)
        self.player: Player | None = None
        self._following: Lesson | None = None
        self._is_preview = False
        self._saved_at = 0.0
        self._autosave_failure = ""

        self.title = label(look="title", wrap=True)
        self.counter = label(look="muted")
        self.warning = label(look="muted", wrap=True)
        self.view = StepView(lambda: self.playing, self._show_me, self.hand_in)
        self.back = button("lesson_back", "Back", "The step before (Page Up).", self.step_back)
        self.skip = button(
            "lesson_skip", "Skip", "Leave this step undone (Page Down).", self.step_on, "flat"
        )
        self.forward = button("lesson_next", "Next", "Go on (Page Down).", self.step_on, "primary")
        self.reset = button(
            "lesson_reset",
            "Reset this step",
            "Put everything back as this step began. Your answers stay.",
            lambda: self.go_to(self.playing.index),
            "flat",
            "restore",
        )
        self._more = button(
            "lesson_menu",
            "Lessons",
            "Hand in, start again, or choose another lesson.",
            self._offer_menu,
            "flat",
            "menu",
            bare=True,
        )
        close = button(
            "lesson_close",
            "Close the lesson",
            "Close the lesson. Your answers are kept.",
            lambda: self._confirm_answers(self.leave),
            "flat",
            "close",
            bare=True,
        )
        super().__init__(
            column(
                row((self.title, 1), self._more, close, spacing=0),
                (self.view, 1),
                self.warning,
                row(self.reset, None, self.counter),
                row(self.back, None, self.skip, self.forward, spacing=4),
                margin=10,
            ),
            "lesson",
        )
        self.menu = QMenu(self)
        self.hide()

    @property
    def playing(self) -> Player:
        assert self.player
        return self.player

    @property
    def is_acting(self) -> bool:
        return bool(self.player and self.player.is_acting)

    def open(self, path: Path) -> None:
        lesson = read_lesson(path)

        def begin() -> None:
            keeps_work = self.player is not None
            self._autosave(now=True)
            record = progress.blank(lesson)
            with self._opening.explained():
                record = progress.load(lesson)
            self._play(lesson, record, keeps_work=keeps_work)

        # Each scene replaces a run, and the student is asked once, here, rather than at every step.
        # From one lesson to the next, what is replaced stays in Undo.
        touched = {
            step.workspace or workspace_for(lesson.run_named(step.run))
            for step in lesson.step
            if step.run and not self.player
        }
        self._confirm_answers(lambda: self._opening.saving.confirm(sorted(touched), begin))

    def preview(self, lesson: Lesson, runs: Mapping[str, AnyRun], step: int) -> None:
        """Play a lesson that is being written. Its answers are not kept."""
        record = progress.blank(lesson)
        record.step = step
        self._confirm_answers(lambda: self._play(lesson, record, runs=runs))

    def _play(
        self,
        lesson: Lesson,
        record: StudentRecord,
        keeps_work: bool = True,
        runs: Mapping[str, AnyRun] | None = None,
    ) -> None:
        if self.player:
            self.leave()
        else:
            self._fresh_views()
        self._autosave_failure = ""
        self.player = Player(lesson, record, self._session, self._perform, self._photograph, runs)
        self.player.keeps_work = keeps_work
        self._is_preview = runs is not None
        self._following = lesson_after(lesson)
        self.title.setText(lesson.title)
        self.show()
        self.go_to(record.step)

    def leave(self) -> None:
        if self.player:
            self._autosave(now=True)
            self._fresh_views()
            self._controls.keep_hands_off(self.window(), False)
            self._controls.release()
        self.player = None
        self.hide()

    def edit(self, path: Path | None = None) -> None:
        """Open the editor on this lesson, or on a new one that starts from the present state."""
        with self._opening.explained():
            lesson = read_lesson(path) if path else None
            LessonEditor(self.window(), self._session, self._control, self.preview, lesson).show()

    @property
    def has_work_at_stake(self) -> bool:
        return self._answers_are_at_stake() or self._unsaved_editor() is not None

    def confirm_closing(self, then: Callable[[], object]) -> None:
        if editor := self._unsaved_editor():
            editor.confirm_closing(partial(self.confirm_closing, then))
        else:
            self._confirm_answers(then)

    def _unsaved_editor(self) -> LessonEditor | None:
        editors = self.window().findChildren(LessonEditor)
        return next((editor for editor in editors if editor.isWindowModified()), None)

    def _answers_are_at_stake(self) -> bool:
        self._autosave(now=True)
        return bool(self.player and self._autosave_failure)

    def _confirm_answers(self, then: Callable[[], object]) -> None:
        if self._answers_are_at_stake():
            text = "Your answers could not be autosaved. Save them as a hand-in?"
            ask_to_keep(self, text, partial(self.hand_in, then), then)
        else:
            then()

    def _autosave(self, now: bool = False) -> None:
        player = self.player
        is_due = now or time.monotonic() - self._saved_at > SECONDS_BETWEEN_AUTOSAVES
        if not (player and player.changed and is_due) or self._is_preview:
            return
        self._saved_at = time.monotonic()
        try:
            progress.save(player.record)
        except (FieldlabError, OSError) as error:
            self._autosave_failure = f"Your answers are not being autosaved. {explain(error)}"
        else:
            self._autosave_failure = ""
            player.changed = False

    def hideEvent(self, event: QHideEvent) -> None:
        self._autosave(now=True)  # the window may be closing

    def hand_in(self, then: Callable[[], object] = lambda: None) -> None:
        player = self.playing
        record = player.record

        def write(path: Path) -> None:
            record.date = datetime.now().astimezone().isoformat(" ", "minutes")
            with self._opening.explained():
                write_bytes(path, page_of(record))
                self.view.hand_in.setText("Saved. Hand in again…")
                then()

        def named(name: str) -> None:
            record.name = name
            player.changed = True
            stem = "-".join(re.findall(r"\w+", f"{name} {record.lesson}"))[:80]
            files.ask_to_save(self, f"{stem}.html", {".html": "Web page"}, write)

        ask_for_name(self, record.name, named)

    def start_again(self) -> None:
        player = self.playing

        def clear() -> None:
            player.record = progress.blank(player.lesson)
            self.go_to(0)

        text = "Starting again clears your answers to this lesson. Save them as a hand-in first?"
        ask_to_keep(self, text, partial(self.hand_in, clear), clear)

    def _offer_menu(self) -> None:
        """Fill the panel's own menu, which is needed because presenter mode has no menu bar."""
        self.menu.clear()
        self.menu.addAction("Hand in…", lambda: self.hand_in())
        self.menu.addAction("Start this lesson again…", self.start_again)
        self.menu.addSeparator()
        for number, lesson in enumerate(bundled_lessons(), 1):
            title = f"{number}  {lesson.title}"
            self.menu.addAction(title, partial(self._opening.open, lesson.path))
        self.menu.addAction(
            "Open a lesson…",
            lambda: files.ask_to_open(self, "Open a lesson", self._opening.open),
        )
        self.menu.popup(self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def step_back(self) -> None:
        if self.player and self.player.index > 0:
            self.go_to(self.player.index - 1)

    def step_on(self) -> None:
        """Go to the next step, and mark this one as skipped if it is not done."""
        if (player := self.player) is None:
            return
        had_ended = player.answer.is_left_behind
        if player.answer.outcome is None:
            player.skip()
        if not player.is_last:
            self.go_to(player.index + 1)
        elif had_ended and self._following:
            self._opening.open(self._following.path)

    def go_to(self, index: int) -> None:
        show_every_panel(self.window())
        with self._opening.explained():
            self.playing.go_to(index)
        self.view.hand_in.setText("Hand in…")
        self.view.begin_step()
        tab_in_reading_order(self)
        self._show_progress(self.playing)

    def _show_me(self) -> None:
        show_every_panel(self.window())
        with self._opening.explained():
            self.playing.show_me()

    def refresh(self) -> None:
        if (player := self.player) is None:
            return
        self.setFixedWidth(PANEL_WIDTH + 30 * theme.presenting)
        with self._opening.explained():
            player.tick(is_dragging=QApplication.mouseButtons() != Qt.MouseButton.NoButton)
        self._autosave()
        self.view.refresh()
        self._show_progress(player)

    def _show_progress(self, player: Player) -> None:
        step = player.step
        answer = player.answer
        self.counter.setText(f"{player.index + 1} of {len(player.answers)}")
        self.warning.setText(self._autosave_failure or STRAYED * player.has_strayed)
        self.warning.setVisible(bool(self.warning.text()))
        self.back.setEnabled(player.index > 0)
        may_go_on = answer.is_left_behind if player.is_last else answer.outcome is not None
        self.skip.setVisible(not may_go_on)
        self.forward.setEnabled(may_go_on)
        self.forward.setText("Next lesson" if player.is_last else "Next")
        self.forward.setVisible(not player.is_last or self._following is not None)
        self._controls.restrict(player.lesson, step, player.is_set)
        self._controls.keep_hands_off(self.window(), player.is_acting)
        is_pointing = player.may_act if step.task else player.is_set
        self._controls.point_at(step.point if is_pointing else "")

    def _perform(self, name: str, value: Value) -> None:
        state = self._session.state(self._session.current)
        if name in ("select", "second") and layers_of(state) and isinstance(value, int):
            layers_of(state)[0].select(value - 1, second=name == "second")
        else:
            self._controls.operate(name, value)

    def _photograph(self) -> bytes:
        self._controls.point_at("")
        picture = Image.fromarray(pixels_of(self.window().grab().toImage()))
        return small_figure(picture, sum(bool(step.until) for step in self.playing.lesson.step))
