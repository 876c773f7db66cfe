"""One filter of an ONNX model: what it looks for, where it stands, and who needs it."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtWidgets import QStackedLayout, QWidget

from fieldlab.core.text import listed
from fieldlab.graphs.looking.inspecting import FilterReport
from fieldlab.graphs.looking.links import FilterLink
from fieldlab.graphs.looking.silencing import SilencingEffect
from fieldlab_app.state.graph_findings import FilterFindings
from fieldlab_app.state.ideal_gallery import FilterAddress
from fieldlab_app.state.layer import Pictures
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import (
    Line,
    box,
    button,
    column,
    described,
    on_change,
    row,
    set_tip,
    show_if,
)
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.picture_rows import Exhibit, PictureRows, Shelf, scrolling

SHOWN = 4
CLASSES_SHOWN = 3


def filter_exhibit(model: NetworkModel, layer: str, unit: int, figure: str) -> Exhibit:
    """Return a filter's ideal picture, which leads to that filter when it is clicked."""
    inspected = model.findings.model.value
    name = f"no. {unit + 1}"
    if inspected and layer == model.class_layer:
        name = inspected.class_names[unit]
    tile = model.findings.gallery.tile(layer, unit)
    is_in_grid = layer == model.layer_name and model.findings.tile_kind() != "ideal"
    if tile is None and is_in_grid and model.layer.pictures:
        tile = model.layer.pictures.tiles[unit]
    tip = f"{layer}, {name}: {figure}\nClick to go there."
    return Exhibit(tile, f"{name}\n{figure}", (layer, unit), tip)


def addresses_in(shelves: Sequence[Shelf]) -> list[FilterAddress]:
    """Return the filters whose ideal pictures the shelves show."""
    targets = (exhibit.target for shelf in shelves for exhibit in shelf.exhibits)
    return [target for target in targets if isinstance(target, tuple)]


