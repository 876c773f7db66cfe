"""Memory under half an hour of random use."""

import gc
import random
import threading
import time

import psutil

import monkey
from common import say
from driver import Driver
from fieldlab_app.state.session import WORKSPACES, example
from fieldlab_app.system import give_back_memory
from window import application


def start_over(app):
    """Back to the examples and their settings, which empties the undo stacks and the timelines."""
    while dialog := app.dialog():
        dialog.reject()
    window = app.window
    window.lesson_panel.leave()
    for name in reversed(WORKSPACES):
        window.show_workspace(name)
        app.model.stop()
        if name == "compare":
            app.model.pins = app.model.pins[:3]
        else:
            app.model.open(example(name))
        app.settle()
    gc.collect()
    give_back_memory()


def soak(folder, minutes=30, every=5):
    """Random use for half an hour. What is in use varies with the runs in hand, so every five
    minutes it starts over: a leak would show as a rise in what is left then."""
    application()
    app, luck, process, actions = Driver(folder), random.Random(1), psutil.Process(), 0
    for minute in range(every, minutes + 1, every):
        end, peak = time.monotonic() + 60 * every, 0
        while time.monotonic() < end:
            monkey.act(app, luck)
            app.idle(0.25)
            actions, peak = actions + 1, max(peak, process.memory_info().rss)
            if actions % 40 == 0 and not app.dialog():
                app.window.lesson_panel.leave()
                app.window.show_workspace(luck.choice(WORKSPACES))
        start_over(app)
        left, threads = round(process.memory_info().rss / 1e6), threading.active_count()
        say(
            f"Minute {minute}",
            peak_MB=round(peak / 1e6),
            MB_left=left,
            actions=actions,
            threads=threads,
        )
    app.close()
