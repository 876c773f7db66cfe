"""Make the README's animation and the manual's screenshots, by driving the real window.

Needs a display of at least 1280×720; xvfb-run will do.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from fieldlab_app.launch import prepare_interpreter
from fieldlab_app.lessons.lesson import bundled_lessons
from fieldlab_app.widgets.sketch import pixels_of

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
sys.path.append(str(ROOT / "tests"))

from driver import Driver  # noqa: E402


def picture(app, widget=None):
    app.settle()
    app.idle(0.4)  # the filters glide
    return Image.fromarray(pixels_of((widget or app.window).grab().toImage()))


def main(folder):
    IMAGES.mkdir(exist_ok=True)
    prepare_interpreter(QApplication([]))
    app = Driver(folder)
    frames = []
    for share in np.linspace(0.9, 0.2, 15):
        app.slide("tau", share)
        frames.append(picture(app))
    palette = frames[9].quantize(255, Image.Quantize.FASTOCTREE)
    frames = [
        frame.quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames[4:] + frames[-2::-1] + frames[1:4]
    ]
    frames[0].save(
        IMAGES / "tau.gif",
        save_all=True,
        append_images=frames[1:],
        duration=[900] + [220] * (len(frames) - 1),
        loop=0,
    )

    app.menu("Dark theme")
    app.slide("tau", 0.6)
    picture(app)
    grid = app["grid"]
    keys = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
    for unit, key in zip(grid.layout_.members[0], keys, strict=False):
        app.click(grid, grid.spot(unit).center().toPoint(), key)
    picture(app).save(IMAGES / "merge.png")
    app.menu("Dark theme")
    for name in ("grow", "classify", "compare", "network"):
        app.window.show_workspace(name)
        if name == "network":
            app.settle()
            app.type("tau_box", 0.6)
            app.choose("layer", "conv2")
        picture(app).save(IMAGES / f"{name}.png")

    panel = app.window.lesson_panel
    panel.preview(bundled_lessons()[0], {}, 3)  # a preview leaves saved answers alone
    app.until(lambda: panel.player.is_set)
    app.settle()
    middle = app["pad"].rect().center()
    app.drag(
        app["pad"], *(middle + QPoint(x, y) for x, y in ((-50, -65), (50, -65), (15, 0), (-15, 75)))
    )
    app.until(lambda: panel.player.done)
    picture(app).save(IMAGES / "lesson.png")
    panel.leave()

    app.window.opening.preview_data(app.window.session.state("grow").choice)
    app.until(app.dialog().use.isEnabled)
    picture(app, app.dialog()).save(IMAGES / "data.png")
    app.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
