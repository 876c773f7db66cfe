"""The page "Two networks": which two, their filters in pairs, and the side cards."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.figures.charts import Series
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.pairs import Pairing, PairTiles
from fieldlab_app.state.pins import titles_of
from fieldlab_app.widgets.basics import box, column, label, on_change, row, show_if
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.workspaces.compare import sentences
from fieldlab_app.workspaces.compare.choices import offer
from fieldlab_app.workspaces.compare.pair_grid import PairCloseUp, PairGrid, pair_in_words

MEASURES = {"weights": "By weights", "activations": "By responses"}
MEASURE_TIP = (
    "Weights show what fine-tuning changed. Two seeds order their filters differently, so their "
    "deeper layers compare only by how they respond to the same data."
)
ALIKE_TIP = "A pair counts as alike from this correlation up. It is 1 for twins."
ALIKE_ENDS = "count pairs that are barely alike", "count only twins"
NO_TILES: PairTiles = {}, {}


class PairsPage(QWidget):
    def __init__(self, model: CompareModel) -> None:
        super().__init__()
        self._model = model
        self._pairs = pairs = model.pairs
        self.runs = [
            combo(f"{place}_run", f"The {place} run", tip, {}, partial(self._choose, side))
            for side, (place, tip) in enumerate(
                [("first", "The left of each pair."), ("second", "The right of each pair.")]
            )
        ]
        choose = partial(setattr, pairs, "layer")
        self.layer = combo("pair_layer", "Layer", "The layer whose filters are paired.", {}, choose)
        choose = partial(setattr, pairs, "measure")
        self.measure = combo("pair_measure", "Compare by", MEASURE_TIP, {}, choose)
        self.measure.setMinimumContentsLength(10)
        choosers = row((self.runs[0], 3), label("and"), (self.runs[1], 3), (self.layer, 2))
        choosers.addWidget(self.measure)
        self._choosers = box(choosers)
        self.grid = PairGrid()
        self.grid.picked.connect(lambda entry, _: pairs.select(entry))
        self.slider = ValueSlider("alike", "How alike?", "", ALIKE_TIP, ALIKE_ENDS, (0, 1), (0, 1))
        self.slider.box.setDecimals(2)
        self.slider.moved.connect(self._move_threshold)
        self.setLayout(column(self._choosers, (self.grid, 1), self.slider))
        self.close_up = PairCloseUp()
        self.about = label(look="muted", wrap=True)
        self.closer = Card("pair", "One pair", (self.close_up, 1), self.about)
        waiting = "How alike each pair is will appear here."
        self.curve = Plot("pair, from the most alike", "how alike", waiting, handle="y")
        self.curve.dragged.connect(self._move_threshold)
        self.ranking = Card("ranking", "All pairs", (self.curve, 1))

    def _choose(self, side: int, place: str) -> None:
        self._pairs.choose(side, self._model.pins[int(place)])

    def _move_threshold(self, threshold: float) -> None:
        self._pairs.threshold = round(min(max(threshold, 0), 1), 2)

    def headline(self) -> tuple[str, str]:
        pairs = self._pairs
        if pairs.pins is None:
            return "Do two networks learn the same filters?", ""
        if pairs.pairing:
            return sentences.of_pairs(pairs.pins, pairs.pairing, pairs.threshold)
        return "These two do not compare" if pairs.obstacle else "Matching the filters…", ""

    def refresh(self) -> None:
        pairs = self._pairs
        pairing = pairs.pairing
        places = [self._model.pins.index(pin) for pin in pairs.pins] if pairs.pins else [0, 1]
        self._show_choices(places)
        grid = self.grid
        grid.say((pairs.obstacle or self._progress()) if pairs.pins else sentences.HOW_TO_PIN)
        grid.show_pairs(pairing, pairs.threshold, (places[0] + 1, places[1] + 1))
        grid.show_pictures(pairs.tiles.value or NO_TILES)
        grid.show_selected(pairing, pairs.selected)
        show_if(self.slider, pairs.pins is not None)
        self.slider.setEnabled(pairing is not None)
        self.slider.show_value(pairs.threshold)
        self._show_curve(pairing)
        if pairing is None:
            self.closer.title.setText("One pair")
            self.close_up.show_pair(grid, -1)
            self.about.clear()
            return
        self.curve.set_handle(pairs.threshold)
        entry = self._show_close_up(pairing)
        pairs.in_view = tuple(dict.fromkeys([entry, *grid.units_in_view().tolist()]))

    def _progress(self) -> str:
        activity, done, total = self._pairs.matched.control.progress or ("", 0, 0)
        return f"{activity}: {100 * done // total}%" if total else ""

    def _show_choices(self, places: list[int]) -> None:
        pairs = self._pairs
        show_if(self._choosers, pairs.pins is not None)
        titles = {str(place): title for place, title in enumerate(titles_of(self._model.pins))}
        for choice, place in zip(self.runs, places, strict=True):
            offer(choice, titles, str(place))
        offer(self.layer, {name: name for name in pairs.layers}, pairs.layer)
        show_if(self.layer, len(pairs.layers) > 1)
        if pairs.pairing:  # "auto" is shown as what it came to
            offer(self.measure, MEASURES, pairs.pairing.matching.measure)
        else:
            undecided = {"auto": "By…"} if pairs.measure == "auto" else {}
            offer(self.measure, undecided | MEASURES, pairs.measure)

    def _show_close_up(self, pairing: Pairing) -> int:
        """Show the selected pair, or else the middle one, and return its entry."""
        entry = self._pairs.selected
        title = "This pair"
        if entry < 0:
            live = pairing.live
            entry = int(live[len(live) // 2]) if len(live) else 0
            title = "A typical pair"
        words = pair_in_words(pairing, entry)
        is_measured = entry in pairing.live
        self.closer.title.setText(
            f"{title} is {words} alike" if is_measured else words.capitalize()
        )
        self.close_up.show_pair(self.grid, entry)
        if pairing.shows_weights(0) and pairing.shows_weights(1):
            self.about.setText("Each picture shows a filter's weights.")
        elif self._pairs.tiles.settled:
            self.about.setText("Each picture is what excites a filter most.")
        else:
            self.about.setText("Drawing what excites each filter most…")
        return entry

    @on_change
    def _show_curve(self, pairing: Pairing | None) -> None:
        if pairing is None:
            self.curve.show_series([])
            return
        similarities = pairing.matching.similarities[pairing.live]
        ranks = np.arange(1, len(similarities) + 1)
        span = float(similarities.min(initial=0)) - 0.04, 1.04
        self.curve.show_series([Series("", ranks, similarities, "text")], y_range=span)
