"""The model's answers before and after: for one picture, and wherever they changed."""

from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.data.dataset import Dataset
from fieldlab.figures.mosaic import sample_tiles
from fieldlab.graphs.looking.previews import SampleTrace, class_name
from fieldlab.runs.graph_record import GraphStage
from fieldlab_app.dialogs import files
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import Line, button, column, described, label, on_change, row
from fieldlab_app.widgets.tiles import TileView

MOST_CHANGED = 60
STRIDE = 211  # a prime, so that it wanders through a test set that is sorted by class


class OnePicture(QWidget):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model
        self.picture = TileView("Drop a picture on the window to send it through the model.")
        self.picture.setMinimumSize(40, 40)
        self.words = described(label(wrap=True), "verdicts", "The answers")
        self.next = button("next_picture", "Another", "Take another test picture.", self._next)
        own = button(
            "own_picture",
            "Your own…",
            "Send a picture through the model. You can also drop one on the window.",
            lambda: files.ask_to_open(self, "A picture", model.show_picture),
        )
        self.setLayout(column((self.picture, 1), self.words, row(self.next, own, None), spacing=3))

    def _next(self) -> None:
        now = self._model.picture
        self._model.show_picture(0 if isinstance(now, Path) else now + STRIDE)

    def refresh(self) -> None:
        model = self._model
        self.next.setEnabled(model.data is not None)
        answers = model.answers
        is_whole = model.result is model.original
        after = "" if is_whole else answers.after.value or "…"
        self._show(answers.trace.value, answers.before.value, after)

    @on_change
    def _show(self, trace: SampleTrace | None, before: str | None, after: str) -> None:
        self.picture.set_tiles(sample_tiles(trace.row, trace.shape) if trace else None)
        lines = {"Before": before, "After": after} if before else {}
        self.words.setText("\n".join(f"{when}: {said}" for when, said in lines.items() if said))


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
