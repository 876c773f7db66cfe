"""Merge: watch filters form, drag τ, and see the duplicates fuse."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.text import counted
from fieldlab.figures.mosaic import is_colour
from fieldlab.nn.yardsticks import Yardsticks
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.previewing import PreviewedMerge
from fieldlab_app.widgets.basics import (
    Headline,
    button,
    on_change,
    quietly,
    row,
    set_tip,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.matrix import SimilarityMatrix
from fieldlab_app.widgets.mechanism import Mechanism
from fieldlab_app.widgets.strips import Strips
from fieldlab_app.workspaces.base import heading, reconstruction_strips
from fieldlab_app.workspaces.drawing import DRAWING, DrawingPanel
from fieldlab_app.workspaces.headlines import change_in_words, error_in_digits, merge_in_words
from fieldlab_app.workspaces.merge.faithfulness import Faithfulness
from fieldlab_app.workspaces.merge.tau_curve import ErrorAgainstTau
from fieldlab_app.workspaces.merging import LayerWorkspace

VIEWS = {
    "clusters": ("Clusters", "Each cluster's centroid, with its members beside it."),
    "before": ("Before", "Every filter at full size, framed by cluster."),
    "after": ("After", "The filters that this τ would leave."),
    "similarity": ("Similarity", "How alike every pair of filters is."),
}


class MergeWorkspace(LayerWorkspace):
    def __init__(self, model: MergeModel) -> None:
        super().__init__(
            model,
            "Train",
            "Replace each cluster by its centroid, and retrain (M).",
            {"Train this network further": model.carry_on},
        )
        self.model = model
        self.sketch = DrawingPanel(model)
        self.form = Form(
            model.settings, ["model", "hidden", "iterations", "optimizer", "seed"], advanced=True
        )
        self.form.edited.connect(model.change_settings)
        merge_form = Form(
            model.merging,
            ["measure", "outgoing", "iterations", "objective"],
            advanced=True,
            without=["rule"],
            prefix="merging_",
        )
        self.build(VIEWS, merge_form, Form(model.budget, ["within"]))
        self.faithfulness = Faithfulness(model)
        edges = button(
            "edges",
            "Find edge detectors",
            "Train on whitened patches of photographs, with the textbook's settings.",
            model.find_edges,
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
        set_tip(
            self.scale,
            "Each filter is scaled to its own largest weight; a faint one stays faint, and a "
            "dead one is crossed out.",
        )
        self.auto = button(
            "auto", "Auto", "Let Algorithm 2 choose τ, then merge and retrain.", model.auto
        )
        self.explained = Headline("muted")
        self.explained.setObjectName("yardsticks")
        choices = row(self.views, self.which, (self.detail, 1), self.scale, spacing=8)
        hero = self.filters_card([self.explained, choices], [], self.auto)

        below = self.training_row(
            "Training",
            "Error and sparsity will appear here as a network trains.",
            Strips(),
            "Train a network of this size from scratch, for as many iterations, onto these curves.",
            model.rival,
        )
        self.tau_curve = ErrorAgainstTau()
        self.tau_curve.dragged.connect(self.cut.tau.box.setValue)
        self.inspector = Inspector(model)
        self.pages = self.inspector, self.sketch, Mechanism(model)
        closer = self.closer_look(dict(zip(("Filter", "Draw", "Inside"), self.pages, strict=True)))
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
            [(hero, 71), (below, 29)],
            [
                (self.tree_card, 26),
                (Card("trade", "What each τ costs", (self.tau_curve, 1)), 30),
                (closer, 44),
            ],
        )

    def build_pictures(self) -> None:
        super().build_pictures()
        self.matrix = SimilarityMatrix(self.model.layer)
        self.pictures.addWidget(self.matrix)

    def paste_image(self) -> None:
        self.closer_tabs.setCurrentIndex(DRAWING)
        self.sketch.paste()

    def _choose_filters(self, choice: str) -> None:
        model = self.model
        (index, side) = choice.split(maxsplit=1)
        if index == "stored":
            model.show_stored_layer(side)
            return
        model.show_layer(int(index))
        model.layer.decoder = side == "decoder"

    def pair_stepper(self) -> Callable[[int], None]:
        return self.step_pair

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
        self.form.show_settings(model.settings)
        self._refresh_choices()
        self._show_details(run, layer.group, model.settings.decay)
        self._show_test_images(model.preview, run.network.reconstructs, bool(run.data))
        self._turn_to_selection(layer.selection)
        self.faithfulness.refresh()
        self._show_yardsticks(model.preview, model.yardsticks, _against_rival(run))
        self.tau_curve.refresh(model)
        self.refresh_curves()
        self.pages[self.closer_tabs.currentIndex()].refresh()
        self.auto.setEnabled(model.data is not None)
        self.rival.setEnabled(model.run.method.can_carry_on and model.data is not None)
        self.transport.menu.actions()[-1].setEnabled(model.run.method.can_carry_on)

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...]) -> None:
        if len(selection) == 2 or (
            selection and self.sketch.is_open
        ):  # Inside follows one unit itself
            self.closer_tabs.setCurrentIndex(0)

    @on_change
    def _show_yardsticks(
        self, preview: PreviewedMerge | None, yardsticks: Yardsticks | None, rival: str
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

    def show_filters(self) -> None:
        model = self.model
        on_matrix = model.view == "similarity" and model.layer.group is not None
        self.pictures.setCurrentIndex(on_matrix)
        self._show_scale(on_matrix, model.shown.shape, self.is_roomy)
        if on_matrix:
            self.matrix.refresh()
        else:
            self.grid.refresh(
                model.view, self.sketch.lit(model.layer), model.picked.drop if model.picked else ()
            )
        layer = model.layer
        preview = model.preview
        picked = model.picked
        units = model.shown.network.sizes[layer.index]
        count = counted(units, "filter")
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
        self, preview: PreviewedMerge | None, reconstructs: bool, has_data: bool
    ) -> None:
        data = preview.source.data if preview else None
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
                    data,
                    {"rebuilt": preview.before.outputs, "after the merge": preview.after.outputs},
                )
            )
        else:
            self.reconstructions.show_strips([])
        self.reconstructions.say(
            "An autoencoder's reconstructions will appear here."
            if has_data
            else "Open these weights with their data to see the error of a merge."
        )


def _against_rival(run: AnyRun) -> str:
    """Return the errors of the network and of its finished rival, or else no text."""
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