class FilterPage(QWidget):
    """This page shows the selected filter or, if two are selected, how alike they are."""

    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self.setObjectName("inspector")
        self._model = model
        self.heading = Line("muted")
        set_tip(self.heading, "Click any filter to see it here. Shift-click a second to compare.")
        tip = (
            "See the model without this filter, with nothing making up for it. Merge then takes it "
            "out for good, and refits the rest."
        )
        self.silence = button("silence", "Silence", tip, model.toggle_silence)
        self.silence.setCheckable(True)
        self.rows = described(PictureRows(), "filter_links", "The filter and its neighbours")
        self.rows.picked.connect(lambda address: model.show_filters(*address))
        self._area = scrolling(self.rows)
        self.pair = Inspector(model)
        for unused in (self.pair, self.pair.silence):  # lessons must find this page's own
            unused.setObjectName("")
        self._pages = QStackedLayout(self)
        self._pages.addWidget(
            box(column(row((self.heading, 1), self.silence), self._area, spacing=2))
        )
        self._pages.addWidget(self.pair)

    def refresh(self) -> None:
        model = self._model
        layer = model.layer
        findings = model.findings
        is_pair = len(layer.selection) == 2
        self._pages.setCurrentIndex(is_pair)
        if is_pair:
            self.pair.refresh()
            return
        self.silence.setChecked(model.picked is not None)
        show_if(self.silence, model.data is not None)
        self.silence.setEnabled(model.can_pick)
        unit = layer.inspected
        kept = model.survivors
        is_going = kept is not None and unit not in kept
        self.heading.setText(self._heading(unit, is_going))
        self._go_to_top(model.index, unit)
        stand_ins = findings.stand_ins.value if is_going else None
        revision = findings.gallery.revision
        self._show(unit, layer.pictures, findings.filter.value, stand_ins, layer.count, revision)
        findings.in_page = addresses_in(self.rows.shelves)

    def _heading(self, unit: int | None, is_going: bool) -> str:
        model = self._model
        inspected = model.findings.model.value
        if unit is None:
            return "Click a filter."
        if inspected and model.shows_classes:
            return f"The class “{inspected.class_names[unit]}”"
        if unit in model.dead:
            return f"Filter {unit + 1} is dead"
        if not model.layer.selection:
            return f"Filter {unit + 1} has the closest twin"
        return f"Filter {unit + 1} goes at this τ" if is_going else f"Filter {unit + 1}"

    @on_change
    def _go_to_top(self, index: int, unit: int | None) -> None:
        self._area.verticalScrollBar().setValue(0)

    @on_change
    def _show(
        self,
        unit: int | None,
        pictures: Pictures | None,
        found: FilterFindings | None,
        stand_ins: FilterReport | None,
        *what_else_changes_it: int,
    ) -> None:
        if unit is None or pictures is None:
            self.rows.show_shelves([])
            return
        shelves = [self._portrait(unit, found)]
        if found and found.effect:
            shelves.append(Shelf(_needs_in_words(found.effect)))
        if stand_ins and stand_ins.stand_ins:
            title = f"Those that stay give {stand_ins.explained:.0%} of it. These stand in most"
            shelves.append(self._links(title, stand_ins.stand_ins[:SHOWN]))
        for verb, links in (("Fed by", found.fed_by), ("Feeds", found.feeds)) if found else ():
            for way, sign in (("positive weights", 1), ("negative weights", -1)):
                own = [link for link in links if sign * link.weight > 0][:SHOWN]
                layers = listed(list(dict.fromkeys(link.layer for link in own)))
                if own:
                    shelves.append(self._links(f"{verb} {layers}: {way}", own))
        self.rows.show_shelves([*shelves, *self._most_alike(unit)])

    def _portrait(self, unit: int, found: FilterFindings | None) -> Shelf:
        """Return the filter's own pictures, and its crops."""
        model = self._model
        name = model.layer_name
        gallery = model.findings.gallery
        view = model.layer.view.value
        exhibits = []
        if name not in gallery.failures:
            tip = "The input that excites this filter most."
            exhibits.append(Exhibit(gallery.tile(name, unit), "ideal picture", (name, unit), tip))
        if view and view.pictures and view.kind != "crops":
            caption = "weights" if view.kind == "weights" else "feature map"
            exhibits.append(Exhibit(view.pictures.tiles[unit], caption))
        if not found or found.crops is None:
            return Shelf("", exhibits, across=2 if model.data is None else 3)
        tip = "One of the parts of the training samples that excite this filter most."
        crops = [Exhibit(tile, f"example {n}", tip=tip) for n, tile in enumerate(found.crops, 1)]
        return Shelf("", [*exhibits, *crops][:6], across=3)

    def _links(self, title: str, links: Sequence[FilterLink]) -> Shelf:
        exhibits = [
            filter_exhibit(self._model, layer, unit, f"{weight:+.2g}".replace("-", "−"))
            for layer, unit, weight in links
        ]
        return Shelf(title, exhibits)

    def _most_alike(self, unit: int) -> list[Shelf]:
        model = self._model
        layer = model.layer
        if layer.group is None or layer.units == 1:
            return []
        title = "The most alike in its layer"
        others = layer.group.nearest(unit, layer.units)
        in_card = others[layer.clusters[others] == layer.clusters[unit]]
        if model.survivors is None and np.size(in_card):
            title = "It merges with these, and their mean stands in for it"
            others = in_card
        scores = layer.group.similarity[unit]
        exhibits = [
            filter_exhibit(model, model.layer_name, other, f"{scores[other]:.2f} alike")
            for other in others[:SHOWN].tolist()
        ]
        return [Shelf(title, exhibits)]


def _needs_in_words(effect: SilencingEffect) -> str:
    if effect.changed_answers is None:
        return f"Without it, the outputs change by {effect.output_change:.1%}."
    needs = [need for need in effect.needs[:CLASSES_SHOWN] if need.loss >= 0.0005]
    if not needs:
        return "No class needs it."
    names = ", ".join(f"{need.name} ({100 * need.loss:.1f})" for need in needs)
    return f"Needed by {names}. They lose these points of probability without it."
