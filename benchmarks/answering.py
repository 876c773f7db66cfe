"""Readers, `apply`, figures and real networks, through Python, the command line and the window.

The command line's seconds include starting Python. The window's run from the click to the result.
"""

from functools import partial

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet

import fieldlab as fl
import graphs_models
import inputs
from common import command, say, seconds
from driver import Driver
from fieldlab_app.state.session import example
from window import application, drag_tau


def three_ways(name, python, words, window):
    say(name, python=seconds(python), command_line=command(*words)[1], window=seconds(window))


def written(app, menu, path):
    menu()
    app.pick_file(path)
    app.until(lambda: app.window.file_actions.writer.settled)


def tables(app, folder, rows):
    """Random numbers with a class, in 40 columns."""
    values = np.random.default_rng(0).normal(size=(40, rows)).round(3)
    columns = {f"column {number}": column for number, column in enumerate(values)}
    table = pyarrow.table(columns | {"class": np.where(values[0] > 0, "up", "down")})
    pyarrow.csv.write_csv(table, folder / "t.csv")
    pyarrow.parquet.write_table(table, folder / "t.parquet")

    def preview(path):
        app.window.file_actions.open(path)
        app.until(app.dialog().use.isEnabled)
        app.dialog().reject()

    for path in (folder / "t.csv", folder / "t.parquet"):
        name = f"Reading {rows:,} rows of {path.suffix}"
        three_ways(name, partial(fl.load_data, path), ["data", path], partial(preview, path))
    data = fl.load_data(folder / "t.csv", fl.ReadOptions(samples=500))
    run = fl.finish(fl.classify(data, fl.ClassifySettings(layers=(20, 8))))
    fl.save_run(run, folder / "t.fieldlab")
    say(
        f"Applying to {rows:,} rows",
        python=seconds(lambda: fl.apply(run, folder / "t.csv").save(folder / "a.csv")),
        command_line=command("apply", folder / "t.fieldlab", path, "-o", folder / "b.csv")[1],
    )


def figures(app, folder, hidden):
    run = fl.finish(fl.train(inputs.fashion(2000), fl.TrainSettings(hidden=hidden, iterations=15)))
    fl.save_run(run, folder / "f.fieldlab")
    app.model.open(run)
    app.settle()

    def ask():
        app["filters"].menu.actions()[1].trigger()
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
    app = Driver(folder)
    app.settle()
    for rows in (500, 200_000):
        tables(app, folder, rows)
    fl.export_figure(example("small"), folder / "a.pdf")  # Matplotlib is imported once
    for hidden in (50, 1000):
        figures(app, folder, hidden)
    app.close()


def networks(folder):
    """The Network workspace, on the bundled CNN and on ResNet-18."""
    application()
    app = Driver(folder)
    app.window.show_workspace("network")
    app.settle()

    def to_accuracy(tau):
        app.type("tau_box", tau)
        app.until(lambda: app.model.preview is not None)

    times = []
    for tau in (0.5, 0.15, 0.4, 0.25, 0.33):
        times.append(seconds(partial(to_accuracy, tau)))
        app.settle()
    say("The bundled CNN, τ to its true accuracy", median=float(np.median(times)), most=max(times))

    path = graphs_models.onnx_file(graphs_models.MODELS["resnet18"])

    def to_filters():
        app.window.file_actions.open(path)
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
    feeding = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
    data = ["--data", sample / "imagenet-sample.zip", "--classes", sample / "classes.txt"]
    first = command("import", path, *data, *feeding, "-o", folder / "r.fieldlab")
    second = command("merge", folder / "r.fieldlab", "--flops", 0.7, "-o", folder / "s.fieldlab")
    say(
        "fieldlab import, and then merge, of ResNet-18",
        seconds=(round(first[1], 1), round(second[1], 1)),
        MB=max(first[2], second[2]),
        accuracy=(second[0]["accuracy_before"], second[0]["accuracy"]),
    )
