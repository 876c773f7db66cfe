"""A layer of an ONNX model in cards, with tiles that may still be forming."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Ints, Mask
from fieldlab.core.text import counted
from fieldlab.figures import mosaic
from fieldlab.figures.cards import Section
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.basics import on_change
from fieldlab_app.widgets.canvas import ColourBar, image_of
from fieldlab_app.widgets.card_view import Atlas
from fieldlab_app.widgets.cluster_grid import ClusterGrid

# The least side of a tile, in pixels, at which each kind can be read.
LEAST_SIDES = {"ideal": 84, "crops": 104, "maps": 44, "overlay": 72}
CLASS_SIDE = 104
FAINT = 0.25  # the opacity of a dead or silenced filter, so that its cross can be seen


class LiveAtlas(Atlas):
    """It draws each tile straight from the array, so a changed tile costs no copy of the rest."""

    def __init__(self, tiles: mosaic.Pixels) -> None:
        self.height, self.width = tiles.shape[1:3]
        self._tiles = tiles
        self.begun: set[int] | None = None  # of tiles that form; the others are left blank

    def draw(self, painter: QPainter, index: int, where: QRectF) -> None:
        if self.begun is None or index in self.begun:
            painter.drawImage(where, image_of(self._tiles[index]))
        else:
            painter.fillRect(where, mixed(theme.line, theme.card, 0.6))


class ActivationScale(ColourBar):
    """This is the legend of feature maps, whose colours are the same in every theme."""

    def __init__(self) -> None:
        super().__init__()
        self._ramp = image_of(mosaic.lookup_table("light")[None])


class ModelGrid(ClusterGrid):
    """Where filters are removed and not averaged, each card's large filter is one that stays."""

    def __init__(self, model: NetworkModel) -> None:
        super().__init__(model.layer)
        self._model = model
        self._going: Mask | None = None
        self._kind = ""
        self._names: Sequence[str] = ()

    def follow(self) -> None:
        model = self._model
        view = model.layer.view.value
        inspected = model.findings.model.value
        self._kind = view.kind if view else ""
        self._names = inspected.class_names if inspected and model.shows_classes else ()
        kept = model.survivors
        self._going = self._mask(None if kept is None else tuple(kept.tolist()), self.layer.units)
        silenced = model.picked.drop if model.picked else ()
        self.refresh("clusters", silenced=(*silenced, *model.dead), going=self._going)
        # Only silent filters are faint. Dimming those that go would hide how alike a card's are.
        self.brightness = np.ones(self.layer.units, np.float32)
        self.brightness[[*silenced, *model.dead]] = FAINT
        if self._kind == "ideal" and isinstance(self._atlas, LiveAtlas):
            self._atlas.begun = model.findings.gallery.begun(model.layer_name)
        self._show_revision(model.findings.gallery.revision)
        in_view = [] if self.empty else self.units_in_view().tolist()
        model.findings.in_grid = [(model.layer_name, unit) for unit in in_view]

    @on_change
    def _mask(self, kept: tuple[int, ...] | None, units: int) -> Mask | None:
        return None if kept is None else ~np.isin(np.arange(units), kept)

    @on_change
    def _show_revision(self, revision: int) -> None:
        self.update()

    def set_tiles(self, tiles: mosaic.Pixels | None) -> None:
        if tiles is None or self._kind in ("", "weights"):
            super().set_tiles(tiles)
        elif tiles is not self.tiles:
            if self.tiles is None or len(tiles) != len(self.tiles):
                super().set_tiles(None)  # which forgets the layout
            self.tiles = tiles
            self._atlas = LiveAtlas(tiles)

    def set_sections(self, sections: Sequence[Section], heads: mosaic.Pixels | None = None) -> None:
        layer = self.layer
        if layer.count == layer.units:
            order = np.arange(layer.units) if layer.order is None else layer.order
            what = "classes" if self._names else "filters"
            sections = [Section(f"All {layer.units:,} {what} stay", singles=order)]
        elif self._going is not None and layer.group:
            sections = survivors_cards(layer.group, self._going)
        super().set_sections(sections, heads)

    def _tile_size(self, units: int, width: float) -> tuple[int, int]:
        wide, high = super()._tile_size(units, width)
        least = CLASS_SIDE if self._names else LEAST_SIDES.get(self._kind, 0)
        if (
            units < 100 and self._kind != "crops" and not self._names
        ):  # a small layer is better seen whole
            least = min(least, 56)
        scale = max(1, min(theme.px(least) * self.zoom / max(wide, high), (width / 3 - 8) / wide))
        return int(wide * scale), int(high * scale)

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        for unit in self.units_in_view().tolist() if self._names else ():
            band = self.spot(unit).translated(0, self.bar.value())
            band.setTop(band.bottom() - theme.px(17))
            painter.fillRect(band, QColor(theme.card))
            self.write_line(painter, band, self._names[unit], Qt.AlignmentFlag.AlignCenter)

    def tip_at(self, place: QPointF) -> str:
        unit = self.unit_at(place)
        if unit < 0:
            return ""
        lines = super().tip_at(place).splitlines()
        if self._going is not None:  # the tree's clusters are not what this merge goes by
            lines = [f"Filter {unit + 1} {'goes' if self._going[unit] else 'stays'}.", lines[-1]]
        if unit in self._model.dead:
            lines[0] = f"Filter {unit + 1} is dead: it answers every sample alike."
        return "\n".join([*self._names[unit : unit + 1], *lines])


def survivors_cards(group: FilterGroup, going: Mask) -> list[Section]:
    """Return a card for each filter that stays, with those that go and are most like it."""
    staying = np.flatnonzero(~going)
    gone = np.flatnonzero(going)
    likeness = group.similarity[np.ix_(gone, staying)]
    order = np.argsort(-likeness.max(axis=1), kind="stable")
    hosts = staying[likeness.argmax(axis=1)][order]
    cards: list[Ints] = [
        np.append(host, gone[order][hosts == host]) for host in dict.fromkeys(hosts.tolist())
    ]
    verb = "goes" if len(gone) == 1 else "go"
    heading = f"{counted(len(gone), 'filter')} {verb}, each shown by the most alike one that stays"
    sections = [Section(heading, cards=cards)]
    others = group.tree.order[np.isin(group.tree.order, np.setdiff1d(staying, hosts))]
    if len(others):
        verb = "stays" if len(others) == 1 else "stay"
        sections.append(Section(f"{len(others):,} more {verb}", singles=others))
    return sections
