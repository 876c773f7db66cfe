"""A message in place, with what can be done about it."""

from collections.abc import Callable, Mapping
from functools import partial

from fieldlab_app.widgets.basics import button, empty, label, row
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
