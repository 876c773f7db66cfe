"""One picture: the model's answers, and what drove any one of them."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from fieldlab.graphs.looking.explaining import Explanation
from fieldlab_app.dialogs import files
from fieldlab_app.state.graph_picture import ExplainedPicture
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import (
    button,
    column,
    described,
    label,
    on_change,
    quietly,
    row,
    show_if,
)
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.picture_rows import Exhibit, PictureRows, Shelf, scrolling
from fieldlab_app.workspaces.network.filter_page import addresses_in, filter_exhibit

STRIDE = 211  # a prime, so that it wanders through a test set that is sorted by class
INVITATION = "Drop a picture on the window to send it through the model."


class PicturePage(QWidget):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model
        self.rows = described(PictureRows(), "explanation", "The answer, and what drove it")
        self.rows.picked.connect(self._pick)
        self.words = described(label(look="muted", wrap=True), "verdicts", "The answers")
        tip = "The class whose heat map is shown. Type its first letters to find it."
        self.classes = combo("explained_class", "Class", tip, {}, lambda n: self._pick(int(n)))
        self.next = button("next_picture", "Another", "Take another test picture.", self._next)
        own = button(
            "own_picture",
            "Your own…",
            "Send a picture through the model. You can also drop one on the window.",
            lambda: files.ask_to_open(self, "A picture", model.show_picture),
        )
        buttons = row(self.next, own, (self.classes, 1), spacing=3)
        self.setLayout(column((scrolling(self.rows), 1), self.words, buttons, spacing=3))

    def _next(self) -> None:
        now = self._model.picture
        self._model.show_picture(0 if isinstance(now, Path) else now + STRIDE)

    def _pick(self, target: int | tuple[str, int]) -> None:
        if isinstance(target, int):
            self._model.explained_class = target
        else:
            self._model.show_filters(*target)

    def refresh(self) -> None:
        model = self._model
        findings = model.findings
        answers = findings.answers
        found = answers.explained.value
        inspected = findings.model.value
        show_if(self.next, model.data is not None)
        self._offer_classes(inspected.class_names if inspected else ())
        explained = found.explanation.explained if found else None
        show_if(self.classes, explained is not None)
        if explained and answers.explained.settled:
            quietly(self.classes, self.classes.setCurrentIndex, explained.output)
        lines = []
        if found and model.result is not model.original:
            lines = [
                f"Before merging: {answers.before.value or '…'}",
                f"After: {answers.after.value or '…'}",
            ]
        elif found and not explained:
            lines = [f"Its output: {answers.before.value or '…'}"]
        self.words.setText("\n".join(lines))
        show_if(self.words, bool(lines))
        self._show(
            found, answers.explained.settled, model.layer.pictures, findings.gallery.revision
        )
        findings.in_page = addresses_in(self.rows.shelves)

    @on_change
    def _offer_classes(self, names: tuple[str, ...]) -> None:
        with QSignalBlocker(self.classes):
            self.classes.clear()
            for index, name in enumerate(names):
                self.classes.addItem(name, str(index))
        self.classes.view().setMinimumWidth(self.classes.view().sizeHintForColumn(0) + 24)

    @on_change
    def _show(self, found: ExplainedPicture | None, is_settled: bool, *tiles: object) -> None:
        if found is None:
            self.rows.show_shelves([Shelf(INVITATION if is_settled else "Looking at it…")])
            return
        explanation = found.explanation
        explained = explanation.explained
        pictures = [Exhibit(found.picture, "the input")]
        if explained:
            tip = f"What drove “{explained.name}”, by {explanation.method}"
            pictures.append(Exhibit(found.heat, "red for, blue against", tip=tip))
        truth = f"The true class is {explanation.truth.name}." if explanation.truth else ""
        guesses = list(explanation.top)
        if explained and explained not in guesses:
            guesses.append(explained)
        tip = "Click to see what drove this answer."
        bars = [
            Exhibit(None, own.name, own.output, tip, own.probability, own == explained)
            for own in guesses
        ]
        shelves = [Shelf("", pictures, across=2), Shelf(truth, bars, across=1)]
        self.rows.show_shelves([*shelves, *self._drivers(explanation)])

    def _drivers(self, explanation: Explanation) -> list[Shelf]:
        """Return the filters that mattered most in the layer on show, and the class's picture."""
        model = self._model
        explained = explanation.explained
        if not explanation.maps:
            return []
        layer = model.layer_name
        if model.shows_classes or layer not in explanation.maps:
            layer = explanation.last_hidden
        effects = explanation.contributions.get(layer)
        title = f"The filters of {layer} that answered most"
        if explained and effects is not None:
            title = f"The filters of {layer} that added most to the log odds of {explained.name}"
        exhibits = []
        for unit in explanation.strongest(layer).tolist():
            value = explanation.maps[layer][unit].max() if effects is None else effects[unit]
            exhibits.append(filter_exhibit(model, layer, unit, f"{value:+.2g}"))
        shelves = [Shelf(title, exhibits)]
        if explained and model.class_layer:
            ideal = filter_exhibit(model, model.class_layer, explained.output, "")
            shelves.append(Shelf("The class's ideal picture", [ideal], across=2))
        return shelves
