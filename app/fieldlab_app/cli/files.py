"""The commands about files: data, import, export, reproduce and lessons."""

import sys
from pathlib import Path
from typing import Any

import click

import fieldlab
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input, require_writable
from fieldlab.core.unused import refuse_unused
from fieldlab.data.source import NEW_DATA_OPTIONS, ReadOptions
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.figures.settings import ENDINGS as FIGURE_ENDINGS, FIGURES, FigureSettings
from fieldlab.importing.settings import ImportSettings
from fieldlab_app.cli import flags
from fieldlab_app.cli.console import INTERRUPTED, show, wait_for, watch
from fieldlab_app.cli.flags import chosen, flags_of
from fieldlab_app.cli.learning import comma_numbers, open_with_data


@click.command()
@click.argument("location", metavar="DATA")
@click.option(
    "--from",
    "own",
    type=click.Path(path_type=Path),
    help="Your own copy of a set that would be downloaded; its name works from then on.",
)
@flags_of(ReadOptions)
@flags.as_json
def data(location: str, own: Path | None, as_json: bool, **given: Any) -> None:
    """Say what is read from DATA.

    DATA is a file, a folder, or one of mnist, fashion, mfeat, patches (bundled), usps,
    alphadigits, yale, norb (downloaded once).
    """
    from fieldlab.data.load import adopt, load_data
    from fieldlab.runs.summary import data_summary

    options = chosen(ReadOptions(), given)
    if own:
        wait_for(lambda: adopt(location.lower(), own))
    found = wait_for(lambda: load_data(location, options))
    figures = data_summary(found)
    if found.source.preparation and not as_json:
        figures["preparation"] = found.source.preparation.in_words()
        del figures["class_names"]
    show(figures, as_json)


@click.command()
@flags.saved_run
@click.argument("location", metavar="DATA")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv or .npz file for the answers.",
)
@flags_of(ReadOptions, only=NEW_DATA_OPTIONS)
@flags.moved_data
@flags.as_json
def apply(
    run_file: Path, location: str, output: Path, moved: str | None, as_json: bool, **given: Any
) -> None:
    """Send new DATA through a run: classes and probabilities, or codes and errors.

    The data is prepared exactly as the run's own was. A table's columns are matched by name.
    """
    from fieldlab import applying
    from fieldlab.methods import open_run

    run = open_with_data(run_file, moved)[0] if moved else open_run(run_file)
    applying.check_output(output, (str(run_file), location, *run.inputs))
    require_writable(output)
    answers = wait_for(lambda: applying.apply(run, location, chosen(ReadOptions(), given)))
    answers.save(output)
    figures = {
        "file": str(output),
        "samples": len(answers.samples),
        "accuracy": answers.accuracy,
        "error": None if answers.errors is None else float(answers.errors.mean()),
        "notes": list(answers.notes),
        "skipped": list(answers.skipped),
    }
    show(figures, as_json)


@click.command("import")
@click.argument("weights", type=click.Path(path_type=Path))
@flags.output
@click.option(
    "--data",
    "location",
    metavar="DATA",
    help="Data for the network: previews and the refit need it.",
)
@flags_of(ImportSettings, only=tuple(name for name in ImportSettings.specs() if name != "input"))
@click.option(
    "--input",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda _, __, pairs: "; ".join(pairs) or None,
    help="A constant for one of the model's other inputs. Give it once for each.",
)
@flags_of(ReadOptions)
@flags.as_json
def import_(weights: Path, output: Path, location: str | None, as_json: bool, **given: Any) -> None:
    """Make a run from an ONNX model, or from safetensors or .npz weights.

    WEIGHTS may be `resnet18`, which is downloaded once (47 MB).
    """
    from fieldlab.importing.models import import_with_data
    from fieldlab.importing.resnet18 import usual_options
    from fieldlab.runs.file import save_run
    from fieldlab.runs.summary import run_summary

    settings = chosen(ImportSettings(), given)
    options = chosen(usual_options(weights, location), given)
    require_not_input(output, [weights, location or "", settings.classes or ""])
    run, dataset = wait_for(lambda: import_with_data(weights, location, settings, options))
    figures = run_summary(run)
    for note in dataset.notes if dataset else ():
        if note not in figures["notes"]:
            click.echo(note, err=True)
    save_run(run, output)
    show(figures, as_json)


