"""The main window: the workspaces and a lesson panel, redrawn from their models on a timer."""

from functools import partial
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QShowEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QMainWindow,
    QPushButton,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from fieldlab.core.files import require_not_input
from fieldlab_app.dialogs import files
from fieldlab_app.file_actions.exporting import Exporting
from fieldlab_app.file_actions.opening import Opening
from fieldlab_app.file_actions.recovering import Recovering
from fieldlab_app.file_actions.saving import Saving
from fieldlab_app.lessons.panel import LessonPanel
from fieldlab_app.refresh_timer import RefreshTimer
from fieldlab_app.state.session import WORKSPACES, Session
from fieldlab_app.theme import apply_theme, system_is_dark, theme
from fieldlab_app.widgets.basics import (
    box,
    button,
    colour_symbol,
    column,
    discard,
    quietly,
    row,
    tab_in_reading_order,
    tabs,
)
from fieldlab_app.widgets.notice import Notice, Notices
from fieldlab_app.widgets.pages import Popover
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.workspaces.base import Workspace
from fieldlab_app.workspaces.classify.view import ClassifyWorkspace
from fieldlab_app.workspaces.compare.view import CompareWorkspace
from fieldlab_app.workspaces.grow.view import GrowWorkspace
from fieldlab_app.workspaces.merge.view import MergeWorkspace
from fieldlab_assets import ICON

LEAST_SIZE = (1000, 500)


def network_workspace(model: Any) -> Workspace:
    from fieldlab_app.workspaces.network.view import NetworkWorkspace  # it loads onnxruntime

    return NetworkWorkspace(model)


VIEWS: dict[str, Any] = {
    "merge": MergeWorkspace,
    "grow": GrowWorkspace,
    "classify": ClassifyWorkspace,
    "compare": CompareWorkspace,
    "network": network_workspace,
}
TIPS = (
    "Train filters, and merge the duplicates.",
    "Grow layers to the size that the data needs.",
    "Stack autoencoders into a classifier.",
    "Runs side by side, sweeps, and the papers' experiments.",
    "Open a real network, see its filters, and make it smaller.",
)


