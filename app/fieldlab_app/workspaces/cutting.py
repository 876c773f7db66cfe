"""What Merge and Classify share: τ sliders that the grid answers at once, and a drawing pad."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats
from fieldlab.merging.preview import Preview
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.widgets.basics import Headline, Line, button, on_change
from fieldlab_app.widgets.sketch import SketchPanel, activations_of
from fieldlab_app.workspaces.base import DocumentWorkspace

DRAWING = 1  # the pad's place among the closer looks


def error_in_digits(error: float) -> str:
    """A table's errors are far smaller than an image's."""
    return f"{error:.2f}" if error >= 1 else f"{error:.4f}"


def change_in_words(preview: Preview) -> str:
    data = preview.analysis.data
    labelled = bool(data and data.classes)
    after = preview.error if preview.merges_something else None
    return _change(preview.analysis.error or 0.0, after, preview.network, labelled)


def merge_in_words(run: AnyRun) -> str:
    """What the last merge did, on the whole test set."""
    earlier, last = run.stages[-2:]
    sizes = ["-".join(map(str, stage.network.sizes)) for stage in (earlier, last)]
    done = f"Merged {sizes[0]} → {sizes[1]}"
    if not (last.scores and earlier.scores):
        return f"{done}     retraining…" if run.activity else done
    before, after = (
        scores.train_error if scores.test_error is None else scores.test_error
        for scores in (earlier.scores, last.scores)
    )
    labelled = bool(run.preparation is None or run.preparation.classes)
    return f"{done}     {_change(before, after, last.network, labelled)}"


def _change(before: float, after: float | None, network: Network, labelled: bool) -> str:
    """With nothing merged there is no `after`, and one figure says it all."""
    errors = [before] if after is None else [before, after]
    if network.classifies:
        shares = " → ".join(f"{1 - error:.1%}" for error in errors)
        return f"{'accuracy' if labelled else 'same answers'} {shares}"
    words = f"error {' → '.join(map(error_in_digits, errors))}"
    if after is None or before <= 1e-6:
        return words
    return f"{words} ({(after - before) / before:+z.1%})"


class CuttingWorkspace(DocumentWorkspace):
    def __init__(
        self,
        model: Mergeable,
        merge_tip: str,
        more_restarts: dict[str, Callable[[], None]] | None = None,
    ) -> None:
        super().__init__(model, "Train", more_restarts)
        self._mergeable = model
        self.headline = Headline()
        self.detail = Line("muted")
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
        drawn = model.sketch if self.drawing else None
        return self._lit(drawn, tuple(x.pictures for x in model.layers)).get(layer.index)

    @on_change
    def _lit(self, drawn: Floats | None, pictures: object) -> dict[int, Floats | None]:
        model = self._mergeable
        layers = [] if drawn is None else model.layers
        return {layer.index: activations_of(model, layer) for layer in layers}

    def move_cut(self, layer: LayerModel, cut: Cut) -> None:
        """The grid answers at once; the plots follow on the next frame."""
        self._mergeable.move(layer, cut)
        self.show_cut(layer).repaint()
        self._mergeable.want_preview()  # only now, or it would compete with the repaint

    def show_cut(self, layer: LayerModel) -> QWidget:
        """Bring the layer's slider and picture up to date, and give the picture."""
        raise NotImplementedError
