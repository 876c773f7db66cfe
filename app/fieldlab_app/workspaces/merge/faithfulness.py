"""One plain control for the decay α."""

import math
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from fieldlab_app.state.merge import MergeModel
from fieldlab_app.widgets.basics import column, described, label, on_change, quietly, row
from fieldlab_app.widgets.sliders import Slider

DECAYS = (1e-2, 6e-3, 3e-3, 2e-3, 1e-3, 6e-4, 3e-4, 2e-4, 1e-4, 6e-5, 3e-5)


class Faithfulness(QWidget):
    def __init__(self, model: MergeModel) -> None:
        super().__init__()
        self._model = model
        tip = (
            "Further right, the rebuilt pictures are closer to the data, and the filters noisier. "
            "This sets the decay α for the next training, or for the one under way."
        )
        self.slider = described(Slider(), "faithfulness", "Clean filters or faithful pictures", tip)
        self.slider.setRange(0, len(DECAYS) - 1)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(
            lambda place: model.change_settings(replace(model.settings, decay=DECAYS[place]))
        )
        ends = row(label("clean filters", "muted"), None, label("faithful pictures", "muted"))
        self.setLayout(column(self.slider, ends, spacing=0))

    def refresh(self) -> None:
        self._show(self._model.settings.alpha, self._model.settings.nonnegative)

    @on_change
    def _show(self, decay: float, has_no_decay: bool) -> None:
        self.setVisible(not has_no_decay)
        gaps = [abs(math.log(other / (decay + 1e-12))) for other in DECAYS]
        quietly(self.slider, self.slider.setValue, gaps.index(min(gaps)))
