"""The cards of a merge on paper, and as frames of an animation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.core.arrays import Doubles, Floats, Mask
from fieldlab.figures import mosaic
from fieldlab.figures.animation import GIF_WIDTH, Frame
from fieldlab.figures.cards import CardLayout, Section, fitting_side, lay_out, sections_at
from fieldlab.figures.palette import on_white
from fieldlab.figures.panels import draw_scale

WIDTH = 2000  # pixels across a figure, which is 300 dots an inch on a journal's page
HEADING_HEIGHT = 100
NUMBER_HEIGHT = 90
NUMBERED_WIDTH = 200  # of a tile, which leaves room for four digits in a journal's column
CARD_COLOUR = "#f7f7f7"


@dataclass(frozen=True, eq=False)
class CardsPanel:
    """This part of a figure shows laid-out filters. `heads` has a tile for each card."""

    layout: CardLayout
    tiles: mosaic.Pixels
    heads: Sequence[mosaic.Pixels]
    scale: str  # the colour map to show beside them, if any
    selected: Sequence[int]  # if there are any, every filter on show has its number under it

    @property
    def aspect(self) -> float:
        return 0.88 * self.layout.height / WIDTH

    def draw(self, axes: Any) -> None:
        from matplotlib.patches import FancyBboxPatch, Rectangle

        layout = self.layout
        foot = NUMBER_HEIGHT if self.selected else 0
        picture = Image.new("RGBA", (WIDTH, round(layout.height)))
        _paste(picture, self.tiles, layout.tiles - (0, 0, 0, foot))
        _paste(picture, self.heads, layout.heads - (0, 0, 0, 2 * foot))
        axes.imshow(picture, interpolation="none", zorder=2)
        for left, top, width, height in layout.cards:
            rounded = "round, pad=0, rounding_size=10"
            card = FancyBboxPatch((left, top), width, height, rounded, linewidth=0.6)
            card.set(facecolor=CARD_COLOUR, edgecolor=on_white("line"))
            axes.add_patch(card)
        for text, top in layout.headings:
            axes.text(0, top + 0.7 * HEADING_HEIGHT, text, color=on_white("muted"))
        for unit in np.flatnonzero(~np.isnan(layout.tiles[:, 0])) if self.selected else ():
            left, top, width, height = layout.tiles[unit]
            colour = on_white("accent" if unit in self.selected and self.heads else "text")
            under = left + width / 2, top + height - 0.9 * foot
            axes.text(*under, unit + 1, color=colour, ha="center", va="top", size="small")
            if unit in self.selected and self.heads:
                edge = Rectangle((left, top), width, height - foot, fill=False, zorder=3)
                edge.set(edgecolor=colour, linewidth=0.9)
                axes.add_patch(edge)
        axes.set(xlim=(-4, WIDTH + 4), ylim=(layout.height, -4))
        axes.set_axis_off()
        if self.scale:
            draw_scale(axes, self.scale, 1, "weight / largest")


def cards_panel(
    tree: Tree,
    cut: Cut,
    tiles: mosaic.Pixels,
    merged: mosaic.Pixels | None,
    scale: str = "",
    selected: Sequence[int] = (),
) -> CardsPanel:
    """Return the cards at a cut, under a line that states τ.

    `merged` has a tile for each of `tree.clusters(cut)`. Without it, a card's first member stands
    for it. With `selected` filters, only those and their cards are shown, with their numbers.
    """
    clusters = tree.clusters(cut)
    wanted = np.isin(clusters, clusters[list(selected)]) if selected else np.ones(tree.units, bool)
    count = tree.count(cut)
    cards = [card for part in sections_at(tree, count) for card in part.cards if wanted[card[0]]]
    is_alone = np.bincount(clusters)[clusters] == 1
    lone = tree.order[(wanted & is_alone)[tree.order]]
    heading = f"τ = {tree.tau(cut):.3g}: {tree.units:,} filters → {count:,}"
    sections = [Section(heading, cards=cards)] if cards else []
    if len(lone):
        sections.append(Section("Not merged" if cards else heading, singles=lone))
    heads = [tiles[card[0]] if merged is None else merged[clusters[card[0]]] for card in cards]
    layout = _on_paper(sections, tiles, int(wanted.sum()), bool(selected))
    return CardsPanel(layout, tiles, heads, scale, selected)


def numbered_panel(tiles: mosaic.Pixels, selected: Sequence[int], scale: str = "") -> CardsPanel:
    """Return only the selected filters, in the order given, each above its number."""
    sections = [Section("", singles=np.array(selected))]
    return CardsPanel(_on_paper(sections, tiles, len(selected), True), tiles, [], scale, selected)


def _on_paper(
    sections: Sequence[Section], tiles: mosaic.Pixels, shown: int, is_numbered: bool
) -> CardLayout:
    least = NUMBERED_WIDTH if is_numbered else 30
    width, height = _tile_size(tiles, shown, WIDTH, least)
    if is_numbered and not any(section.cards for section in sections):
        # A few filters alone fill the width.
        zoom = max(1, 0.93 * WIDTH / max(shown, 3) / width)
        width, height = int(zoom * width), int(zoom * height)
    gap = max(4, width // 14)
    cell = width, height + (NUMBER_HEIGHT if is_numbered else 0)
    return lay_out(sections, len(tiles), WIDTH, cell, gap, HEADING_HEIGHT)


def _tile_size(tiles: mosaic.Pixels, shown: int, room: int, least_width: int) -> tuple[int, int]:
    """Return a tile's width and height, for a picture that is `room` wide and less high."""
    aspect = float(np.clip(tiles.shape[2] / tiles.shape[1], 0.25, 4))
    width = aspect * fitting_side(shown, room, 0.6 * room, aspect)
    width = float(np.clip(width, least_width, room / 7))
    return round(width), round(width / aspect)


