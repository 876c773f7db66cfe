"""The real window, on a real display (or Xvfb), driven with mouse events."""

import compileall
import os
import random
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import fieldlab as fl
import fieldlab_app
from common import say, seconds
from driver import LEFT, PLAIN, Driver
from fieldlab_app.launch import prepare_interpreter
from fieldlab_app.state import warmup

# Starts the app as its command does; says when the filters are grouped, and when the error shows.
LAUNCH = """
from fieldlab_app.cli import main
from fieldlab_app import launch
prepare, said = launch.prepare_interpreter, []
def watched(app):
    from PySide6.QtCore import QTimer
    def look():
        shown = [w for w in app.topLevelWidgets() if hasattr(w, "workspace") and w.isVisible()]
        for view in (w.workspace for w in shown):
            if not said and view.grid.layout_.members:
                view.grid.repaint(); said.append(print(flush=True))
            if view.headline.sentence.text():
                print(flush=True); view.window().close(); timer.stop()
    prepare(app); timer = QTimer(app, interval=10, timeout=look); timer.start()
launch.prepare_interpreter = watched
main()
"""


@cache
def application():
    prepare_interpreter(qt := QApplication([]))
    warmup.start()
    warmup.wait()
    return qt


class Paints(QObject):
    def __init__(self, kind=QEvent.Type.Paint):
        super().__init__()
        self.kind, self.count = kind, 0

    def eventFilter(self, watched, event):
        self.count += event.type() == self.kind
        return False


def milliseconds(values, share=95):
    return float(1000 * np.percentile(values, share))


def drag_tau(app, previews, span=(0.75, 0.1)):
    """For each move: the seconds to the repainted grid, to the whole window, and to the preview."""
    slider, paints, times = app["tau"], Paints(), []
    app["grid"].installEventFilter(paints)
    points = [
        QPoint(round(slider.width() * share), slider.height() // 2)
        for share in np.linspace(*span, 40)
    ]
    QTest.mousePress(slider, LEFT, PLAIN, points[0])
    for point in points[1:]:
        app.idle(0.02)
        painted, count, start = paints.count, app["keep"].value(), time.perf_counter()
        QTest.mouseMove(slider, point)
        grid = time.perf_counter() - start
        if app["keep"].value() == count:
            continue
        assert paints.count > painted
        app.window.refresh()
        QApplication.processEvents()
        whole = time.perf_counter() - start
        while previews and not (
            app.model.preview and app.model.preview.request.sizes == (app["keep"].value(),)
        ):
            app.idle()
        app.window.refresh()
        QApplication.processEvents()
        times.append((grid, whole, time.perf_counter() - start))
    QTest.mouseRelease(slider, LEFT, PLAIN, points[-1])
    return [milliseconds(column) for column in zip(*times, strict=True)]


def frames_while(app, name, begin):
    """A frame is one painting of the window. A stall is a gap between turns of its timer, and so
    the longest that a click could wait."""
    ticks, loop, frames = [], QTimer(interval=50), Paints(QEvent.Type.UpdateRequest)
    app["grid"].installEventFilter(filters := Paints())
    app.window.installEventFilter(frames)

    def tick():
        ticks.append(time.perf_counter())

    app.window.timer.timeout.connect(tick)
    loop.timeout.connect(lambda: app.model.job or application().exit())
    begin()
    loop.start()
    application().exec()
    loop.stop()
    app.window.timer.timeout.disconnect(tick)
    gaps = np.diff(ticks)
    say(
        name,
        seconds=ticks[-1] - ticks[0],
        painted_frames_a_second=frames.count / (ticks[-1] - ticks[0]),
        of_the_filters=filters.count / (ticks[-1] - ticks[0]),
        longest_stall_ms=milliseconds(gaps, 100),
    )


def launching(folder):
    """The first launch has no caches and no compiled kernels."""
    for package in (fl, fieldlab_app):
        compileall.compile_dir(package.__path__[0], quiet=1)  # as installing does
    homes = {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    for name in ("The very first launch", *["A later launch"] * 3):
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", LAUNCH], stdout=subprocess.PIPE, env=os.environ | homes
        ) as process:
            usable, previewed = [time.perf_counter() - start for _ in process.stdout][:2]
        say(name, seconds_to_grouped_filters=usable, to_previewed_error=previewed)


def responsiveness(folder):
    """τ, frames while training, and pausing."""
    application()
    app, data = Driver(folder), fl.load_data("mnist", fl.ReadOptions(samples=8000))
    for hidden in (200, 1000, 2000):
        if hidden > 200:
            app.model.open(
                fl.finish(fl.train(data, fl.TrainSettings(hidden=hidden, iterations=15)))
            )
        app.settle()
        grid, whole, preview = drag_tau(app, previews=hidden <= 1000)
        say(
            f"Moving τ at {hidden} filters, 95th percentile, ms",
            grid=grid,
            whole_window=whole,
            **({"preview": preview} if hidden <= 1000 else {}),
        )
    app.close()

    app = Driver(folder)
    shares = []
    for _ in range(3):
        frames_while(app, "Training full MNIST", lambda: app.click("train"))
        shown = app.model.run.seconds
        app.settle()
        shares.append(fl.finish(fl.train(app.model.data)).seconds / shown)
    say("Training with the window open", median_share_of_the_speed_without=np.median(shares))
    app.model.settings = replace(app.model.settings, optimizer="paper")
    app.click("train")
    app.until(lambda: app.model.job.latest)
    grid, whole, preview = drag_tau(app, previews=False)
    say("Moving τ while training, 95th percentile, ms", grid=grid, whole_window=whole)
    pauses, job = [], app.model.job
    for _ in range(8):
        app.idle(random.uniform(0.1, 0.5))
        app.click("train")
        pauses.append(seconds(lambda: app.until(lambda: job.control._may_run._cond._waiters)))
        app.click("train")
    say(
        "Longest wait, ms",
        pause=milliseconds(pauses, 100),
        stop=1000 * seconds(lambda: (app.click("stop"), job.wait())),
    )
    for name in ("grow", "classify"):
        app.window.show_workspace(name)
        app.settle()
        frames_while(app, f"The classroom preset of {name}", lambda: app.click("train"))
    app.close()
