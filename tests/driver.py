"""Uses the real window as a person would. The tests, benchmarks and screenshots share this."""

import time

from PySide6.QtCore import QEvent, QPoint, QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox

from fieldlab_app.menus import build_menus
from fieldlab_app.state.session import example
from fieldlab_app.widgets.pages import PagedCard, Popover
from fieldlab_app.window import MainWindow

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Driver:
    def __init__(self, folder, size=(1280, 720)):
        example.cache_clear()
        self.window = MainWindow(
            QSettings(str(folder / "settings.ini"), QSettings.Format.IniFormat)
        )
        self.window.session.keeps_seeds = True
        self.actions = build_menus(self.window)
        self.window.resize(*size)
        self.window.show()
        self.window.activateWindow()
        self.until(lambda: self.view.headline.sentence.text())

    @property
    def view(self):
        return self.window.workspace

    @property
    def model(self):
        return self.view.state

    def __getitem__(self, name):
        return self.window.control(name) or self.window.findChild(object, name)

    def idle(self, seconds=0.0):
        """QTest.qWait would hold the GIL, and starve the engine's threads."""
        end = time.monotonic() + seconds
        while True:
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            time.sleep(0.002)
            if time.monotonic() >= end:
                return

    def until(self, condition, seconds=90):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, "the window hangs"
            self.idle()

    def settle(self):
        def calm():
            # One result asks for the next, so it must hold over several frames.
            for _ in range(3):
                if not self.model.settled:
                    return False
                self.window.refresh()
            return self.model.settled

        self.window.refresh()
        self.until(calm)
        self.idle()

    def reach(self, target):
        """Return a control, after the clicks that open the page, menu or panel that holds it."""
        widget = self[target] if isinstance(target, str) else target
        holder = widget
        while holder and not widget.isVisible():
            if isinstance(holder, PagedCard) and holder.isVisible():
                for index, page in enumerate(holder.pages):
                    if page.widget.parentWidget().isAncestorOf(widget):
                        self.click(holder.tabs, holder.tabs.tabRect(index).center())
            elif isinstance(holder, Popover):
                self.click(holder.button)
            elif holder.objectName() == "settings" and holder.isHidden():
                self.click("open_settings")
            if holder.isVisible():
                self.window.refresh()
                self.idle()
            holder = holder.parentWidget()
        return widget

    def turn(self, title):
        """Click the tab of a side card's page."""
        for card in self.view.findChildren(PagedCard):
            for page in card.pages:
                if page.title == title:
                    self.reach(page.widget)
                    self.settle()
                    return page.widget
        raise LookupError(title)

    def click(self, target, at=None, modifier=PLAIN):
        widget = self.reach(target)
        assert widget.isVisible()
        assert widget.isEnabled()
        QTest.mouseClick(widget, LEFT, modifier, at or widget.rect().center())
        self.idle()

    def drag(self, widget, *points):
        QTest.mousePress(widget, LEFT, PLAIN, points[0])
        for point in points[1:]:
            QTest.mouseMove(widget, point)
        QTest.mouseRelease(widget, LEFT, PLAIN, points[-1])

    def slide(self, name, share):
        slider = self[name]
        self.drag(slider, QPoint(9 + round(share * (slider.width() - 18)), slider.height() // 2))

    def type(self, target, text):
        widget = self.reach(target)
        widget.selectAll()
        QTest.keyClicks(widget, str(text))
        QTest.keyClick(widget, Qt.Key.Key_Return)
        self.window.refresh()

    def choose(self, name, value):
        self[name].setCurrentIndex(self[name].findData(value))
        self.window.refresh()

    def tab(self, name, index):
        self.click(name, self[name].tabRect(index).center())
        self.settle()

    def menu(self, title):
        self.actions[title].trigger()
        self.idle()

    def dialog(self, kind=QDialog):
        return next((d for d in self.window.findChildren(kind)[::-1] if d.isVisible()), None)

    def answer(self, button):
        self.click(self.dialog(QMessageBox).button(getattr(QMessageBox.StandardButton, button)))

    def pick_file(self, path):
        dialog = self.dialog(QFileDialog)
        dialog.fileSelected.emit(str(path))
        dialog.reject()
        self.idle()

    def close(self):
        self.window.close_without_asking()
        self.window.deleteLater()
        self.idle()
