"""A message in place, with what can be done about it."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QWidget

from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, empty, label, row
from fieldlab_app.widgets.card import Panel


class Notice(Panel):
    def __init__(self, persistent: bool = False) -> None:
        """A `persistent` message stays when a remedy is clicked, until its cause has gone."""
        self.persistent = persistent
        self.text = label(wrap=True)
        self._buttons = row()
        layout = row(
            (self.text, 1),
            self._buttons,
            button(
                "dismiss", "Dismiss", "Hide this message.", self.hide, "flat", "close", bare=True
            ),
        )
        layout.setContentsMargins(10, 4, 4, 4)
        super().__init__(layout, "notice", "notice")
        self.hide()

    def say(self, text: str, remedies: Mapping[str, Callable[[], object]] | None = None) -> None:
        empty(self._buttons)
        for title, action in (remedies or {}).items():
            self._buttons.addWidget(button("remedy", title, "", partial(self._apply, action)))
        self.text.setText(text[:900])
        self.setVisible(bool(text))

    def _apply(self, remedy: Callable[[], object]) -> None:
        self.setVisible(self.persistent)
        remedy()


class Notices(QWidget):
    """The notices float over the foot of the main picture, so that none moves anything."""

    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._stack = column()
        self.setLayout(self._stack)
        self.hide()

    def add(self, notice: QWidget) -> None:
        self._stack.addWidget(notice)

    def float_over(self, picture: QWidget) -> None:
        host = self.parentWidget()
        assert host
        self.setVisible(any(notice.isVisibleTo(self) for notice in self.findChildren(Notice)))
        if self.isVisible():
            room = QRect(picture.mapTo(host, QPoint()), picture.size())
            width = min(max(room.width() - 12, theme.px(420)), theme.px(760))
            height = max(self._stack.heightForWidth(width), self._stack.minimumSize().height())
            left = max(0, room.center().x() - width // 2)
            self.setGeometry(left, max(0, room.bottom() - height - 4), width, height)
            self.raise_()
