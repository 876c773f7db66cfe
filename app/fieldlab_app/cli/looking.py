"""The commands that look inside a network: ideal, explain and inspect."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fieldlab
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input, require_writable
from fieldlab.core.text import listed
from fieldlab.core.unused import refuse_unused
from fieldlab.figures.settings import ENDINGS, FigureSettings
from fieldlab_app.cli import flags
from fieldlab_app.cli.console import INTERRUPTED, show, wait_for, watch
from fieldlab_app.cli.flags import chosen, flags_of
from fieldlab_app.cli.learning import open_with_data

if TYPE_CHECKING:
    from fieldlab.graphs.looking.inspecting import ModelReport
    from fieldlab.graphs.looking.links import FilterLink
    from fieldlab.graphs.looking.model import InspectedModel

CLASSES_SHOWN = 5
FILE = click.Path(dir_okay=False, path_type=Path)
LAYER_HELP = "The layer, by its name or counted from 1."


@click.command()
@flags.saved_run
@click.option("--layer", metavar="L", help=LAYER_HELP)
@click.option("--filters", metavar="A[,B]", help="The filters, counted from 1. [default: all]")
@click.option(
    "--class", "classes", metavar="NAME", multiple=True, help="A class, in place of a layer."
)
@click.option(
    "-o", "--output", required=True, metavar="OUT", type=FILE, help="A .png, .pdf, .svg or .npz."
)
@click.option(
    "--save", metavar="RUN", type=FILE, help="Also save a run that keeps these pictures in it."
)
@flags_of(FigureSettings)
@flags.moved_data
@flags.as_json
def ideal(run_file: Path, classes: tuple[str, ...], save: Path | None, **given: Any) -> None:
    """Draw the picture that excites each filter of a layer most. An ONNX model needs no data."""
    if bool(classes) == bool(given["layer"]) or (classes and given["filters"]):
        raise FieldlabError("Give --layer, with --filters if you like, or else --class.")
    model = _opened(run_file, given, [*ENDINGS, ".npz"])
    if save:
        if save.suffix.lower() != ".fieldlab":
            raise FieldlabError(f"A run's name ends in .fieldlab, and {save.name} does not.")
        require_not_input(save, (run_file, *model.run.inputs))
        require_writable(save)
    layer = "output classes" if classes else _layer(model, given["layer"])
    asked = classes or _filters(given["filters"])
    found, interrupted = watch(lambda: fieldlab.ideal(model, layer, asked))
    if save and found:
        fieldlab.save_run(fieldlab.keep_ideal(model.run, found), save)
    if interrupted or found is None:
        click.echo("Stopped.", err=True)
        sys.exit(INTERRUPTED)
    _save(found, given, model)
    units = found.filters.tolist()
    figures = {
        "file": str(given["output"]),
        "layer": found.layer,
        "classes": [model.class_names[unit] for unit in units] if classes else None,
        "filters": None if classes else [unit + 1 for unit in units],
        "shape": list(found.pixels.shape[1:]),
        "responses": found.responses.tolist() if given["as_json"] else None,
    }
    show(figures, given["as_json"])


@click.command()
@flags.saved_run
@click.argument("picture", required=False, type=click.Path(path_type=Path))
@click.option("--class", "class_", metavar="NAME", help="The class to explain. [default: the top]")
@click.option("--sample", type=click.IntRange(1), help="A test sample, in place of PICTURE.")
@click.option("--mistakes", is_flag=True, help="List the test samples that the model gets wrong.")
@click.option("--layer", metavar="L", help=f"{LAYER_HELP} [default: the last hidden one]")
@click.option("--names", type=FILE, help="A file with the words to show for the classes.")
@click.option("-o", "--output", metavar="OUT", type=FILE, help="A .png, .pdf, .svg or .npz.")
@flags_of(FigureSettings)
@flags.moved_data
@flags.as_json
def explain(
    run_file: Path, picture: Path | None, sample: int | None, mistakes: bool, **given: Any
) -> None:
    """Say what a model makes of PICTURE, and draw what drove its answer."""
    if sum(map(bool, (picture, sample, mistakes))) != 1:
        raise FieldlabError("Give one of PICTURE, --sample and --mistakes.")
    model = _opened(run_file, given, [*ENDINGS, ".npz"], picture, given["names"])
    if given["names"]:
        from fieldlab.feeding.class_names import read_class_names

        words = read_class_names(str(given["names"]), len(model.labels))
        model.run = replace(model.run, shown_names=words)
    if mistakes:
        asked = [name.rstrip("_") for name in ("class_", "layer", "output") if given[name]]
        refuse_unused(asked, dict.fromkeys(asked, "--mistakes only lists them"))
        _show_mistakes(model, given["as_json"])
        return
    layer = _layer(model, given["layer"]) if given["layer"] else None
    found = wait_for(lambda: fieldlab.explain(model, picture or (sample or 0) - 1, given["class_"]))
    _save(found, given, model, layer=layer)
    layer = layer or (found.last_hidden if found.maps else None)
    top = [{"class": guess.name, "probability": guess.probability} for guess in found.top]
    figures = {
        "file": given["output"] and str(given["output"]),
        "true_class": found.truth and found.truth.name,
        "top": top if given["as_json"] else [f"{g.name} {g.probability:.1%}" for g in found.top],
        "class": found.explained and found.explained.name,
        "method": found.method or None,
        "layer": layer,
        "filters": (found.strongest(layer) + 1).tolist() if layer in found.maps else None,
        "notes": [] if found.top else ["The model is no classifier, so there is no heat map."],
    }
    show(figures, given["as_json"])


@click.command()
@flags.saved_run
@click.option("--tau", type=float, help="The least correlation of twins. [default: 0.95]")
@click.option("--layer", metavar="L", help=f"{LAYER_HELP} It is for --filter and --against.")
@click.option("--filter", type=click.IntRange(1), help="Report on this filter, counted from 1.")
@click.option("--against", metavar="RUN", type=FILE, help="Pair the filters with this run's.")
@click.option(
    "--by",
    type=click.Choice(["weights", "activations"]),
    help="What --against compares. [default: a first layer's weights, and else activations]",
)
@click.option("-o", "--output", metavar="OUT", type=FILE, help="A .png, .pdf or .svg figure.")
@flags_of(FigureSettings)
@flags.moved_data
@flags.as_json
def inspect(run_file: Path, **given: Any) -> None:
    """List each layer's dead filters, twins and share of the time.

    With --filter, say what feeds one filter, what it feeds and which classes need it. With
    --against, pair a layer's filters with those of another run.
    """
    unused = {"by": "it is for --against", "layer": "it is for --filter and --against"}
    if given["against"]:
        unused = dict.fromkeys(("tau", "filter"), "--against pairs all of a layer's filters")
    elif given["filter"]:
        unused = {"by": unused["by"], "tau": "it is for the report on the whole model"}
    refuse_unused([name for name in unused if given[name] is not None], unused)
    model = _opened(run_file, given, list(ENDINGS), given["against"])
    if given["against"]:
        _show_matching(model, given)
    elif given["filter"]:
        _show_filter(model, given)
    else:
        options = {} if given["tau"] is None else {"tau": given["tau"]}
        report = wait_for(lambda: fieldlab.inspect(model, **options))
        _save(report, given, model)
        _show_report(report, given["as_json"])


def _opened(
    run_file: Path, given: dict[str, Any], endings: list[str], *inputs: Path | None
) -> "InspectedModel":
    """Return the run's model, having refused a bad output before any work."""
    output = given["output"]
    if output and output.suffix.lower() not in endings:
        raise FieldlabError(f"This is saved as {', '.join(endings)}, and {output.name} is none.")
    if not output or output.suffix.lower() not in ENDINGS:
        asked = [name for name in FigureSettings.specs() if given[name] is not None]
        refuse_unused(asked, dict.fromkeys(asked, "it is for a .pdf, .svg or .png figure"))
    chosen(FigureSettings(), given)  # checks the ranges
    moved = given["moved"]
    run, data = open_with_data(run_file, moved) if moved else (fieldlab.open_run(run_file), None)
    if output:
        require_not_input(output, (run_file, *run.inputs, *filter(None, inputs)))
        require_writable(output)
    return fieldlab.InspectedModel(run, data)


