"""One list of the filters that a model could do without, across all of its layers."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QListWidget, QWidget

from fieldlab.core.text import counted
from fieldlab.graphs.looking.inspecting import TWIN_TAU, ModelReport
from fieldlab_app.state.network import NetworkModel
from fieldlab_app.widgets.basics import column, described, label, on_change, set_tip
from fieldlab_app.widgets.canvas import Numbers

TIP = (
    "A dead filter answers every sample alike. Twins' responses correlate by at least "
    f"{TWIN_TAU}, and opposite twins' by as much the other way. Click a line to see its filters."
)


class SparePage(QWidget):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model
        self._found: list[tuple[str, str, tuple[int, ...]]] = []  # a layer, a kind, the filters
        self.summary = label(look="muted", wrap=True)
        set_tip(self.summary, TIP)
        self.list = described(QListWidget(), "spare", "Dead filters and twins", TIP)
        self.list.setUniformItemSizes(True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.list.currentRowChanged.connect(self._go_to)
        self.setLayout(column(self.summary, (self.list, 1), spacing=2))

    def _go_to(self, line: int) -> None:
        if 0 <= line < len(self._found):
            layer, _, units = self._found[line]
            self._model.show_filters(layer, *units)

    def refresh(self) -> None:
        self._show(self._model.findings.report.value)

    @on_change
    def _show(self, report: ModelReport | None) -> None:
        self._found = []
        self.list.clear()
        if report is None:
            self.summary.setText("Comparing the filters…")
            return
        for layer in report.layers:
            self._found += [(layer.name, "dead", (unit,)) for unit in layer.dead or ()]
            self._found += [(layer.name, "twins", pair[:2]) for pair in layer.twins]
            self._found += [(layer.name, "opposite twins", pair[:2]) for pair in layer.opposites]
        self.list.addItems(
            [f"{row['kind']}: {row['filters']} in {row['layer']}" for row in self.numbers()]
        )
        kinds = [kind for _, kind, _ in self._found]
        pairs = (
            f"{counted(kinds.count('twins'), 'pair')} of twins and "
            f"{kinds.count('opposite twins'):,} of opposite twins"
        )
        if report.samples:
            self.summary.setText(f"It has {counted(kinds.count('dead'), 'dead filter')}, {pairs}.")
        else:
            self.summary.setText(f"By its weights it has {pairs}. Telling the dead needs data.")

    def numbers(self) -> Numbers:
        return [
            {"layer": layer, "kind": kind, "filters": " and ".join(str(n + 1) for n in units)}
            for layer, kind, units in self._found
        ]
