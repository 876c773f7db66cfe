"""Grow: watch layers widen until their most redundant nodes add nothing."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from fieldlab.growth.search import Reading
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab.runs.stage import Scores
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.widgets.basics import (
    Line,
    button,
    described,
    label,
    row,
    set_tip,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import MapPlot
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.strips import Strips
from fieldlab_app.widgets.tiles import TileView
from fieldlab_app.workspaces.base import Workspace, heading, reconstruction_strips
from fieldlab_app.workspaces.grow.charts import CoefficientCard, NodeParts
from fieldlab_app.workspaces.grow.diagram import Diagram, bars_of

MOST_PLOTS = 3


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class GrowWorkspace(Workspace):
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

        self.headline, self.caption = Line("headline"), Line("muted")
        self.diagram, self.grid = (
            Diagram(),
            described(
                TileView("The filters of the layer in training will appear here."),
                "grid",
                "Filters",
            ),
        )
        self.diagram.chosen.connect(self._show_layer)
        self.grid.picked.connect(self._pick_node)
        self.grid.describe = lambda node: (
            f"Node {node + 1}. Click to work out its coefficient. Scroll to zoom."
        )
        self.threshold = ValueSlider(
            "threshold",
            "Threshold",
            model.settings.specs()["threshold"].help,
            (0.4, 0.8),
            (0, 1),
            0.005,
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
        closer = self.closer_look({"Code map": self.map, "Selected node": self.node})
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
        self.changed("presets", None)

    def _preset(self, name: str) -> GrowSettings:
        return replace(
            PRESETS[name].settings,
            seed=self.model.settings.seed,
            threshold=self.model.settings.threshold,
        )

    def _show_layer(self, index: int) -> None:
        self.model.index, self.model.node = index, None

    def _pick_node(self, node: int, _: bool) -> None:
        self.model.node = node if node >= 0 else None
        self.closer_tabs.setCurrentIndex(1)

    def refresh(self) -> None:
        super().refresh()
        model, run = self.model, self.model.shown
        if self.threshold.slider.isSliderDown() or any(card.plot.held for card in self.cards):
            model.hold()
        self.form.show_settings(model.settings)
        if self.changed("presets", (model.settings, model.estimate)):
            self.threshold.show_value(model.settings.threshold)
            self.estimate.setText(
                f"Takes about {duration(model.estimate)} here." if model.estimate else " "
            )
            for name, preset in self.presets.items():
                preset.setChecked(model.settings == self._preset(name))
        growth = model.growth
        if self.changed(
            "readings",
            growth.measurements,
            growth.chosen,
            growth.live and growth.live.path,
            run.settings,
            model.settings.threshold,
            model.index,
            run.stages[-1:] and run.stages[-1].scores,
            run.rival and run.rival.scores,
        ):
            readings = model.readings
            self._bars = bars_of(model, readings)
            self._refresh_plots(readings)
            self._refresh_headline()
        self.diagram.show_bars(self._bars, len(model.rbm.path) - 1 if model.rbm else 0)
        self._refresh_filters()
        if self.pace("curves"):
            self.curves.refresh(run)
        found = model.outputs.value if run.stages else None
        if self.changed("outputs", found and found[1]):
            self.reconstructions.show_strips(
                reconstruction_strips(found[0], {"rebuilt": found[1]}) if found else []
            )
        drawn = model.map.value
        self.map.refresh(drawn if drawn and run.stages and drawn.network is run.network else None)
        self.node.refresh(model)
        for control in (self.trim, self.rival):
            control.setEnabled(bool(run.stages) and model.data is not None)

    def _refresh_headline(self) -> None:
        run = self.model.shown
        sizes = "-".join(
            "?" if bar.state == "stale" and bar.title != "code" else str(bar.nodes)
            for bar in self._bars[1:]
        )
        scores, text = run.stages[-1].scores if run.stages else None, ""
        if scores and all(bar.state in ("input", "settled") for bar in self._bars):
            text = _figures(scores)
            if run.rival and run.rival.scores:
                text += f"   rival {_figures(run.rival.scores, False)}"
        self.headline.setText(f"{sizes}     {text}")
        rival = f" The rival is {'-'.join(map(str, run.rival.network.sizes))}." if run.rival else ""
        set_tip(
            self.headline,
            "The layers' sizes; the test error; and r, the correlation between the distances of "
            f"images and of their codes.{rival}",
        )

    def _refresh_plots(self, readings: list[Reading]) -> None:
        model = self.model
        growing = [reading for reading in readings if reading.outcome != "fixed"]
        focus = len(model.rbm.path) if model.rbm else 0
        first = min(max(focus - MOST_PLOTS, 0), max(len(growing) - MOST_PLOTS, 0))
        for card, reading in zip_longest(self.cards, growing[first : first + MOST_PLOTS]):
            card.setVisible(reading is not None)
            if reading:
                card.show_reading(model, reading)

    def _refresh_filters(self) -> None:
        model, pictures, redundant = self.model, self.model.pictures.value, self.model.redundant
        if pictures is None or not self.changed("filters", pictures, redundant, model.node):
            return
        rbm = pictures.rbm
        self.grid.set_tiles(pictures.tiles)
        marked = [] if redundant is None else redundant.tolist()
        self.grid.ringed = marked
        self.grid.mark([model.node] if model.node is not None and model.node < rbm.up.units else [])
        self.grid.table = pictures.filters
        self.grid.names = model.shown.input_names
        seen = "" if len(rbm.path) == 1 else ", seen through the layers below"
        self.caption.setText(
            f"Layer {len(rbm.path)}'s {rbm.up.units} filters{seen}."
            + f" Green: the {len(marked)} most redundant." * bool(marked)
        )


def _figures(scores: Scores, named: bool = True) -> str:
    error = scores.train_error if scores.test_error is None else scores.test_error
    kept = "" if scores.distance_correlation is None else f", r {scores.distance_correlation:.2f}"
    return f"{'error ' * named}{error:.2f}{kept}"
