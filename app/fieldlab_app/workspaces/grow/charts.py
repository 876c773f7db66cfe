"""The growth coefficient: against a layer's nodes, and worked out for one node."""

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.growth.coefficient import ALPHA, Parts, chance
from fieldlab.growth.search import Reading
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.theme import GREEN, ORANGE, theme
from fieldlab_app.widgets.basics import column, described, label, on_change
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.plot import Plot, Series


class CoefficientCard(Card):
    def __init__(self, number: int) -> None:
        self.plot = Plot("nodes", "coefficient", "", handle="y")
        described(self.plot, f"coefficients_{number}", "Coefficient against nodes")
        super().__init__(f"layer_{number}", "", (self.plot, 1))

    def show_reading(self, model: GrowModel, reading: Reading) -> None:
        growth, threshold, step = model.growth, model.settings.threshold, model.shown.settings.step
        stale, depth = model.is_stale(reading), len(reading.below)
        old = stale and not growth.curve(reading.below)  # all that is known is of other inputs
        below = growth.chosen[:depth] if old else reading.below
        curve, inputs = growth.curve(below), below[-1] if below else reading.inputs
        limit = inputs if below else min(reading.limit, max(1.3 * inputs, *curve, 0))
        nodes = np.linspace(min(reading.start, limit / 2), limit, 60)
        name, colour = (
            (f"measured on {inputs} inputs", theme.muted) if old else ("measured", ORANGE)
        )
        size = f"≈ {reading.size}" if reading.outcome == "open" else str(reading.size)
        self.plot.show_series(
            [
                Series(name, list(curve), list(curve.values()), colour, "marked"),
                Series(
                    "chance", nodes, [chance(n, inputs, step) for n in nodes], theme.muted, "dashed"
                ),
                Series("threshold", nodes[[0, -1]], [threshold] * 2, theme.accent),
            ],
            y_range=(min(0.2, threshold - 0.03), max(0.87, threshold + 0.03)),
            marks=[] if old else [(float(reading.size), size)],
            shade=(inputs, limit) if limit > inputs else None,
        )
        self.plot.set_handle(threshold, None)
        note = ": stale, on old inputs" if stale else ": grey is nodes > inputs" * (limit > inputs)
        self.title.setText(f"Layer {depth + 1}{note}")


class NodeParts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.formula = label(look="muted", wrap=True)
        self._triangle = Plot(
            "I∥: inside the other nodes' space",
            "I⊥: outside",
            "Click a node to work out its coefficient.",
        )
        self.setLayout(column((self._triangle, 1), self.formula))

    @on_change
    def refresh(self, parts: Parts | None, node: int | None) -> None:
        if parts is None or node is None:
            self.formula.setText("")
            self._triangle.show_series([])
            return
        inside, outside = float(parts.parallel[0]), float(parts.perpendicular[0])
        self._triangle.show_series(
            [
                Series(f"node {node + 1}", [0, inside], [0, outside], theme.accent),
                Series(f"|I∥| = {inside:.2f}", [0, inside], [0, 0], GREEN),
                Series(f"|I⊥| = {outside:.2f}", [inside, inside], [0, outside], ORANGE),
            ]
        )
        self.formula.setText(
            f"main = {inside:.2f} / ({inside:.2f} + {outside:.2f}) = {parts.main[0]:.3f}\n"
            f"corr = main × ({ALPHA} + {1 - ALPHA:.1f} × tune {parts.tune[0]:.3f}) "
            f"= {parts.coefficients[0]:.3f}"
        )
