"""A canvas whose picture can be zoomed about the pointer, dragged, and clicked."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent, QWheelEvent

from fieldlab_app.widgets.canvas import Canvas

ZOOM_KEYS = {
    Qt.Key.Key_Plus: 1.5,
    Qt.Key.Key_Equal: 1.5,
    Qt.Key.Key_Minus: 1 / 1.5,
    Qt.Key.Key_0: 0,
}


class Zoomable(Canvas):
    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholder)
        self.zoom = 1.0
        self.picture = QRectF()  # where the whole picture lies, partly out of sight
        self._pressed = QPointF()
        self._dragged = False

    def room(self) -> QRectF:
        """Return the part of the widget that shows the picture."""
        return QRectF(self.rect())

    def lay_out(self) -> QSizeF:
        """Return the picture's size at the present zoom."""
        raise NotImplementedError

    def most_zoom(self) -> float:
        raise NotImplementedError

    def click(self, event: QMouseEvent) -> None:
        raise NotImplementedError

    def arrange(self) -> None:
        """Centre a picture that fits, and keep one that does not from leaving a margin."""
        self.update()
        if self.empty:
            return
        room = self.room()
        size = self.lay_out()

        def start(wanted: float, least: float, spare: float) -> float:
            if spare >= 0:
                return round(least) + spare // 2
            return round(min(max(wanted, least + spare), least))

        left = start(self.picture.left(), room.left(), room.width() - size.width())
        top = start(self.picture.top(), room.top(), room.height() - size.height())
        self.picture = QRectF(QPointF(left, top), size)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        if self.empty:
            return
        about = self.room().center() if about is None else about
        before = self.picture
        self.zoom = max(min(self.zoom * factor, self.most_zoom()), 1)
        growth = self.lay_out().height() / before.height()
        self.picture = QRectF(about - (about - before.topLeft()) * growth, before.size())
        self.arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.arrange()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.0025 ** event.angleDelta().y(), event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.zoom_by(3 if self.zoom == 1 else 0, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        self._dragged = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved = event.position() - self._pressed
        if self.zoom > 1 and (self._dragged or moved.manhattanLength() > 4):
            self._pressed = event.position()
            self._dragged = True
            self.picture.translate(moved)
            self.arrange()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._dragged and event.button() == Qt.MouseButton.LeftButton:
            self.click(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ZOOM_KEYS:
            self.zoom_by(ZOOM_KEYS[Qt.Key(event.key())])
        else:
            super().keyPressEvent(event)
