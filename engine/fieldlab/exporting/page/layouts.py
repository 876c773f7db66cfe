"""The cards' places on a phone, a tablet and a slide, in the form that the page's script reads."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldlab.figures import cards

# The width and the height that the cards have on each. The script takes the widest that fits.
ROOMS = ((300, 340), (600, 480), (900, 450))
LEAST_SIDE = 28
MOST_SIDE = 88
HEADING_HEIGHT = 26
WIDEST_TILE = 2.5  # times its height, or the other way round
ROW_LENGTH = 1024  # a tile's corner is stored as top × this + left


class Screen(NamedTuple):
    """A screen has a width for the cards, and one size of tile whatever τ is."""

    width: int
    tile: tuple[int, int]
    gap: int

    def lay_out(self, sections: Sequence[cards.Section], units: int) -> cards.CardLayout:
        return cards.lay_out(sections, units, self.width, self.tile, self.gap, HEADING_HEIGHT)


def screens_for(sections: Sequence[cards.Section], units: int, aspect: float) -> list[Screen]:
    """Return each room with the largest tiles at which the sections fit, or else the smallest.

    `aspect` is a filter's width over its height.
    """
    aspect = float(np.clip(aspect, 1 / WIDEST_TILE, WIDEST_TILE))
    screens = []
    for width, height in ROOMS:
        for side in range(MOST_SIDE, LEAST_SIDE - 1, -2):
            screen = Screen(width, (int(side * aspect), side), 2 if side < 40 else 4)
            least_card = 3 * screen.tile[0] + 4 * screen.gap
            if least_card <= width and screen.lay_out(sections, units).height <= height:
                break
        screens.append(screen)
    return screens


def layouts(
    sections: Sequence[cards.Section], units: int, screens: Sequence[Screen]
) -> list[dict[str, Any]]:
    """Return the layout of the sections on each screen, in whole pixels."""
    found = []
    for screen in screens:
        layout = screen.lay_out(sections, units)
        corners = (layout.tiles[:, 1] * ROW_LENGTH + layout.tiles[:, 0]).astype("<u4")
        found.append(
            {
                **screen._asdict(),
                "height": round(layout.height),
                "corners": base64.b64encode(corners.tobytes()).decode(),
                "cards": layout.cards.astype(int).tolist(),
                "headings": layout.headings,
            }
        )
    return found
