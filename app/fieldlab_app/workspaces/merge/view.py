"""Merge: watch filters form, drag τ, and see the duplicates fuse."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QBoxLayout, QStackedWidget, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.data.dataset import Dataset
from fieldlab.figures.mosaic import is_colour
from fieldlab.merging.preview import Preview
from fieldlab.nn.yardsticks import Yardsticks
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    box,
    button,
    discard,
    on_change,
    quietly,
    row,
    set_tip,
    tabs,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import Dendrogram
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.matrix import SimilarityMatrix
from fieldlab_app.widgets.mechanism import Mechanism
from fieldlab_app.widgets.sliders import CutControl
from fieldlab_app.widgets.strips import Strips
from fieldlab_app.workspaces.base import heading, reconstruction_strips
from fieldlab_app.workspaces.cutting import (
    CuttingWorkspace,
    change_in_words,
    error_in_digits,
    merge_in_words,
)
from fieldlab_app.workspaces.merge.faithfulness import Faithfulness
from fieldlab_app.workspaces.merge.tau_curve import ErrorAgainstTau

VIEWS = {
    "clusters": "Each cluster's centroid, with its members beside it.",
    "before": "Every filter at full size, framed by cluster.",
    "after": "The filters that this τ would leave.",
    "similarity": "How alike every pair of filters is.",
}


class MergeWorkspace(CuttingWorkspace):
    def __init__(self, model: MergeModel) -> None:
        super().__init__(
            model,
            "Replace each cluster by its centroid, and retrain (M).",
            {"Train this network further": model.carry_on},
        )
        self.model = model
        self.form = Form(
            model.settings, ["model", "hidden", "iterations", "optimizer", "seed"], advanced=True
        )
        self.form.edited.connect(model.change_settings)
        self.merge_form = Form(
            model.merging,
            ["measure", "outgoing", "iterations", "objective"],
            advanced=True,
            without=["rule"],
            prefix="merging_",
        )
        self.merge_form.edited.connect(lambda settings: setattr(model, "merging", settings))
        self.budget_form = Form(model.budget, ["within"])
        self.budget_form.edited.connect(lambda budget: setattr(model, "budget", budget))
        self.faithfulness = Faithfulness(model)
        edges = button(
            "edges",
            "Find edge detectors",
            "Train on whitened patches of photographs, with the textbook's settings.",
            model.find_edges,
        )

        self.views = tabs(
            "view",
            "View",
            [name.capitalize() for name in VIEWS],
            lambda i: setattr(model, "view", list(VIEWS)[i]),
            list(VIEWS.values()),
        )
        self.which = combo(
            "filters_of",
            "Which filters",
            "An encoder filter is what a unit looks for; a decoder filter is what it draws.",
            {},
            self._choose_filters,
        )
        self.which.setMinimumContentsLength(7)
        self.scale = ColourBar()
        self._pictures = QStackedWidget()
        set_tip(
            self.scale,
            "Each filter is scaled to its own largest weight; a faint one stays faint, and a "
            "dead one is crossed out.",
        )
        self._build_views()
        self.cut = CutControl(lambda cut: self.move_cut(model.layer, cut), self.step_pair)
        self.auto = button(
            "auto", "Auto", "Let Algorithm 2 choose τ, then merge and retrain.", model.auto
        )
        tip = "Merge to the fewest filters whose training error stays within this rise."
        self.within = button("smallest", "Within", tip, model.merge_to_budget)
        self.explained = Headline("muted")
        self.explained.setObjectName("yardsticks")
        actions = box(row(self.auto, self.within, self.merge, spacing=4))
        self._controls = row((self.cut, 1), actions, spacing=4)
        self.hero = Card(
            "filters",
            [(self.headline, 1)],
            self.explained,
            row(self.views, self.which, (self.detail, 1), self.scale, spacing=8),
            (self._pictures, 1),
            self.column_key,
            self._controls,
        )

        below = self.training_row(
            "Training",
            "Error and sparsity will appear here as a network trains.",
            Strips(),
            "Train a network of this size from scratch, for as many iterations, onto these curves.",
            model.rival,
        )
        self.dendrogram = Dendrogram()
        self.tau_curve = ErrorAgainstTau()
        for plot in (self.dendrogram, self.tau_curve):
            plot.dragged.connect(self.cut.tau.box.setValue)
        self.inspector = Inspector(model)
        self.pages = self.inspector, self.sketch, Mechanism(model)
        closer = self.closer_look(dict(zip(("Filter", "Draw", "Inside"), self.pages, strict=True)))
        self._tree_card = Card("tree", "Dendrogram", (self.dendrogram, 1))
        self.lay_out(
            [
                heading("Autoencoder"),
                self.faithfulness,
                self.form,
                edges,
                heading("Merging"),
                self.budget_form,
                self.merge_form,
            ],
            [(self.hero, 71), (below, 29)],
            [
                (self._tree_card, 26),
                (Card("trade", "What each τ costs", (self.tau_curve, 1)), 30),
                (closer, 44),
            ],
        )

    def _build_views(self) -> None:
        while old := self._pictures.widget(0):
            self._pictures.removeWidget(old)
            discard(old)
        self.grid = ClusterGrid(self.model.layer)
        self.matrix = SimilarityMatrix(self.model.layer)
        for page in (self.grid, self.matrix):
            self._pictures.addWidget(page)

    def _choose_filters(self, choice: str) -> None:
        model = self.model
        (index, side) = choice.split(maxsplit=1)
        if index == "stored":
            model.show_stored_layer(side)
            return
        model.index = int(index)
        model.poll()
        model.layer.decoder = side == "decoder"

    def show_cut(self, layer: LayerModel) -> QWidget:
        self.cut.refresh(layer)
        self._refresh_picture()
        return self._pictures

    def step_pair(self, direction: int) -> None:
        layer = self.model.layer
        count = layer.count + direction
        if layer.group and 1 <= count <= layer.units:
            self.move_cut(layer, Cut(keep=count))
            self.grid.animate_join(max(count, count - direction), forwards=direction < 0)

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        layer = self.model.layer
        run = self.model.shown
        if layer is not self.grid.layer:
            self._build_views()
        self.form.show_settings(model.settings)
        self.merge_form.show_settings(model.merging)
        self.cut.refresh(layer)
        self._refresh_choices()
        self._refresh_picture()
        self._show_details(run, layer.group, model.settings.decay)
        self._show_test_images(model.preview, model.data, run.network.reconstructs, bool(run.data))
        self._turn_to_selection(layer.selection)
        self.share_room(self._tree_card, bool(layer.selection) or model.closer > 0)
        self.faithfulness.refresh()
        self.budget_form.show_settings(model.budget)
        self.within.setText(f"Within {model.budget.within:g}%")
        self.within.setEnabled(model.data is not None)
        self._show_yardsticks(model.preview, model.yardsticks, _against_rival(run))
        self.dendrogram.refresh(layer)
        self.tau_curve.refresh(model)
        self.refresh_curves()
        self.pages[self.closer_tabs.currentIndex()].refresh()
        self.merge.setEnabled(model.merges_something)
        self.auto.setEnabled(model.data is not None)
        self.rival.setEnabled(model.run.method.can_carry_on and model.data is not None)
        self.transport.menu.actions()[-1].setEnabled(model.run.method.can_carry_on)

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...]) -> None:
        if len(selection) == 2 or (selection and self.drawing):  # Inside follows one unit itself
            self.closer_tabs.setCurrentIndex(0)

    @on_change
    def _show_yardsticks(
        self, preview: Preview | None, yardsticks: Yardsticks | None, rival: str
    ) -> None:
        text = rival
        if not rival and preview and yardsticks and preview.network.reconstructs:
            size = min(*preview.network.sizes, preview.network.inputs)
            pca = yardsticks.pca_error(size)
            text = (
                f"Explains {yardsticks.explained(preview.error):.0%} of the variance · "
                f"PCA of {size}: {yardsticks.explained(pca):.0%}, error {error_in_digits(pca)} · "
                f"the mean image: error {error_in_digits(yardsticks.errors[0])}"
            )
        self.explained.setText(text)

    @on_change
    def _offer_layers(self, depth: int, reconstructs: bool, stored: list[str]) -> None:
        with QSignalBlocker(self.which):
            self.which.clear()
            for name in stored:
                self.which.addItem(name, f"stored {name}")
            for index in range(0 if stored else depth):
                number = f" {index + 1}" if depth > 1 else ""
                for side in ("encoder", "decoder") if reconstructs else ("filters",):
                    self.which.addItem(side.capitalize() + number, f"{index} {side}")

    @on_change
    def _show_scale(self, on_matrix: bool, shape: tuple[int, ...], roomy: bool) -> None:
        self.scale.set_ends(*(("−1", "+1") if on_matrix else ("−max", "+max")))
        self.scale.setVisible(roomy and (on_matrix or not is_colour(shape)))

    @on_change
    def _stack_controls(self, narrow: bool) -> None:
        """The slider needs its length."""
        way = QBoxLayout.Direction
        self._controls.setDirection(way.TopToBottom if narrow else way.LeftToRight)
        self._controls.setStretch(0, not narrow)

    def _refresh_choices(self) -> None:
        model = self.model
        network = model.shown.network
        run = model.shown
        alone = run.settings.layer if run.stored else None
        stored = [layer.name for layer in run.stored.layers] if run.stored and alone else []
        self._offer_layers(network.depth, network.reconstructs, stored)
        sides = 2 if network.reconstructs else 1
        place = sides * model.index + (model.layer.decoder and sides == 2)
        quietly(self.which, self.which.setCurrentIndex, stored.index(alone) if alone else place)
        quietly(self.views, self.views.setCurrentIndex, list(VIEWS).index(model.view))

    def _refresh_picture(self) -> None:
        model = self.model
        on_matrix = self.model.view == "similarity"
        self._pictures.setCurrentIndex(on_matrix)
        roomy = self.hero.width() > theme.px(560)
        self._stack_controls(not roomy)
        self._show_scale(on_matrix, model.shown.shape, roomy)
        if on_matrix:
            self.matrix.refresh()
        else:
            self.grid.refresh(
                model.view, self.lit(model.layer), model.picked.drop if model.picked else ()
            )
        layer = model.layer
        preview = model.preview
        picked = model.picked
        units = model.shown.network.sizes[layer.index]
        count = f"{units} filter{'s' * (units > 1)}"
        if layer.count < units:
            count += f" → {layer.count}"
        if picked:
            count = (
                f"Without filter {picked.drop[0] + 1}:"
                if picked.drop
                else f"{picked.join[0] + 1} and {picked.join[1] + 1} merged:"
            )
        figures = change_in_words(preview) if preview else ""
        done = model.just_merged
        self.headline.setText(merge_in_words(model.shown) if done else f"{count}     {figures}")

    @on_change
    def _show_details(
        self, run: AnyRun, group: FilterGroup | None, asked_decay: float | None
    ) -> None:
        scores = run.stages[-1].scores
        dead = int(group.dead.sum()) if group else 0
        details = [f"{dead} dead"] if dead else []
        if run.method.can_carry_on and run.settings.decay != asked_decay:
            details.append(f"α = {run.settings.alpha:g}")
        if scores and scores.test_error is not None and not run.network.classifies:
            details.append(f"whole test set {error_in_digits(scores.test_error)}")
        self.detail.setText(" · ".join(details))
        set_tip(self.detail, self.detail.text())

    @on_change
    def _show_test_images(
        self, preview: Preview | None, loaded: Dataset | None, reconstructs: bool, has_data: bool
    ) -> None:
        data = preview.analysis.data if preview else None
        if data:
            kind = "test" if len(data.test) else "training"
            set_tip(
                self.headline,
                f"A preview is on {len(data.probe):,} {kind} images, before any retraining, and a "
                "finished merge on all of them. Error is summed over an image's pixels.",
            )
        if preview and data and reconstructs:
            self.reconstructions.show_strips(
                reconstruction_strips(
                    data, {"rebuilt": preview.analysis.outputs, "after the merge": preview.outputs}
                )
            )
        elif not (loaded and reconstructs):
            self.reconstructions.show_strips([])
        self.reconstructions.say(
            "An autoencoder's reconstructions will appear here."
            if has_data
            else "Open these weights with their data to see the error of a merge."
        )


def _against_rival(run: AnyRun) -> str:
    """A finished rival is a better yardstick than PCA."""
    if not (run.rival and run.rival.scores):
        return ""
    stages = {"this network": run.stages[-1], "the rival": run.rival}
    if run.as_printed:
        stages["the paper's merge"] = run.as_printed[-1]
    errors = [
        f"{name} {error_in_digits(stage.scores.test_error)}"
        for name, stage in stages.items()
        if stage.scores and stage.scores.test_error is not None
    ]
    return f"On the whole test set: {' · '.join(errors)}" if errors else ""