def _layer(model: "InspectedModel", text: str | None) -> str:
    """Return the name of the layer that is meant. PyTorch names some layers by numbers."""
    text = text or model.layer(0).name
    is_number = text.isdecimal() and all(layer.name != text for layer in model.layers)
    return model.layer(int(text) - 1 if is_number else text).name


def _filters(text: str | None) -> list[int] | None:
    if text is None:
        return None
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise FieldlabError(f"--filters takes numbers with commas between them, not {text!r}.")
    return [int(word) - 1 for word in words]


def _save(
    finding: Any, given: dict[str, Any], *models: "InspectedModel", layer: str | None = None
) -> None:
    if path := given["output"]:
        look = chosen(FigureSettings(), given)
        wait_for(lambda: fieldlab.save_finding(finding, path, *models, layer=layer, settings=look))


def _show_mistakes(model: "InspectedModel", as_json: bool) -> None:
    names = model.class_names
    rows = [
        {"sample": sample + 1, "true_class": names[truth], "answer": names[answer]}
        for sample, truth, answer in wait_for(lambda: fieldlab.mistakes(model))
    ]
    if as_json:
        show({"mistakes": rows}, True)
        return
    for row in rows:
        click.echo(f"{row['sample']:>6}  {row['true_class']}, taken for {row['answer']}")
    show({"mistakes": len(rows)}, False)


