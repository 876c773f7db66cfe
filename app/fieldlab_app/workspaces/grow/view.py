"""Grow: watch layers widen until their most redundant nodes add nothing."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab.figures.mosaic import is_colour
from fieldlab.growth.search import SizeEstimate
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab_app.state.grow import NODE, GrowModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    box,
    button,
    column,
    described,
    label,
    on_change,
    row,
    set_tip,
    show_if,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import MapPlot, TrainingCurves
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.pages import Page
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.strips import SideBySide
from fieldlab_app.workspaces.base import DocumentWorkspace, heading, reconstruction_strips
from fieldlab_app.workspaces.grow.charts import LayerScores
from fieldlab_app.workspaces.grow.diagram import GrowthDiagram, bars_of
from fieldlab_app.workspaces.grow.nodes import NodeGrid, NodePage
from fieldlab_app.workspaces.grow.words import (
    distances_in_words,
    duration,
    headline_of,
    rival_in_words,
)
from fieldlab_app.workspaces.merging import ROOMY_WIDTH

MOST_PLOTS = 3
PLOT_HEIGHT = 200


class GrowWorkspace(DocumentWorkspace):
    """It shows one layer's nodes under a diagram of the network, with the threshold below."""

    def __init__(self, model: GrowModel) -> None:
        super().__init__(model, "Grow")
        self.model = model
        self.form = Form(
            model.settings,
            ["search", "epochs", "first_layer", "grow_first", "starts", "seed"],
            advanced=True,
            without=["threshold"],
        )
        self.form.usual = PRESETS["classroom"].settings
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
        self.hero = self._growth_card()
        self.lay_out(
            [heading("Growth"), row(*self.presets.values()), self.estimate, self.form],
            [self.hero],
            [(self._picture_pages(), 52), (self._plot_pages(), 48)],
        )

    def _growth_card(self) -> Card:
        model = self.model
        self.headline = Headline()
        set_tip(
            self.headline,
            "The error is the squared difference from the input, summed over a sample and averaged "
            "over the test samples.",
        )
        self.scale = ColourBar(middle="weight")
        self.diagram = GrowthDiagram()
        self.diagram.chosen.connect(model.show_layer)
        self.grid = NodeGrid()
        self.grid.picked.connect(self._pick_node)
        self.decision = described(label(wrap=True), "decision", "The last decision")
        self.decision.setMinimumHeight(2 * self.decision.fontMetrics().height())
        self.threshold = ValueSlider(
            "threshold",
            "Threshold",
            "",
            model.settings.specs()["threshold"].help,
            ("stop while nodes are still new", "grow until they repeat"),
            (0.4, 0.8),
            (0, 1),
        )
        self.threshold.moved.connect(model.move_threshold)
        tip = "Open this network in Merge, to merge the nodes that are alike."
        self.trim = button("trim", "Trim in Merge", tip, self.wants_trim.emit)
        return Card(
            "growth",
            [(self.headline, 1), self.scale],
            self.diagram,
            (self.grid, 1),
            self.column_key,
            self.decision,
            row((self.threshold, 1), column(None, self.trim), spacing=12),
        )

    def _picture_pages(self) -> Card:
        self.reconstructions = SideBySide("What the grown network rebuilds will appear here.")
        self.map = MapPlot("map", "A map of the test samples' codes will appear here.")
        self.distances = label(look="muted", wrap=True)
        set_tip(self.distances, "The paper calls this r. At 1, the codes keep every distance.")
        self.node = NodePage()
        codes = box(column((self.map, 1), self.distances))
        return self.closer_look(
            Page("Rebuilt", self.reconstructions, "reconstructions", "Test samples, rebuilt."),
            Page("Map", codes, "closer_look", "Samples with similar codes lie close together."),
            Page(NODE, self.node, "closer_look", "What is new in one node."),
        )

    def _plot_pages(self) -> Card:
        self.scores = [LayerScores(number) for number in range(1, MOST_PLOTS + 1)]
        for scores in self.scores:
            scores.plot.dragged.connect(self.threshold.box.setValue)
        self.curves = TrainingCurves("Once the layers are grown, fine-tuning will appear here.")
        self.verdict = label(look="muted", wrap=True)
        tip = "Train the standard network, which halves from layer to layer, in the same way."
        self.rival = button("rival", "Add a rival", tip, self.model.rival, symbol="plus")
        growing = box(column(*((scores, 1) for scores in self.scores)))
        training = box(column((self.curves, 1), self.verdict, self.rival))
        return self.plots(
            Page("Growing", growing, "layer_1", "The score of each size that was tried."),
            Page("Fine-tuning", training, "training", "The error, step by step."),
        )

    @property
    def main_picture(self) -> QWidget:
        return self.grid

    def _use_preset(self, name: str) -> None:
        self.model.settings = self._preset(name)
        self.presets[name].setChecked(True)

    def _preset(self, name: str) -> GrowSettings:
        return replace(
            PRESETS[name].settings,
            seed=self.model.settings.seed,
            threshold=self.model.settings.threshold,
        )

    def _pick_node(self, node: int, _: bool) -> None:
        self.model.node = node if node >= 0 else None
        self.closer.turn(NODE)

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        run = self.model.shown
        if self.threshold.slider.isSliderDown() or any(part.plot.held for part in self.scores):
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
            run.stages[-1] if run.stages else None,
            self.plot.height() // theme.px(PLOT_HEIGHT),
            run.rival and run.rival.scores,
        )
        self.diagram.show_bars(self._bars, len(model.rbm.path) - 1 if model.rbm else 0)
        self.grid.refresh(model.pictures.value, model.redundant, model.node, run.input_names)
        is_roomy = self.hero.width() > theme.px(ROOMY_WIDTH + 150)
        self.scale.setVisible(is_roomy and not theme.presenting and not is_colour(run.shape))
        for scores in self.scores:
            show_if(scores, scores in self._plotted)
        if self.plot.shows("Fine-tuning"):
            self.refresh_curves()
        self._show_outputs(model.data, model.outputs.value)
        model.wants_map = self.closer.shows("Map")
        self.map.refresh(model.map.value)
        self.node.refresh(model.split_node.value)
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
        self.headline.say(*headline_of(self.model))
        self.distances.setText(distances_in_words(self.model.shown))
        self.verdict.setText(rival_in_words(self.model.shown))
        show_if(self.verdict, bool(self.verdict.text()))
        told = self.model.decisions
        self.decision.setText(told[-1] if told else "")
        set_tip(self.decision, "\n".join(told))

    @on_change
    def _show_outputs(self, data: Dataset | None, outputs: Floats | None) -> None:
        known = data and outputs is not None
        strips = reconstruction_strips(data, {"rebuilt": outputs}) if data and known else []
        self.reconstructions.show_strips(strips)

    def _refresh_plots(self, readings: list[SizeEstimate]) -> None:
        """Plot the scores of the layer on show, and of as many others as there is room for."""
        model = self.model
        growing = [reading for reading in readings if reading.outcome != "fixed"]
        depth = len(model.rbm.path) if model.rbm else 0
        focus = max(sum(len(reading.below) < depth for reading in growing), 1)
        skipped = max(focus - MOST_PLOTS, 0)
        pairs = list(zip(self.scores, growing[skipped:], strict=False))
        for scores, reading in pairs:
            scores.show_reading(model, reading)
        room = max(self.plot.height() // theme.px(PLOT_HEIGHT), 1)
        first = max(focus - skipped - room, 0)
        self._plotted = [scores for scores, _ in pairs[first : first + room]]
