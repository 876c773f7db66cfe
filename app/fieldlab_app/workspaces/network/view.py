"""Network: see a real model's filters, drag τ, and take it home smaller."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker

from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.palette import ORANGE
from fieldlab.graphs.running.graph import Graph
from fieldlab.mergeable.interface import CurvePoint
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    described,
    label,
    on_change,
    quietly,
    row,
    set_tip,
)
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.pages import Page
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.workspaces.base import heading
from fieldlab_app.workspaces.merging import LayerWorkspace
from fieldlab_app.workspaces.network.answers import ChangedAnswers, OnePicture
from fieldlab_app.workspaces.network.model_map import ModelMap

VIEWS = {
    "filters": ("Filters", "What each filter looks for."),
    "maps": ("Feature maps", "Where each filter answers in one picture."),
}
PICTURE = 1  # its place among the closer looks


def short(number: float) -> str:
    for size, letter in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if number >= size:
            return f"{number / size:.3g}{letter}"
    return f"{number:g}"


class NetworkWorkspace(LayerWorkspace):
    def __init__(self, model: NetworkModel) -> None:
        tip = "Make the smaller model that is previewed the present one (M)."
        super().__init__(model, "Shrink", tip)
        self.model = model
        self.transport.step.hide()
        set_tip(self.transport.play, "Merge to the goal on the left; pause; go on (Space).")
        self.about = label(look="muted", wrap=True)
        merge_form = Form(model.merging, ["rule"], prefix="merging_")
        self.build(VIEWS, merge_form, Form(model.budget, ["goal", "within", "flops"]))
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
        self.pages = Inspector(model), OnePicture(model), ChangedAnswers(model)
        closer = self.closer_look(
            *(
                Page(title, page, "closer_look")
                for title, page in zip(("Filter", "Picture", "Changed"), self.pages, strict=True)
            )
        )
        layers = Card("layers", "Layers: filters left, and share of the work", (self.map, 1))
        self.lay_out(
            self._settings(),
            [(self._hero(), 75), (box(row(layers), "below"), 25)],
            [
                (Card("trade", "What merging costs", (self.accuracy, 1)), 31),
                (self.plots(self.tree_page), 25),
                (closer, 44),
            ],
        )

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
        self.figures = label(look="muted", wrap=True)
        self.layers = combo("layer", "Layer", "The layer on show.", {}, self._choose_layer)
        self.layers.setMinimumContentsLength(12)
        self.own = button(
            "own_cut",
            "This layer",
            "Give this layer a τ of its own. Otherwise one τ serves every layer.",
            model.toggle_own_cut,
        )
        self.own.setCheckable(True)
        return self.filters_card([self.layers], [self.figures, self.detail], [self.own])

    def _export(self) -> None:
        model = self.model
        if model.merges_something:
            model.merge()
        model.exports_next = True

    def _choose_layer(self, name: str) -> None:
        self.model.show_layer(self.layers.findData(name))

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        graph = model.graph
        self._show_model(model.run, graph)
        quietly(self.layers, self.layers.setCurrentIndex, model.index)
        self.map.show_model(graph.structure if graph else None, model.sizes, model.index)
        self._show_curve(model.curve, model.original_quality.measure)
        if self.accuracy.series:
            share = 100 * model.work_left
            found = model.quality
            self.accuracy.set_handle(share, (share, found[0]) if found else None)
        self._turn_to_selection(model.layer.selection)
        self._turn_to_picture(model.view == "maps" and (model.picture,))
        self.pages[self.closer.tabs.currentIndex()].refresh()
        if model.exports_next and model.job is None:
            model.exports_next = False
            if not model.merges_something:  # else it failed, or was stopped
                self.wants_export.emit()

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...]) -> None:
        if selection:
            self.closer.turn("Filter")

    @on_change
    def _turn_to_picture(self, picture: object) -> None:
        if picture:
            self.closer.turn("Picture")

    @on_change
    def _show_model(self, run: AnyRun, graph: Graph | None) -> None:
        layers = graph.structure.layers if graph else []
        with QSignalBlocker(self.layers):
            self.layers.clear()
            for layer in layers:
                self.layers.addItem(layer.name, layer.name)
        self.layers.view().setMinimumWidth(self.layers.view().sizeHintForColumn(0) + 24)
        count = f"{len(layers)} layers, of which {len(self.model.stage.sizes)} can shrink"
        data = f"On {run.data.name}" if run.data else "Without data"
        self.about.setText("\n".join([Path(run.settings.file).name, count if graph else "", data]))

    @on_change
    def _show_curve(self, curve: list[CurvePoint], measure: str) -> None:
        whole = max(self.model.original.multiply_adds, 1)
        shares = [100 * point.multiply_adds / whole for point in curve]
        values = [point.quality.value for point in curve]
        series = Series("", shares, values, ORANGE, "marked")
        y_range = min(values, default=0) - 2, max(values, default=0) + 0.9
        chart = Chart("multiply-adds %", f"{measure} %", [series], "", (0, 103), y_range)
        self.accuracy.show_chart(chart)

    def show_filters(self) -> None:
        model = self.model
        layer = model.layer
        name = model.layer_name
        kept = model.survivors
        going = None if kept is None else ~np.isin(np.arange(layer.units), kept)
        has_centroids = layer.pictures and layer.pictures.shape and self._merges_clusters
        self.grid.refresh("clusters" if has_centroids else "before", going=going)
        self.cut.keep.setEnabled(name in model.sizes)
        self.own.setEnabled(name in model.sizes)
        self.own.setChecked(model.index in model.cuts.own)
        self.headline.say(self._headline())
        self.figures.setText(self._figures())
        self.detail.setText(self._caption())
        set_tip(self.detail, self.detail.text())

    @property
    def _merges_clusters(self) -> bool:
        return bool(self.model.network and self.model.network.rule == "centroids")

    def _headline(self) -> str:
        model = self.model
        text = f"{model.work_left:.0%} of the work"
        if model.just_merged:
            text = f"Merged: {text}"
        if model.run.data is None:
            return text
        measure, before = model.original_quality
        after = "…"
        if found := model.quality:
            percent, is_estimate = found
            after = f"≈ {percent:.1f}%" if is_estimate else f"{percent:.1f}%"
        start = f"{before:.1f}% → " if measure == "accuracy" else ""
        return f"{text}     {measure} {start}{after}"

    def _figures(self) -> str:
        model = self.model
        first = model.original
        cost = model.cost
        left = model.sizes
        parts = [
            f"filters {sum(first.sizes.values()):,} → {sum(left.values()):,}",
            f"parameters {short(first.parameters)} → {short(cost.parameters)}",
            f"multiply-adds {short(first.multiply_adds)} → {short(cost.multiply_adds)}",
        ]
        if model.result and (times := model.result.latencies):
            parts.append(f"time {1000 * times[0]:.2g} → {1000 * times[1]:.2g} ms")
        return " · ".join(parts)

    def _caption(self) -> str:
        model = self.model
        view = model.layer.view.value
        if not (view and model.graph):
            return ""
        shown = f"{view.caption[0].upper()}{view.caption[1:]}."
        if reason := model.graph.structure.reasons.get(model.layer_name):
            return f"{shown} Left whole, because {reason}."
        if model.layer.count == model.layer.units:
            return shown
        if self._merges_clusters:
            return f"{shown} Each framed cluster becomes its mean."
        if model.survivors is None:
            return f"{shown} Working out which to keep…"
        return f"{shown} Struck ones go, and the rest make up for them."
