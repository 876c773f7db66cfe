"""A list whose entries follow what there is to show."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox


def offer(box: QComboBox, titles: Mapping[str, str], chosen: str) -> None:
    """Fill a list. Entries that are the same stay put, so that an open list does not close."""
    with QSignalBlocker(box):
        if [(box.itemData(i), box.itemText(i)) for i in range(box.count())] != [*titles.items()]:
            box.clear()
            for value, title in titles.items():
                box.addItem(title, value)
            box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 24)
        box.setCurrentIndex(box.findData(chosen))