def _show_report(report: "ModelReport", as_json: bool) -> None:
    layers: list[dict[str, Any]] = [
        {
            "name": layer.name,
            "filters": layer.filters,
            "dead": None if layer.dead is None else [unit + 1 for unit in layer.dead],
            "twins": [[a + 1, b + 1] for a, b, _ in layer.twins],
            "opposite_twins": [[a + 1, b + 1] for a, b, _ in layer.opposites],
            "time_share": layer.time_share,
            "multiply_adds_share": layer.work_share,
        }
        for layer in report.layers
    ]
    note = f"The filters were measured on {report.samples:,} training samples."
    if not report.samples:
        note = "Without data, dead filters cannot be told, and twins are judged by their weights."
    if as_json:
        show({"layers": layers, "samples": report.samples, "notes": [note]}, True)
        return
    width = max([5, *(len(layer.name) for layer in report.layers)])
    click.echo(f"{'layer':<{width}}  filters   dead  twins  opposite    time    work")
    for layer in report.layers:
        dead = "?" if layer.dead is None else len(layer.dead)
        click.echo(
            f"{layer.name:<{width}}{layer.filters:>9}{dead:>7}{len(layer.twins):>7}"
            f"{len(layer.opposites):>10}{layer.time_share:>8.1%}{layer.work_share:>8.1%}"
        )
    click.echo()
    for row in layers:
        for kind in ("dead", "twins", "opposite_twins"):
            items = [f"{n[0]}+{n[1]}" if kind != "dead" else str(n) for n in row[kind] or ()]
            if items:
                click.echo(f"{row['name']}, {kind.replace('_', ' ')}: {listed(items, 32)}")
    click.echo(note)


def _show_filter(model: "InspectedModel", given: dict[str, Any]) -> None:
    layer = _layer(model, given["layer"])
    unit = given["filter"] - 1
    report = wait_for(lambda: fieldlab.inspect_filter(model, layer, unit))
    _save(report, given, model)

    def plain(links: "tuple[FilterLink, ...]") -> list[Any]:
        if given["as_json"]:
            return [{"layer": name, "filter": n + 1, "weight": w} for name, n, w in links]
        return [f"{name} {n + 1} ({weight:+.2g})" for name, n, weight in links]

    figures: dict[str, Any] = {
        "layer": layer,
        "filter": unit + 1,
        "dead": report.is_dead,
        "fed_by": plain(report.fed_by),
        "feeds": plain(report.feeds),
        "stand_ins": plain(report.stand_ins),
        "share_that_they_give": report.explained,
    }
    if model.data:
        effect = wait_for(lambda: fieldlab.silencing_effect(model, layer, [unit]))
        needs = effect.needs[:CLASSES_SHOWN]
        figures |= {
            "samples": effect.samples,
            "accuracy": effect.accuracy_before,
            "accuracy_when_silenced": effect.accuracy,
            "output_change": effect.output_change,
            "needed_by": [{"class": need.name, "loss": need.loss} for need in needs]
            if given["as_json"]
            else [f"{need.name} ({-100 * need.loss:+.2g} points)" for need in needs],
        }
    show(figures, given["as_json"])


def _show_matching(model: "InspectedModel", given: dict[str, Any]) -> None:
    other = fieldlab.InspectedModel(fieldlab.open_run(given["against"]))
    name = _layer(model, given["layer"])
    is_shared = any(layer.name == name for layer in other.layers)
    layer = name if is_shared else model.layers.index(model.layer(name))
    found = wait_for(lambda: fieldlab.match_filters(model, other, layer, given["by"] or "auto"))
    _save(found, given, model, other)
    columns = (found.first + 1, found.second + 1, found.similarities)
    pairs = list(zip(*(column.tolist() for column in columns), strict=True))
    figures = {"layer": name, "by": found.measure, "mean": float(found.similarities.mean())}
    if given["as_json"]:
        rows = [{"first": a, "second": b, "similarity": r} for a, b, r in pairs]
        show(figures | {"pairs": rows}, True)
        return
    show(figures, False)
    click.echo("\n".join(f"{a:>6}{b:>6}{r:>8.3f}" for a, b, r in pairs))


COMMANDS = (ideal, explain, inspect)
