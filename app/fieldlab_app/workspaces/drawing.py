"""The drawing pad of Merge and Classify, whose image lights up the filters."""

from fieldlab.core.arrays import Floats
from fieldlab_app.state.dense import DenseState
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.widgets.basics import on_change
from fieldlab_app.widgets.sketch import SketchPanel, activations_of

DRAWING = "Draw"  # the title of the pad's page


class DrawingPanel(SketchPanel):
    def __init__(self, state: DenseState) -> None:
        super().__init__(state)
        self._state = state

    @property
    def is_open(self) -> bool:
        return self._state.closer == DRAWING

    def lit(self, layer: LayerModel) -> Floats | None:
        """Return the layer's activations for the image on the pad, while the pad is on show."""
        drawn = self._state.sketch if self.is_open else None
        return self._lit(drawn, tuple(x.pictures for x in self._state.layers)).get(layer.index)

    @on_change
    def _lit(self, drawn: Floats | None, pictures: object) -> dict[int, Floats | None]:
        layers = [] if drawn is None else self._state.layers
        return {layer.index: activations_of(self._state, layer) for layer in layers}
