"""What the views that merge have in common, whatever the kind of network."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QBoxLayout, QComboBox, QPushButton, QStackedWidget, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.merging import MergingState
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    Item,
    Line,
    button,
    column,
    discard,
    on_change,
    quietly,
    row,
    show_if,
)
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import Dendrogram
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.pages import Page, Popover
from fieldlab_app.widgets.sliders import CutControl
from fieldlab_app.workspaces.base import DocumentWorkspace

Actions = dict[str, Callable[[], None]]
ROOMY_WIDTH = 700


class MergingWorkspace(DocumentWorkspace):
    """A view with a headline, a Merge button, and τ sliders that the grid answers at once."""

    def __init__(
        self, model: MergingState[Any], verb: str, merge_tip: str, restarts: Actions | None = None
    ) -> None:
        super().__init__(model, verb, restarts)
        self._merging = model
        self.headline = Headline()
        self.detail = Line("muted")
        self.merge = button("merge", "Merge", merge_tip, model.merge, "primary")

    def move_cut(self, layer: LayerModel, cut: Cut) -> None:
        """Move a cut and repaint the grid at once. The plots follow on the next frame."""
        self._merging.move(layer, cut)
        self.show_cut(layer).repaint()
        self._merging.want_preview()  # only now, or it would compete with the repaint

    def show_cut(self, layer: LayerModel) -> QWidget:
        """Bring the layer's slider and picture up to date, and return the picture."""
        raise NotImplementedError


class LayerWorkspace(MergingWorkspace):
    """A view of one layer at a time: its grid, its τ, its dendrogram, and a goal to merge to.

    A subclass calls `build`, lays the parts out, and draws the grid in `show_filters`.
    """

    def build(
        self, views: Mapping[str, tuple[str, str]], merge_form: Form, budget_form: Form
    ) -> None:
        """Make the shared parts. `views` holds a title and a tooltip for each view's name."""
        model = self._merging
        self.merge_form = merge_form
        self.merge_form.edited.connect(lambda settings: setattr(model, "merging", settings))
        self.budget_form = budget_form
        self.budget_form.edited.connect(lambda budget: setattr(model, "budget", budget))
        self._view_names = list(views)
        titles = {name: title for name, (title, _) in views.items()}
        tip = "\n".join(f"{title}: {about}" for title, about in views.values())
        self.views = combo("view", "View", tip, titles, lambda name: setattr(model, "view", name))
        self.views.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.pictures = QStackedWidget()
        self.build_pictures()
        self.cut = CutControl(lambda cut: self.move_cut(model.layer, cut), self.pair_stepper())
        tip = "Merge to the smallest network that meets the goal below."
        self.within = button("smallest", "Within", tip, model.merge_to_budget)
        self.dendrogram = Dendrogram()
        self.dendrogram.dragged.connect(self.cut.tau.box.setValue)
        tip = "The dendrogram: the order in which filters merge as τ falls."
        self.tree_page = Page("Tree", self.dendrogram, "tree", tip)

    def build_pictures(self) -> None:
        """Make an empty grid for the layer on show, in place of the last one."""
        while old := self.pictures.widget(0):
            self.pictures.removeWidget(old)
            discard(old)
        self.grid = ClusterGrid(self._merging.layer)
        self.pictures.addWidget(self.grid)

    def pair_stepper(self) -> Callable[[int], None] | None:
        """Return what merges or splits one pair, if the view has buttons for that."""
        return None

    def filters_card(
        self, beside: list[Item], above: list[Item], choices: list[QPushButton]
    ) -> Card:
        """Return the main card: the headline, the grid, and τ with the buttons that merge.

        `beside` stands by the headline, `above` over the grid, and `choices` in the Choose menu.
        """
        tip = "Let a rule choose τ, or give the number of filters to keep."
        menu = column(self.cut.keeping, *choices, self.within, self.budget_form, margin=10)
        self.choose = Popover("choose", "Choose", tip, menu, self)
        for choice in (*choices, self.within):
            choice.clicked.connect(self.choose.close_menu)
        self._actions = row(self.choose.button, self.merge)
        controls = row((self.cut, 1), column(None, self._actions), spacing=12)
        head: list[Item] = [(self.headline, 1), *beside, self.views]
        self.hero = Card("filters", head, *above, (self.pictures, 1), self.column_key, controls)
        return self.hero

    @property
    def main_picture(self) -> QWidget:
        return self.pictures

    def show_filters(self) -> None:
        """Bring the grid and the words around it up to date."""
        raise NotImplementedError

    @property
    def is_roomy(self) -> bool:
        return self.hero.width() > theme.px(ROOMY_WIDTH)

    def show_cut(self, layer: LayerModel) -> QWidget:
        if layer is not self.grid.layer:
            self.build_pictures()
        self.cut.show_cut(layer.tau, layer.count, max(layer.units, 1))
        self.show_filters()
        return self.pictures

    def refresh(self) -> None:
        super().refresh()
        model = self._merging
        layer = model.layer
        self.merge_form.show_settings(model.merging)
        self.budget_form.show_settings(model.budget)
        quietly(self.views, self.views.setCurrentIndex, self._view_names.index(model.view))
        self._stack_controls(not self.is_roomy)
        self.show_cut(layer)
        if self.dendrogram.isVisibleTo(self):
            self.dendrogram.refresh(layer)
        self.choose.refresh()
        show_if(self.budget_form, not self.within.isHidden())
        budget = model.budget
        by_loss = budget.goal == "within"
        self.within.setText(
            f"Merge all that costs under {budget.within:g}%"
            if by_loss
            else f"Merge to {budget.flops:.0%} of the work"
        )
        self.within.setEnabled(model.data is not None or not by_loss)
        self.merge.setEnabled(model.merges_something)

    @on_change
    def _stack_controls(self, narrow: bool) -> None:
        """Put the buttons one above the other where the slider would otherwise be too short."""
        way = QBoxLayout.Direction
        self._actions.setDirection(way.TopToBottom if narrow else way.LeftToRight)
