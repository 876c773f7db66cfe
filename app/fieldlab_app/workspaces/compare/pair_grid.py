"""Matched filters, two to a card, from the most alike to the least."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from fieldlab.figures import mosaic
from fieldlab.figures.cards import Section
from fieldlab.figures.charts import Subplot
from fieldlab_app.state.pairs import NO_PARTNER, Pairing, PairTiles
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Canvas, Numbers, fitted, image_of
from fieldlab_app.widgets.card_view import MOST_SIDE, SMOOTH_FROM, CardView
from fieldlab_app.workspaces.compare.sentences import reaches, with_verb

LEAST_SIDE = 44
MARGIN = 3
CAPTION_HEIGHT = 17
FIGURE_COLUMNS = 8


def draw_tile(painter: QPainter, tile: mosaic.Pixels, room: QRectF) -> None:
    height, width = tile.shape[:2]
    is_smooth = min(height, width) >= SMOOTH_FROM
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
    painter.drawImage(fitted(width, height, room), image_of(tile))


def pair_in_words(pairing: Pairing, entry: int) -> str:
    similarities = pairing.matching.similarities
    if entry >= len(similarities):
        return "no partner"
    return f"{similarities[entry]:.2f}" if similarities[entry] else "dead"


def pair_sections(pairing: Pairing, threshold: float, numbers: tuple[int, int]) -> list[Section]:
    """Sort the entries under their headings. `numbers` are those of the two pinned runs."""
    similarities = pairing.matching.similarities
    live = pairing.live
    is_alike = reaches(similarities[live], threshold)
    spare = np.arange(len(similarities), len(pairing.filters))
    larger = numbers[0] if pairing.filters[-1, 1] == NO_PARTNER else numbers[1]
    parts = [
        (live[is_alike], "pair", f"at least {threshold:g} alike"),
        (live[~is_alike], "pair", f"less than {threshold:g} alike"),
        (np.flatnonzero(similarities == 0), "pair", "not counted, since a filter is dead"),
        (spare, "filter", f"left over in run {larger}"),
    ]
    return [
        Section(f"{with_verb(len(entries), noun)} {rest}", singles=entries)
        for entries, noun, rest in parts
        if len(entries)
    ]


class PairGrid(CardView):
    """Each cell of this grid is a pair of filters, above how alike the two are."""

    def __init__(self) -> None:
        super().__init__("")
        described(self, "pairs", "Pairs of filters")
        self.pairing: Pairing | None = None
        self.pictures: PairTiles = {}, {}
        self.run_numbers = 1, 2

    @on_change
    def show_pairs(
        self, pairing: Pairing | None, threshold: float, run_numbers: tuple[int, int]
    ) -> None:
        if pairing is not self.pairing:
            self.pairing = pairing
            self.set_tiles(None)
            self.bar.hide()
            self.bar.setValue(0)
            if pairing:  # blank tiles hold the places, since the pictures come one by one
                self.set_tiles(np.zeros((len(pairing.filters), 1, 1, 3), np.uint8))
        self.run_numbers = run_numbers
        if pairing:
            self.set_sections(pair_sections(pairing, threshold, run_numbers))

    def show_pictures(self, pictures: PairTiles) -> None:
        if pictures is not self.pictures:
            self.pictures = pictures
            self.update()

    @on_change
    def show_selected(self, pairing: Pairing | None, entry: int) -> None:
        self.selected = [entry] if entry >= 0 else []
        if entry >= 0:
            self.scroll_to(entry)
        self.update()

    @property
    def _gap(self) -> int:
        return 6

    def _tile_size(self, units: int, width: float) -> tuple[int, int]:
        """Return a card's size, such that a whole number of them fills the width."""
        side = math.sqrt(width * self.height() / (4.5 * units))
        side = min(max(side, theme.px(LEAST_SIDE)), theme.px(MOST_SIDE)) * self.zoom
        columns = max(1, (width + self._gap) // (2 * side + 3 * MARGIN + self._gap))
        wide = int((width + self._gap) / columns) - self._gap
        return wide, (wide - MARGIN) // 2 + theme.px(CAPTION_HEIGHT)

    def draw(self, painter: QPainter) -> None:
        assert self.pairing
        places = self._places()
        painter.translate(0, -self.bar.value())
        for text, top in self.layout_.headings:
            where = QRectF(1, top, self.width(), theme.px(23))
            self.write_line(painter, where, text, Qt.AlignmentFlag.AlignVCenter, size=13)
        for entry in self._in_view(places[:, 0]).tolist():
            self._draw_pair(painter, self.pairing, entry, QRectF(*places[entry, 0]))
        self._draw_marks(painter, places)

    def _draw_pair(self, painter: QPainter, pairing: Pairing, entry: int, card: QRectF) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(theme.line))
        painter.setBrush(QColor(theme.well))
        painter.drawRoundedRect(card.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        side = (card.width() - 3 * MARGIN) / 2
        room = QRectF(card.left() + MARGIN, card.top() + MARGIN, side, side)
        for tiles, unit in zip(self.pictures, pairing.filters[entry].tolist(), strict=True):
            if unit in tiles:
                draw_tile(painter, tiles[unit], room)
            room.translate(side + MARGIN, 0)
        middle = card.center().x()  # a rule, or two bar charts would read as one
        painter.drawLine(QPointF(middle, room.top()), QPointF(middle, room.bottom()))
        caption = card.adjusted(0, MARGIN + side, 0, 0)
        self.write_line(painter, caption, pair_in_words(pairing, entry))

    def tip_at(self, place: QPointF) -> str:
        entry = self.unit_at(place)
        if self.pairing is None or entry < 0:
            return ""
        both = zip(self.pairing.filters[entry].tolist(), self.run_numbers, strict=True)
        names = [f"filter {unit + 1} of run {run}" for unit, run in both if unit != NO_PARTNER]
        return f"{' and '.join(names).capitalize()}.\nClick to look closer. Double-click to zoom."

    def panels(self) -> list[Subplot]:
        """Return the pairs in bands, with the first run's filters above the second's."""
        from fieldlab.figures.looking import Gallery, matching_chart

        if (pairing := self.pairing) is None:
            return []
        # Paper is white, whatever the window's theme.
        colour_map = "grey" if theme.grey_filters else "light"
        first, second = (
            pairing.weight_tiles(side, colour_map) if pairing.shows_weights(side) else drawn
            for side, drawn in enumerate(self.pictures)
        )
        ready = [
            (a, b, pair_in_words(pairing, entry))
            for entry in pairing.in_figure
            for a, b in [pairing.filters[entry].tolist()]
            if a in first and b in second
        ]
        panels: list[Subplot] = [matching_chart(pairing.matching)]
        for start in range(0, len(ready), FIGURE_COLUMNS):
            band = ready[start : start + FIGURE_COLUMNS]
            tiles = [first[a] for a, _, _ in band]
            captions = [str(a + 1) for a, _, _ in band]
            blanks = FIGURE_COLUMNS - len(band)
            tiles += [np.full_like(tiles[0], 255)] * blanks + [second[b] for _, b, _ in band]
            captions += [""] * blanks + [f"{b + 1}: {alike}" for _, b, alike in band]
            panels.append(Gallery(tiles, captions, columns=FIGURE_COLUMNS))
        return panels

    def numbers(self) -> Numbers:
        if self.pairing is None:
            return []
        matching = self.pairing.matching
        columns = matching.first + 1, matching.second + 1, matching.similarities
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [{"first": a, "second": b, "similarity": alike} for a, b, alike in rows]


class PairCloseUp(Canvas):
    """This draws one pair large, with each filter's number and run."""

    def __init__(self) -> None:
        super().__init__("Click a pair to look closer.")
        self.setMinimumHeight(theme.px(120))
        self.tiles: list[mosaic.Pixels | None] = []
        self.captions: list[str] = []

    @property
    def empty(self) -> bool:
        return not self.captions

    def show_pair(self, grid: PairGrid, entry: int) -> None:
        units = grid.pairing.filters[entry].tolist() if grid.pairing else []
        tiles = [own.get(unit) for own, unit in zip(grid.pictures, units, strict=False)]
        captions = [
            f"Run {run}\n{'no partner' if unit == NO_PARTNER else f'filter {unit + 1}'}"
            for run, unit in zip(grid.run_numbers, units, strict=False)
        ]
        if captions != self.captions or list(map(id, tiles)) != list(map(id, self.tiles)):
            self.tiles = tiles
            self.captions = captions
            self.update()

    def draw(self, painter: QPainter) -> None:
        foot = 2 * theme.px(CAPTION_HEIGHT) + MARGIN
        side = min(self.width() / 2 - MARGIN, self.height() - foot)
        room = QRectF(
            self.width() / 2 - MARGIN - side, (self.height() - foot - side) / 2, side, side
        )
        for tile, caption in zip(self.tiles, self.captions, strict=True):
            if tile is not None:
                draw_tile(painter, tile, room)
            self.write(painter, QRectF(room.left(), room.bottom(), side, foot), caption)
            room.translate(side + 2 * MARGIN, 0)

    def panels(self) -> list[Subplot]:
        from fieldlab.figures.looking import Gallery

        both = zip(self.tiles, self.captions, strict=True)
        shown = {caption: tile for tile, caption in both if tile is not None}
        return [Gallery(list(shown.values()), list(shown), columns=2)] if shown else []
