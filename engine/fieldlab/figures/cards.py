"""The one picture of merging, for the window, the figures and the exported page alike.

Each cluster is one unbroken card, with its merged filter large and its members beside it. The
filters that stay alone are set apart below.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.core.arrays import Doubles, Ints

OPEN_ROWS = 2  # a card may fill a gap in this many of the last rows
CELLS_PER_FILTER = 2.0  # what a filter takes on average at a usual τ, with its share of a card


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, with cards or with single filters under it."""

    heading: str
    cards: Sequence[Ints] = ()  # the members of each
    singles: Ints | None = None


@dataclass(frozen=True, eq=False)
class CardLayout:
    """Where everything lies. A rectangle is a row of left, top, width and height."""

    tiles: Doubles  # one rectangle for each filter; NaN for a filter that is not shown
    members: list[Ints]  # of each card
    cards: Doubles  # one rectangle for each card
    heads: Doubles  # one rectangle for each card's merged filter
    headings: list[tuple[str, float]]  # each with its top
    height: float


def sections_at(tree: Tree, count: int, order: Ints | None = None) -> list[Section]:
    """Return the cards and the lone filters that are left when `count` clusters remain.

    The cards come in the order in which they form as τ falls, so a new one never pushes an old
    one aside. The lone filters come in `order`, or else in the tree's.
    """
    clusters = tree.clusters(Cut(keep=count))
    sizes = np.bincount(clusters)
    joined = tree.by_first_join[sizes[clusters[tree.by_first_join]] > 1]
    _, firsts, card_of = np.unique(clusters[joined], return_index=True, return_inverse=True)
    ranks = firsts[card_of]
    members = joined[np.argsort(ranks, kind="stable")]
    cards = np.split(members, np.flatnonzero(np.diff(np.sort(ranks))) + 1) if len(joined) else []
    order = tree.order if order is None else order
    lone = order[sizes[clusters[order]] == 1]
    sections = []
    if cards:
        heading = f"{len(joined):,} alike filters (small) would merge into {len(cards):,} (large)"
        sections.append(Section(heading, cards=cards))
    if len(lone) == 1:
        sections.append(Section("1 has no match at this τ, and stays", singles=lone))
    elif len(lone):
        heading = f"{len(lone):,} have no match at this τ, and stay"
        sections.append(Section(heading, singles=lone))
    return sections


def fitting_side(units: int, width: float, height: float, aspect: float = 1.0) -> float:
    """Return a cell's height at which this many filters about fill a room, whatever τ is.

    `aspect` is a filter's width over its height.
    """
    return math.sqrt(max(width * height, 0) / (CELLS_PER_FILTER * units * aspect))


def lay_out(
    sections: Sequence[Section],
    units: int,
    width: float,
    tile: tuple[float, float],
    gap: float,
    heading_height: float,
) -> CardLayout:
    """Lay the sections out from the top down, with tiles of this width and height."""
    tiles = np.full((units, 4), np.nan)
    pitch = np.add(tile, gap)
    members: list[Ints] = []
    cards = [np.zeros((0, 4))]
    headings = []
    top = 0.0
    for section in sections:
        if section.heading:
            headings.append((section.heading, top))
            top += heading_height
        if section.singles is not None:
            columns = max(1, int((width + gap) // pitch[0]))
            down, across = np.divmod(np.arange(len(section.singles)), columns)
            tiles[section.singles, :2] = np.column_stack([across, down]) * pitch + (0, top)
            top += math.ceil(len(section.singles) / columns) * pitch[1] + gap
        if section.cards:
            cards.append(_place_cards(section.cards, tiles, width, pitch, gap, top))
            members += section.cards
            top = float(np.max(cards[-1][:, 1] + cards[-1][:, 3])) + 2 * gap
    tiles[:, 2:] = tile
    boxes = np.concatenate(cards)
    heads = np.column_stack([boxes[:, :2] + gap, np.tile(2 * pitch - gap, (len(boxes), 1))])
    return CardLayout(tiles, members, boxes, heads, headings, top)


def _place_cards(
    cards: Sequence[Ints], tiles: Doubles, width: float, pitch: Doubles, gap: float, top: float
) -> Doubles:
    """Return the cards' rectangles, and write their members' corners into `tiles`."""
    sizes = np.array([len(card) for card in cards])
    # Members lie in two rows beside the merged filter, and in more where that would be too wide.
    most_columns = max(1, int((width - gap) // pitch[0]) - 2)
    downs = np.maximum(2, -(-sizes // most_columns))
    extents = np.column_stack([2 + -(-sizes // downs), downs]) * pitch + gap
    corners = []
    rows: list[list[float]] = []  # each one's free left edge, its top and its height
    for wide, high in extents.tolist():
        roomy = (row for row in rows[-OPEN_ROWS:] if row[0] + wide <= width and high <= row[2])
        if (row := next(roomy, None)) is None:
            row = [0.0, rows[-1][1] + rows[-1][2] + 2 * gap if rows else top, high]
            rows.append(row)
        corners.append((row[0], row[1]))
        row[0] += wide + 2 * gap
    card = np.repeat(np.arange(len(cards)), sizes)
    within = np.arange(len(card)) - (np.cumsum(sizes) - sizes)[card]
    across, down = np.divmod(within, downs[card])
    places = np.column_stack([2 + across, down]) * pitch + gap
    tiles[np.concatenate(cards), :2] = np.array(corners)[card] + places
    return np.column_stack([corners, extents])
