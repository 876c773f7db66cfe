"""The commands that train: train, merge, retrain, grow and classify."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fieldlab
from fieldlab.autoencoders.settings import LIVE_SETTINGS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input
from fieldlab.core.unused import refuse_unused
from fieldlab.data.source import ReadOptions
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab_app.cli import flags
from fieldlab_app.cli.console import INTERRUPTED, show, uninterrupted, wait_for, watch
from fieldlab_app.cli.flags import chosen, flags_of

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun


IN_WORDS = {"accuracy_before": "accuracy, no fine-tuning", "accuracy_after": "accuracy"}


def read_data(location: str, given: dict[str, Any], for_growth: bool = False) -> "Dataset":
    from fieldlab.data.load import load_data, load_for_growth

    options = chosen(ReadOptions(), given)
    require_not_input(given["output"], [location])
    data = wait_for(lambda: (load_for_growth if for_growth else load_data)(location, options))
    for note in data.notes:
        click.echo(note, err=True)
    return data


def open_with_data(path: Path, moved: str | None) -> tuple["AnyRun", "Dataset | None"]:
    from fieldlab.data.catalog import MissingData
    from fieldlab.methods import open_run
    from fieldlab.runs.reload import with_data

    run = open_run(path)
    if moved and run.data is None:
        raise FieldlabError(
            "--data says where a run's data has moved, and this run has none. Import the network "
            "again with --data."
        )
    try:
        return wait_for(lambda: with_data(run, moved))
    except MissingData as error:
        raise FieldlabError(f"{error} Give its place with --data.") from error


def open_to_change(
    path: Path, moved: str | None, output: Path
) -> tuple["AnyRun", "Dataset | None"]:
    """Return the run and its data, having made sure that the output would replace neither."""
    require_not_input(output, [path])
    run, data = open_with_data(path, moved)
    require_not_input(output, run.inputs)
    return run, data


def carry_out(
    method: Callable[[], Iterator["AnyRun"]], data: "Dataset | None", given: dict[str, Any]
) -> None:
    """Run a method with a progress bar, save what it reached, and say what that is."""
    from fieldlab.nn import metrics
    from fieldlab.runs.file import save_run
    from fieldlab.runs.scoring import scored
    from fieldlab.runs.summary import run_summary

    def until_told() -> Iterator["AnyRun"]:
        for run in method():
            yield run
            if (
                run.stages
                and not run.stages[-1].scores
                and run.stages[-1].iterations == given.get("stop_after")
            ):
                return

    start = time.perf_counter()
    run, interrupted = watch(until_told)
    seconds = time.perf_counter() - start
    if run is None:
        click.echo("Stopped before there was anything to save.", err=True)
        sys.exit(INTERRUPTED)
    with uninterrupted():
        save_run(run, given["output"])
    if data and (complete := scored(run, data)) is not run:
        save_run(run := complete, given["output"])
    figures = run_summary(run) | {"seconds": seconds}
    if data and data.test and run.stages and run.network.classifies:
        figures["usage_seconds"] = metrics.usage_seconds(run.network, data.test)
    if run.method.name == "classify" and not given["as_json"]:  # or it would seem to be a merge's
        figures = {IN_WORDS.get(name, name): value for name, value in figures.items()}
    show(figures | ({"interrupted": True} if interrupted else {}), given["as_json"])
    click.echo(
        f"{'Stopped; saved the run so far as' if interrupted else 'Saved'} {given['output']}",
        err=True,
    )
    if interrupted:
        sys.exit(INTERRUPTED)


@click.command()
@click.argument("data")
@flags.output
@flags_of(TrainSettings)
@flags.stop_after
@flags_of(ReadOptions)
@flags.as_json
def train(data: str, **given: Any) -> None:
    """Train a sparse autoencoder on DATA, a built-in name or a path."""
    settings = chosen(TrainSettings(), given)
    dataset = read_data(data, given)
    from fieldlab.autoencoders import training

    carry_out(lambda: training.train(dataset, settings), dataset, given)


def comma_numbers(kind: type, text: str | None, flag: str) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")] if text is not None else []
    except ValueError:
        raise FieldlabError(
            f"{flag} takes numbers with commas between them, not {text!r}."
        ) from None


@click.command()
@flags.saved_run
@flags.output
@click.option(
    "--tau", metavar="T", help="Merge clusters whose similarity is above T (Algorithm 1)."
)
@click.option("--keep", metavar="N", help="Merge down to N filters.")
@click.option("--auto", is_flag=True, help="Let Algorithm 2 choose τ.")
@click.option(
    "--flops", type=float, metavar="SHARE", help="Keep at most this share of the multiply-adds."
)
@click.option(
    "--within",
    type=float,
    metavar="P",
    help="The smallest network whose error rises by at most P percent, or whose accuracy falls by "
    "at most P points, on training samples that the merge is not fitted to. An ONNX model's "
    "outputs are each judged by what they are for (see import's --judge).",
)
@click.option("--join", metavar="A,B", help="Merge these filters, counted from 1, into one.")
@click.option("--drop", metavar="A[,B]", help="Remove these filters.")
@click.option(
    "--layer",
    metavar="L",
    help="The layer, counted from 1 or, in an ONNX model, by its name; or several, each with its "
    "own T or N. `rest` stands for an ONNX model's other groups.",
)
@click.option("--rival", is_flag=True, help="Then train a network of the new size from scratch.")
@flags_of(MergeSettings)
@flags.stop_after
@flags.moved_data
@flags.as_json
def merge(run_file: Path, auto: bool, rival: bool, moved: str | None, **given: Any) -> None:
    """Merge a run's duplicate filters, and retrain it if it was trained here."""
    settings = chosen(MergeSettings(), given)
    join = [n - 1 for n in comma_numbers(int, given["join"], "--join")]
    drop = [n - 1 for n in comma_numbers(int, given["drop"], "--drop")]
    cuts = [Cut(tau) for tau in comma_numbers(float, given["tau"], "--tau")]
    cuts += [Cut(keep=keep) for keep in comma_numbers(int, given["keep"], "--keep")]
    budgets = [given[name] is not None for name in ("flops", "within")]
    if sum(map(bool, (cuts, auto, join or drop, *budgets))) != 1:
        raise FieldlabError(
            "Say how to merge, with one of --tau, --keep, --flops, --within, --auto, or --join "
            "and --drop."
        )
    from fieldlab.mergeable import as_mergeable

    run, data = open_to_change(run_file, moved, given["output"])
    network = as_mergeable(run, data, settings)
    unused = network.unused_settings(scans=auto)
    if run.method.command == "import":
        unused["stop_after"] = "only a network that was trained here is retrained"
    refuse_unused([name for name, value in given.items() if value is not None], unused)
    layers = _layers(given["layer"], network.has_layer_names)
    if not any(budgets) and max(len(cuts), 1) != max(len(set(layers)), 1):
        raise FieldlabError("Give one --layer for each value of --tau or --keep.")
    if rival and not run.method.can_carry_on:
        raise FieldlabError("--rival is for runs made by `fieldlab train`.")
    if auto and data is None:
        raise FieldlabError("--auto needs data. Import the network again with --data.")
    first = layers[0] if layers else 0

    def method() -> Iterator["AnyRun"]:
        if any(budgets):
            flops = given["flops"]
            snapshots = fieldlab.merge_to(run, data, flops, given["within"], settings, layers)
        elif auto and data:
            snapshots = fieldlab.auto_merge(run, data, settings, first)
        elif cuts:
            by_layer = dict(zip(layers, cuts, strict=False))
            snapshots = fieldlab.merge(run, data, by_layer or cuts[0], settings)
        else:
            snapshots = fieldlab.merge_by_hand(run, data, join, drop, settings, first)
        for merged in snapshots:
            yield merged
        if rival and data:
            yield from fieldlab.rival(merged, data)

    carry_out(method, data, given)


