"""The plot of the error that each τ would give."""

from fieldlab.clustering.dendrogram import Tree
from fieldlab.figures.curves import tau_chart
from fieldlab.mergeable.interface import CurvePoint
from fieldlab.runs.run import ScanPoint
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.previewing import error_of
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
        tree = layer.group.tree if layer.group else None
        classifies = model.shown.network.classifies
        self._show_curves(tree, model.curve, model.shown.scan, classifies)
        if tree is None:
            return
        scale = 100 if classifies else 1
        dot = (layer.tau, scale * preview.error) if preview and not preview.request.picked else None
        self.set_handle(layer.tau, dot)

    @on_change
    def _show_curves(
        self,
        tree: Tree | None,
        curve: list[CurvePoint],
        scan: tuple[ScanPoint, ...],
        classifies: bool,
    ) -> None:
        if tree is None:
            self.show_series([])
            return
        errors = {point.tau: error_of(point.quality) for point in curve}
        self.show_chart(tau_chart(tree, errors, scan, classifies))
