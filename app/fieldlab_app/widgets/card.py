"""A titled panel whose picture and numbers can be taken away."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect, QSize, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QGuiApplication, QImage, QPainter
from PySide6.QtWidgets import QFrame, QLayout, QMenu, QToolButton, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import SIGNATURE, write_bytes
from fieldlab.exchange.numbers import write_csv
from fieldlab_app.dialogs import files
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import Item, column, described, label, row
from fieldlab_app.widgets.canvas import Numbers

EXPORT_SCALE = 2


class Panel(QFrame):
    def __init__(self, layout: QLayout, name: str = "", look: str = "card") -> None:
        super().__init__()
        self.setObjectName(name)
        self.setProperty("look", look)
        self.setLayout(layout)


class Card(Panel):
    failed = Signal(Exception)

    def __init__(self, name: str, heading: str | list[Item], *body: Item) -> None:
        self._more = described(
            QToolButton(), "", "Copy or save", "Copy or save this picture, or its numbers."
        )
        self.title = label(heading if isinstance(heading, str) else "", "title")
        head: list[Item] = [self.title, None] if isinstance(heading, str) else heading
        layout = column(row(*head, self._more, spacing=4), *body, spacing=2)
        layout.setContentsMargins(10, 5, 6, 6)
        super().__init__(layout, name)
        self.menu = QMenu(self)
        self.menu.addAction(
            "Copy picture", lambda: QGuiApplication.clipboard().setImage(self.picture())
        )
        for text, ending in (
            ("Save picture as PNG…", ".png"),
            ("Save drawing as SVG…", ".svg"),
            ("Save numbers as CSV…", ".csv"),
        ):
            self.menu.addAction(text, self._asker(ending))
        self._more.setIcon(icon("dots-horizontal", theme.muted))
        self._more.clicked.connect(
            lambda: self.menu.popup(self._more.mapToGlobal(self._more.rect().bottomLeft()))
        )

    def _asker(self, ending: str) -> Callable[[], None]:
        return lambda: files.ask_to_save(
            self, self.objectName() + ending, {ending: ending[1:].upper()}, self._try_to_save
        )

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu.popup(event.globalPos())

    def numbers(self) -> Numbers:
        parts = [
            child
            for child in self.findChildren(QWidget)
            if child.isVisibleTo(self) and hasattr(child, "numbers")
        ]
        return [line for part in parts for line in part.numbers()]

    def picture(self) -> QImage:
        image = QImage(self.size() * EXPORT_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(EXPORT_SCALE)
        image.fill(QColor(theme.card))
        with QPainter(image) as painter:
            self._render(painter)
        image.setDevicePixelRatio(1)
        image.setText("Software", SIGNATURE)
        return image

    def encoded(self, ending: str) -> bytes:
        buffer = QBuffer()
        if ending == ".png":
            self.picture().save(buffer, "PNG")  # type: ignore[call-overload]
        else:
            from PySide6.QtSvg import (
                QSvgGenerator,  # pyqtgraph's own exporter fails on PySide6 6.12
            )

            drawing = QSvgGenerator()
            drawing.setOutputDevice(buffer)
            drawing.setSize(QSize(self.size()))
            drawing.setViewBox(QRect(self.rect()))
            drawing.setResolution(self.logicalDpiX())
            drawing.setTitle("Fieldlab")
            with QPainter(drawing) as painter:
                self._render(painter)
        return bytes(buffer.data().data())

    def save(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            write_bytes(path, self.encoded(path.suffix.lower()))
        elif lines := self.numbers():
            write_csv(path, lines)
        else:
            raise FieldlabError("This panel has no numbers to save yet.")

    def _try_to_save(self, path: Path) -> None:
        try:
            self.save(path)
        except FieldlabError as error:
            self.failed.emit(error)

    def _render(self, painter: QPainter) -> None:
        self.render(painter, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)
        painter.fillRect(self._more.geometry(), QColor(theme.card))
