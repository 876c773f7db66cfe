"""Saving a panel as a figure, with a preview of it at the chosen width and type size."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget

from fieldlab.figures.charts import Subplot, drawn, save_figure
from fieldlab.figures.settings import ENDINGS, FigureSettings
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.reading import ReadingDialog
from fieldlab_app.widgets.canvas import Canvas, fitted


class FigurePreview(Canvas):
    """A canvas that shows the figure as it will be saved."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    @property
    def empty(self) -> bool:
        return self.image.isNull()

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        spot = fitted(self.image.width(), self.image.height(), QRectF(self.rect()))
        painter.drawImage(spot, self.image)


class FigureDialog(ReadingDialog):
    """A dialog that sets a figure's width and type size, and saves it."""

    last_settings = FigureSettings()  # a paper's figures all have one size

    def __init__(
        self,
        parent: QWidget,
        name: str,
        panels: Sequence[Subplot],
        write: Callable[[Callable[[], None], Path], None],
    ) -> None:
        self.page = FigurePreview()

        def ask(_: bytes) -> None:
            settings = FigureDialog.last_settings = self.form.settings
            files.ask_to_save(
                parent,
                name,
                ENDINGS,
                lambda path: write(lambda: save_figure(panels, path, settings), path),
            )

        def draw(settings: FigureSettings) -> bytes:
            return drawn(panels, "png", settings)

        super().__init__(parent, "Save figure", self.last_settings, draw, self.page, [], ask)
        self.use.setText("Save…")
        self.refresh()

    def inputs(self) -> tuple[FigureSettings]:
        return (self.form.settings,)

    def present(self, content: bytes | None) -> None:
        self.page.image = QImage.fromData(content or b"")
        self.page.update()
        if content:
            width = self.form.settings.width
            height = width * self.page.image.height() / self.page.image.width()
            self.summary.say(f"{width:.0f} × {height:.0f} mm")
