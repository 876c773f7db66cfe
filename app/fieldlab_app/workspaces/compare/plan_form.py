"""The form of a sweep: what to vary, over how many seeds, and what to hold fixed."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLineEdit, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings, changes
from fieldlab.experiments import variables
from fieldlab.experiments.plan import MOST_VARIED, Plan
from fieldlab_app.state import planning
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import column, described, empty, label, on_change, row
from fieldlab_app.widgets.form import LABEL_WIDTH, Form, combo

FIRST_FIELDS = {
    "train": ["model", "hidden"],
    "grow": ["threshold"],
    "classify": ["model", "layers"],
}
VALUES_TIP = "The values to try, with commas between them. Write two layers as 200x20."


class VaryRow(QWidget):
    """This row holds one varied setting and its values."""

    def __init__(self, model: CompareModel, place: int) -> None:
        super().__init__()
        self._model = model
        self._place = place
        number = f"_{place + 1}" if place else ""
        self.which = combo(f"vary{number}", "Vary", "The setting to vary.", {}, self._choose)
        self.values = described(QLineEdit(), f"values{number}", "Values", VALUES_TIP)
        self.values.editingFinished.connect(self._read_values)
        self.complaint = label(look="muted", wrap=True)
        self.complaint.setStyleSheet("color: #D55E00")
        title = label("And" if place else "Vary")
        title.setMinimumWidth(theme.px(LABEL_WIDTH))
        head = row(title, (self.which, 1), spacing=4)
        self.setLayout(column(head, self.values, self.complaint, spacing=3))

    def _choose(self, name: str) -> None:
        plan = self._model.plan
        if not name or name in variables.specs_of(plan.method):  # the list may be a frame old
            self._model.plan = planning.varying(plan, self._place, name)
            self._model.problem = None

    def _read_values(self) -> None:
        plan = self._model.plan
        name = self.which.currentData()
        if name not in plan.vary:
            return
        spec = variables.specs_of(plan.method)[name]
        try:
            values = variables.parsed_values(spec.label, spec, self.values.text())
        except FieldlabError as error:
            self.complaint.setText(str(error))
            self.complaint.show()
            self.values.setText(variables.values_text(plan.vary[name]))  # what will be used
        else:
            self._model.plan = replace(plan, vary=plan.vary | {name: values})

    @on_change
    def show_varied(self, method: str, pairs: list[tuple[str, tuple[Any, ...]]]) -> None:
        self.setVisible(self._place <= len(pairs))
        name, values = pairs[self._place] if self._place < len(pairs) else ("", ())
        taken = {"seed", *dict(pairs)} - {name}
        with QSignalBlocker(self.which):
            self.which.clear()
            if self._place:
                self.which.addItem("nothing else", "")
            for other, spec in variables.specs_of(method).items():
                if other not in taken:
                    self.which.addItem(spec.label, other)
            self.which.setCurrentIndex(self.which.findData(name))
        self.which.view().setMinimumWidth(self.which.view().sizeHintForColumn(0) + 24)
        self.values.setText(variables.values_text(values))
        self.values.setCursorPosition(0)
        self.values.setVisible(bool(name))
        self.complaint.hide()


class PlanForm(QWidget):
    def __init__(self, model: CompareModel) -> None:
        super().__init__()
        self._model = model
        self.method = Form(model.plan, ["method"])
        self.method.edited.connect(self._change_method)
        self.rows = [VaryRow(model, place) for place in range(MOST_VARIED)]
        self.repeats = Form(model.plan, ["seeds", "rivals"])
        self.repeats.edited.connect(self._change_repeats)
        self._held = column(spacing=3)
        self.setLayout(column(self.method, *self.rows, self.repeats, self._held, spacing=3))
        self.refresh()

    def _change_method(self, edited: Plan) -> None:
        self._model.plan = planning.first_plan(edited.method, self._model.plan.seeds)

    def _change_repeats(self, edited: Plan) -> None:
        plan = self._model.plan
        rivals = edited.rivals if planning.can_have_rivals(plan) else plan.rivals
        self._model.plan = replace(plan, seeds=edited.seeds, rivals=rivals)

    def _hold(self, part: int, edited: Settings) -> None:
        plan = self._model.plan
        edits = changes(edited, planning.held(planning.as_shown(plan))[part])
        names = {field: name for name, field in variables.merge_fields(plan.method).items()}
        if part:
            edits = {names[field]: value for field, value in edits.items()}
        self._model.plan = planning.holding(plan, edits)

    def refresh(self) -> None:
        self._show(self._model.plan)

    @on_change
    def _show(self, wanted: Plan) -> None:
        plan = planning.as_shown(wanted)
        self.method.show_settings(plan)
        for line in self.rows:
            line.show_varied(plan.method, list(plan.vary.items()))
        self.repeats.show_settings(plan)
        has_rivals = planning.can_have_rivals(plan)
        self.repeats.offer_only(["seeds", "rivals"] if has_rivals else ["seeds"])
        own, merging = self._forms_for(plan.method)
        settings, request = planning.held(plan)
        own.show_settings(settings)
        own.offer_only(settings.specs().keys() - plan.vary.keys())
        fields = variables.merge_fields(plan.method)
        merging.show_settings(request)
        merging.offer_only([field for name, field in fields.items() if name not in plan.vary])
        merging.fields["objective"].setEnabled(not plan.rivals)
        merging.setVisible(bool(fields))

    @on_change
    def _forms_for(self, method: str) -> tuple[Form, Form]:
        """Return forms for the settings that are not varied: the method's own, and merging's."""
        empty(self._held)
        settings, request = Plan(method).settings_with({})
        own = Form(settings, FIRST_FIELDS[method], advanced=True)
        merging = Form(request, ["tau"], advanced=True, without=["rule"], prefix="merging_")
        own.more.setText("Other settings")
        merging.more.setText("Merging")
        for part, form in enumerate((own, merging)):
            form.edited.connect(partial(self._hold, part))
            self._held.addWidget(form)
        return own, merging
