"""One filter in detail, or two with their similarity worked out."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Floats
from fieldlab.figures.charts import Series
from fieldlab.mergeable.interface import Picked
from fieldlab_app.state.inspection import SHOWN, Inspection
from fieldlab_app.state.layer import Pictures
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Line,
    box,
    button,
    column,
    on_change,
    row,
    set_tip,
    stack_if_tall,
)
from fieldlab_app.widgets.formula import Formula, ngc_worked_out
from fieldlab_app.widgets.named_bars import NamedBars
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.widgets.strips import Strip, Strips
from fieldlab_app.widgets.tiles import TileView

if TYPE_CHECKING:
    from fieldlab_app.state.network import NetworkModel

MOST_SCATTERED = 1500


class Inspector(QWidget):
    def __init__(self, model: "MergeModel | NetworkModel") -> None:
        super().__init__()
        self.setObjectName("inspector")
        self._model = model
        self.heading = Line("muted")
        self.enlarged = TileView()
        set_tip(self.heading, "Click any filter to see it here. Shift-click a second to compare.")
        self.enlarged.setMinimumSize(40, 40)
        self.bars = NamedBars()
        self.histogram = Plot(
            "activation",
            "samples (log)",
            "Its activations will appear here, given data.",
            ticks="x",
        )
        self.strips = Strips(title_width=56, largest=52)
        self.strips.picked.connect(self._compare_with)
        self.silence = button(
            "silence",
            "Silence",
            "See the error without this filter, with nothing making up for it.",
            self._pick,
        )
        one = column(
            row((self.heading, 1), self.silence),
            (first := row((self.enlarged, 3), (self.bars, 9), (self.histogram, 6)), 4),
            (self.strips, 4),
            spacing=2,
        )

        self.both = TileView()
        self.formula = Formula()
        self.scatter = Plot("p", "q", "")
        self.join = button(
            "join",
            "Try merging",
            "See the error with just these two merged. Merge then commits it.",
            self._pick,
        )
        self.both.setMinimumSize(40, 40)
        self.pair_heading = Line("muted")
        two = column(
            row((self.pair_heading, 1), self.join),
            (second := row((self.both, 1), (self.scatter, 3)), 1),
            self.formula,
            spacing=2,
        )

        self._rows = (first, second)
        self._pages = QStackedLayout(self)
        for page in (box(one), box(two)):
            self._pages.addWidget(page)
        for toggle in (self.silence, self.join):
            toggle.setCheckable(True)
            if not model.trains:
                toggle.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        stack_if_tall(self, *self._rows)

    def _select_the_one_on_show(self) -> None:
        layer = self._model.layer
        if not layer.selection and layer.inspected is not None:
            layer.select(layer.inspected)

    def _compare_with(self, unit: int) -> None:
        self._select_the_one_on_show()
        self._model.layer.select(unit, second=True)

    def _pick(self) -> None:
        model = self._model
        assert isinstance(model, MergeModel)
        self._select_the_one_on_show()
        selection = model.layer.selection
        if model.picked:
            model.picked = None
        else:
            model.picked = Picked(drop=selection) if len(selection) == 1 else Picked(join=selection)

    def refresh(self) -> None:
        model = self._model
        layer = model.layer
        self._pages.setCurrentIndex(len(layer.selection) == 2)
        for toggle in (self.silence, self.join):
            toggle.setChecked(model.picked is not None)
            toggle.setEnabled(model.can_pick)
        if page := self._pages.currentWidget():
            page.setVisible(bool(layer.group and layer.pictures))
        if not (layer.group and layer.pictures):
            return
        if len(layer.selection) == 2:
            self._show_pair(layer.group, layer.pictures, *layer.selection)
        elif (found := model.inspection) and found.unit < len(layer.pictures.tiles):
            self._show_one(layer.group, layer.pictures, found, layer.count, layer.selection)

    @on_change
    def _show_one(
        self,
        group: FilterGroup,
        pictures: Pictures,
        found: Inspection,
        count: int,
        selection: tuple[int, ...],
    ) -> None:
        unit = found.unit
        clusters = self._model.layer.clusters
        members = np.flatnonzero(clusters == clusters[unit])
        state = f"one of {len(members)}" if len(members) > 1 else "on its own"
        if group.dead[unit]:
            state = "dead"
        self.heading.setText(f"Filter {unit + 1}, {state if selection else 'the closest twin'}")
        largest = np.abs(pictures.filters[unit]).max()
        self.enlarged.describe = lambda _: f"Its largest weight has a size of {largest:.2g}."
        names = self._model.layer.input_names
        self.enlarged.set_tiles(pictures.tiles[[unit]])
        self.enlarged.table = pictures.filters[[unit]]
        self.enlarged.setVisible(not names)
        self.bars.setVisible(bool(names))
        self.bars.show_filter(names, pictures.filters[unit] if names else pictures.filters[0, :0])
        scores = group.similarity[unit, found.neighbours]
        strips = [
            Strip(
                "Most\nalike",
                pictures.tiles[found.neighbours],
                [f"{s:.2f}" for s in scores],
                found.neighbours.tolist(),
            ),
        ]
        if pictures.shape and self._model.trains:
            centroid = pictures.of(pictures.filters[members].mean(axis=0, keepdims=True))
            tiles = np.concatenate([centroid, pictures.tiles[members[:SHOWN]]])
            strips.append(Strip("Its\ncard", tiles, units=[unit, *members[:SHOWN].tolist()]))
        if found.exciting is not None:
            strips.append(Strip("Excited by", found.exciting, framed=True))
        self.strips.show_strips(strips)
        self._show_histogram(found.activations)

    @on_change
    def _show_histogram(self, activations: Floats | None) -> None:
        self.histogram.setVisible(activations is not None)
        if activations is None:
            self.histogram.show_series([])
            return
        span = min(float(activations.min()), 0), max(float(activations.max()), 1)
        counts, edges = np.histogram(activations, 25, span)
        heights = np.pad(np.repeat(np.log10(counts + 1), 2), 1)
        self.histogram.show_series([Series("", np.repeat(edges, 2), heights, theme.accent)])
        self.histogram.set_ticks({end: f"{end:.2g}" for end in span})  # more would not fit

    @on_change
    def _show_pair(self, group: FilterGroup, pictures: Pictures, a: int, b: int) -> None:
        p, q = group.filters[[a, b]].astype(np.float64)
        dp = p - p.mean()
        dq = q - q.mean()
        every = max(1, len(p) // MOST_SCATTERED)
        self.pair_heading.setText(f"Filters {a + 1} and {b + 1}")
        self.both.set_tiles(pictures.tiles[[a, b]])
        self.scatter.set_title("bottom", f"p: filter {a + 1}")
        self.scatter.set_title("left", f"q: filter {b + 1}")
        self.scatter.show_series([Series("", p[::every], q[::every], theme.accent, "cloud")])
        self.formula.show_lines(*ngc_worked_out(dp @ dq, dp @ dp, dq @ dq))
