"""The window's frames."""

import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QInputEvent

FRAME_MILLISECONDS = 16
# Python on the GUI thread holds up every training thread, so it runs less while nobody acts.
UNATTENDED_SECONDS = 0.1
ATTENTION_SECONDS = 0.5


class RefreshTimer(QTimer):
    """A timer that refreshes the window on every frame, or less often while it trains unattended.

    On the other frames it only calls `collect`, so that the timeline misses no snapshot.
    """

    def __init__(
        self,
        parent: QObject,
        refresh: Callable[[], None],
        collect: Callable[[], None],
        busy: Callable[[], bool],
    ) -> None:
        super().__init__(parent, interval=FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        self._refresh = refresh
        self._collect = collect
        self._busy = busy
        self._refreshed_at = self._input_at = 0.0
        self.timeout.connect(self._beat)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QInputEvent):
            self._input_at = time.monotonic()
        return False

    def _beat(self) -> None:
        now = time.monotonic()
        attended = now - self._input_at < ATTENTION_SECONDS
        if attended or now - self._refreshed_at > UNATTENDED_SECONDS or not self._busy():
            self._refreshed_at = now
            self._refresh()
        else:
            self._collect()
