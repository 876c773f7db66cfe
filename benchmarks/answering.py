"""`apply`, figures, sweeps, lessons and real networks, through Python, a command and the window.

The command line's seconds include starting Python. The window's run from the click to the result.
"""

import os
from functools import partial
from itertools import product

import numpy as np
import platformdirs

import fieldlab as fl
import graphs_models
import inputs
import spreadsheets
from common import command, say, seconds
from driver import Driver
from fieldlab.experiments.plan import Plan
from fieldlab_app.lessons.draft import Draft
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.session import example
from readers import picture_files
from window import application, drag_tau


def three_ways(name, python, words, window):
    say(name, python=seconds(python), command_line=command(*words)[1], window=seconds(window))


def written(app, menu, path):
    menu()
    app.pick_file(path)
    app.until(lambda: app.window.exporting.writer.settled)


def applying(app, folder, rows):
    path = spreadsheets.save_as("plain", inputs.table(rows), folder)
    data = fl.load_data(path, fl.ReadOptions(samples=500))
    run = fl.finish(fl.classify(data, fl.ClassifySettings(layers=(20, 8))))
    fl.save_run(run, folder / "t.fieldlab")
    app.window.opening.open(folder / "t.fieldlab")
    app.window.refresh()
    app.settle()

    def in_window():
        app.menu("Apply to new data")
        app.pick_file(path)
        app.until(app.dialog().use.isEnabled)
        app.click(app.dialog().use)
        app.pick_file(folder / "c.csv")
        assert (folder / "c.csv").read_bytes() == (folder / "a.csv").read_bytes()

    three_ways(
        f"Applying a classifier to {rows:,} rows, and saving",
        lambda: fl.apply(run, path).save(folder / "a.csv"),
        ["apply", folder / "t.fieldlab", path, "-o", folder / "b.csv"],
        in_window,
    )


def sweeping(app, folder, samples):
    """The plain loop is what a user would write with our own API: it trains for each τ."""
    taus = (0.3, 0.5, 0.7)
    data = inputs.fashion(samples)
    app.window.show_workspace("compare")
    app.model.choice = DataChoice("fashion", fl.ReadOptions(samples=samples))
    app.model.plan = Plan(seeds=2, vary={"tau": taus})
    app.settle()

    def plain_loop():
        for seed, tau in product(range(2), taus):
            run = fl.finish(fl.train(data, fl.TrainSettings(seed=seed)))
            fl.finish(fl.merge(run, data, fl.Cut(tau)))

    def in_window():
        app.click("train")
        app.until(lambda: app.model.job is None)
        assert len(app.model.sweep.rows) == 6

    name = f"A sweep of 3 τ and 2 seeds on {samples:,} images"
    flags = ["--vary", "tau=0.3,0.5,0.7", "--seeds", 2, "--samples", samples]
    three_ways(
        name,
        lambda: fl.finish(fl.sweep(data, {"tau": taus}, seeds=2)),
        ["sweep", "fashion", *flags, "-o", folder / f"sweep-{samples}"],
        in_window,
    )
    say(name, plain_loop=seconds(plain_loop))


def handed_out(app, folder, pictures):
    """A lesson that carries its run and a folder of pictures, until its first step can be done."""
    (own := folder / f"lesson-{pictures}").mkdir()
    data = fl.load_data(next(picture_files(own, pictures))[0])
    draft = Draft()
    draft.runs["own.fieldlab"] = fl.finish(fl.train(data))
    draft.steps[0] |= {"text": "Look.", "run": "own.fieldlab"}
    packing = seconds(partial(draft.save, own / "own.lesson"))
    panel = app.window.lesson_panel

    def in_window():
        app.window.opening.open(own / "own.lesson")
        if app.dialog():  # the lesson replaces a run that is not saved
            app.answer("Discard")
        app.until(lambda: panel.player.is_set and app.model.preview)
        assert len(app.model.data.train) == len(data.train)

    first = seconds(in_window)
    panel.leave()
    say(f"A lesson with {pictures:,} pictures", packing=packing, first_opening=first)


def figures(app, folder, hidden):
    run = fl.finish(fl.train(inputs.fashion(2000), fl.TrainSettings(hidden=hidden, iterations=15)))
    fl.save_run(run, folder / "f.fieldlab")
    app.model.open(run)
    app.settle()

    def ask():
        app["filters"].menu.actions()[2].trigger()
        app.until(app.dialog().use.isEnabled)
        app.click(app.dialog().use)

    three_ways(
        f"A PDF of {hidden} filters' clusters",
        partial(fl.export_figure, run, folder / "a.pdf", "clusters"),
        ["export", folder / "f.fieldlab", folder / "b.pdf", "--figure", "clusters"],
        partial(written, app, ask, folder / "c.pdf"),
    )


def answering(folder):
    application()
    os.environ["NUMBA_CACHE_DIR"] = str(platformdirs.user_cache_path("fieldlab") / "kernels")
    os.environ["XDG_CACHE_HOME"] = str(folder)  # or the window would find its trials done
    app = Driver(folder)
    app.settle()
    for rows in (500, 200_000):
        applying(app, folder, rows)
    app.window.show_workspace("merge")
    fl.export_figure(example("small"), folder / "a.pdf")  # Matplotlib is imported once
    for hidden in (50, 1000):
        figures(app, folder, hidden)
    for samples in (500, 10_000):
        sweeping(app, folder, samples)
    for pictures in (100, 10_000):
        handed_out(app, folder, pictures)
    app.close()


def networks(folder):
    """The Network workspace, on the bundled CNN and on ResNet-18."""
    application()
    app = Driver(folder)
    app.window.show_workspace("network")
    app.settle()

    def to_accuracy(tau):
        app.type("tau_box", tau)
        app.until(lambda: app.model.exact_preview is not None)

    times = []
    for tau in (0.5, 0.15, 0.4, 0.25, 0.33):
        times.append(seconds(partial(to_accuracy, tau)))
        app.settle()
    say("The bundled CNN, τ to its true accuracy", median=float(np.median(times)), most=max(times))

    path = graphs_models.onnx_file(graphs_models.MODELS["resnet18"])

    def to_filters():
        app.window.opening.open(path)
        app.until(app.dialog().use.isEnabled)
        app.click(app.dialog().use)
        app.until(lambda: app.model.layer.pictures and len(app["grid"].tiles) == 64)

    say("Opening ResNet-18, to its filters", seconds=seconds(to_filters))
    app.choose("layer", "layer4.0.conv1")
    app.until(lambda: app.model.layer.pictures)
    grid, whole, _ = drag_tau(app, previews=False, span=(0.35, 0.02))
    say("Moving τ on 512 of its filters, 95th percentile, ms", grid=grid, whole_window=whole)
    app.close()

    sample = graphs_models.SHARED / "imagenet"
    feeding = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225", "--crop", 0.875]
    data = ["--data", sample / "imagenet-sample.zip", "--classes", sample / "classes.txt"]
    first = command("import", path, *data, *feeding, "-o", folder / "r.fieldlab")
    second = command("merge", folder / "r.fieldlab", "--flops", 0.7, "-o", folder / "s.fieldlab")
    say(
        "fieldlab import, and then merge, of ResNet-18",
        seconds=(round(first[1], 1), round(second[1], 1)),
        MB=max(first[2], second[2]),
        accuracy=(second[0]["accuracy_before"], second[0]["accuracy"]),
    )
