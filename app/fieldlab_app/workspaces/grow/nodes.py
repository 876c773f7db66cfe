"""A growing layer's nodes as pictures: all of them in a grid, and one taken apart."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from fieldlab.core.arrays import Ints
from fieldlab.core.text import counted
from fieldlab.figures.cards import CELLS_PER_FILTER, Section
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import filters_panel
from fieldlab.growth.coefficient import ALPHA
from fieldlab.runs.growth_record import Rbm
from fieldlab_app.state.grow import RbmPictures, SplitNode
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import column, described, label, on_change, set_tip, show_if
from fieldlab_app.widgets.canvas import CENTRED, Numbers, fitted, image_of
from fieldlab_app.widgets.card_view import SMOOTH_FROM, CardView
from fieldlab_app.widgets.formula import Formula, Fraction, Result
from fieldlab_app.widgets.strips import Strip, Strips

ROOM_FOR_FORMULA = 290
SHORT_ROWS = 1.15  # each section's last row is partly empty


class NodeGrid(CardView):
    """It shows one layer's filters, with the most redundant ones set apart."""

    def __init__(self) -> None:
        super().__init__("The filters of the layer in training will appear here.")
        described(self, "grid", "Filters")
        self._pictures: RbmPictures | None = None
        self._input_names: list[str] = []

    @on_change
    def refresh(
        self,
        pictures: RbmPictures | None,
        redundant: Ints | None,
        node: int | None,
        input_names: list[str],
    ) -> None:
        self._pictures = pictures
        self._input_names = input_names
        self.set_tiles(pictures.tiles if pictures else None)
        if pictures is None:
            return
        units = len(pictures.tiles)
        self.set_sections(_sections(_layer_name(pictures.rbm), units, redundant))
        self.selected = [node] if node is not None and node < units else []

    def _tile_size(self, units: int, width: float) -> tuple[int, int]:
        """Return a larger tile than a grid of clusters has, as no room is kept for cards."""
        return super()._tile_size(int(SHORT_ROWS * units / CELLS_PER_FILTER) + 1, width)

    def tip_at(self, place: QPointF) -> str:
        node = self.unit_at(place)
        if node < 0 or self._pictures is None:
            return ""
        seen = ", seen through the layers below" if len(self._pictures.rbm.path) > 1 else ""
        return f"Node {node + 1}{seen}.\nClick to see what is new in it. Double-click to zoom."

    def panels(self) -> list[Subplot]:
        if (pictures := self._pictures) is None:
            return []
        return [filters_panel(pictures.filters, pictures.tiles, self._input_names, "")]

    def numbers(self) -> Numbers:
        if self._pictures is None:
            return []
        filters = self._pictures.filters
        names = self._input_names or [f"w{i + 1}" for i in range(filters.shape[1])]
        return [
            {"filter": number, **dict(zip(names, weights, strict=True))}
            for number, weights in enumerate(filters.tolist(), 1)
        ]


def _layer_name(rbm: Rbm) -> str:
    return "the code" if rbm.up.activation == "linear" else f"layer {len(rbm.path)}"


def _sections(layer: str, units: int, redundant: Ints | None) -> list[Section]:
    nodes = np.arange(units)
    if redundant is None or len(redundant) >= units:
        return [Section(f"{layer.capitalize()} has {counted(units, 'node')}", singles=nodes)]
    rest = np.setdiff1d(nodes, redundant)
    return [
        Section(f"The {len(redundant)} in {layer} that add least", singles=redundant),
        Section(f"The other {len(rest):,}", singles=rest),
    ]


class PictureSum(Strips):
    """It draws three strips of one picture each as an equation: the first is the others' sum."""

    def draw(self, painter: QPainter) -> None:
        height, width = self.strips[0].tiles.shape[1:3]
        sign = theme.px(18)
        caption = theme.px(48)
        wide = (self.width() - 2 * sign) / 3
        high = min(wide * height / width, self.height() - caption)
        top = (self.height() - caption - high) / 2
        is_smooth = min(height, width) >= SMOOTH_FROM
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
        under = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop
        for place, (strip, symbol) in enumerate(zip(self.strips, ("=", "+", ""), strict=True)):
            room = QRectF(place * (wide + sign), top, wide, high)
            painter.drawImage(fitted(width, height, room), image_of(strip.tiles[0]))
            after = QRectF(room.right(), top, sign, high)
            self.write(painter, after, symbol, CENTRED, theme.text, 16)
            below = QRectF(room.left() - sign / 2, room.bottom() + 2, wide + sign, caption)
            self.write(painter, below, strip.title, under, theme.text)


class NodePage(QWidget):
    """It shows a node as what the other nodes can make plus what is new, and scores it."""

    def __init__(self) -> None:
        super().__init__()
        tip = (
            "The paper calls the two parts I∥ and I⊥. A deep node is seen through the layers "
            "below, which can make its new part look fainter than it is."
        )
        waiting = "A node will appear here, split into what the others can make and what is new."
        self.pictures = described(PictureSum(waiting), "node_parts", "A node's two parts", tip)
        self.pictures.setMinimumHeight(theme.px(90))
        self.title = label(look="title")
        self.sentence = label(look="muted", wrap=True)
        self.formula = Formula(lines=1)
        self.setLayout(column(self.title, (self.pictures, 1), self.sentence, self.formula))

    def refresh(self, node: SplitNode | None) -> None:
        self._show_node(node)
        show_if(self.formula, self.height() >= theme.px(ROOM_FOR_FORMULA))

    @on_change
    def _show_node(self, node: SplitNode | None) -> None:
        if node is None:
            self.pictures.show_strips([])
            self.formula.show_lines()
            self.title.clear()
            self.sentence.clear()
            return
        new = "what is new" if node.gain == 1 else f"what is new, drawn {node.gain}× stronger"
        titles = "the filter", "what the others can make", new
        rows = zip(titles, node.tiles, node.filters, strict=True)
        self.pictures.show_strips(
            [Strip(title, tile[None], values=weights[None]) for title, tile, weights in rows]
        )
        parts = node.parts
        score = parts.coefficients[0]
        self.title.setText(f"Node {node.index + 1} of {_layer_name(node.rbm)}")
        units, inputs = node.rbm.nodes.shape
        if units - 2 >= inputs:  # the others lose one direction when they are centred
            self.sentence.setText("With more nodes than inputs, the others can make any filter.")
        else:
            share = f"The others can make {parts.main[0]:.0%} of it"
            self.sentence.setText(f"{share}, for a redundancy score of {score:.3f}.")
        made = f"{parts.parallel[0]:.2f}"
        fraction = Fraction(made, f"{made} + {parts.perpendicular[0]:.2f}")
        correction = f"× {ALPHA + (1 - ALPHA) * parts.tune[0]:.2f} ="
        self.formula.show_lines([fraction, correction, Result(f"{score:.3f}")])
        tip = (
            "The share compares the lengths of the two parts: |I∥| / (|I∥| + |I⊥|). The score, "
            f"which the paper calls corr, is that share × ({ALPHA} + {1 - ALPHA:.1f} × corr_tune)."
        )
        set_tip(self.formula, tip)
        set_tip(self.sentence, tip)
