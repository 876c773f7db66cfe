"""The pinned runs' filters, side by side."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from fieldlab.figures.cards import Section
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import filters_panel, layer_tiles, scale_for
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.pins import Pin, titles_of
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Line,
    box,
    button,
    column,
    empty,
    label,
    on_change,
    row,
    set_tip,
)
from fieldlab_app.widgets.canvas import CENTRED, Numbers
from fieldlab_app.widgets.card_view import CardView
from fieldlab_app.workspaces.compare.sentences import HOW_TO_PIN


class FirstLayerGrid(CardView):
    """This shows the filters of a dense network's first layer, and scrolls if they are many."""

    def __init__(self, run: AnyRun) -> None:
        super().__init__("")
        self.setMinimumSize(100, 50)
        self._run = run
        tiles = layer_tiles(run.network, 0, run.shape, theme.colour_map)
        self.set_tiles(tiles)
        self.set_sections([Section("", singles=np.arange(len(tiles)))])

    def panels(self) -> list[Subplot]:
        run = self._run
        colour_map = "grey" if theme.grey_filters else "light"
        tiles = layer_tiles(run.network, 0, run.shape, colour_map)
        return [filters_panel(run.network.filters(0), tiles, (), scale_for(run.shape, colour_map))]

    def numbers(self) -> Numbers:
        return [
            {"filter": number, **{f"w{i}": weight for i, weight in enumerate(weights, 1)}}
            for number, weights in enumerate(self._run.network.filters(0).tolist(), 1)
        ]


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
        for place, (title, pin) in enumerate(zip(titles_of(pins), pins, strict=True)):
            self._grid.addWidget(self._pane(title, pin), *divmod(place, across))
        if not pins:
            hint = label(HOW_TO_PIN, "muted", wrap=True)
            hint.setAlignment(CENTRED)
            self._grid.addWidget(hint)

    def _pane(self, name: str, pin: Pin) -> QWidget:
        title = Line("title")
        title.setText(name)
        set_tip(title, name)
        tip = "Take this run out of the comparison."
        action = partial(self._model.unpin, pin)
        unpin = button("unpin", "Unpin", tip, action, "flat", "close", bare=True)
        return box(column(row((title, 1), unpin), (self._picture(pin), 1), spacing=0))

    def _picture(self, pin: Pin) -> QWidget:
        if pin.run.graphs:  # it has many layers, and no one of them stands for it
            summary = label(_model_in_words(pin), "muted", wrap=True)
            summary.setAlignment(CENTRED)
            return summary
        return FirstLayerGrid(pin.run)


def _model_in_words(pin: Pin) -> str:
    model = pin.run.graphs[-1]
    lines = [] if model.accuracy is None else [f"{model.accuracy:.1%} accurate"]
    lines += [f"{model.parameters:,} parameters", f"{model.multiply_adds:,} multiply-adds"]
    return "\n".join(lines)
