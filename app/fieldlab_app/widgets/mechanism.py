"""What the network does to one image, and what one of its units does, in real numbers."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from fieldlab.core.arrays import Floats, as_floats
from fieldlab.figures import mosaic
from fieldlab.figures.palette import ORANGE
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab_app.state.dense import DenseState
from fieldlab_app.state.forward_pass import ForwardPass, forward_pass_in
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, described, on_change, row
from fieldlab_app.widgets.canvas import CENTRED, Canvas, Numbers, fitted, image_of

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
PRODUCTS_SHOWN = 3
FILTERS_SHOWN = 4
MOST_ZOOM = 1.8
Pictured = tuple[str, mosaic.Pixels]  # a caption and its picture


def signed(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def in_a_square(values: Floats) -> tuple[Floats, tuple[int, int]]:
    """Return values that are no image, padded to fill a square."""
    side = math.ceil(math.sqrt(len(values)))
    return np.pad(values, (0, side * side - len(values))), (side, side)


def grey_picture(values: Floats, shape: tuple[int, ...] | None = None) -> mosaic.Pixels:
    if shape is None:
        values, shape = in_a_square(values / max(float(values.max()), 1))
    return np.asarray(mosaic.sample_tiles(values[None], shape)[0])


def signed_picture(values: Floats, peak: float, shape: tuple[int, ...] | None) -> mosaic.Pixels:
    if shape is None:
        values, shape = in_a_square(values)
    scaled = np.clip(values / (peak or 1), -1, 1)
    return np.asarray(mosaic.signed_tiles(scaled[None], shape, theme.colour_map)[0])


class Diagram(Canvas):
    """It leaves out the table of products and then the curve, where it has no room for them."""

    def __init__(self) -> None:
        super().__init__("An image will be followed through the network here, given data.")
        described(self, "mechanism", "Inside the network")
        self.setMinimumHeight(theme.px(110))
        self.passage: ForwardPass | None = None
        self._network_row: list[Pictured] = []
        self._unit_row: list[Pictured] = []
        self._unit_spots: list[QRectF] = []
        self._input = "pixel"
        self._zoom = 1.0
        self._room = QRectF()

    @property
    def empty(self) -> bool:
        return self.passage is None

    def show_passage(
        self, found: ForwardPass | None, shape: tuple[int, ...], tiles: mosaic.Pixels | None
    ) -> None:
        """Show an image's way through one unit. `tiles` are the pictures of the layer's filters."""
        self.passage = found if tiles is not None else None
        self.update()
        if found is None or tiles is None:
            return
        strongest = np.argsort(-found.activations)[:FILTERS_SHOWN]
        rebuilds = len(found.outputs) == len(found.image)
        self._network_row = [
            ("image", grey_picture(found.image, shape)),
            (f"{len(tiles)} filters", mosaic.sheet(tiles[strongest], 2, background=128)[:-1, :-1]),
            ("activations", grey_picture(found.activations)),
            (
                "rebuilt" if rebuilds else "outputs",
                grey_picture(found.outputs, shape if rebuilds else None),
            ),
        ]
        is_first = found.layer.inputs == len(found.image)
        own_shape = shape if is_first else None
        self._input = "pixel" if is_first and len(shape) > 1 else "input"
        peak = float(np.abs(found.weights).max())
        self._unit_row = [
            (f"{self._input}s", grey_picture(found.inputs, own_shape)),
            ("weights", signed_picture(found.weights, peak, own_shape)),
            ("products", signed_picture(found.products, peak, own_shape)),
        ]
        self.setAccessibleDescription(self.summary())

    def summary(self) -> str:
        found = self.passage
        if found is None:
            return ""
        return (
            f"sum {signed(found.weighted_sum)}, bias {signed(found.bias)} → "
            f"activation {signed(found.activation)}"
        )

    def draw(self, painter: QPainter) -> None:
        found = self.passage
        assert found
        # In a large panel all of it is magnified, the type too.
        spare = min(self.width() / theme.px(280), self.height() / theme.px(540))
        self._zoom = min(max(spare, 1), MOST_ZOOM)
        self._room = QRectF(0, 0, self.width() / self._zoom, self.height() / self._zoom)
        painter.scale(self._zoom, self._zoom)
        line = theme.px(17)
        gap = theme.px(16)
        widest = (self._room.width() - 3 * gap) / 4
        is_roomy = self._room.height() >= 2 * widest + 14 * line
        is_titled = self._room.height() >= 9 * line
        small = min(widest, (self._room.height() - (3 + 2 * is_titled) * line) / 2)
        large = small
        if is_roomy:
            large = min((self._room.width() - 2 * gap) / 3, self._room.height() - small - 14 * line)
        top = 0.0
        if is_titled:
            top = self._title(painter, top, "The whole network")
        self._pictures(painter, top, small, self._network_row, "→→→")
        top += small + line + is_roomy * line / 2
        if is_titled:
            top = self._title(painter, top, f"One unit: number {found.unit + 1}")
        self._unit_spots = self._pictures(painter, top, large, self._unit_row, "×=")
        top += large + line
        if not is_roomy:
            where = QRectF(0, top, self._room.width(), line)
            self.write_line(painter, where, self.summary(), colour=theme.text)
            return
        top = self._arithmetic(painter, top + line / 3, found)
        height = min(self._room.height() - top - line / 3, self._room.width() / 2)
        self._curve(painter, QRectF(0, top + line / 3, self._room.width(), height), found)

    def _title(self, painter: QPainter, top: float, text: str) -> float:
        where = QRectF(0, top, self._room.width(), theme.px(17))
        self.write_line(painter, where, text, LEFT, theme.accent, 12)
        return where.bottom()

    def _pictures(
        self, painter: QPainter, top: float, side: float, pictures: Sequence[Pictured], signs: str
    ) -> list[QRectF]:
        gap = theme.px(16)
        pitch = (self._room.width() + gap) / len(pictures)
        spots = []
        for place, (caption, pixels) in enumerate(pictures):
            room = QRectF(place * pitch, top, pitch - gap, side)
            spot = fitted(pixels.shape[1], pixels.shape[0], room)
            painter.drawImage(spot, image_of(pixels))
            painter.setPen(QColor(theme.line))
            painter.drawRect(spot.adjusted(0, 0, -1, -1))
            below = QRectF(room.left() - gap / 2, room.bottom(), pitch, theme.px(16))
            self.write_line(painter, below, caption)
            after = QRectF(room.right(), top, gap, side)
            self.write(painter, after, signs[place : place + 1], colour=theme.text, size=13)
            spots.append(spot)
        return spots

    def _arithmetic(self, painter: QPainter, top: float, found: ForwardPass) -> float:
        products = found.products
        largest = np.argsort(-np.abs(products))[:PRODUCTS_SHOWN]
        rest = found.weighted_sum - float(products[largest].sum())
        lines = [(self._product(int(i)), float(products[i])) for i in largest]
        lines += [
            (f"the other {len(products) - len(largest):,} products", rest),
            ("weighted sum", found.weighted_sum),
            ("bias", found.bias),
            ("total", found.weighted_sum + found.bias),
        ]
        for words, value in lines:
            where = QRectF(0, top, self._room.width(), theme.px(17))
            is_a_sum = words in ("weighted sum", "total")
            if is_a_sum:
                painter.setPen(QColor(theme.line))
                painter.drawLine(where.topLeft(), where.topRight())
            colour = theme.text if is_a_sum else theme.muted
            self.write_line(painter, where, words, LEFT, colour, 12)
            self.write_line(painter, where, signed(value), RIGHT, colour, 12)
            top = where.bottom()
        return top

    def _product(self, index: int) -> str:
        assert self.passage
        value = signed(self.passage.inputs[index])
        return f"{self._input} {index + 1}:  {value} × {signed(self.passage.weights[index])}"

    def _curve(self, painter: QPainter, room: QRectF, found: ForwardPass) -> None:
        """Draw the activation against the weighted sum, with this image as a dot."""
        total = found.weighted_sum + found.bias
        reach = max(6.0, 1.15 * abs(total))
        totals = np.linspace(-reach, reach, 61, dtype=np.float32)
        answers = found.layer.activate(totals[:, None].copy())[:, 0]
        low = min(float(answers.min()), 0)
        high = max(float(answers.max()), 1)
        plot = room.adjusted(theme.px(16), 6, -0.38 * room.width(), -theme.px(18))

        def point(x: float, y: float) -> QPointF:
            across = plot.center().x() + x / reach * plot.width() / 2
            return QPointF(across, plot.bottom() - (y - low) / (high - low) * plot.height())

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(theme.line))
        painter.drawLine(point(-reach, 0), point(reach, 0))
        painter.drawLine(point(0, low), point(0, high))
        painter.setPen(QPen(QColor(theme.accent), theme.pen))
        painter.drawPolyline(
            [point(x, y) for x, y in zip(totals.tolist(), answers.tolist(), strict=True)]
        )
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(ORANGE))
        painter.drawEllipse(point(total, found.activation), theme.px(5), theme.px(5))
        for level in (0, 1):
            beside = QRectF(0, point(0, level).y() - 10, theme.px(12), 20)
            self.write(painter, beside, str(level))
        name = ACTIVATIONS[found.layer.activation].label.lower()
        below = QRectF(room.left(), plot.bottom(), plot.right(), theme.px(18))
        self.write_line(painter, below, f"total → the {name} curve")
        upper = QRectF(plot.right(), plot.center().y() - theme.px(24), 0, theme.px(17))
        upper.setRight(room.right())
        self.write_line(painter, upper, "activation")
        lower = QRectF(upper.left(), upper.bottom(), upper.width(), theme.px(34))
        self.write_line(painter, lower, signed(found.activation), CENTRED, theme.text, 26)

    def tip_at(self, place: QPointF) -> str:
        """Return the numbers of the pixel under the pointer, if the input is a grey image."""
        height, width = self._unit_row[0][1].shape[:2]
        if self.passage is None or height * width != len(self.passage.inputs):
            return ""
        place = place / self._zoom
        for spot in self._unit_spots:
            if spot.contains(place) and self._input == "pixel":
                down = min(int((place.y() - spot.top()) / spot.height() * height), height - 1)
                across = min(int((place.x() - spot.left()) / spot.width() * width), width - 1)
                index = down * width + across
                return f"{self._product(index)} = {signed(self.passage.products[index])}"
        return ""

    def numbers(self) -> Numbers:
        if (found := self.passage) is None:
            return []
        columns = zip(
            found.inputs.tolist(), found.weights.tolist(), found.products.tolist(), strict=True
        )
        return [
            {self._input: number, "value": value, "weight": weight, "product": product}
            for number, (value, weight, product) in enumerate(columns, 1)
        ]


class Mechanism(QWidget):
    """It follows the image on the pad through the selected unit, or else the most active one."""

    def __init__(self, model: DenseState) -> None:
        super().__init__()
        self._model = model
        self.diagram = Diagram()
        tip = "Follow the next test image. One that you draw is followed too."
        self.next_image = button("next_image", "Next image", tip, self._take_next_image)
        self.setLayout(column((self.diagram, 1), row(None, self.next_image), spacing=2))

    def _take_next_image(self) -> None:
        model = self._model
        if data := model.data:
            # The first image is on show from the start.
            model.sample = (max(model.sample, 0) + 1) % len(data.probe)
            model.sketch = as_floats(data.probe.rows[model.sample])

    def refresh(self) -> None:
        model = self._model
        layer = model.layers[0]
        self.next_image.setEnabled(model.data is not None)
        self._show(model.shown.network, model.sketch, model.data, layer.selection, layer.pictures)

    @on_change
    def _show(self, *all_that_it_follows_from: object) -> None:
        model = self._model
        found = forward_pass_in(model)
        pictures = model.layers[0].pictures
        fits = found and pictures and len(pictures.tiles) == len(found.activations)
        self.diagram.show_passage(
            found, model.shown.shape, pictures.tiles if pictures and fits else None
        )
