"""What the views that merge have in common, whatever the kind of network."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QBoxLayout, QStackedWidget, QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.merging import MergingState
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    Item,
    Line,
    box,
    button,
    discard,
    on_change,
    quietly,
    row,
    tabs,
)
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import Dendrogram
from fieldlab_app.widgets.cluster_grid import ClusterGrid
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.sliders import CutControl
from fieldlab_app.workspaces.base import DocumentWorkspace

Actions = dict[str, Callable[[], None]]
ROOMY_WIDTH = 560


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
        self.views = tabs(
            "view",
            "View",
            [title for title, _ in views.values()],
            lambda index: setattr(model, "view", self._view_names[index]),
            [tip for _, tip in views.values()],
        )
        self.pictures = QStackedWidget()
        self.build_pictures()
        self.cut = CutControl(lambda cut: self.move_cut(model.layer, cut), self.pair_stepper())
        tip = "Merge to the smallest network that meets the goal in the settings."
        self.within = button("smallest", "Within", tip, model.merge_to_budget)
        self.dendrogram = Dendrogram()
        self.dendrogram.dragged.connect(self.cut.tau.box.setValue)
        self.tree_card = Card("tree", "Dendrogram", (self.dendrogram, 1))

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

    def filters_card(self, above: list[Item], below: list[Item], action: QWidget) -> Card:
        """Return the main card: the headline, the grid, and τ with the buttons that merge."""
        actions = box(row(action, self.within, self.merge, spacing=4))
        self._controls = row((self.cut, 1), actions, spacing=4)
        middle = [*above, (self.pictures, 1), *below, self.column_key]
        self.hero = Card("filters", [(self.headline, 1)], *middle, self._controls)
        return self.hero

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
        self.dendrogram.refresh(layer)
        self.share_room(self.tree_card, bool(layer.selection) or model.closer > 0)
        budget = model.budget
        by_loss = budget.goal == "within"
        self.within.setText(f"Within {budget.within:g}%" if by_loss else f"To {budget.flops:.0%}")
        self.within.setEnabled(model.data is not None or not by_loss)
        self.merge.setEnabled(model.merges_something)

    @on_change
    def _stack_controls(self, narrow: bool) -> None:
        """Put the buttons under the slider where it would otherwise be too short."""
        way = QBoxLayout.Direction
        self._controls.setDirection(way.TopToBottom if narrow else way.LeftToRight)
        self._controls.setStretch(0, not narrow)
