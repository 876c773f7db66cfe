"""A button for each data set that is open in another workspace."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from fieldlab.data.catalog import CATALOG
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, empty, on_change

NAME_WIDTH = 90


class OpenData(QWidget):
    def __init__(self, model: CompareModel) -> None:
        super().__init__()
        self._model = model
        self._buttons = column(spacing=0)
        self.setLayout(self._buttons)

    @on_change
    def show_offers(self, offers: dict[DataChoice, str]) -> None:
        empty(self._buttons)
        for choice, workspace in offers.items():
            place = choice.location
            name = CATALOG[place].label if place in CATALOG else Path(place).name
            short = self.fontMetrics().elidedText(
                name, Qt.TextElideMode.ElideMiddle, theme.px(NAME_WIDTH)
            )
            offer = button(
                f"use_{workspace}_data",
                f"Use {workspace.capitalize()}'s {short}",
                f"Sweep on {name}, read just as it is in {workspace.capitalize()}.",
                partial(setattr, self._model, "choice", choice),
                "flat",
                "arrow-up",
            )
            offer.setStyleSheet("text-align: left")
            offer.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._buttons.addWidget(offer)
