"""Network: see a real model's filters, drag τ, and take it home smaller."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker

from fieldlab.clustering.dendrogram import Cut
from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.palette import ORANGE
from fieldlab.graphs.looking.previews import quality
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import (
    Headline,
    Item,
    Line,
    box,
    button,
    described,
    label,
    on_change,
    quietly,
    row,
    set_tip,
    tabs,
)
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import Dendrogram
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.widgets.sliders import CutControl
from fieldlab_app.workspaces.base import DocumentWorkspace, heading
from fieldlab_app.workspaces.network.answers import ChangedAnswers, OnePicture
from fieldlab_app.workspaces.network.model_map import ModelMap

VIEWS = ("filters", "maps")
PICTURE = 1  # its place among the closer looks


def short(number: float) -> str:
    for size, letter in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if number >= size:
            return f"{number / size:.3g}{letter}"
    return f"{number:g}"


class NetworkWorkspace(DocumentWorkspace):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__(model, "Shrink")
        self.model = model
        self.transport.step.hide()
        set_tip(self.transport.play, "Merge to the goal on the left; pause; go on (Space).")
        self.about = label(look="muted", wrap=True)
        self.merge_form = Form(model.merging, ["rule"], prefix="merging_")
        self.merge_form.edited.connect(lambda settings: setattr(model, "merging", settings))
        self.budget_form = Form(model.budget, ["goal", "within", "flops"])
        self.budget_form.edited.connect(lambda budget: setattr(model, "budget", budget))
        self.accuracy = Plot(
            "multiply-adds %",
            "accuracy %",
            "With data, what merging costs appears here.",
            handle="x",
        )
        described(self.accuracy, "tau_curve", "Accuracy against multiply-adds")
        self.accuracy.dragged.connect(lambda percent: model.move_to_share(percent / 100))
        self.map = ModelMap()
        self.map.chosen.connect(model.show_layer)
        self.dendrogram = Dendrogram()
        self.pages = Inspector(model), OnePicture(model), ChangedAnswers(model)
        closer = self.closer_look(
            dict(zip(("Filter", "Picture", "Changed"), self.pages, strict=True))
        )
        self.tree_card = Card("tree", "Dendrogram", (self.dendrogram, 1))
        layers = Card("layers", "Layers: filters left, and share of the work", (self.map, 1))
        self.lay_out(
            self._settings(),
            [(self._hero(), 75), (box(row(layers), "below"), 25)],
            [
                (Card("trade", "What merging costs", (self.accuracy, 1)), 31),
                (self.tree_card, 25),
                (closer, 44),
            ],
        )
        self.dendrogram.dragged.connect(self.cut.tau.box.setValue)

    def _settings(self) -> list[Item]:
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
            heading("Shrink finds τ for a goal"),
            self.budget_form,
            heading("Take it home"),
            export,
        ]

    def _hero(self) -> Card:
        model = self.model
        self.headline = Headline()
        self.figures = Headline("muted")
        self.caption = Line("muted")
        self.views = tabs(
            "view",
            "View",
            ["Filters", "Feature maps"],
            lambda index: setattr(model, "view", VIEWS[index]),
            ["What each filter looks for.", "Where each filter answers in one picture."],
        )
        self.layers = combo("layer", "Layer", "The layer on show.", {}, self._choose_layer)
        self.layers.setMinimumContentsLength(12)
        self.grid = ClusterGrid(model.layer)
        self.cut = CutControl(self._move)
        self.own = button(
            "own_cut",
            "This layer",
            "Give this layer a τ of its own. Otherwise one τ serves every layer.",
            model.toggle_own_cut,
        )
        self.own.setCheckable(True)
        tip = "Make the smaller model that is previewed the present one (M)."
        self.merge = button("merge", "Merge", tip, model.merge, "primary")
        return Card(
            "filters",
            [(self.headline, 1)],
            self.figures,
            row(self.views, self.layers, None, spacing=8),
            (self.grid, 1),
            self.caption,
            self.column_key,
            row((self.cut, 1), self.own, self.merge),
        )

    def _export(self) -> None:
        model = self.model
        if model.merges_something:
            model.merge()
        model.exports_next = True

    def _choose_layer(self, name: str) -> None:
        self.model.show_layer(self.layers.findData(name))

    def _move(self, cut: Cut) -> None:
        """The grid answers at once; the plots follow on the next frame."""
        self.model.move(cut)
        self._refresh_hero()
        self.grid.repaint()

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        graph = model.graph
        self.merge_form.show_settings(model.merging)
        self.budget_form.show_settings(model.budget)
        self._show_model(model.run, graph)
        quietly(self.layers, self.layers.setCurrentIndex, model.index)
        quietly(self.views, self.views.setCurrentIndex, VIEWS.index(model.view))
        self._refresh_hero()
        self.map.show_model(graph.structure if graph else None, model.sizes, model.index)
        self.dendrogram.refresh(model.layer)
        self._show_curve(model.curve, model.measure)
        if self.accuracy.series:
            share = 100 * model.cost.multiply_adds / max(model.run.graphs[0].multiply_adds, 1)
            found = model.quality
            self.accuracy.set_handle(share, (share, found[0]) if found else None)
        self._turn_to_selection(model.layer.selection)
        self._turn_to_picture(model.view == "maps" and (model.picture,))
        self.share_room(self.tree_card, bool(model.layer.selection) or model.closer > 0)
        self.pages[self.closer_tabs.currentIndex()].refresh()
        self.merge.setEnabled(model.merges_something)
        if model.exports_next and model.job is None:
            model.exports_next = False
            if not model.merges_something:  # else it failed, or was stopped
                self.wants_export.emit()

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...]) -> None:
        if selection:
            self.closer_tabs.setCurrentIndex(0)

    @on_change
    def _turn_to_picture(self, picture: object) -> None:
        if picture:
            self.closer_tabs.setCurrentIndex(PICTURE)

    @on_change
    def _show_model(self, run: AnyRun, graph: Graph | None) -> None:
        layers = graph.structure.layers if graph else []
        with QSignalBlocker(self.layers):
            self.layers.clear()
            for layer in layers:
                self.layers.addItem(layer.name, layer.name)
        self.layers.view().setMinimumWidth(self.layers.view().sizeHintForColumn(0) + 24)
        count = f"{len(layers)} layers, of which {len(run.graphs[-1].sizes)} can shrink"
        data = f"On {run.data.name}" if run.data else "Without data"
        self.about.setText("\n".join([Path(run.settings.file).name, count * bool(graph), data]))

    @on_change
    def _show_curve(self, curve: dict[int, float], measure: str) -> None:
        shares = 100 * np.array(list(curve)) / max(self.model.run.graphs[0].multiply_adds, 1)
        series = Series("", shares, list(curve.values()), ORANGE, "marked")
        values = list(curve.values()) or [0]
        y_range = min(values) - 2, max(values) + 0.9
        chart = Chart("multiply-adds %", f"{measure} %", [series], "", (0, 103), y_range)
        self.accuracy.show_chart(chart)

    def _refresh_hero(self) -> None:
        model = self.model
        layer = model.layer
        name = model.layer_name
        kept = model.kept
        going = None if kept is None else ~np.isin(np.arange(layer.units), kept)
        has_centroids = layer.pictures and layer.pictures.shape and model.rule == "centroids"
        self.grid.refresh("clusters" if has_centroids else "before", going=going)
        if layer.pictures is None and not self.grid.empty:
            self.grid.set_frames([])
            self.grid.mark([])
            self.grid.struck = []
        self.cut.show_cut(layer.tau, layer.count, max(layer.units, 1))
        self.cut.keep.setEnabled(name in model.sizes)
        self.own.setEnabled(name in model.sizes)
        self.own.setChecked(name in model.own_cuts)
        self.headline.setText(self._headline())
        self.figures.setText(self._figures())
        self.caption.setText(self._caption())
        set_tip(self.caption, self.caption.text())

    def _headline(self) -> str:
        model = self.model
        first = model.run.graphs[0]
        share = model.cost.multiply_adds / max(first.multiply_adds, 1)
        text = f"{'Merged: ' * model.just_merged}{share:.0%} of the work"
        if model.run.data is None:
            return text
        before = quality(first)
        after = "…"
        if found := model.quality:
            after = f"{'≈ ' * found[1]}{found[0]:.1f}%"
        start = f"{before[1]:.1f}% → " if before and before[0] == "accuracy" else ""
        return f"{text}     {model.measure} {start}{after}"

    def _figures(self) -> str:
        model = self.model
        first = model.run.graphs[0]
        cost = model.cost
        left = model.sizes or model.run.graphs[-1].sizes
        parts = [
            f"filters {sum(first.sizes.values()):,} → {sum(left.values()):,}",
            f"parameters {short(first.parameters)} → {short(cost.parameters)}",
            f"multiply-adds {short(first.multiply_adds)} → {short(cost.multiply_adds)}",
        ]
        if model.preview and (times := model.preview.latencies):
            parts.append(f"time {1000 * times[0]:.2g} → {1000 * times[1]:.2g} ms")
        return " · ".join(parts)

    def _caption(self) -> str:
        model = self.model
        view = model.layer_view
        if not (view and model.graph):
            return ""
        shown = f"{view.caption[0].upper()}{view.caption[1:]}."
        if reason := model.graph.structure.reasons.get(model.layer_name):
            return f"{shown} Left whole, because {reason}."
        if model.layer.count == model.layer.units:
            return shown
        if model.rule == "centroids":
            return f"{shown} Each framed cluster becomes its mean."
        if model.kept is None:
            return f"{shown} Working out which to keep…"
        return f"{shown} Struck ones go, and the rest make up for them."
