"""What each τ costs."""

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.runs.run import ScanPoint
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.theme import GREEN, ORANGE, theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.plot import Plot, Series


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
        scale = 100 if model.shown.network.classifies else 1
        self._show_curves(layer.group.tree, model.curve or {}, model.shown.scan, scale)
        dot = (layer.tau, scale * preview.error) if preview and not preview.picked else None
        self.set_handle(layer.tau, dot)

    @on_change
    def _show_curves(
        self, tree: Tree, errors: dict[float, float], scan: tuple[ScanPoint, ...], scale: int
    ) -> None:
        taus = np.linspace(0, 1, 101)
        counts = tree.units - (tree.heights[:, None] > taus).sum(axis=0)
        scanned = {p.tau: scale * p.test_error for p in scan if p.test_error is not None}
        series = [
            Series("error at once", list(errors), [scale * e for e in errors.values()], ORANGE),
            Series("filters left", taus, counts, theme.muted, "dashed", right=True),
            Series("Auto, retrained", list(scanned), list(scanned.values()), GREEN, "marked"),
        ]
        self.set_title("left", "error" if scale == 1 else "mistakes %")
        self.show_series(series, (0, 1.02))
