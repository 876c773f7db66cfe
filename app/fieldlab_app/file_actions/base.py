"""What every action on files needs: the window, the session, and a place for messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from fieldlab.core.errors import FieldlabError, explain
from fieldlab_app.state.session import Session
from fieldlab_app.widgets.notice import Notice

MOST_RECENT = 8


@dataclass
class FileTask:
    """The base of the classes that open, save, export and recover."""

    window: QWidget
    session: Session
    notice: Notice
    memory: QSettings

    @property
    def recent(self) -> list[str]:
        return [name for name in str(self.memory.value("recent", "")).split("\n") if name]

    def remember(self, path: Path) -> None:
        self.memory.setValue(
            "recent", "\n".join(list(dict.fromkeys([str(path), *self.recent]))[:MOST_RECENT])
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Show an expected error in the notice, and go on."""
        try:
            yield
        except (FieldlabError, MemoryError, OSError) as error:
            self.notice.say(explain(error))
