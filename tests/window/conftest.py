import gc
import threading

import pytest
from PySide6.QtWidgets import QApplication, QMainWindow

from driver import Driver


@pytest.fixture
def app(qapp, qtbot, tmp_path):
    """The real window. An exception in any slot, or a leaked thread or window, fails the test."""
    gc.disable()  # as in the app: a worker thread must not collect Qt objects
    driver = Driver(tmp_path)
    yield driver
    driver.close()
    gc.collect()
    gc.enable()
    assert [
        t.name for t in threading.enumerate() if t.name in ("fieldlab-job", "fieldlab-background")
    ] == []
    assert not [
        w for w in QApplication.topLevelWidgets() if isinstance(w, QMainWindow) or w.isVisible()
    ]


@pytest.fixture
def small(app):
    """With a form that trains in a moment."""
    app.choose("data", "mfeat")
    app.type("hidden", 30)
    app.settle()
    return app
