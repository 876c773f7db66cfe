"""A read-only table of figures."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from fieldlab_app.widgets.basics import described
from fieldlab_app.widgets.canvas import Numbers


class ReadOnlyTable(QTableWidget):
    def __init__(self, name: str, title: str) -> None:
        super().__init__()
        described(self, name, title)
        self.lines: Sequence[Mapping[str, object]] = ()
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)

    def show_lines(self, lines: Sequence[Mapping[str, object]]) -> None:
        self.lines = lines
        columns = list({name: None for line in lines for name in line})
        self.setRowCount(0)
        self.setColumnCount(len(columns))
        self.setHorizontalHeaderLabels(["τ" if name == "tau" else name for name in columns])
        self.setRowCount(len(lines))
        for down, line in enumerate(lines):
            for across, name in enumerate(columns):
                self.setItem(down, across, QTableWidgetItem(_as_text(line.get(name))))

    def numbers(self) -> Numbers:
        return [dict(line) for line in self.lines]


def _as_text(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
