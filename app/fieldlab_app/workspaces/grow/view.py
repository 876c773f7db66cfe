"""Grow: watch layers widen until their most redundant nodes add nothing."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.growth.search import SizeEstimate
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab.runs.stage import Scores
from fieldlab_app.state.grow import GrowModel, RbmPictures
from fieldlab_app.widgets.basics import (
    Headline,
    Line,
    button,
    described,
    label,
    on_change,
    row,
    set_tip,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import MapPlot
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.pages import Page
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.strips import Strips
from fieldlab_app.widgets.tiles import TileView
from fieldlab_app.workspaces.base import DocumentWorkspace, heading, reconstruction_strips
from fieldlab_app.workspaces.grow.charts import CoefficientCard, NodeParts
from fieldlab_app.workspaces.grow.diagram import GrowthDiagram, bars_of
from fieldlab_app.workspaces.headlines import error_in_digits

MOST_PLOTS = 3


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class GrowWorkspace(DocumentWorkspace):
    def __init__(self, model: GrowModel) -> None:
        super().__init__(model, "Grow")
        self.model = model
        self.form = Form(
            model.settings,
            ["search", "epochs", "first_layer", "grow_first", "starts", "seed"],
            advanced=True,
            without=["threshold"],
        )
        self.form.edited.connect(lambda settings: setattr(model, "settings", settings))
        self.presets = {
            name: button(
                f"preset_{name}",
                preset.label,
                f"Fill in the {name} settings.",
                partial(self._use_preset, name),
            )
            for name, preset in PRESETS.items()
        }
        for preset in self.presets.values():
            preset.setCheckable(True)
        self.estimate = label(look="muted")

        self.headline = Headline()
        self.caption = Line("muted")
        self.decision = described(label(wrap=True), "decision", "The last decision")
        self.decision.setMinimumHeight(2 * self.decision.fontMetrics().height())
        self.diagram = GrowthDiagram()
        self.grid = described(
            TileView("The filters of the layer in training will appear here."),
            "grid",
            "Filters",
        )
        self.diagram.chosen.connect(self._show_layer)
        self.grid.picked.connect(self._pick_node)
        self.grid.describe = lambda node: (
            f"Node {node + 1}. Click to work out its coefficient. Scroll to zoom."
        )
        self.threshold = ValueSlider(
            "threshold",
            "Threshold",
            "",
            model.settings.specs()["threshold"].help,
            ("stop early", "grow wide"),
            (0.4, 0.8),
            (0, 1),
        )
        self.threshold.moved.connect(model.move_threshold)
        self.trim = button(
            "trim",
            "Trim with τ",
            "Open this network in Merge, to merge its duplicate nodes.",
            self.wants_trim.emit,
        )
        hero = Card(
            "growth",
            [(self.headline, 1)],
            self.diagram,
            self.decision,
            row((self.caption, 1), ColourBar("−max", "+max")),
            (self.grid, 1),
            self.column_key,
            row((self.threshold, 1), self.trim),
        )

        below = self.training_row(
            "Fine-tuning",
            "Once the layers are grown, fine-tuning will appear here.",
            Strips("The unrolled network's reconstructions will appear here.", 48),
            "Train the standard network, which halves from layer to layer, in the same way.",
            model.rival,
        )
        self.cards = [CoefficientCard(number) for number in range(1, MOST_PLOTS + 1)]
        for card in self.cards:
            card.plot.dragged.connect(self.threshold.box.setValue)

        self.map = MapPlot(
            "map", "A map of the test images' codes will appear here when training ends."
        )
        self.node = NodeParts()
        closer = self.closer_look(
            Page("Code map", self.map, "closer_look"),
            Page("Selected node", self.node, "closer_look"),
        )
        self.lay_out(
            [heading("Growth"), row(*self.presets.values()), self.estimate, self.form],
            [(hero, 73), (below, 27)],
            [
                *((card, 30) for card in self.cards),
                (closer, 38),
            ],
        )

    def _use_preset(self, name: str) -> None:
        self.model.settings = self._preset(name)
        self.presets[name].setChecked(True)

    def _preset(self, name: str) -> GrowSettings:
        return replace(
            PRESETS[name].settings,
            seed=self.model.settings.seed,
            threshold=self.model.settings.threshold,
        )

    def _show_layer(self, index: int) -> None:
        self.model.index = index
        self.model.node = None

    def _pick_node(self, node: int, _: bool) -> None:
        self.model.node = node if node >= 0 else None
        self.closer.turn("Selected node")

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        run = self.model.shown
        if self.threshold.slider.isSliderDown() or any(card.plot.held for card in self.cards):
            model.hold()
        self.form.show_settings(model.settings)
        self._show_settings(model.settings, model.estimate)
        growth = model.growth
        self._show_readings(
            growth.measurements,
            growth.early,
            growth.chosen,
            growth.live and growth.live.path,
            run.settings,
            model.settings.threshold,
            model.index,
            run.stages[-1:] and run.stages[-1].scores,
            run.rival and run.rival.scores,
        )
        self.diagram.show_bars(self._bars, len(model.rbm.path) - 1 if model.rbm else 0)
        if pictures := model.pictures.value:
            self._show_filters(pictures, model.redundant, model.node)
        self.refresh_curves()
        self._show_outputs(model.data, model.outputs.value)
        self.map.refresh(model.map.value)
        self.node.refresh(model.parts_of_node.value, model.node)
        for control in (self.trim, self.rival):
            control.setEnabled(bool(run.stages) and model.data is not None)

    @on_change
    def _show_settings(self, settings: GrowSettings, estimate: float | None) -> None:
        self.threshold.show_value(settings.threshold)
        self.estimate.setText(f"Takes about {duration(estimate)} here." if estimate else " ")
        for name, preset in self.presets.items():
            preset.setChecked(settings == self._preset(name))

    @on_change
    def _show_readings(self, *all_that_they_follow_from: object) -> None:
        readings = self.model.readings
        self._bars = bars_of(self.model, readings)
        self._refresh_plots(readings)
        self._refresh_headline()
        told = self.model.decisions
        self.decision.setText(told[-1] if told else "")
        set_tip(self.decision, "\n".join(told))

    @on_change
    def _show_outputs(self, data: Dataset | None, outputs: Floats | None) -> None:
        known = data and outputs is not None
        strips = reconstruction_strips(data, {"rebuilt": outputs}) if data and known else []
        self.reconstructions.show_strips(strips)

    def _refresh_headline(self) -> None:
        run = self.model.shown
        sizes = "-".join(
            "?" if bar.state == "stale" and bar is not self._bars[-1] else str(bar.nodes)
            for bar in self._bars[1:]
        )
        scores = run.stages[-1].scores if run.stages else None
        text = ""
        if scores and all(bar.state in ("input", "settled") for bar in self._bars):
            text = _figures(scores)
            if run.rival and run.rival.scores:
                text += f"   rival {_figures(run.rival.scores, False)}"
        self.headline.say(sizes, text)
        rival = f" The rival is {'-'.join(map(str, run.rival.network.sizes))}." if run.rival else ""
        set_tip(
            self.headline,
            "The layers' sizes; the test error; and r, the correlation between the distances of "
            f"images and of their codes.{rival}",
        )

    def _refresh_plots(self, readings: list[SizeEstimate]) -> None:
        model = self.model
        growing = [reading for reading in readings if reading.outcome != "fixed"]
        focus = len(model.rbm.path) if model.rbm else 0
        first = min(max(focus - MOST_PLOTS, 0), max(len(growing) - MOST_PLOTS, 0))
        for card, reading in zip_longest(self.cards, growing[first : first + MOST_PLOTS]):
            card.setVisible(reading is not None)
            if reading:
                card.show_reading(model, reading)

    @on_change
    def _show_filters(
        self, pictures: RbmPictures, redundant: Ints | None, node: int | None
    ) -> None:
        rbm = pictures.rbm
        self.grid.set_tiles(pictures.tiles)
        marked = [] if redundant is None else redundant.tolist()
        self.grid.ringed = marked
        self.grid.mark([node] if node is not None and node < rbm.up.units else [])
        self.grid.table = pictures.filters
        self.grid.names = self.model.shown.input_names
        seen = "" if len(rbm.path) == 1 else ", seen through the layers below"
        self.caption.setText(
            f"Layer {len(rbm.path)}'s {rbm.up.units} filters{seen}."
            + f" Green: the {len(marked)} most redundant." * bool(marked)
        )


def _figures(scores: Scores, named: bool = True) -> str:
    error = scores.train_error if scores.test_error is None else scores.test_error
    kept = "" if scores.distance_correlation is None else f", r {scores.distance_correlation:.2f}"
    return f"{'error ' * named}{error_in_digits(error)}{kept}"