class MainWindow(QMainWindow):
    refreshed = Signal()

    def __init__(self, memory: QSettings) -> None:
        super().__init__()
        self._memory = memory
        self._closing = False
        self._keep_unsaved = False
        theme.dark = bool(memory.value("dark", system_is_dark(), bool))
        theme.grey_filters = bool(memory.value("grey_filters", False, bool))
        theme.presenting = False
        apply_theme(cast(QApplication, QApplication.instance()))
        self.session = Session()
        self.notice = Notice()
        shared = self, self.session, self.notice, memory
        self.saving = Saving(*shared)
        self.opening = Opening(*shared, self.saving)
        self.exporting = Exporting(*shared)
        self.recovering = Recovering(*shared)
        self.lesson_panel = LessonPanel(self.session, self.opening, self.control, self.fresh_views)
        self.opening.open_lesson = self.lesson_panel.open
        self.views: dict[str, Workspace] = {}
        self._pages = QStackedWidget()
        self._toolbars = QStackedWidget()
        # A hidden workspace, or one that a lesson has yet to thin out, must not widen the window.
        self._pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumSize(*LEAST_SIZE)
        self.switcher = tabs(
            "workspaces",
            "Workspaces",
            [name.capitalize() for name in WORKSPACES],
            lambda i: self.show_workspace(WORKSPACES[i]),
            TIPS,
        )
        self.leave = button(
            "leave",
            "Leave",
            "Leave presenter mode (F5 or Esc).",
            lambda: self.toggle("presenting"),
        )
        self.leave.hide()
        top = row(self.switcher, (self._toolbars, 1), self.leave, spacing=10)
        self.setCentralWidget(
            box(
                column(
                    top,
                    (row(self.lesson_panel, (self._pages, 1)), 1),
                    margin=6,
                )
            )
        )
        self.notices = Notices(self)
        self.notices.add(self.recovering.banner)
        self.notices.add(self.notice)
        self.setWindowIcon(QIcon(str(ICON)))
        self.setAcceptDrops(True)
        room = self.screen().availableSize()
        self.resize(
            min(room.width(), max(1280, room.width() * 5 // 6)),
            min(room.height(), max(720, room.height() * 5 // 6)),
        )
        if geometry := memory.value("geometry"):
            self.restoreGeometry(cast(Any, geometry))
        if (last := memory.value("workspace")) in WORKSPACES:
            self.session.current = str(last)
        self.timer = RefreshTimer(
            self,
            self.refresh,
            lambda: self.workspace.state.collect(),
            lambda: self.workspace.state.running,
        )
        self.timer.start()
        self.refresh()
        self.recovering.offer()

    @property
    def workspace(self) -> Workspace:
        name = self.session.current
        if name not in self.views:
            view = self.views[name] = VIEWS[name](self.session.state(name))
            view.wants_pin.connect(self.pin)
            view.wants_trim.connect(self.trim)
            view.wants_figure.connect(self.exporting.save_figure)
            view.wants_model.connect(self.opening.choose_models_data)
            view.wants_export.connect(self.exporting.export)
            if isinstance(view, CompareWorkspace):
                view.wants_open.connect(self.opening.open)
                view.wants_save.connect(self.saving.save)
                view.wants_command.connect(self.exporting.copy_command)
            view.data_panel.wants_file.connect(
                lambda: files.ask_to_open(
                    self, "Open data or a model (File opens a folder)", self.opening.open
                )
            )
            view.data_panel.wants_options.connect(
                lambda: self.opening.preview_data(view.state.choice)
            )
            self.notices.add(view.notice_box)
            self._pages.addWidget(view)
            self._toolbars.addWidget(view.toolbar)
            for stack, page in ((self._pages, view), (self._toolbars, view.toolbar)):
                stack.setCurrentWidget(page)
            tab_in_reading_order(self.switcher, view.toolbar, self.lesson_panel, view)
            if (main := self._main_slider()) and not self.lesson_panel.player:
                main.slider.setFocus()
        return self.views[name]

    def _main_slider(self) -> ValueSlider | None:
        return self.workspace.findChild(ValueSlider)

    def control(self, name: str) -> QWidget | None:
        """Return the widget of this name in the workspace on show."""
        view = self.workspace
        found = (part.findChild(QWidget, name) for part in (view, view.toolbar))
        return (
            self.switcher
            if name == "workspaces"
            else next((widget for widget in found if widget), None)
        )

    def refresh(self) -> None:
        session = self.session
        session.in_lesson = self.lesson_panel.player is not None
        session.state(session.current)
        session.poll(theme.colour_map)
        view = self.workspace
        self._pages.setCurrentWidget(view)
        self._toolbars.setCurrentWidget(view.toolbar)
        quietly(self.switcher, self.switcher.setCurrentIndex, WORKSPACES.index(session.current))
        view.redraw()
        self.lesson_panel.refresh()
        for other in self.views.values():
            other.notice_box.setVisible(other is view and not view.notice.isHidden())
        self.notices.float_over(view.main_picture)
        self.exporting.poll()
        self.recovering.poll()
        document = self.session.document
        path = document.entry.path if document else None
        self.setWindowTitle(f"{path.name} – Fieldlab[*]" if path else "Fieldlab[*]")
        self.setWindowModified(bool(document and not document.entry.is_saved))
        self.refreshed.emit()

    def show_workspace(self, name: str) -> None:
        if self.switcher.isEnabled():
            self.session.current = name
            self.refresh()

    def toggle(self, option: str) -> None:
        setattr(theme, option, not getattr(theme, option))
        if option == "presenting":
            self.menuBar().setVisible(not theme.presenting)
            self.leave.setVisible(theme.presenting)
        else:
            self._memory.setValue(option, getattr(theme, option))
        apply_theme(cast(QApplication, QApplication.instance()))
        self.fresh_views()
        for lasting in self.findChildren(QPushButton):  # the lesson's and the notices'
            colour_symbol(lasting)
        self.refresh()
        if option == "presenting":
            self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def fresh_views(self) -> None:
        """Discard the views. They hold no state, and are built anew when next wanted."""
        for view in self.views.values():
            for stack, page in ((self._pages, view), (self._toolbars, view.toolbar)):
                stack.removeWidget(page)
                discard(page)
            discard(view.notice_box)
        self.views = {}

    def nudge(self, direction: int) -> None:
        if (main := self._main_slider()) and main.isEnabled():
            main.box.stepBy(direction)

    def press_space(self) -> None:
        """Click the button that has the keyboard's focus, or else train or pause."""
        focused = QApplication.focusWidget()
        (focused if isinstance(focused, QAbstractButton) else self.workspace.transport.play).click()

    def press_escape(self) -> None:
        if menus := [m for m in self.workspace.findChildren(Popover) if m.button.isChecked()]:
            menus[0].close_menu()
        elif self.workspace.columns.enlarged:
            self.workspace.columns.restore()
        elif self.workspace.is_working:
            self.workspace.stop()
        elif (document := self.session.document) and document.replaying:
            document.scrub(len(document.timeline.frames))
        elif theme.presenting:
            self.leave.click()

    def paste_image(self) -> None:
        self.workspace.paste_image()

    def pin(self) -> None:
        if document := self.session.document:
            with self.opening.explained():
                self.session.state("compare").pin(document.shown)
                self.notice.say(
                    "Pinned.",
                    {"See it in Compare": lambda: self.show_workspace("compare")},
                )

    def trim(self) -> None:
        grown = self.session.state("grow")
        merge = self.session.state("merge")
        run = grown.shown
        if not run.stages:  # the button can be a frame behind the run
            self.notice.say("The layers are still growing, so there is no network to trim yet.")
            return
        index = grown.index
        self.opening.show_run(
            run,
            where="merge",
            then=lambda: setattr(merge, "index", index),
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self.timer)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) > 1:
            self.notice.say(
                "Drop one file or folder at a time. For many pictures, drop their folder."
            )
        elif paths:
            self.opening.open(paths[0])

    def may_write(self, path: Path) -> bool:
        with self.opening.explained():
            require_not_input(path, self.session.inputs)
            return True
        return False

    def closeEvent(self, event: QCloseEvent) -> None:
        is_writing = not self.exporting.writer.settled
        is_unsaved = self.session.unsaved or self.saving.sweep_at_stake
        if (is_writing or is_unsaved or self.lesson_panel.has_work_at_stake) and not self._closing:
            event.ignore()
            # Each question leads to the next, so they are put together from the last to the first.
            ask = partial(self.lesson_panel.confirm_closing, self.close_without_asking)
            ask = partial(self.exporting.confirm, ask)
            ask = partial(self.saving.confirm_sweep, ask)
            self.saving.confirm(list(self.session.unsaved), ask)
            return
        self.timer.stop()
        if not theme.presenting:
            self._memory.setValue("geometry", self.saveGeometry())
        self._memory.setValue("workspace", self.session.current)
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.session.close(self._keep_unsaved)
        self.exporting.writer.close()

    def close_without_asking(self, keep_unsaved: bool = False) -> None:
        self._closing = True
        self._keep_unsaved = keep_unsaved
        self.close()
