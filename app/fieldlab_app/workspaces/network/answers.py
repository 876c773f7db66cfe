"""The test samples that a model gets wrong, and those whose answer a merge changes."""

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.core.text import counted
from fieldlab.data.dataset import Dataset
from fieldlab.figures.mosaic import sample_tiles
from fieldlab.graphs.looking.previews import class_name
from fieldlab.runs.graph_record import GraphStage
from fieldlab_app.state.graph_findings import MistakeList
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import Line, column, described, on_change
from fieldlab_app.widgets.picture_rows import Exhibit, PictureRows, Shelf, scrolling
from fieldlab_app.widgets.tiles import TileView

MOST_CHANGED = 60
NO_LABELS = "With labelled data, a classifier's mistakes will appear here."


class Mistakes(QWidget):
    """This page shows the test samples that the model gets wrong. A click explains one."""

    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model
        self.rows = described(PictureRows(), "mistakes", "The model's mistakes")
        self.rows.picked.connect(model.show_picture)
        self.setLayout(column(scrolling(self.rows)))

    def refresh(self) -> None:
        findings = self._model.findings
        self._show(findings.mistakes.value, findings.has_labels)

    @on_change
    def _show(self, found: MistakeList | None, has_labels: bool) -> None:
        if found is None:
            waiting = "Finding the mistakes…"
            self.rows.show_shelves([Shelf(waiting if has_labels else NO_LABELS)])
            return
        run = self._model.run
        items = [
            Exhibit(tile, f"{class_name(run, truth)}\n→ {class_name(run, answer)}", sample)
            for tile, (sample, truth, answer) in zip(found.tiles, found.shown, strict=True)
        ]
        some = f" Here are {len(items)}." if len(items) < found.count else ""
        how = " Each shows its true class → the answer." if items else ""
        title = f"The model makes {counted(found.count, 'mistake')}.{some}{how}"
        self.rows.show_shelves([Shelf(title, items, across=3)])


class ChangedAnswers(QWidget):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model
        self._changed = np.zeros(0, np.intp)
        self.caption = Line("muted")
        self.grid = described(TileView(), "changed", "Pictures whose answer changed")
        self.grid.picked.connect(self._choose)
        self.setLayout(column(self.caption, (self.grid, 1), spacing=2))

    def _choose(self, place: int) -> None:
        if 0 <= place < len(self._changed):
            self._model.show_picture(int(self._changed[place]))

    def refresh(self) -> None:
        self._show(self._model.original, self._model.result, self._model.data)

    @on_change
    def _show(self, first: GraphStage, preview: GraphStage | None, data: Dataset | None) -> None:
        before = first.answers
        after = preview.answers if preview else None
        if data is None or before is None or after is None:
            self.caption.setText("")
            self.grid.set_tiles(None)
            self.grid.say("With data, a classifier's changed answers will appear here.")
            return
        samples = data.test or data.train
        changed = np.flatnonzero(before != after)
        self._changed = changed[:: max(1, -(-len(changed) // MOST_CHANGED))]
        self.caption.setText(f"{len(changed):,} of {len(before):,} test answers changed")
        self.grid.say("No answer changed.")
        rows = samples.rows[self._changed]
        self.grid.set_tiles(sample_tiles(rows, data.shape) if len(rows) else None)

        def describe(place: int) -> str:
            sample = self._changed[place]
            answers = {"Before": before, "After": after, "Truth": samples.labels}
            return "\n".join(
                f"{when}: {class_name(self._model.run, int(found[sample]))}"
                for when, found in answers.items()
                if found is not None
            )

        self.grid.describe = describe
