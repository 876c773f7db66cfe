"""A slider tied to a number box, and the τ control built on it."""

import math
import re
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSlider, QSpinBox, QStyle, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, described, label, on_change, quietly, row

TICKS = 1000
TAU_TIP = "Filters merge while their mean similarity is above τ. Lower τ to merge more."


class Slider(QSlider):
    """Jumps to a click, as people expect."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle = theme.px(18)
        place = round(event.position().x()) - handle // 2
        self.setValue(
            QStyle.sliderValueFromPosition(
                self.minimum(), self.maximum(), place, self.width() - handle
            )
        )
        super().mousePressEvent(event)


class DecimalBox(QDoubleSpinBox):
    """Takes a point or a comma in any language. Qt would drop the other as a thousands mark."""

    def _local(self, text: str) -> str:
        return re.sub("[.,]", self.locale().decimalPoint(), text)

    def validate(self, text: str, position: int) -> Any:
        return super().validate(self._local(text), position)

    def valueFromText(self, text: str) -> float:
        return super().valueFromText(self._local(text))


class ValueSlider(QWidget):
    moved = Signal(float)

    def __init__(
        self,
        name: str,
        symbol: str,
        tip: str,
        span: tuple[float, float],
        limits: tuple[float, float],
        step: float = 0.01,
    ) -> None:
        """The slider covers `span`; the box allows `limits`, and the slider widens to follow it."""
        super().__init__()
        self._span = span
        self.slider = described(Slider(), name, symbol, tip)
        self.slider.setSingleStep(round(step * TICKS))
        self.slider.setPageStep(50)
        self.slider.setMinimumWidth(70)
        self.box = described(
            DecimalBox(decimals=3, singleStep=step),
            f"{name}_box",
            symbol,
            tip,
        )
        self.box.setKeyboardTracking(False)
        self.box.setRange(*limits)
        self.box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.slider.valueChanged.connect(lambda ticks: self.moved.emit(ticks / TICKS))
        self.box.valueChanged.connect(self.moved)
        self.setLayout(
            row(
                label(symbol, "headline" if len(symbol) < 3 else "title"),
                (self.slider, 1),
                self.box,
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
    """τ and "keep N": two faces of one value."""

    def __init__(
        self,
        move: Callable[[Cut], None],
        step: Callable[[int], None] | None = None,
        suffix: str = "",
    ) -> None:
        super().__init__()
        self.tau = ValueSlider(f"tau{suffix}", "τ", TAU_TIP, (0, 1), (-1, 1))
        self.keep = described(
            QSpinBox(minimum=1, maximum=9999),
            f"keep{suffix}",
            "Filters to keep",
            "Merge until this many filters are left (n′new).",
        )
        self.keep.setKeyboardTracking(False)
        self.tau.moved.connect(lambda tau: move(Cut(tau)))
        self.keep.valueChanged.connect(lambda keep: move(Cut(keep=keep)))
        steps = []
        if step:
            self.keep.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
            steps = [
                button(
                    "merge_next",
                    "Merge the next pair",
                    "Merge the next most similar pair, animated (,).",
                    lambda: step(-1),
                    "flat",
                    "arrow-collapse-horizontal",
                    bare=True,
                ),
                button(
                    "merge_back",
                    "Split the last pair",
                    "Take back the last pair, animated (.).",
                    lambda: step(1),
                    "flat",
                    "arrow-expand-horizontal",
                    bare=True,
                ),
            ]
        self.setLayout(row((self.tau, 1), label("keep"), self.keep, *steps))

    def refresh(self, layer: LayerModel) -> None:
        if layer.group:
            self.show_cut(layer.tau, layer.count, layer.units)

    @on_change
    def show_cut(self, tau: float, count: int, units: int) -> None:
        self.tau.show_value(tau)
        quietly(self.keep, self.keep.setMaximum, units)
        quietly(self.keep, self.keep.setValue, count)
