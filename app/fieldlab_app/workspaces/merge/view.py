"""Merge: watch filters form, drag τ, and see the duplicates fuse."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats
from fieldlab.core.text import counted
from fieldlab.figures.mosaic import is_colour
from fieldlab.mergeable.interface import CurvePoint
from fieldlab.nn.yardsticks import Yardsticks
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.layer import Moment
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.previewing import PreviewedMerge, error_of
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    column,
    described,
    is_barred,
    label,
    on_change,
    quietly,
    set_tip,
    show_if,
)
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.charts import TrainingCurves
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.inspector import Inspector
from fieldlab_app.widgets.matrix import SimilarityMatrix
from fieldlab_app.widgets.mechanism import Mechanism
from fieldlab_app.widgets.pages import Page
from fieldlab_app.widgets.strips import SideBySide
from fieldlab_app.workspaces.base import heading, reconstruction_strips
from fieldlab_app.workspaces.drawing import DRAWING, DrawingPanel
from fieldlab_app.workspaces.headlines import (
    ERROR_TIP,
    error_in_digits,
    merge_in_words,
    preview_in_words,
    training_in_words,
)
from fieldlab_app.workspaces.merge.faithfulness import Faithfulness
from fieldlab_app.workspaces.merge.tau_curve import ErrorAgainstTau
from fieldlab_app.workspaces.merging import LayerWorkspace

PREMISE = "Each tile is a filter, the pattern that one unit looks for. Twins can merge into one."
VIEWS = {
    "clusters": ("Clusters", "each merged filter, with its members beside it."),
    "before": ("Before", "every filter, in a plain grid."),
    "after": ("After", "the filters that this τ would leave."),
    "similarity": ("Similarity", "how alike every pair of filters is."),
    "ideal": ("Ideal pictures", "the sample that would excite each filter most."),
}


class MergeWorkspace(LayerWorkspace):
    def __init__(self, model: MergeModel) -> None:
        super().__init__(
            model,
            "Train",
            "Replace each cluster by its merged filter, and retrain (M).",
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
            "Example: edge detectors",
            "Open a network that was trained on whitened patches of the bundled photographs.",
            model.show_edge_detectors,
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
            "Light counts for a filter where its weights are positive, and against it where they "
            "are negative. A faint filter stays faint, and a dead one is crossed out.",
        )
        tip = "The paper's Algorithm 2 raises τ while that still helps, then merges and retrains."
        self.auto = button("auto", "Choose τ automatically, and merge", tip, model.auto)
        set_tip(self.headline, ERROR_TIP)
        self.premise = label(PREMISE, "muted", wrap=True)
        hero = self.filters_card([self.scale, self.which], [self.premise], [self.auto])

        self.curves = TrainingCurves("The error will appear here as a network trains.")
        tip = "Train a network of this size from scratch, for as many steps, onto the same curves."
        self.rival = button("rival", "Add a rival from scratch", tip, model.rival, symbol="plus")
        self.verdict = label(look="muted", wrap=True)
        self.reconstructions = SideBySide()
        self.tau_curve = ErrorAgainstTau()
        self.tau_curve.dragged.connect(self.cut.tau.box.setValue)
        self.explained = described(label(look="muted", wrap=True), "yardsticks", "Yardsticks")
        self.inspector = Inspector(model)
        self.mechanism = Mechanism(model)
        closer = self.closer_look(
            Page("Rebuilt", self.reconstructions, "reconstructions", "Test samples, rebuilt."),
            Page("Filter", self.inspector, "closer_look", "One filter, or two side by side."),
            Page(DRAWING, self.sketch, "closer_look", "Draw, and see which filters answer."),
            Page("Inside", self.mechanism, "closer_look", "A picture's way through one filter."),
        )
        training = box(column((self.curves, 1), self.verdict, self.rival))
        cost = box(column((self.tau_curve, 1), self.explained))
        plots = self.plots(
            Page(
                "Training",
                training,
                "training",
                "The error, and how alike each filter is to its nearest neighbour, step by step.",
            ),
            self.tree_page,
            Page("Cost", cost, "trade", "The error at each τ."),
        )
        settings: list[Item] = [heading("Autoencoder"), self.faithfulness, self.form, edges]
        settings += [heading("Merging"), self.merge_form]
        self.lay_out(settings, [hero], [(closer, 60), (plots, 40)])

    def build_pictures(self) -> None:
        super().build_pictures()
        self.matrix = SimilarityMatrix(self.model.layer)
        self.pictures.addWidget(self.matrix)

    def paste_image(self) -> None:
        self.closer.turn(DRAWING)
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
            self.grid.dwell_on_join(max(count, count - direction))

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        layer = self.model.layer
        run = self.model.shown
        self.form.show_settings(model.settings)
        self._refresh_choices()
        self._turn_to_selection(layer.selection)
        is_taught = theme.presenting or is_barred(self.settings_panel)  # by a teacher or a lesson
        show_if(self.premise, not is_taught)
        self.faithfulness.refresh()
        preview = model.drawn_preview
        self._show_costs(model.curve, preview.error_before if preview else None)
        self._refresh_pages(run)
        show_if(self.rival, bool(run.stages[-1].merged) or not self.settings_panel.isHidden())
        self.auto.setEnabled(model.data is not None)
        self.rival.setEnabled(model.run.method.can_carry_on and model.data is not None)
        self.transport.menu.actions()[-1].setEnabled(model.run.method.can_carry_on)

    def _refresh_pages(self, run: AnyRun) -> None:
        """Bring the two pages that can be seen up to date."""
        model = self.model
        page = self.closer.page.widget
        if isinstance(page, Inspector | DrawingPanel | Mechanism):
            page.refresh()
        else:
            preview = None if model.scrubbed else model.drawn_preview
            self._show_test_images(model.layer.moment, preview, bool(run.data))
        if self.plot.shows("Training"):
            self.refresh_curves()
            self.verdict.setText(_against_rival(run))
            show_if(self.verdict, bool(self.verdict.text()))
        if self.plot.shows("Cost"):
            self.tau_curve.refresh(model)
            self._show_yardsticks(model.preview, model.yardsticks)

    @on_change
    def _turn_to_selection(self, selection: tuple[int, ...]) -> None:
        follows_one = len(selection) == 1 and self.closer.shows("Inside")
        if selection and not follows_one:
            self.closer.turn("Filter")

    @on_change
    def _show_costs(self, curve: list[CurvePoint], before: float | None) -> None:
        errors = {point.tau: error_of(point.quality) for point in curve}
        track = self.cut.tau.track
        track.show()
        if before is not None and self.model.shown.network.classifies:
            costs = {tau: 100 * (error - before) for tau, error in errors.items()}
            track.show_costs(costs, lambda cost: f"{cost:.0f} points lost")
        elif before and before > 1e-6:
            costs = {tau: error / before - 1 for tau, error in errors.items()}
            track.show_costs(costs, lambda cost: f"{cost:.0%} worse")
        else:
            track.show_costs(errors, lambda cost: f"an error of {error_in_digits(cost)}")

    @on_change
    def _show_yardsticks(
        self, preview: PreviewedMerge | None, yardsticks: Yardsticks | None
    ) -> None:
        text = ""
        if preview and yardsticks and preview.network.reconstructs:
            size = min(*preview.network.sizes, preview.network.inputs)
            pca = yardsticks.pca_error(size)
            text = (
                f"This explains {yardsticks.explained(preview.error):.0%} of how the samples vary. "
                f"PCA of the same size explains {yardsticks.explained(pca):.0%}."
            )
            mean = error_in_digits(yardsticks.errors[0])
            set_tip(
                self.explained, f"PCA's error is {error_in_digits(pca)}, and the mean's {mean}."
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
        self.scale.set_ends(*(("−1", "+1", "alike") if on_matrix else ("−", "+", "weight")))
        self.scale.setVisible(
            roomy and not theme.presenting and (on_matrix or not is_colour(shape))
        )

    def _refresh_choices(self) -> None:
        model = self.model
        network = model.shown.network
        run = model.shown
        alone = run.settings.layer if run.stored else None
        stored = [layer.name for layer in run.stored.layers] if run.stored and alone else []
        self._offer_layers(network.depth, network.reconstructs, stored)
        sides = 2 if network.reconstructs else 1
        place = sides * model.index + (model.layer.decoder and sides == 2)
        has_choice = network.depth > 1 or bool(stored) or model.layer.decoder
        show_if(self.which, has_choice or not self.settings_panel.isHidden())
        quietly(self.which, self.which.setCurrentIndex, stored.index(alone) if alone else place)

    def show_filters(self) -> None:
        model = self.model
        on_matrix = model.view == "similarity" and model.layer.group is not None
        self.pictures.setCurrentIndex(on_matrix)
        self._show_scale(on_matrix, model.shown.shape, self.is_roomy and not model.ideal_pictures)
        if on_matrix:
            self.matrix.refresh()
        else:
            silenced = model.picked.drop if model.picked else ()
            lit = self.sketch.lit(model.layer)
            self.grid.refresh(model.view, lit, silenced, pictures=model.ideal_pictures)
        self.headline.say(*self._headline())

    def _headline(self) -> tuple[str, str]:
        model = self.model
        run = model.drawn
        if model.just_merged:
            return merge_in_words(run)
        units = run.network.sizes[model.layer.index]
        title = counted(units, "filter")
        if model.layer.count < units:
            title += f" → {model.layer.count}"
        if picked := model.picked:
            numbers = " and ".join(str(unit + 1) for unit in picked.drop or picked.join)
            title = f"Without filter {numbers}" if picked.drop else f"With {numbers} merged"
        preview = model.drawn_preview
        if preview and not model.scrubbed:
            return title, preview_in_words(preview)
        # Until its preview comes, a finished run has no sentence, rather than one that changes.
        is_unfinished = model.scrubbed or model.job or not run.stages[-1].scores
        is_cut = bool(picked) or model.layer.count < units
        return title, training_in_words(run, units if is_cut else None) if is_unfinished else ""

    @on_change
    def _show_test_images(
        self, moment: Moment | None, preview: PreviewedMerge | None, has_data: bool
    ) -> None:
        data = self.model.data
        strips = []
        if data and moment and moment.rebuilt is not None:
            outputs: dict[str, Floats | None] = {
                counted(len(moment.pictures.filters), "filter"): moment.rebuilt
            }
            if preview and preview.merges_something:
                left = preview.network.sizes[self.model.layer.index]
                outputs[counted(left, "filter")] = preview.after.outputs
            strips = reconstruction_strips(data, outputs)
        self.reconstructions.show_strips(strips)
        self.reconstructions.say(
            "What an autoencoder rebuilds will appear here."
            if has_data
            else "Open these weights with their data to see the error of a merge."
        )


def _against_rival(run: AnyRun) -> str:
    """Return how a finished rival compares with the network, or else no text."""
    fair = run.as_printed[-1] if run.as_printed else run.stages[-1]
    ours = fair.scores.test_error if fair.scores else None
    theirs = run.rival.scores.test_error if run.rival and run.rival.scores else None
    if not (ours and theirs):
        return ""
    other = "the paper's merge" if run.as_printed else "this network"
    verdict = "worse" if theirs > ours else "better"
    return f"The rival is {abs(theirs / ours - 1):.1%} {verdict} than {other}."
