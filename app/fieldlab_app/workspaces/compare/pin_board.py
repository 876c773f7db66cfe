"""The pinned runs' filters, side by side."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.layer import draw
from fieldlab_app.state.pins import Pin
from fieldlab_app.widgets.basics import (
    Line,
    box,
    button,
    column,
    empty,
    label,
    on_change,
    row,
)
from fieldlab_app.widgets.canvas import CENTRED
from fieldlab_app.widgets.tiles import TileView


class PinBoard(QWidget):
    def __init__(self, model: CompareModel) -> None:
        super().__init__()
        self._model = model
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)

    @on_change
    def show_pins(self, pins: tuple[Pin, ...]) -> None:
        empty(self._grid)
        across = len(pins) if len(pins) <= 3 else (len(pins) + 1) // 2
        for number, pin in enumerate(pins):
            self._grid.addWidget(self._pane(number, pin), *divmod(number, across))
        if not pins:
            hint = label(
                "Pin a run from another workspace, with the pin at the top right.", "muted"
            )
            hint.setAlignment(CENTRED)
            self._grid.addWidget(hint)

    def _pane(self, number: int, pin: Pin) -> QWidget:
        title = Line("title")
        title.setText(f"{number + 1}  {pin.title}")
        tip = "Take this run out of the comparison."
        action = partial(self._model.unpin, pin)
        unpin = button("unpin", "Unpin", tip, action, "flat", "close", bare=True)
        return box(column(row((title, 1), unpin), (self._picture(pin), 1), spacing=0))

    def _picture(self, pin: Pin) -> QWidget:
        if pin.run.graphs:  # it has many layers, and no one of them stands for it
            summary = label(_model_in_words(pin), "muted", wrap=True)
            summary.setAlignment(CENTRED)
            return summary
        grid = TileView()
        pictures = draw(pin.run.network, 0, False, pin.run.shape, self._model.colour_map)
        grid.table = pictures.filters
        grid.set_tiles(pictures.tiles)
        return grid


def _model_in_words(pin: Pin) -> str:
    model = pin.run.graphs[-1]
    lines = [] if model.accuracy is None else [f"{model.accuracy:.1%} accurate"]
    lines += [f"{model.parameters:,} parameters", f"{model.multiply_adds:,} multiply-adds"]
    return "\n".join(lines)
