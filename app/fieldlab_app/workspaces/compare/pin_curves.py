"""The pinned runs' training curves, for one data set at a time."""

from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.curves import along, final_stages
from fieldlab.figures.palette import CLASS_COLOURS
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.pins import Pin, by_data, titles_of
from fieldlab_app.widgets.basics import on_change
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.workspaces.compare.choices import offer


class PinCurves(Plot):
    def __init__(self, model: CompareModel, classifiers: bool) -> None:
        kind = "classifiers" if classifiers else "autoencoders"
        super().__init__("iteration", "error", f"The pinned {kind}' curves will appear here.")
        self._model = model
        self._classifiers = classifiers
        self._groups: dict[str, list[Pin]] = {}
        tip = "Figures on different data do not compare, so one data set is drawn at a time."
        self.data = combo(f"{kind}_data", f"The {kind}' data", tip, {}, self._choose)

    def _choose(self, name: str) -> None:
        self._model.curves_of[self._classifiers] = self._groups[name][0]

    def refresh(self) -> None:
        model = self._model
        self._show(model.pins, model.axis, model.curves_of.get(self._classifiers))

    @on_change
    def _show(self, pins: tuple[Pin, ...], axis: str, chosen: Pin | None) -> None:
        groups = {
            name: [pin for pin in own if pin.run.network.classifies == self._classifiers]
            for name, own in by_data(pins).items()
        }
        self._groups = {name: own for name, own in groups.items() if own}
        names = {pin: name for name, own in self._groups.items() for pin in own}
        newest = max(names, key=pins.index, default=None)
        name = next((names[pin] for pin in (chosen, newest) if pin in names), "")
        offer(self.data, {name: name for name in self._groups}, name)
        self.data.setVisible(len(self._groups) > 1)
        shown = self._groups.get(name, [])
        series = [self._curve(pins, pins.index(pin), axis) for pin in shown]
        has_tests = all(map(_tested, shown))
        measure = "accuracy %" if self._classifiers else "error"
        self.show_chart(Chart(axis, f"{'test ' * has_tests}{measure} on {name}", series))

    def _curve(self, pins: tuple[Pin, ...], place: int, axis: str) -> Series:
        pin = pins[place]
        x, points, _ = along(final_stages(pin.run), axis == "seconds")
        errors = [p.error if p.test_error is None else p.test_error for p in points]
        values = [100 * (1 - error) for error in errors] if self._classifiers else errors
        return Series(titles_of(pins)[place], x, values, CLASS_COLOURS[place])


def _tested(pin: Pin) -> bool:
    return all(p.test_error is not None for stage in final_stages(pin.run) for p in stage.history)
