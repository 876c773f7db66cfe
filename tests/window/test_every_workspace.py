import gc
import weakref

import pytest
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QLabel,
    QSlider,
    QSpinBox,
    QWidget,
)

from fieldlab_app.state.session import WORKSPACES
from fieldlab_app.theme import theme


@pytest.mark.parametrize("mode", ["Dark theme", "Presenter mode"])
def test_every_control_is_named_and_the_window_fits_a_small_projector(app, mode):
    app.menu(mode)
    assert theme.dark or theme.presenting
    for name in WORKSPACES:
        app.window.show_workspace(name)
        app.idle(0.05)
        least = app.view.minimumSizeHint()
        assert least.width() <= 1012, (name, least)
        assert least.height() <= 630, (name, least)
        for widget in app.window.findChildren(QWidget):
            if widget.isVisible() and isinstance(
                widget, QAbstractButton | QComboBox | QSlider | QSpinBox
            ):
                assert widget.accessibleName()
                assert widget.toolTip()
            assert widget.fontInfo().pixelSize() >= 12
            if type(widget) is QLabel:
                assert widget.textFormat().name == "PlainText"


def test_views_that_are_replaced_are_freed(app):
    for name in WORKSPACES:
        app.window.show_workspace(name)
    old = [weakref.ref(part) for view in app.window.views.values() for part in (view, view.toolbar)]
    app.window.fresh_views()
    app.window.findChildren(QWidget)  # PySide keeps for ever a doomed widget that this finds
    app.settle()
    gc.collect()
    assert [view() for view in old] == [None] * 2 * len(WORKSPACES)


@pytest.mark.parametrize("name", WORKSPACES)
def test_the_top_bar_drops_controls_and_never_squeezes_them(app, name):
    app.menu("Presenter mode")
    app.window.showNormal()
    app.window.resize(1024, 768)
    app.window.show_workspace(name)
    app.menu("Step")
    for _ in range(3):
        app.window.refresh()
        app.idle()
    assert app["train"].isVisible()
    for button in app.view.toolbar.findChildren(QAbstractButton):
        assert not button.isVisible() or button.width() >= button.sizeHint().width()
    assert app.view.toolbar.layout().minimumSize().width() <= app.view.toolbar.width()
