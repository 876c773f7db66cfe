"""Filters as parts of figures."""

from collections.abc import Sequence

import numpy as np

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Array, Floats
from fieldlab.figures import mosaic
from fieldlab.figures.card_pictures import numbered_panel
from fieldlab.figures.charts import Subplot
from fieldlab.figures.panels import MOST_NAMES, Heatmap, Tiles
from fieldlab.nn.network import Network


def layer_tiles(
    network: Network, layer: int, shape: tuple[int, ...], colour_map: str = "light"
) -> mosaic.Pixels:
    return mosaic.filter_tiles(network.filters(layer), shape, colour_map, network.flat_units(layer))


def filters_panel(
    filters: Floats,
    tiles: mosaic.Pixels,
    names: Sequence[str],
    colour_map: str,
    selected: Sequence[int] = (),
) -> Subplot:
    """Return the filters as tiles, or as a heat map if their inputs have `names`.

    With `selected` filters, only those are shown, with their numbers.
    """
    if names:
        aspect = 0.15 + 0.03 * min(len(names), MOST_NAMES)
        shown = filters[list(selected)] if selected else filters
        return Heatmap(shown.T, "filter", "", "weight", _numbers(selected), names, aspect=aspect)
    if selected:
        return numbered_panel(tiles, selected, colour_map)
    return Tiles(tiles, colour_map=colour_map)


def similarity_panel(group: FilterGroup, selected: Sequence[int] = ()) -> Heatmap:
    """Return the similarities of all filters, or of the selected ones with their numbers."""
    order = np.array(selected) if selected else group.tree.order
    title = "filter" if selected else "filters, in the dendrogram's order"
    numbers = _numbers(selected)
    values = group.similarity[np.ix_(order, order)]
    return Heatmap(values, title, title, "how alike", numbers, numbers)


def _numbers(units: Sequence[int]) -> list[str]:
    return [str(unit + 1) for unit in units]


def confusion_panel(counts: Array, classes: Sequence[str]) -> Heatmap:
    return Heatmap(counts, "answer", "true class", "samples", classes, classes, aspect=0.9)


def scale_for(shape: tuple[int, ...], colour_map: str) -> str:
    """Return the colour scale to show. Filters in their own colours have none."""
    return "" if not shape or mosaic.is_colour(shape) else colour_map
