"""What Merge and Classify share: τ sliders that the grid answers at once, and a drawing pad."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.preview import Preview
from fieldlab_app.widgets.basics import Line, button
from fieldlab_app.widgets.sketch import SketchPanel, activations_of
from fieldlab_app.workspaces.base import Workspace

DRAWING = 1  # the pad's place among the closer looks


def change_in_words(preview: Preview) -> str:
    before, after = preview.analysis.error or 0.0, preview.error
    if preview.network.classifies:
        labelled = preview.analysis.data and preview.analysis.data.classes
        return f"{'accuracy' if labelled else 'same answers'} {1 - before:.1%} → {1 - after:.1%}"
    change = f" ({(after - before) / before:+z.1%})" if before > 1e-6 else ""
    return f"error {before:.2f} → {after:.2f}{change}"


class CuttingWorkspace(Workspace):
    def __init__(
        self,
        model: Mergeable,
        merge_tip: str,
        more_restarts: dict[str, Callable[[], None]] | None = None,
    ) -> None:
        super().__init__(model, "Train", more_restarts)
        self._mergeable, self._lit = model, dict[int, Floats | None]()
        self.headline, self.detail = Line("headline"), Line("muted")
        self.merge = button("merge", "Merge", merge_tip, model.merge, "primary")
        self.sketch = SketchPanel(model)

    @property
    def drawing(self) -> bool:
        return self.closer_tabs.currentIndex() == DRAWING

    def paste_image(self) -> None:
        self.closer_tabs.setCurrentIndex(DRAWING)
        self.sketch.paste()

    def lit(self, layer: LayerModel) -> Floats | None:
        """The layer's answers to the image on the pad, while that is on show."""
        model = self._mergeable
        if self.changed(f"lit {layer.index}", model.sketch, layer.pictures, self.drawing):
            self._lit[layer.index] = activations_of(model, layer) if self.drawing else None
        return self._lit[layer.index]

    def move_cut(self, layer: LayerModel, cut: Cut) -> None:
        """The grid answers at once; the plots follow on the next frame."""
        self._mergeable.move(layer, cut)
        self.show_cut(layer).repaint()
        self._mergeable.want_preview()  # only now, or it would compete with the repaint

    def show_cut(self, layer: LayerModel) -> QWidget:
        """Bring the layer's slider and picture up to date, and give the picture."""
        raise NotImplementedError
