"""Classify: a stack of autoencoders under a softmax, with a τ for each layer."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QStackedWidget, QToolButton, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.figures.mosaic import is_colour
from fieldlab.mergeable.interface import CurvePoint
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.classify import PRESETS, ClassifyModel
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.previewing import error_of
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    box,
    button,
    column,
    discard,
    is_wanted,
    label,
    on_change,
    quietly,
    row,
    set_tip,
    show_if,
    tabs,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import Dendrogram, TrainingCurves
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.pages import Page, Popover
from fieldlab_app.widgets.sliders import CostTrack, CutControl
from fieldlab_app.workspaces.base import heading
from fieldlab_app.workspaces.classify.pages import AnswersPage, MapsPage
from fieldlab_app.workspaces.classify.words import (
    finetuning_in_words,
    headline_of,
    layer_in_words,
    size_in_words,
)
from fieldlab_app.workspaces.drawing import DRAWING, DrawingPanel
from fieldlab_app.workspaces.merging import ROOMY_WIDTH, MergingWorkspace


class LayerPane:
    """One layer's grid and τ control. Each layer keeps its own, as lessons name them by number."""

    def __init__(self, layer: LayerModel, move: Callable[[LayerModel, Cut], None]) -> None:
        number = layer.index + 1
        self.grid = ClusterGrid(layer)
        self.cut = CutControl(partial(move, layer), suffix=f"_{number}")
        self.cut.keep.setPrefix(f"Layer {number}: keep ")
        self.cut.tau.track.show()

    def discard(self) -> None:
        for part in (self.grid, self.cut.keeping, self.cut):
            discard(part)


