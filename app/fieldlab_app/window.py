"""The main window: the workspaces and a lesson panel, redrawn from their models on a timer."""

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
from fieldlab_app.file_actions import FileActions
from fieldlab_app.lessons.panel import LessonPanel
from fieldlab_app.refresh_timer import RefreshTimer
from fieldlab_app.state import saved_runs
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
from fieldlab_app.widgets.notice import Notice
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
        self.file_actions = FileActions(self, self.session, self.notice, memory)
        self.lesson_panel = LessonPanel(
            self.session, self.file_actions, self.control, self.fresh_views
        )
        self.file_actions.open_lesson = self.lesson_panel.open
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
        top = row(self.switcher, (self._toolbars, 1), self.leave, spacing=16)
        self.setCentralWidget(
            box(
                column(
                    top,
                    self.file_actions.recovery_notice,
                    self.notice,
                    (row(self.lesson_panel, (self._pages, 1)), 1),
                    margin=6,
                )
            )
        )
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
        self.file_actions.offer_recovery()

    @property
    def workspace(self) -> Workspace:
        name = self.session.current
        if name not in self.views:
            view = self.views[name] = VIEWS[name](self.session.state(name))
            view.wants_pin.connect(self.pin)
            view.wants_trim.connect(self.trim)
            view.wants_figure.connect(self.file_actions.save_figure)
            view.wants_model.connect(self.file_actions.choose_models_data)
            view.wants_export.connect(self.file_actions.export)
            if isinstance(view, CompareWorkspace):
                view.wants_open.connect(self.file_actions.open)
                view.wants_save.connect(self.file_actions.save)
                view.wants_command.connect(self.file_actions.copy_command)
            view.data_panel.wants_file.connect(
                lambda: files.ask_to_open(
                    self, "Open data or a model (File opens a folder)", self.file_actions.open
                )
            )
            view.data_panel.wants_options.connect(
                lambda: self.file_actions.preview_data(view.state.choice)
            )
            view.settings_panel.setVisible(not theme.presenting)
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
        """Of the workspace on show."""
        view = self.workspace
        found = (part.findChild(QWidget, name) for part in (view, view.toolbar))
        return (
            self.switcher
            if name == "workspaces"
            else next((widget for widget in found if widget), None)
        )

    def refresh(self) -> None:
        session = self.session
        session.state(session.current)
        session.poll(theme.colour_map)
        view = self.workspace
        self._pages.setCurrentWidget(view)
        self._toolbars.setCurrentWidget(view.toolbar)
        quietly(self.switcher, self.switcher.setCurrentIndex, WORKSPACES.index(session.current))
        view.refresh()
        self.lesson_panel.refresh()
        self.file_actions.poll()
        document = self.file_actions.document
        self.setWindowTitle(
            f"{document.path.name + ' – ' if document and document.path else ''}Fieldlab[*]"
        )
        self.setWindowModified(bool(document and not saved_runs.is_saved(document.run)))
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
        """Views hold no state, so a new look is simply new views."""
        for view in self.views.values():
            for stack, page in ((self._pages, view), (self._toolbars, view.toolbar)):
                stack.removeWidget(page)
                discard(page)
        self.views = {}

    def nudge(self, direction: int) -> None:
        if (main := self._main_slider()) and main.isEnabled():
            main.box.stepBy(direction)

    def press_space(self) -> None:
        """Space belongs to a button that has the keyboard's focus."""
        focused = QApplication.focusWidget()
        (focused if isinstance(focused, QAbstractButton) else self.workspace.transport.play).click()

    def press_escape(self) -> None:
        if self.workspace.columns.enlarged:
            self.workspace.columns.restore()
        elif self.workspace.state.job:
            self.workspace.state.stop()
        elif theme.presenting:
            self.leave.click()

    def paste_image(self) -> None:
        self.workspace.paste_image()

    def pin(self) -> None:
        if document := self.file_actions.document:
            with self.file_actions.explained():
                self.session.state("compare").pin(document.shown)
                self.notice.say(
                    "Pinned.",
                    {"See it in Compare": lambda: self.show_workspace("compare")},
                )

    def trim(self) -> None:
        grown = self.session.state("grow")
        merge = self.session.state("merge")
        run = grown.shown
        index = grown.index
        self.file_actions.show_run(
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
            self.file_actions.open(paths[0])

    def may_write(self, path: Path) -> bool:
        with self.file_actions.explained():
            require_not_input(path, self.session.inputs)
            return True
        return False

    def closeEvent(self, event: QCloseEvent) -> None:
        at_stake = self.file_actions.has_work_at_stake or self.lesson_panel.has_work_at_stake
        if at_stake and not self._closing:
            event.ignore()
            self.file_actions.confirm_closing(
                lambda: self.lesson_panel.confirm_closing(self.close_without_asking)
            )
            return
        self.timer.stop()
        if not theme.presenting:
            self._memory.setValue("geometry", self.saveGeometry())
        self._memory.setValue("workspace", self.session.current)
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.session.close(self._keep_unsaved)
        self.file_actions.writer.close()

    def close_without_asking(self, keep_unsaved: bool = False) -> None:
        self._closing = True
        self._keep_unsaved = keep_unsaved
        self.close()
