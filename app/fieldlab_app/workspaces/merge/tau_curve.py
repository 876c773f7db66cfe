"""What each τ costs."""

from fieldlab.clustering.dendrogram import Tree
from fieldlab.figures.curves import tau_chart
from fieldlab.runs.run import ScanPoint
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.plot import Plot


class ErrorAgainstTau(Plot):
    def __init__(self) -> None:
        super().__init__(
            "τ", "error", "The error that each τ would give will appear here.", "filters left", "x"
        )
        described(self, "tau_curve", "Error against τ")

    def refresh(self, model: MergeModel) -> None:
        layer = model.layer
        preview = model.preview
        if layer.group is None:
            return
        classifies = model.shown.network.classifies
        self._show_curves(layer.group.tree, model.curve or {}, model.shown.scan, classifies)
        scale = 100 if classifies else 1
        dot = (layer.tau, scale * preview.error) if preview and not preview.picked else None
        self.set_handle(layer.tau, dot)

    @on_change
    def _show_curves(
        self, tree: Tree, errors: dict[float, float], scan: tuple[ScanPoint, ...], classifies: bool
    ) -> None:
        self.show_chart(tau_chart(tree, errors, scan, classifies))
