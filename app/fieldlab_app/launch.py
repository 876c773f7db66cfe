"""Starts the window."""

import gc
import importlib
import signal
import sys
import traceback
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from fieldlab.core.errors import explain
from fieldlab_app import system

if TYPE_CHECKING:
    from PySide6.QtCore import QObject

# Python's default of 5 ms lets a busy thread hold up each of the many calls in a repaint.
GIL_SECONDS = 0.0005
COLLECT_MILLISECONDS = 1000


def launch(file: Path | None) -> int:
    if not system.has_display():
        sys.exit(system.NO_DISPLAY)
    if missing := system.missing_libraries():
        sys.exit(system.advice(missing))
    gc.disable()  # already: collecting during the imports costs a tenth of a second
    # PySide reads the source of every module that is imported after it.
    for module in ("scipy.cluster.hierarchy", "fieldlab_app.state.session", "importlib.metadata"):
        importlib.import_module(module)

    from PySide6.QtCore import QSettings, QTimer
    from PySide6.QtWidgets import QApplication

    from fieldlab_app.state import warmup

    app = QApplication(["fieldlab"])
    app.setApplicationName("Fieldlab")
    prepare_interpreter(app)
    from fieldlab_app.menus import build_menus, welcome_once
    from fieldlab_app.window import MainWindow

    memory = QSettings("fieldlab", "fieldlab")
    window = MainWindow(memory)
    build_menus(window)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        traceback.print_exception(error)
        window.notice.say(explain(error))

    sys.excepthook = report
    # Nobody may be there to answer a question, so unsaved work is kept for the next start.
    leave = partial(window.close_without_asking, keep_unsaved=True)
    for number in system.STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: QTimer.singleShot(0, leave))
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    window.show()
    if file:
        window.opening.open(file)
    else:
        welcome_once(window, memory)
    warmup.start()
    try:
        return app.exec()
    finally:
        warmup.stop()
        for state in window.session.states.values():
            state.close()


def prepare_interpreter(app: "QObject") -> None:
    """Collect cycles on the GUI thread alone: a worker must not destroy Qt objects."""
    from PySide6.QtCore import QTimer

    def collect() -> None:
        _, young, middle = gc.get_count()
        gc.collect(generation := 2 if middle >= 6 else 1 if young >= 5 else 0)
        if generation == 2:
            system.give_back_memory()

    system.use_one_heap()
    sys.setswitchinterval(GIL_SECONDS)
    gc.disable()
    timer = QTimer(app)
    timer.timeout.connect(collect)
    timer.start(COLLECT_MILLISECONDS)
