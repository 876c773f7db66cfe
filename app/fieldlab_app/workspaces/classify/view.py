"""Classify: a stack of autoencoders under a softmax, with a τ for each layer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QScrollArea, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.figures import mosaic
from fieldlab.nn import metrics
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.classify import PRESETS, ClassifyModel
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.previewing import PreviewedMerge
from fieldlab_app.widgets.basics import (
    Line,
    box,
    button,
    column,
    described,
    discard,
    label,
    on_change,
    row,
    set_tip,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import MapPlot, TrainingCurves
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.pages import Page
from fieldlab_app.widgets.sliders import CutControl
from fieldlab_app.widgets.tiles import TileView
from fieldlab_app.workspaces.base import heading
from fieldlab_app.workspaces.classify.confusion import ConfusionMatrix
from fieldlab_app.workspaces.drawing import DRAWING, DrawingPanel
from fieldlab_app.workspaces.headlines import merge_in_words, preview_in_words
from fieldlab_app.workspaces.merging import MergingWorkspace


class LayerPane(QWidget):
    def __init__(self, layer: LayerModel, move: Callable[[LayerModel, Cut], None]) -> None:
        super().__init__()
        self.grid = ClusterGrid(layer)
        self.cut = CutControl(partial(move, layer), suffix=f"_{layer.index + 1}")
        self.grid.setMinimumHeight(40)
        self.title = label(look="title")
        self.setLayout(
            column((self.grid, 1), row(self.title, (self.cut, 1), spacing=12), spacing=0)
        )


class ClassifyWorkspace(MergingWorkspace):
    def __init__(self, model: ClassifyModel) -> None:
        super().__init__(
            model, "Train", "Merge each layer of this network at its τ, and fine-tune again (M)."
        )
        self.model = model
        self.sketch = DrawingPanel(model)
        self.form = Form(
            model.settings,
            ["model", "layers", "tau", "auto", "iterations", "finetune_iterations", "seed"],
            advanced=True,
        )
        self.form.edited.connect(lambda settings: setattr(model, "settings", settings))
        presets = [
            button(
                f"preset_{name.lower()}",
                name,
                f"Fill in the {name.lower()} settings.",
                partial(model.use_preset, name),
            )
            for name in PRESETS
        ]

        self.panes: list[LayerPane] = []
        self._stack = column()
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(box(self._stack))
        self.restack = button(
            "restack",
            "Restack at these τ",
            "Train again as the paper does, merging each layer at its τ before the next is "
            "trained.",
            self._restack,
        )
        hero = Card(
            "filters",
            [(self.headline, 1), ColourBar("−max", "+max")],
            (scroller, 1),
            self.column_key,
            row((self.detail, 1), self.restack, self.merge),
        )

        waiting = "A map of the first layer's activations will appear here when training ends."
        self.maps = (
            MapPlot("map_before", waiting),
            MapPlot("map_after", "The same map after the merge will appear here."),
        )
        self.map_cards = [
            Card(name, "", (plot, 1))
            for name, plot in zip(("before_merging", "after_merging"), self.maps, strict=True)
        ]
        self.curves = TrainingCurves("Loss and accuracy will appear here.")
        self.confusion = ConfusionMatrix()
        self.confusion.chosen.connect(self._choose_cell)
        self.cell_images = described(
            TileView("Click a cell of the matrix to see its images."),
            "cell_images",
            "The cell's images",
        )
        self.cell_caption = Line("muted")
        self.cell_images.setMinimumHeight(30)
        mistakes = column((self.confusion, 4), self.cell_caption, (self.cell_images, 1), spacing=2)
        closer = self.closer_look(
            Page("Confusion matrix", box(mistakes), "closer_look"),
            Page("Draw", self.sketch, "closer_look"),
        )
        self.lay_out(
            [heading("Classifier"), row(*presets), self.form],
            [(hero, 67), (box(row(*((card, 1) for card in self.map_cards)), "below"), 33)],
            [
                (Card("training", "Training", (self.curves, 1)), 31),
                (closer, 69),
            ],
        )

    def paste_image(self) -> None:
        self.closer.turn(DRAWING)
        self.sketch.paste()

    def _restack(self) -> None:
        model = self.model
        taus = [round(layer.tau, 3) for layer in model.layers]
        padded = (*taus, *[1.0] * len(model.settings.layers))[: len(model.settings.layers)]
        model.settings = replace(model.settings, tau=padded, keep=None, auto=False)
        model.begin()

    def _choose_cell(self, truth: int, answer: int) -> None:
        self.model.cell = truth, answer

    def show_cut(self, layer: LayerModel) -> QWidget:
        self._refresh_layers()
        return self.panes[layer.index].grid

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        run = self.model.shown
        self.form.show_settings(model.settings)
        self._refresh_layers()
        self._show_figures(run, model.preview, model.usage.value, model.cell)
        self.refresh_curves()
        for card, plot, found, when in zip(
            self.map_cards, self.maps, model.maps, ("Before", "After"), strict=True
        ):
            plot.refresh(found)
            card.title.setText(
                f"{when}: {found.dimensions} filters" if found else f"{when} merging"
            )
        if self.sketch.is_open:
            self.sketch.refresh()
        self.merge.setEnabled(model.merges_something and run.network.classifies)

    def _refresh_layers(self) -> None:
        model = self.model
        sizes = self.model.shown.network.sizes
        while len(self.panes) > len(model.layers):
            discard(self.panes.pop())
        for layer in model.layers[len(self.panes) :]:
            self.panes.append(LayerPane(layer, self.move_cut))
            self._stack.addWidget(self.panes[-1])
        for pane, layer, units in zip(self.panes, model.layers, sizes, strict=False):
            self._stack.setStretch(layer.index, round(10 * units**0.6))
            pane.title.setText(f"Layer {layer.index + 1}")
            pane.grid.refresh("clusters", self.sketch.lit(layer))
            pane.cut.refresh(layer)
        if model.just_merged:
            self.headline.say(*merge_in_words(model.shown))
            return
        counts = "-".join(map(str, sizes))
        if model.merges_something:
            counts += " → " + "-".join(str(layer.count) for layer in model.layers)
        figures = preview_in_words(model.preview) if model.preview else ""
        self.headline.say(counts, figures)

    @on_change
    def _show_figures(
        self,
        run: AnyRun,
        preview: PreviewedMerge | None,
        usage: float | None,
        chosen: tuple[int, int] | None,
    ) -> None:
        figures = [
            f"{name} {value:.2%}"
            for name, value in zip(("Λb", "fine-tuned Λa"), run.accuracies, strict=True)
            if value is not None
        ]
        network = preview.network if preview else run.network
        figures.append(f"{network.parameters:,} weights")
        figures += [] if usage is None else [f"{1000 * usage:.{0 if usage > 0.01 else 2}f} ms"]
        self.detail.setText(" · ".join(figures))
        set_tip(
            self.detail,
            "Accuracy on the whole test set before fine-tuning (Λb) and after it (Λa). Then, for "
            "these τ: the parameters, and one core's time to classify the test set.",
        )
        set_tip(self.headline, "On up to 1,000 test images, before any retraining.")
        data = preview.source.data if preview else None
        if not (preview and data and network.classifies and data.probe.labels is not None):
            self.confusion.show_counts(np.zeros((0, 0), int), (), None)
            self.cell_images.set_tiles(None)
            self.cell_images.say("")
            self.cell_caption.setText("")
            return
        assert preview.after.outputs is not None
        answers = preview.after.outputs.argmax(axis=1)
        counts = metrics.confusion(answers, data.probe.labels, len(data.classes))
        worst = divmod(int((counts - np.diag(counts.diagonal())).argmax()), len(counts))
        cell = chosen if chosen and max(chosen) < len(counts) else worst
        truth, answer = cell
        self.confusion.show_counts(counts, data.classes, cell)
        rows = data.probe.rows[(data.probe.labels == truth) & (answers == answer)]
        self.cell_caption.setText(
            f"{len(rows)} of class {data.classes[truth]} taken for {data.classes[answer]}, at "
            "these τ:"
        )
        self.cell_images.say("No image is in this cell.")
        self.cell_images.set_tiles(
            mosaic.sample_tiles(rows[:40], data.shape) if len(rows) else None
        )