class ClassifyWorkspace(MergingWorkspace):
    """It shows one layer at a time, and previews the merge of all of them."""

    def __init__(self, model: ClassifyModel) -> None:
        super().__init__(
            model, "Train", "Merge each layer of this network at its τ, and fine-tune again (M)."
        )
        self.model = model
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
        self.hero = self._filters_card()
        self.lay_out(
            [heading("Classifier"), row(*presets), self.form],
            [self.hero],
            [(self._picture_pages(), 60), (self._plot_pages(), 40)],
        )
        self._refresh_layers()  # a lesson may look for a layer's τ before the first refresh

    def _filters_card(self) -> Card:
        set_tip(
            self.headline,
            "The filters of all layers, and the accuracy on up to 1,000 test samples. A preview is "
            "before any retraining.",
        )
        set_tip(self.detail, "The size at these τ, and one core's time to classify the test set.")
        self.detail.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.scale = ColourBar(middle="weight")
        self.layers = tabs("layer", "The layer on show", [], self.model.show_layer)
        self.layers.setUsesScrollButtons(True)
        arrows = self.layers.findChildren(QToolButton)
        for arrow, tip in zip(arrows, ("Earlier layers.", "Later layers."), strict=True):
            set_tip(arrow, tip)
        self.grids = QStackedWidget()
        self._cuts = QStackedWidget()
        self._keeping = column()
        tip = (
            "Train again as the paper does, merging each layer at its τ before the next is trained."
        )
        self.restack = button(
            "restack", "Train again, merging layer by layer", tip, self.model.restack
        )
        tip = "Give the number of filters to keep, or train again with these τ."
        menu = column(self._keeping, self.restack, margin=10)
        self.choose = Popover("choose", "Choose", tip, menu, self)
        self.restack.clicked.connect(self.choose.close_menu)
        self._actions = row(self.choose.button, self.merge)
        return Card(
            "filters",
            [(self.headline, 1)],
            row(self.layers, (self.detail, 1), self.scale, spacing=12),
            (self.grids, 1),
            self.column_key,
            row((self._cuts, 1), column(None, self._actions), spacing=12),
        )

    def _picture_pages(self) -> Card:
        self.answers = AnswersPage()
        self.answers.matrix.chosen.connect(self._choose_cell)
        self.sketch = DrawingPanel(self.model)
        self.maps = MapsPage()
        return self.closer_look(
            Page("Answers", self.answers, "closer_look", "The confusion matrix, at these τ."),
            Page(DRAWING, self.sketch, "closer_look", "Draw, and see what the network answers."),
            Page("Map", self.maps, "below", "Samples that layer 1 finds alike lie close together."),
        )

    def _plot_pages(self) -> Card:
        self.curves = TrainingCurves("The accuracy will appear here as a network trains.")
        self.finetuning = label(look="muted", wrap=True)
        self.dendrogram = Dendrogram()
        self.dendrogram.dragged.connect(lambda tau: self.pane.cut.tau.box.setValue(tau))
        training = box(column((self.curves, 1), self.finetuning))
        return self.plots(
            Page("Training", training, "training", "The accuracy, step by step."),
            Page("Tree", self.dendrogram, "tree", "The order in which filters merge as τ falls."),
        )

    @property
    def main_picture(self) -> QWidget:
        return self.grids

    @property
    def pane(self) -> LayerPane:
        """Return the pane of the layer on show."""
        return self.panes[self.model.index]

    def paste_image(self) -> None:
        self.closer.turn(DRAWING)
        self.sketch.paste()

    def _choose_cell(self, truth: int, answer: int) -> None:
        self.model.cell = truth, answer

    def show_cut(self, layer: LayerModel) -> QWidget:
        self._refresh_layers()
        return self.pane.grid

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        run = model.shown
        preview = model.preview
        self.form.usual = model.usual_settings
        self.form.show_settings(model.settings)
        wanted = [index for index, pane in enumerate(self.panes) if is_wanted(pane.cut)]
        self._turn_to_wanted(wanted, model.entry)
        self._refresh_layers()
        before = preview.error_before if preview else None
        self._show_costs(self.pane.cut.tau.track, model.curve, before)
        network = preview.network if preview else run.network
        size = size_in_words(network.parameters, model.usage.value)
        is_roomy = self.hero.width() > theme.px(ROOMY_WIDTH)
        self.detail.setText(size if network.classifies and is_roomy else "")
        self.scale.setVisible(is_roomy and not theme.presenting and not is_colour(run.shape))
        way = QBoxLayout.Direction
        self._actions.setDirection(way.LeftToRight if is_roomy else way.TopToBottom)
        self.choose.refresh()
        self._refresh_pages()
        self.merge.setEnabled(model.merges_something and run.network.classifies)

    def _refresh_pages(self) -> None:
        """Bring the two pages that can be seen up to date."""
        model = self.model
        model.wants_maps = self.closer.shows("Map")
        self.answers.refresh(model.preview, model.cell)
        if model.wants_maps:
            self.maps.refresh(model.maps)
        if self.sketch.is_open:
            self.sketch.refresh()
        if self.plot.shows("Training"):
            self.refresh_curves()
            self._show_finetuning(model.shown)
        if self.plot.shows("Tree"):
            self.dendrogram.refresh(model.layers[model.index])

    @on_change
    def _turn_to_wanted(self, wanted: list[int], entry: object) -> None:
        """Show the layer whose τ a lesson points at, and again once it has opened its run."""
        if wanted:
            self.model.index = wanted[0]

    def _refresh_layers(self) -> None:
        model = self.model
        while len(self.panes) > len(model.layers):
            self.panes.pop().discard()
            quietly(self.layers, self.layers.removeTab, len(self.panes))
        for layer in model.layers[len(self.panes) :]:
            pane = LayerPane(layer, self.move_cut)
            self.panes.append(pane)
            self.grids.addWidget(pane.grid)
            self._cuts.addWidget(pane.cut)
            self._keeping.addWidget(pane.cut.keeping)
            quietly(self.layers, self.layers.addTab, "")
        model.index = min(model.index, len(self.panes) - 1)
        for pane, layer in zip(self.panes, model.layers, strict=True):
            pane.cut.refresh(layer)
        self._name_layers([layer_in_words(layer) for layer in model.layers])
        quietly(self.layers, self.layers.setCurrentIndex, model.index)
        self._show_pane(self.pane)
        self.pane.grid.refresh("clusters", self.sketch.lit(model.layers[model.index]))
        self.headline.say(*headline_of(model))

    @on_change
    def _show_pane(self, pane: LayerPane) -> None:
        for stack, part in ((self.grids, pane.grid), (self._cuts, pane.cut)):
            stack.setCurrentWidget(part)
            part.lower()  # keys and lessons work the first grid or slider among the children

    @on_change
    def _name_layers(self, titles: list[str]) -> None:
        for index, title in enumerate(titles):
            self.layers.setTabText(index, title)

    @on_change
    def _show_costs(self, track: CostTrack, curve: list[CurvePoint], before: float | None) -> None:
        """Draw what each τ would cost if this layer alone were merged."""
        costs = {}
        if before is not None:
            costs = {point.tau: 100 * (error_of(point.quality) - before) for point in curve}
        track.show_costs(costs, lambda cost: f"{cost:z.0f} points lost")

    @on_change
    def _show_finetuning(self, run: AnyRun) -> None:
        sentence, tip = finetuning_in_words(run)
        self.finetuning.setText(sentence)
        set_tip(self.finetuning, tip)
        show_if(self.finetuning, bool(sentence))
