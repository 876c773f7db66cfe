"""The side pages of Classify: its answers for each class, and the maps of its activations."""

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from fieldlab.core.text import counted
from fieldlab.nn import metrics
from fieldlab_app.state.maps import CodeMap
from fieldlab_app.state.previewing import PreviewedMerge
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Line, column, described, on_change
from fieldlab_app.widgets.charts import MapPlot
from fieldlab_app.widgets.strips import Strip, Strips
from fieldlab_app.workspaces.classify.confusion import ConfusionMatrix

SAMPLE_SIDE = 40
MOST_SAMPLES = 40


class AnswersPage(QWidget):
    """It shows the previewed network's confusion matrix, and the samples in one of its cells."""

    def __init__(self) -> None:
        super().__init__()
        self.matrix = ConfusionMatrix()
        self.caption = Line("muted")
        self.samples = described(Strips("", 0, least_shown=1), "cell_images", "The cell's samples")
        self.samples.setMinimumHeight(theme.px(SAMPLE_SIDE))
        self.setLayout(column((self.matrix, 7), self.caption, (self.samples, 1), spacing=2))

    @on_change
    def refresh(self, preview: PreviewedMerge | None, chosen: tuple[int, int] | None) -> None:
        """Show the `chosen` cell, or else the commonest mistake."""
        data = preview.source.data if preview else None
        if not (preview and data and preview.network.classifies and data.probe.labels is not None):
            self.matrix.show_counts(np.zeros((0, 0), int), (), None)
            self.samples.show_strips([])
            self.caption.clear()
            return
        assert preview.after.outputs is not None
        answers = preview.after.outputs.argmax(axis=1)
        counts = metrics.confusion(answers, data.probe.labels, len(data.classes))
        worst = divmod(int((counts - np.diag(counts.diagonal())).argmax()), len(counts))
        truth, answer = chosen if chosen and max(chosen) < len(counts) else worst
        self.matrix.show_counts(counts, data.classes, (truth, answer))
        rows = data.probe.rows[(data.probe.labels == truth) & (answers == answer)]
        verdict = (
            "got the right answer" if truth == answer else f"taken for “{data.classes[answer]}”"
        )
        self.caption.setText(f"{len(rows)} of class “{data.classes[truth]}” {verdict}")
        shown = [Strip.of_samples("", rows[:MOST_SAMPLES], data.shape)] if len(rows) else []
        self.samples.show_strips(shown)


class MapsPage(QWidget):
    """It shows maps of the first layer's activations, before and after the previewed merge."""

    def __init__(self) -> None:
        super().__init__()
        self.plots = (
            MapPlot("map_before", "A map of layer 1's activations will appear here."),
            MapPlot("map_after", "The same map after the merge will appear here."),
        )
        self.titles = (Line("title"), Line("title"))
        pairs = zip(self.titles, self.plots, strict=True)
        self._both = column(*((column(title, (plot, 1), spacing=0), 1) for title, plot in pairs))
        self.setLayout(self._both)

    def refresh(self, maps: tuple[CodeMap | None, CodeMap | None]) -> None:
        parts = zip(("Before", "After"), self.titles, self.plots, maps, strict=True)
        for when, title, plot, found in parts:
            plot.refresh(found)
            title.setText(f"{when}: {counted(found.dimensions, 'filter')}" if found else when)

    def resizeEvent(self, event: QResizeEvent) -> None:
        way = QBoxLayout.Direction
        is_wide = self.width() > 1.3 * self.height()
        self._both.setDirection(way.LeftToRight if is_wide else way.TopToBottom)
