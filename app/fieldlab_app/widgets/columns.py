"""A workspace's three columns: they can be resized, and one panel can take all of their room."""

from typing import Any

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from fieldlab_app.state.workspace import WorkspaceState
from fieldlab_app.widgets.card import Card


class Columns(QSplitter):
    def __init__(
        self, state: WorkspaceState[Any], settings: QWidget, middle: QWidget, side: QWidget
    ) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=6)
        self.enlarged: Card | None = None
        self._state = state
        self._put_away: list[QWidget] = []
        self._parts = settings, middle, side
        for part in self._parts:
            self.addWidget(part)
        self.splitterMoved.connect(self._remember)

    def _remember(self) -> None:
        settings, middle, side = self.sizes()
        self._state.settings_width = settings or self._state.settings_width
        if side:
            self._state.side_share = side / (middle + side)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.share()

    def share(self) -> None:
        first = self._parts[0]
        settings = max(self._state.settings_width, first.minimumWidth())
        rest = self.width() - (0 if first.isHidden() else settings + 6) - 6
        side = round(rest * self._state.side_share)
        self.setSizes([settings, rest - side, side])

    def toggle(self, card: Card) -> None:
        if self.enlarged:
            self.restore()
            return
        self.enlarged = card
        card.show_enlarged(True)
        inner: QWidget = card
        while inner is not self and (outer := inner.parentWidget()):
            others = self._parts if outer is self else outer.children()
            for other in others:
                if isinstance(other, QWidget) and other is not inner and not other.isHidden():
                    self._put_away.append(other)
                    other.setProperty("put_away", True)
                    other.hide()
            inner = outer

    def restore(self) -> None:
        if self.enlarged:
            self.enlarged.show_enlarged(False)
        for widget in self._put_away:
            widget.setProperty("put_away", False)
            widget.show()
        self.enlarged = None
        self._put_away = []
        self.share()