def _paste(picture: Image.Image, tiles: Sequence[Any] | mosaic.Pixels, boxes: Doubles) -> None:
    """Paste each tile into its box, unless that is NaN. Enlarged weights stay crisp squares."""
    for tile, box in zip(tiles, boxes, strict=True):
        if not np.isnan(box[0]):
            left, top, width, height = box.round().astype(int).tolist()
            way = Image.Resampling.NEAREST if width >= tile.shape[1] else Image.Resampling.HAMMING
            picture.paste(Image.fromarray(tile).resize((width, height), way), (left, top))


def sweep_frames(
    filters: Floats, tree: Tree, shape: tuple[int, ...], flat: Mask | None = None
) -> Iterator[Frame]:
    """Yield the cards as τ falls, in pictures of one size."""
    tiles = mosaic.filter_tiles(filters, shape, "light", flat)
    tile = _tile_size(tiles, tree.units, GIF_WIDTH, least_width=12)
    layouts = {}
    for tau in np.linspace(0.95, 0.1, 18).tolist():
        count = tree.count(Cut(tau))
        sections = [Section("", part.cards, part.singles) for part in sections_at(tree, count)]
        caption = f"τ = {tau:.2f}: {tree.units:,} filters → {count:,}"
        layouts[caption] = lay_out(sections, tree.units, GIF_WIDTH - 1, tile, 2, 0)
    height = round(max(layout.height for layout in layouts.values()))
    for caption, layout in layouts.items():
        picture = Image.new("RGB", (GIF_WIDTH, height), "white")
        pen = ImageDraw.Draw(picture)
        for left, top, wide, high in layout.cards.tolist():
            pen.rounded_rectangle((left, top, left + wide, top + high), 4, CARD_COLOUR, "#b9c0cb")
        _paste(picture, tiles, layout.tiles)
        _paste(picture, mosaic.merged_tiles(filters, layout.members, shape, "light"), layout.heads)
        yield caption, picture
