"""Network: see what a real model's filters look for, drag τ, and take it home smaller."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.palette import ORANGE
from fieldlab.graphs.running.graph import Graph
from fieldlab.importing import resnet18
from fieldlab.mergeable.interface import CurvePoint, Quality
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import graph_looking as pages
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    column,
    described,
    discard,
    is_barred,
    label,
    on_change,
    quietly,
    row,
    set_tip,
    show_if,
)
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.pages import Page, PagedCard
from fieldlab_app.widgets.picture_rows import scrolling
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.workspaces.base import heading
from fieldlab_app.workspaces.merging import LayerWorkspace
from fieldlab_app.workspaces.network import words
from fieldlab_app.workspaces.network.answers import ChangedAnswers, Mistakes
from fieldlab_app.workspaces.network.filter_page import FilterPage
from fieldlab_app.workspaces.network.grid import ActivationScale, ModelGrid
from fieldlab_app.workspaces.network.model_map import ModelMap
from fieldlab_app.workspaces.network.picture_page import PicturePage
from fieldlab_app.workspaces.network.spare_page import SparePage

SIDE_WIDTH = 322  # for the titles of its four pages
LEAST_WIDTH_FOR_ONE_ROW = 660
VIEWS = {
    "filters": ("Filters", "the first layer's weights, and a deeper layer's ideal pictures."),
    "maps": ("Feature maps", "where each filter answers in one picture."),
    "overlay": ("Maps on picture", "the same, laid over that picture."),
    "crops": ("Crops", "the parts of your data that excite each filter most."),
    "weights": ("Weights", "each filter's own numbers."),
}


class NetworkWorkspace(LayerWorkspace):
    grid: ModelGrid

    def __init__(self, model: NetworkModel) -> None:
        tip = "Make the smaller model that is previewed the present one (M)."
        super().__init__(model, "Shrink", tip)
        self.model = model
        set_tip(self.transport.play, "Merge to the goal in the Choose menu; pause; go on (Space).")
        tip = (
            f"Open a real network that knows 1,000 things. The first time, {resnet18.MEGABYTES} MB "
            f"are downloaded from Hugging Face, and kept for use offline.\n{words.CREDIT}"
        )
        self.resnet = button("resnet", "Try ResNet-18", tip, model.open_resnet)
        self.transport.before_play.addWidget(self.resnet)
        merge_form = Form(model.merging, ["rule", "measure"], prefix="merging_")
        self.build(VIEWS, merge_form, Form(model.budget, ["goal", "within", "flops"]))
        side: list[Item] = [(self._closer_look(), 64), (self._plots(), 36)]
        self.lay_out(self._settings(), [self._hero()], side)
        self.side.setMinimumWidth(theme.px(SIDE_WIDTH))

    def build_pictures(self) -> None:
        if old := self.pictures.widget(0):
            self.pictures.removeWidget(old)
            discard(old)
        self.grid = ModelGrid(self.model)
        self.pictures.addWidget(self.grid)

    def _settings(self) -> list[Item]:
        self.about = label(look="muted", wrap=True)
        opening = button(
            "open_model",
            "Open a model…",
            "Open an ONNX file. You can also drop one on the window.",
            self.data_panel.wants_file.emit,
        )
        data = button(
            "model_data",
            "Its data…",
            "Choose the data, and say how the model takes it.",
            self.wants_model.emit,
        )
        export = button(
            "export_model",
            "Export as ONNX…",
            "Merge at this τ, and write the smaller model.",
            self._export,
        )
        return [
            heading("Model"),
            self.about,
            row(opening, data, spacing=3),
            heading("Merging"),
            self.merge_form,
            heading("Take it home"),
            export,
        ]

    def _hero(self) -> Card:
        self.layers = combo("layer", "Layer", "The layer on show.", {}, self._choose_layer)
        self.layers.setMinimumContentsLength(11)
        self.own = button(
            "own_cut",
            "Give this layer its own τ",
            "Otherwise one τ serves every layer.",
            self.model.toggle_own_cut,
        )
        self.own.setCheckable(True)
        self.caption = label(look="muted", wrap=True)
        self.scale = ActivationScale()
        set_tip(self.scale, "The activation. All of the layer's maps share this scale.")
        tip = "Stop drawing ideal pictures, or go on. Those that are finished are kept."
        self.drawing = button("drawing", "Stop", tip, self._toggle_drawing)
        under = row((self.caption, 1), self.scale, self.drawing)
        under.addStrut(self.drawing.sizeHint().height())  # the grid must not move as they come
        self._beside_headline = row()
        self._under_headline = row()
        above: list[Item] = [self._under_headline, under]
        return self.filters_card([self._beside_headline], above, [self.own])

    @on_change
    def _place_choices(self, is_narrow: bool) -> None:
        """Put the layer and the view under the headline where they would squeeze it."""
        place = self._under_headline if is_narrow else self._beside_headline
        for choice in (self.layers, self.views):
            place.addWidget(choice)

    def _closer_look(self) -> PagedCard:
        model = self.model
        self.filter_page = FilterPage(model)
        self.picture_page = PicturePage(model)
        self.pages = self.filter_page, self.picture_page, Mistakes(model), ChangedAnswers(model)
        tips = {
            pages.FILTER_PAGE: "One filter and its neighbours, or two side by side.",
            pages.PICTURE_PAGE: "One picture, the model's answers, and what drove them.",
            pages.MISTAKES_PAGE: "The test samples that the model gets wrong.",
            "Changed": "The test samples whose answer this merge changes.",
        }
        return self.closer_look(
            *(
                Page(title, page, "closer_look", tip)
                for (title, tip), page in zip(tips.items(), self.pages, strict=True)
            )
        )

    def _plots(self) -> PagedCard:
        model = self.model
        self.map = ModelMap()
        self.map.chosen.connect(model.show_layer)
        self._map_area = scrolling(self.map)
        self.legend = label(look="muted", wrap=True)
        layers = box(column((self._map_area, 1), self.legend, spacing=2), "layers")
        empty = "With data, what merging costs appears here."
        self.accuracy = Plot("multiply-adds %", "accuracy %", empty, handle="x")
        described(self.accuracy, "tau_curve", "Accuracy against multiply-adds")
        self.accuracy.dragged.connect(lambda percent: model.move_to_share(percent / 100))
        self.figures = label(look="muted", wrap=True)
        cost = box(column((self.accuracy, 1), self.figures, spacing=2))
        self.spare = SparePage(model)
        return self.plots(
            Page("Layers", layers, "below", "Each layer's share of the work, and its filters."),
            Page("Cost", cost, "trade", "The accuracy against the work that is left."),
            self.tree_page,
            Page(
                pages.SPARE_PAGE, self.spare, "below", "The dead filters and twins of all layers."
            ),
        )

    def _export(self) -> None:
        model = self.model
        if model.merges_something:
            model.merge()
        model.exports_next = True

    def _choose_layer(self, name: str) -> None:
        self.model.show_layer(self.layers.findData(name))

    def _toggle_drawing(self) -> None:
        gallery = self.model.findings.gallery
        gallery.is_stopped = not gallery.is_stopped

    @property
    def is_working(self) -> bool:
        is_drawing = not (self.drawing.isHidden() or self.model.findings.gallery.is_stopped)
        return super().is_working or is_drawing

    def stop(self) -> None:
        if self.model.job is None:
            self.model.findings.gallery.is_stopped = True
        super().stop()

    def optional_tools(self) -> list[QWidget]:
        return [*super().optional_tools(), self.resnet]

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        graph = model.graph
        show_if(self.transport.step, False)
        self._place_choices(self.hero.width() < theme.px(LEAST_WIDTH_FOR_ONE_ROW))
        is_offered = not (model.is_resnet or model.job or is_barred(self.settings_panel))
        show_if(self.resnet, is_offered)
        self._show_model(model.run, graph)
        quietly(self.layers, self.layers.setCurrentIndex, model.index)
        self.map.show_model(graph.structure if graph else None, model.sizes, model.index)
        self._scroll_map(model.index, self.map.height())
        self._show_curve(model.curve, model.original_quality)
        if self.accuracy.series:
            share = 100 * model.work_left
            found = model.quality
            self.accuracy.set_handle(share, (share, self._height(found)) if found else None)
        self.figures.setText(words.sizes(model))
        if self.plot.shows(pages.SPARE_PAGE):
            self.spare.refresh()
        self._turn_to_selection(model.layer.selection, model.index)
        self._turn_to_picture(model.view in pages.MAP_VIEWS)
        model.findings.in_page = []
        if self.closer.isVisibleTo(self):
            self.pages[self.closer.tabs.currentIndex()].refresh()
        if model.exports_next and model.job is None:
            model.exports_next = False
            if not model.merges_something:  # else it failed, or was stopped
                self.wants_export.emit()

    @on_change
    def _scroll_map(self, index: int, height: int) -> None:
        self._map_area.ensureVisible(0, int(self.map.row(index).center().y()), 0, theme.px(30))

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...], index: int) -> None:
        if selection:
            self.closer.turn(pages.FILTER_PAGE)

    @on_change
    def _turn_to_picture(self, shows_maps: bool) -> None:
        if shows_maps:
            self.closer.turn(pages.PICTURE_PAGE)

    @on_change
    def _show_model(self, run: AnyRun, graph: Graph | None) -> None:
        layers = graph.structure.layers if graph else []
        with QSignalBlocker(self.layers):
            self.layers.clear()
            for layer in layers:
                self.layers.addItem(layer.name, layer.name)
        self.layers.view().setMinimumWidth(self.layers.view().sizeHintForColumn(0) + 24)
        self.about.setText(words.about(self.model))
        legend = "Each layer's share of the work, and its filters."
        self.legend.setText(words.CREDIT if self.model.is_resnet else legend)

    @on_change
    def _show_curve(self, curve: list[CurvePoint], original: Quality) -> None:
        whole = max(self.model.original.multiply_adds, 1)
        shares = [100 * point.multiply_adds / whole for point in curve]
        values = [self._height(point.quality) for point in curve]
        series = Series("", shares, values, ORANGE, "marked")
        y_range = min(values, default=0) - 2, max(values, default=0) + 0.9
        title = "accuracy %" if self._plots_accuracy else "worst loss %"
        self.accuracy.show_chart(Chart("multiply-adds %", title, [series], "", (0, 103), y_range))
        track = self.cut.tau.track
        track.setVisible(self.model.run.data is not None)
        costs = {max(point.tau, 0): point.quality.loss(original) for point in curve}
        unit = " points" if self._plots_accuracy else "%"
        track.show_costs(costs, lambda cost: f"{cost:.1f}{unit} lost")

    @property
    def _plots_accuracy(self) -> bool:
        return {point.quality.measure for point in self.model.curve} <= {"accuracy"}

    def _height(self, quality: Quality) -> float:
        """Return where a quality lies in the plot. Other measures compare only by their loss."""
        original = self.model.original_quality
        loss = quality.loss(original)
        return original.value - loss if self._plots_accuracy else loss

    def show_filters(self) -> None:
        model = self.model
        can_shrink = model.layer_name in model.sizes
        self.grid.follow()
        self.cut.keep.setEnabled(can_shrink)
        self.own.setEnabled(can_shrink)
        self.own.setChecked(model.index in model.cuts.own)
        self.headline.say(*words.headline(model))
        self.caption.setText(words.sizes(model) if model.just_merged else words.caption(model))
        view = model.layer.view.value
        self._show_scale(view.peak if view else None)
        self._show_drawing(bool(view and view.kind == "ideal"))

    @on_change
    def _show_scale(self, peak: float | None) -> None:
        self.scale.setVisible(bool(peak))
        if peak:
            end = f"{float(f'{peak:.2g}'):g}"
            self.scale.set_ends(f"−{end}", f"+{end}")

    def _show_drawing(self, is_ideal: bool) -> None:
        """Offer to stop or to go on, while some ideal pictures are still to be drawn."""
        model = self.model
        findings = model.findings
        gallery = findings.gallery
        done = len(gallery.finished(model.layer_name))
        is_left = is_ideal and done < model.layer.units
        is_busy = is_left and not gallery.wave.settled
        show_if(self.drawing, is_busy or gallery.is_stopped)
        verb = "Go on" if gallery.is_stopped else "Stop"
        count = f" ({done:,} of {model.layer.units:,})" if is_left else ""
        self.drawing.setText(f"{verb} drawing{count}")