@click.command()
@flags.saved_run
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--layer",
    type=click.IntRange(1),
    help="The layer that pictures show, counted from 1. [default: 1]",
)
@click.option(
    "--figure", type=click.Choice(FIGURES), help="What a figure shows. [default: filters]"
)
@click.option(
    "--tau", type=float, help="Where a figure cuts, or a page's slider starts. [default: 0.7]"
)
@click.option("--filters", metavar="A[,B]", help="Show only these filters, counted from 1.")
@flags_of(FigureSettings)
@click.option(
    "--training", is_flag=True, help="For a GIF: train again and film it, in place of a sweep of τ."
)
@click.option(
    "--no-replay", is_flag=True, default=None, help="For a page: do not train again for a replay."
)
@flags.moved_data
@flags.as_json
def export(
    run_file: Path,
    file: Path,
    training: bool,
    moved: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Write a run as weights, numbers or pictures.

    FILE's ending chooses: .npz, .safetensors or .onnx for the network; .csv for its curves; .pdf,
    .svg or .png for a figure; .gif for an animation; .html for an offline page with a τ slider and
    a replay of training; .txt for the commands that repeat it.
    """
    from fieldlab.core.files import write_bytes
    from fieldlab.exporting import formats as exporting
    from fieldlab.figures.run_figures import USUAL_TAU, unused_by
    from fieldlab.methods import open_run
    from fieldlab_app.cli.replay import commands_for

    ending = file.suffix.lower()
    figure = given["figure"] or "filters"
    unused = unused_by(figure)
    if ending not in FIGURE_ENDINGS:
        unused = dict.fromkeys(given, "it is for a .pdf, .svg or .png figure")
    if ending == ".gif" and not training:
        del unused["layer"]
    if ending == ".html":
        del unused["layer"], unused["tau"]
    else:
        unused["no_replay"] = "it is for an .html page"
    refuse_unused([name for name, value in given.items() if value is not None], unused)
    layer = (given["layer"] or 1) - 1
    run = open_with_data(run_file, moved)[0] if moved else open_run(run_file)
    require_not_input(file, (run_file, *run.inputs))
    require_writable(file)
    if training:
        run, dataset = open_with_data(run_file, moved)
        if dataset is None or not run.method.can_carry_on or ending != ".gif":
            raise FieldlabError("--training makes a .gif of a run made by `fieldlab train`.")
        from fieldlab.autoencoders.training import from_scratch

        stages = from_scratch(dataset, run.settings_at(0))
        wait_for(
            lambda: exporting.export_training(
                ((s.iterations, s.network) for s in stages), run.shape, file
            )
        )
    elif ending in FIGURE_ENDINGS:
        look = chosen(FigureSettings(), given)
        tau = USUAL_TAU if given["tau"] is None else given["tau"]
        selected = [number - 1 for number in comma_numbers(int, given["filters"], "--filters")]
        wait_for(lambda: fieldlab.export_figure(run, file, figure, layer, tau, look, selected))
    elif ending == ".html":
        snapshots = () if given["no_replay"] else None
        wait_for(lambda: fieldlab.export_page(run, file, layer, given["tau"], snapshots))
    elif ending == ".txt":
        write_bytes(file, (commands_for(run) + "\n").encode())
    else:
        wait_for(lambda: exporting.export(run, file, layer))
    show({"file": str(file), "bytes": file.stat().st_size}, as_json)


@click.command()
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the report and finished trials go.",
)
@flags_of(ReproduceSettings)
@click.option(
    "--data",
    "files",
    metavar="NAME=PATH",
    multiple=True,
    help="Your own file for a data set, as in norb=subset.mat.",
)
@click.option(
    "--cluster", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."
)
@flags.as_json
def reproduce(
    name: str | None,
    output: Path | None,
    files: tuple[str, ...],
    cluster: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Repeat a table or figure of the papers; no NAME lists them.

    NAME may also be `all`, a beginning such as `growth-table`, or several with commas. Run the
    same line again to resume.
    """
    from fieldlab.experiments import reproduce as reproducing
    from fieldlab.experiments.trials import on_dask

    if name is None:
        titles = {key: experiment.title for key, experiment in reproducing.EXPERIMENTS.items()}
        if as_json:
            show(
                {"experiments": [{"name": key, "title": title} for key, title in titles.items()]},
                True,
            )
        else:
            click.echo("\n".join(f"{key:<20}{title}" for key, title in titles.items()))
        return
    if output is None or not all("=" in pair for pair in files):
        raise FieldlabError("Give a folder with -o, and each --data as NAME=PATH.")
    how = chosen(ReproduceSettings(), given)
    places = dict(pair.split("=", 1) for pair in files)
    executor = on_dask(cluster) if cluster else None
    state, interrupted = watch(lambda: reproducing.reproduce(name, output, how, executor, places))
    if interrupted or state is None:
        click.echo("Stopped. Finished trials are kept: run the same line to go on.", err=True)
        sys.exit(INTERRUPTED)
    paths = {"report": str(output / "report.html"), "csv": str(output / "results.csv")}
    show(
        {**paths, "scale": how.scale, "trials": state.progress[1], "notes": list(state.notes)},
        as_json,
    )


@click.command()
@flags.as_json
def lessons(as_json: bool) -> None:
    """List the lessons. Open one with `fieldlab PATH`."""
    from fieldlab_app.lessons.lesson import bundled_lessons

    found = [{"title": lesson.title, "path": str(lesson.path)} for lesson in bundled_lessons()]
    if as_json:
        show({"lessons": found}, True)
    else:
        click.echo("\n".join(f"{lesson['title']:<36}{lesson['path']}" for lesson in found))


COMMANDS = (data, apply, import_, export, reproduce, lessons)
