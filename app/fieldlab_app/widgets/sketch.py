"""Draw or paste an image, and watch it go through the network."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QImage, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from fieldlab.core.arrays import Floats, as_floats
from fieldlab.figures import mosaic
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.dense import DenseState
from fieldlab_app.state.inspection import built_up
from fieldlab_app.state.layer import LayerModel, Pictures
from fieldlab_app.state.previewing import PreviewedMerge
from fieldlab_app.state.sketching import like_the_data
from fieldlab_app.widgets.basics import (
    button,
    column,
    described,
    label,
    on_change,
    row,
    stack_if_tall,
)
from fieldlab_app.widgets.canvas import Canvas, fitted, image_of
from fieldlab_app.widgets.strips import Strip, Strips

PAD_SIDE = 196
BRUSH = 18


def pixels_of(image: QImage) -> mosaic.Pixels:
    flat = QImage(image.size(), QImage.Format.Format_RGBX8888)
    flat.fill(Qt.GlobalColor.white)
    with QPainter(flat) as painter:
        painter.drawImage(flat.rect(), image)
    return (
        np.frombuffer(flat.constBits(), np.uint8)
        .reshape(flat.height(), flat.width(), 4)[..., :3]
        .copy()
    )


def activations_of(model: DenseState, layer: LayerModel) -> Floats | None:
    network = model.shown.network
    if model.sketch is None or len(model.sketch) != network.inputs:
        return None
    return np.asarray(network.activations(layer.index, model.sketch[None])[0])


class Pad(Canvas):
    def __init__(self, drawn: Callable[[], None]) -> None:
        super().__init__()
        described(self, "pad", "Drawing pad", "Draw with the mouse.")
        self.ink = QImage()
        self._drawn = drawn
        self._last = QPointF()
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(70, 70)
        self.show_ink(None)

    def show_ink(self, image: QImage | None) -> None:
        self.blank = image is None
        self.ink = QImage(PAD_SIDE, PAD_SIDE, QImage.Format.Format_RGB32)
        self.ink.fill(Qt.GlobalColor.black)
        if image is not None:
            with QPainter(self.ink) as painter:
                painter.drawImage(self.ink.rect(), image)
        self.update()

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(square := fitted(1, 1, QRectF(self.rect())), self.ink)
        if self.blank:
            self.write(painter, square, "Draw here", colour="#aab2c0", size=13)

    def _on_ink(self, event: QMouseEvent) -> QPointF:
        square = fitted(1, 1, QRectF(self.rect()))
        return (event.position() - square.topLeft()) * (PAD_SIDE / square.width())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = self._on_ink(event) + QPointF(0.1, 0)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        with QPainter(self.ink) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor("white"), BRUSH, c=Qt.PenCapStyle.RoundCap))
            painter.drawLine(self._last, self._on_ink(event))
        self._last = self._on_ink(event)
        self.blank = False
        self.update()
        self._drawn()


class SketchPanel(QWidget):
    def __init__(self, model: DenseState) -> None:
        super().__init__()
        self.setObjectName("sketch")
        self._model = model
        self._on_pad: Floats | None = None  # the sketch that the ink stands for
        self.pad = Pad(lambda: self.use(self.pad.ink))
        self.answer = label(look="title", wrap=True)
        self.strips = Strips(
            "Draw, paste or take a test image: the filters that answer it light up.", 48, 52, 6
        )
        actions = column(
            row(
                button(
                    "sketch_sample", "Test image", "Take the next test image.", self._next_sample
                ),
                button(
                    "sketch_paste",
                    "Paste",
                    "Paste an image from the clipboard.",
                    self.paste,
                    symbol="content-paste",
                    bare=True,
                ),
                button(
                    "sketch_clear", "Clear", "Wipe the pad.", self.clear, symbol="eraser", bare=True
                ),
                None,
                spacing=3,
            ),
            (self.answer, 1),
        )
        self._top = row((self.pad, 5), (actions, 2))
        self.setLayout(column((self._top, 1), (self.strips, 1), spacing=2))

    def resizeEvent(self, event: QResizeEvent) -> None:
        stack_if_tall(self, self._top)

    def use(self, image: QImage) -> None:
        model = self._model
        model.sketch = self._on_pad = like_the_data(pixels_of(image), model.shown.shape, model.data)

    def paste(self) -> None:
        image = QGuiApplication.clipboard().image()
        if image.isNull():
            self.answer.setText("The clipboard holds no image.")
        else:
            self.pad.show_ink(image)
            self.use(
                image.scaled(
                    PAD_SIDE,
                    PAD_SIDE,
                    Qt.AspectRatioMode.KeepAspectRatio,
                    Qt.TransformationMode.SmoothTransformation,
                )
            )

    def clear(self) -> None:
        self._model.sketch = None

    def _next_sample(self) -> None:
        if data := self._model.data:
            self._model.sample = (self._model.sample + 1) % len(data.probe)
            self._model.sketch = as_floats(data.probe.rows[self._model.sample])

    def refresh(self) -> None:
        model = self._model
        self._show(model.shown, model.sketch, model.preview, model.layers[0].pictures)

    @on_change
    def _show(
        self,
        run: AnyRun,
        image: Floats | None,
        preview: PreviewedMerge | None,
        pictures: Pictures | None,
    ) -> None:
        model = self._model
        layer = model.layers[0]
        self.answer.setText("")
        if image is not None and len(image) != run.network.inputs:
            image = None
        if image is not self._on_pad:
            self._on_pad = image
            tiles = None if image is None else mosaic.sample_tiles(image[None], run.shape)
            self.pad.show_ink(None if tiles is None else image_of(tiles[0]))
        if image is None or pictures is None:
            self.strips.show_strips([])
            return
        counts, parts, strongest = built_up(run.network, layer.index, image)
        activations = activations_of(model, layer)
        assert activations is not None
        strips = [
            Strip(
                "Most active",
                pictures.tiles[strongest],
                [f"{a:.2f}" for a in activations[strongest]],
            )
        ]
        networks = {"now": run.network}
        if preview and preview.merges_something:
            networks["merged"] = preview.network
        if run.network.reconstructs:
            tiles = mosaic.sample_tiles(parts, run.shape)
            strips.append(Strip("Built\nfrom", tiles, [*map(str, counts[:-1]), "all"]))
            self.answer.setText(
                "\n".join(
                    f"Error {when}: {np.sum((n.outputs(image[None]) - image) ** 2):.1f}"
                    for when, n in networks.items()
                )
            )
        else:
            strips.append(Strip.of_samples("As it sees it", image[None], run.shape))
            self.answer.setText(
                "\n".join(
                    f"{when.capitalize()}: {self._verdict(n, image)}"
                    for when, n in networks.items()
                )
            )
        self.strips.show_strips(strips)

    def _verdict(self, network: Network, image: Floats) -> str:
        outputs = network.outputs(image[None])[0]
        data = self._model.data
        best = int(outputs.argmax())
        name = (
            data.classes[best]
            if data and len(data.classes) == len(outputs)
            else f"output {best + 1}"
        )
        return (
            f"{name}, {outputs[best]:.0%} sure"
            if network.classifies
            else f"{name} = {outputs[best]:.3g}"
        )
