"""A slider tied to a number box, and the τ control built on it."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSlider, QSpinBox, QStyle, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.figures.palette import ORANGE
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    column,
    described,
    label,
    on_change,
    quietly,
    row,
)
from fieldlab_app.widgets.canvas import Canvas

TICKS = 1000
STEP = 0.01
HANDLE = 18
TAU_ENDS = ("merge filters that are barely alike", "merge only twins")
TAU_TIP = "Filters merge while their mean similarity is above τ. Lower τ to merge more."


class Slider(QSlider):
    """A slider that jumps to a click, as people expect."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle = theme.px(HANDLE)
        place = round(event.position().x()) - handle // 2
        self.setValue(
            QStyle.sliderValueFromPosition(
                self.minimum(), self.maximum(), place, self.width() - handle
            )
        )
        super().mousePressEvent(event)


class DecimalBox(QDoubleSpinBox):
    """A number box that takes a point or a comma. Qt would drop one as a thousands mark."""

    def _local(self, text: str) -> str:
        return re.sub("[.,]", self.locale().decimalPoint(), text)

    def validate(self, text: str, position: int) -> Any:
        return super().validate(self._local(text), position)

    def valueFromText(self, text: str) -> float:
        return super().valueFromText(self._local(text))


class CostTrack(Canvas):
    """A curve along a slider, which shows what each place would cost."""

    def __init__(self, slider: QSlider) -> None:
        super().__init__()
        self._slider = slider
        self.costs: Mapping[float, float] = {}
        self._words: Callable[[float], str] = str
        self.setFixedHeight(theme.px(34))
        slider.valueChanged.connect(lambda _: self.update())

    @on_change
    def show_costs(self, costs: Mapping[float, float], words: Callable[[float], str]) -> None:
        self.costs = dict(sorted(costs.items()))
        self._words = words
        self.update()

    def _x(self, value: float) -> float:
        least, most = self._slider.minimum(), self._slider.maximum()
        handle = theme.px(HANDLE)
        return handle / 2 + (value * TICKS - least) / (most - least) * (self.width() - handle)

    def draw(self, painter: QPainter) -> None:
        if len(self.costs) < 2:
            return
        worst = max(self.costs.values())
        floor = self.height() - 1
        scale = (floor - 3) / worst if worst > 0 else 0
        curve = [QPointF(self._x(v), floor - scale * max(c, 0)) for v, c in self.costs.items()]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(mixed(ORANGE, theme.card, 0.25))
        painter.drawPolygon([QPointF(curve[0].x(), floor), *curve, QPointF(curve[-1].x(), floor)])
        painter.setPen(QPen(QColor(ORANGE), theme.pen))
        painter.drawPolyline(curve)
        # The words stand where the curve has fallen out of their way.
        last_high = max((i for i, p in enumerate(curve[:-1]) if p.y() <= theme.px(17)), default=0)
        left = curve[last_high + 1].x()
        top_left = Qt.AlignmentFlag.AlignTop
        where = QRectF(left + 4, 0, self.width() - left - 4, theme.px(17))
        self.write_line(painter, where, f"The cost: up to {self._words(worst)}", top_left)

    def tip_at(self, place: QPointF) -> str:
        if not self.costs:
            return ""
        value = min(self.costs, key=lambda value: abs(self._x(value) - place.x()))
        return f"At {value:.2f}: {self._words(self.costs[value])}"


class ValueSlider(QWidget):
    """A slider with a question and a number box before it, and words under its two ends."""

    moved = Signal(float)

    def __init__(
        self,
        name: str,
        question: str,
        symbol: str,
        tip: str,
        ends: tuple[str, str],
        span: tuple[float, float],
        limits: tuple[float, float],
    ) -> None:
        """The slider covers `span`. The box allows `limits`, and the slider widens to follow it."""
        super().__init__()
        self._span = span
        self.slider = described(Slider(), name, question, tip)
        self.slider.setSingleStep(round(STEP * TICKS))
        self.slider.setPageStep(50)
        self.box = described(DecimalBox(decimals=3, singleStep=STEP), f"{name}_box", question, tip)
        self.box.setPrefix(f"{symbol} = " if symbol else "")
        self.box.setKeyboardTracking(False)
        self.box.setRange(*limits)
        self.box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.slider.valueChanged.connect(lambda ticks: self.moved.emit(ticks / TICKS))
        self.box.valueChanged.connect(self.moved)
        self.track = CostTrack(self.slider)
        self.track.hide()
        self.ends = [label(words, "muted", wrap=True) for words in ends]
        self.ends[1].setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
        self.ends[0].setAlignment(Qt.AlignmentFlag.AlignTop)
        self.question = label(question, "title")
        words = row((self.ends[0], 1), (self.ends[1], 1))
        self.setLayout(
            row(
                column(None, self.question, self.box, spacing=2),
                (column(None, self.track, self.slider, words, spacing=0), 1),
                spacing=8,
            )
        )
        self.show_value(span[1])

    def show_value(self, value: float) -> None:
        if not self.slider.isSliderDown():
            low = min(self._span[0], math.floor(10 * value) / 10)
            high = max(self._span[1], math.ceil(10 * value) / 10)
            quietly(
                self.slider,
                lambda _: self.slider.setRange(round(low * TICKS), round(high * TICKS)),
                None,
            )
        quietly(self.slider, self.slider.setValue, round(value * TICKS))
        quietly(self.box, self.box.setValue, value)


class CutControl(QWidget):
    """The controls of one cut: τ, and in `keeping` the number of filters to keep."""

    def __init__(
        self,
        move: Callable[[Cut], None],
        step: Callable[[int], None] | None = None,
        suffix: str = "",
    ) -> None:
        super().__init__()
        self.tau = ValueSlider(
            f"tau{suffix}", "How alike?", "τ", TAU_TIP, TAU_ENDS, (0, 1), (-1, 1)
        )
        self.keep = described(
            QSpinBox(minimum=1, maximum=9999, prefix="Keep ", suffix=" filters"),
            f"keep{suffix}",
            "Filters to keep",
            "Merge until this many filters are left (n′new).",
        )
        self.keep.setKeyboardTracking(False)
        self.tau.moved.connect(lambda tau: move(Cut(tau)))
        self.keep.valueChanged.connect(lambda keep: move(Cut(keep=keep)))
        parts: list[Item] = [self.keep]
        if step:
            tip = "Merge the next most similar pair, slowly (,)."
            onwards = button("merge_next", "Merge the next pair", tip, lambda: step(-1))
            back = button("merge_back", "Split the last pair", "Take it back (.).", lambda: step(1))
            parts.append(row(onwards, back))
        self.keeping = box(column(*parts))
        self.setLayout(row((self.tau, 1), self.keeping))

    def refresh(self, layer: LayerModel) -> None:
        if layer.group:
            self.show_cut(layer.tau, layer.count, layer.units)

    @on_change
    def show_cut(self, tau: float, count: int, units: int) -> None:
        self.tau.show_value(tau)
        quietly(self.keep, self.keep.setMaximum, units)
        quietly(self.keep, self.keep.setValue, count)
