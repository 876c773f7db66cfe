"""Each feature through the Python API, the command line and the window, on the same input.

The command line's seconds include starting Python and reading the data. The window's run from the
click to the finished result.
"""

from functools import partial

import numpy as np

import fieldlab as fl
import inputs
from common import command, say, seconds
from driver import Driver
from fieldlab.autoencoders.settings import MODELS
from fieldlab.growth.settings import PRESETS
from fieldlab_app.state.maps import code_map
from window import application


class Ways:
    def __init__(self, name, data, folder):
        self.name, self.app, self.file = name, Driver(folder), folder / "data.npz"
        self.saved, self.scratch = folder / "a.fieldlab", folder / "b.fieldlab"
        np.savez(self.file, x=data.train.rows.reshape(-1, *data.shape), y=data.train.labels)

    def time(self, feature, python, words, window):
        in_shell = {"command_line": command(*words)[1]} if words else {}
        say(f"{self.name}, {feature}", python=seconds(python), **in_shell, window=seconds(window))
        self.app.settle()

    def press(self, button):
        self.app.click(button)
        self.app.until(lambda: self.app.model.job is None)
        assert self.app.model.problem is None

    def open_data(self):
        self.app.window.opening.open(self.file)
        self.app.until(self.app.dialog().use.isEnabled)
        self.app.click(self.app.dialog().use)

    def write(self, menu, path):
        self.app.menu(menu)
        self.app.pick_file(path)
        if self.app.dialog():  # τ previews a merge, which the other two ways leave out too
            self.app.answer("Discard")
        self.app.until(lambda: self.app.window.exporting.writer.settled)

    def enter(self, workspace):
        self.app.window.show_workspace(workspace)
        self.open_data()
        self.app.settle()

    def run_autoencoders(self):
        app, file, saved, scratch = self.app, self.file, self.saved, self.scratch
        self.time("loading", partial(fl.load_data, file), ["data", file], self.open_data)
        data, train = fl.load_data(file), partial(self.press, "train")
        for model in reversed(MODELS):
            app.choose("model", model)
            self.time(
                f"training {model}",
                lambda model=model: fl.finish(fl.train(data, fl.TrainSettings(model=model))),
                ["train", file, "--model", model, "-o", saved],
                train,
            )
        run = fl.open_run(saved)
        for feature, method, flags, button in (
            ("merging", partial(fl.merge, run, data, fl.Cut(0.7)), ["--tau", 0.7], "merge"),
            ("Algorithm 2", partial(fl.auto_merge, run, data), ["--auto"], "auto"),
        ):
            words = ["merge", saved, *flags, "-o", scratch]
            self.time(feature, lambda m=method: fl.finish(m()), words, partial(self.press, button))
            app.click("undo")
            app.settle()
        self.time(
            "saving",
            partial(fl.save_run, run, scratch),
            [],
            partial(self.write, "Save as", scratch),
        )
        for path in map(scratch.with_suffix, (".onnx", ".png")):
            fl.export(run, path)  # Python and the window import the writer once
            words, export = ["export", saved, path], partial(self.write, "Export", path)
            self.time(f"export to {path.suffix}", partial(fl.export, run, path), words, export)

        self.enter("grow")
        few, preset = fl.load_for_growth(file), PRESETS["classroom"].settings
        words = ["grow", file, "--preset", "classroom", "-o", scratch]
        self.time("growth", lambda: fl.finish(fl.grow(few, preset)), words, train)

    def run_classifier(self):
        app, file, scratch, data = self.app, self.file, self.scratch, fl.load_data(self.file)
        train = partial(self.press, "train")
        self.enter("classify")
        app.model.settings, words = fl.ClassifySettings(), ["classify", file, "-o", scratch]
        self.time("classifier", lambda: fl.finish(fl.classify(data)), words, train)
        network = app.model.run.network

        def remap():
            app.model._before.forget()
            app.until(lambda: app.model.maps[0])

        def answer():
            app.click("sketch_sample")
            app.until(lambda: "sure" in app.view.sketch.answer.text())

        self.time("t-SNE", partial(code_map, network, 0, data), [], remap)
        app.turn("Draw")
        self.time("classifying an image", partial(network.outputs, data.probe.rows[:1]), [], answer)
        app.close()


def features(folder):
    application()
    for name, data in (("165 faces", inputs.faces()), ("Fashion", inputs.fashion())):
        if data:
            (own := folder / name).mkdir()
            (ways := Ways(name, data, own)).run_autoencoders()
            ways.run_classifier()