def _layers(text: str | None, named: bool) -> list[Any]:
    if not (named and text):
        return [number - 1 for number in comma_numbers(int, text, "--layer")]
    layers: list[Any] = [int(w) - 1 if w.isdecimal() else w for w in text.split(",")]
    return [None if layer == "rest" else layer for layer in layers]


@click.command()
@flags.saved_run
@flags.output
@flags_of(TrainSettings, only=(*LIVE_SETTINGS, "iterations"))
@flags.stop_after
@flags.moved_data
@flags.as_json
def retrain(run_file: Path, moved: str | None, **given: Any) -> None:
    """Train a run further, with other penalties if you like."""
    run, data = open_to_change(run_file, moved, given["output"])
    if data is None or not run.method.can_carry_on:
        raise FieldlabError("retrain is for runs made by `fieldlab train`.")
    chosen(run.settings, given)  # checks the ranges
    changes = {name: given[name] for name in LIVE_SETTINGS if given[name] is not None}

    carry_out(lambda: fieldlab.carry_on(run, data, changes, given["iterations"]), data, given)


@click.command()
@click.argument("data")
@flags.output
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default="paper",
    show_default=True,
    help="The settings that the other flags change.",
)
@flags_of(GrowSettings)
@click.option("--rival", is_flag=True, help="Then train the standard network, 1000-500-250-30.")
@flags_of(ReadOptions)
@flags.as_json
def grow(data: str, preset: str, rival: bool, **given: Any) -> None:
    """Grow a deep autoencoder's layers to the size that DATA needs."""
    settings = chosen(PRESETS[preset].settings, given)
    dataset = read_data(data, given, for_growth=True)
    from fieldlab.growth import grow as growing

    def method() -> Iterator["AnyRun"]:
        for run in growing.grow(dataset, settings):
            yield run
        if rival:
            yield from growing.standard_rival(run, dataset)

    carry_out(method, dataset, given)


@click.command()
@click.argument("data")
@flags.output
@flags_of(ClassifySettings)
@flags_of(ReadOptions)
@flags.as_json
def classify(data: str, **given: Any) -> None:
    """Stack autoencoders under a softmax, merging each layer, and fine-tune."""
    settings = chosen(ClassifySettings(), given)
    dataset = read_data(data, given)
    from fieldlab.classifiers import stacking

    carry_out(lambda: stacking.classify(dataset, settings), dataset, given)


COMMANDS = (train, merge, retrain, grow, classify)
