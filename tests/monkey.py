"""Random but possible things that a user does. The fuzz test and the soak benchmark share this."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLineEdit,
    QMenu,
    QMessageBox,
    QSlider,
    QSpinBox,
    QTabBar,
    QWidget,
)

from driver import LEFT, PLAIN
from fieldlab_app.widgets.canvas import Canvas
from fieldlab_app.widgets.plot import Plot

# These leave the window or the computer.
AVOIDED = {"Quit", "open_report", "resnet", "usps", "alphadigits", "yale", "norb"}
WORDS = ["", "0", "1", "3", "12", "40", "0.5", "-1", "0.02", "8,4", "6,5,4", "abc", "1e9"]
KEYS = [
    Qt.Key.Key_Left,
    Qt.Key.Key_Right,
    Qt.Key.Key_Up,
    Qt.Key.Key_Down,
    Qt.Key.Key_Plus,
    Qt.Key.Key_0,
]
KINDS = (QAbstractButton, QComboBox, QLineEdit, QSlider, QSpinBox, QTabBar, Canvas, Plot)


def act(app, random):
    if isinstance(popup := QApplication.activePopupWidget(), QMenu):
        popup.close()
        random.choice(popup.actions()).trigger()
    elif dialog := app.dialog():
        app.answer(random.choice(["Discard", "Cancel"])) if isinstance(
            dialog, QMessageBox
        ) else dialog.reject()
    elif random.random() < 0.12:
        title = random.choice([title for title in app.actions if title not in AVOIDED])
        # A lesson hides controls, and a new look is slow to build: both are kept rare.
        if random.random() < 0.25 or not (title[0].isdigit() or app.actions[title].isCheckable()):
            app.menu(title)
    else:
        usable = [
            w
            for w in app.window.findChildren(QWidget)
            if isinstance(w, KINDS) and w.isVisible() and w.isEnabled()
        ]
        _use(random.choice([w for w in usable if w.objectName() not in AVOIDED]), app, random)
    app.idle()


def _use(widget, app, random):
    target = widget.view.viewport() if isinstance(widget, Plot) else widget
    a, b = (
        QPoint(random.randrange(max(target.width(), 1)), random.randrange(max(target.height(), 1)))
        for _ in range(2)
    )
    if isinstance(widget, QComboBox):
        allowed = [i for i in range(widget.count()) if widget.itemData(i) not in AVOIDED]
        widget.setCurrentIndex(random.choice(allowed or [-1]))
    elif isinstance(widget, QLineEdit | QSpinBox):
        app.type(widget, random.choice(WORDS))
    elif isinstance(widget, QAbstractButton | QTabBar):
        QTest.mouseClick(widget, LEFT, PLAIN, a)
    elif (luck := random.random()) < 0.4:
        app.drag(target, a, b)
    elif luck < 0.7:
        QTest.mouseClick(target, LEFT, random.choice([PLAIN, Qt.KeyboardModifier.ShiftModifier]), a)
    elif luck < 0.85:
        QTest.keyClick(target, random.choice(KEYS))
    else:
        turn, phase = QPoint(0, random.choice([-240, 240, 600])), Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            target,
            QWheelEvent(
                QPointF(a), QPointF(a), QPoint(), turn, Qt.MouseButton.NoButton, PLAIN, phase, False
            ),
        )
