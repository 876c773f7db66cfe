"""A layer's filters, grouped by the cut."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF

from fieldlab.clustering.clusters import centroids
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Floats, Ints, Mask
from fieldlab.core.text import listed
from fieldlab.figures.card_pictures import cards_panel
from fieldlab.figures.cards import Section, sections_at
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import filters_panel, scale_for
from fieldlab.figures.mosaic import filter_tiles
from fieldlab_app.state.layer import LayerModel, Pictures
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Numbers
from fieldlab_app.widgets.card_view import CardView
from fieldlab_app.widgets.named_bars import strongest

PAIR_MILLISECONDS = 1100


class ClusterGrid(CardView):
    """A layer's filters, as cards in the view "clusters" and as a plain grid in the others."""

    def __init__(self, layer: LayerModel) -> None:
        super().__init__("The filters will appear here.")
        described(self, "grid", "Filters", "")
        self.layer = layer
        self._view = ""
        self._other_pictures: Pictures | None = None
        self.picked.connect(layer.select)

    def refresh(
        self,
        view: str = "clusters",
        activations: Floats | None = None,
        silenced: tuple[int, ...] = (),
        going: Mask | None = None,
        pictures: Pictures | None = None,
    ) -> None:
        """Follow the layer, with its own pictures unless others are given.

        `going` marks filters that are removed, and not averaged. A subclass then makes the cards.
        """
        layer = self.layer
        self._other_pictures = pictures
        if layer.pictures is None:
            self._show_cut(None, None, None, 0, view, None)
            return
        self._view = view
        self._show_cut(
            pictures or layer.pictures, layer.group, layer.order, layer.count, view, going
        )
        self._show_marks(self.sections, layer.selection, silenced, activations)
        self._follow(layer.selection)

    @on_change
    def _show_cut(
        self,
        pictures: Pictures | None,
        group: FilterGroup | None,
        order: Ints | None,
        count: int,
        view: str,
        going: Mask | None,
    ) -> None:
        if pictures is None:
            self.set_tiles(None)
            return
        order = np.arange(len(pictures.tiles)) if order is None else order
        tiles = pictures.tiles
        heads = None
        self.stands_for = None
        self.has_bars = len(pictures.shape) == 1
        if group is None or view == "before" or going is not None:
            sections = [Section("", singles=order)]
        elif view == "after":
            clusters = self.layer.clusters
            firsts = order[np.unique(clusters[order], return_index=True)[1]]
            self.stands_for = firsts[clusters]
            sections = [Section("", singles=order[self.stands_for[order] == order])]
            if pictures.shape:
                tiles = tiles.copy()
                tiles[firsts] = pictures.of(centroids(pictures.filters, clusters))
        else:
            sections = sections_at(group.tree, count, order)
            if pictures.shape and (cards := sections[0].cards):
                card_of = np.full(len(order), -1)
                card_of[np.concatenate(cards)] = np.repeat(range(len(cards)), list(map(len, cards)))
                heads = pictures.of(centroids(pictures.filters, card_of))
        self.set_tiles(tiles)
        self.set_sections(sections, heads)

    @on_change
    def _show_marks(
        self,
        sections: object,
        selection: tuple[int, ...],
        silenced: tuple[int, ...],
        activations: Floats | None,
    ) -> None:
        group = self.layer.group
        self.selected = selection
        self.crossed = [*silenced, *(np.flatnonzero(group.dead).tolist() if group else ())]
        self.brightness = None
        if activations is not None and len(activations) == self.layer.units:
            self.brightness = 0.1 + 0.9 * np.abs(activations) / (np.abs(activations).max() + 1e-9)
        self.update()

    @on_change
    def _follow(self, selection: tuple[int, ...]) -> None:
        if selection:
            self.scroll_to(selection[-1])

    def dwell_on_join(self, clusters_before: int) -> None:
        """Slow the glide of one join or split, and bring its card into view."""
        if (group := self.layer.group) and 1 < clusters_before <= group.units:
            seam = np.flatnonzero(group.tree.seams == group.units - clusters_before)[0]
            self.scroll_to(int(group.tree.order[seam]))
            self.glide.setDuration(PAIR_MILLISECONDS)

    def tip_at(self, place: QPointF) -> str:
        layer = self.layer
        if (unit := self.unit_at(place)) < 0 or unit >= layer.units:
            return ""
        clusters = layer.clusters
        members = np.flatnonzero(clusters == clusters[unit])
        lines = [f"Filter {unit + 1}"]
        if layer.group and layer.group.dead[unit]:
            lines[0] += " is dead: it answers every sample alike."
        if layer.group and len(members) > 1:
            others = members[members != unit]
            alike = layer.group.similarity[unit, others].mean()
            lines.append(f"It is {alike:.2f} alike to {listed([str(n + 1) for n in others], 12)}.")
        if layer.input_names and layer.pictures:
            weights = layer.pictures.filters[unit]
            signed = [
                f"{'+' if weights[i] > 0 else '−'}{layer.input_names[i]}"
                for i in strongest(weights, 5)
            ]
            lines.append(f"Strongest columns: {', '.join(signed)}")
        return "\n".join(
            [*lines, "Click to inspect, and Shift-click a second to compare. Double-click to zoom."]
        )

    def selected_panels(self) -> list[Subplot]:
        """Return a figure of the selected filters alone, with their numbers."""
        selection = self.layer.selection
        return self.panels(selection) if selection else []

    def panels(self, selected: Sequence[int] = ()) -> list[Subplot]:
        layer = self.layer
        if (pictures := self._other_pictures or layer.pictures) is None:
            return []
        # Paper is white, whatever the window's theme.
        colour_map = "grey" if theme.grey_filters else "light"
        scale = scale_for(pictures.shape, colour_map)
        rows = pictures.filters
        merged = centroids(rows, layer.clusters)
        tiles = pictures.tiles
        heads = None
        if pictures.shape:
            tiles = filter_tiles(rows, pictures.shape, colour_map)
            heads = filter_tiles(merged, pictures.shape, colour_map)
        if self._view == "after" and heads is not None and not selected:
            return [filters_panel(merged, heads, layer.input_names, scale)]
        if layer.group is None or layer.input_names or self._view == "before":
            return [filters_panel(rows, tiles, layer.input_names, scale, selected)]
        return [cards_panel(layer.group.tree, layer.cut, tiles, heads, scale, selected)]

    def numbers(self) -> Numbers:
        if (pictures := self.layer.pictures) is None:
            return []
        names = self.layer.input_names or [f"w{i + 1}" for i in range(pictures.filters.shape[1])]
        rows = zip(self.layer.clusters.tolist(), pictures.filters.tolist(), strict=True)
        return [
            {"cluster": cluster + 1, "filter": number, **dict(zip(names, row, strict=True))}
            for number, (cluster, row) in enumerate(rows, 1)
        ]
