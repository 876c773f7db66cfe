"""The command `sweep`, and the line that repeats a sweep."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fieldlab.core.errors import FieldlabError, flag_name
from fieldlab.core.settings import changes
from fieldlab.data.source import ReadOptions
from fieldlab.experiments import variables
from fieldlab.experiments.plan import Plan
from fieldlab.figures.settings import FigureSettings
from fieldlab.growth.settings import PRESETS, GrowSettings
from fieldlab_app.cli import flags
from fieldlab_app.cli.console import INTERRUPTED, show, wait_for, watch
from fieldlab_app.cli.flags import F, chosen, flags_of
from fieldlab_app.cli.quoting import for_this_system

if TYPE_CHECKING:
    from fieldlab.experiments.sweep_file import SweepResult

SPECS = {name: s for method in variables.METHODS for name, s in variables.specs_of(method).items()}


def _setting_flags(command: F) -> F:
    """Add a hidden flag for each setting. It takes text, as its type depends on the method."""
    for name, spec in SPECS.items():
        is_flag = spec.kind is bool
        command = click.option(flag_name(name), is_flag=is_flag, default=None, hidden=True)(command)
    return command


def _list_of_settings() -> str:
    names = {method: list(kind.specs()) for method, kind in variables.METHODS.items()}
    names["merging, after train or grow"] = list(variables.merge_fields("train"))
    return "\n\n".join(f"Settings of {title}: {', '.join(own)}." for title, own in names.items())


@click.command(epilog=_list_of_settings())
@click.argument("data")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where results.csv, the figures and the finished trials go.",
)
@click.option(
    "--vary",
    metavar="NAME=V,V,…",
    multiple=True,
    help="A setting and its values, as in hidden=50,100 or layers=200x20,100x20. Give it again "
    "to try every combination.",
)
@click.option(
    "--method",
    type=click.Choice(list(variables.METHODS)),
    help="What each trial runs. Unless set: the first of these that has the settings given.",
)
@flags_of(Plan, only=("seeds", "rivals"))
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Growth's other settings.")
@click.option("--show", metavar="COLUMN", help="What the figures show. Unless set: the test error.")
@flags_of(FigureSettings)
@click.option(
    "--cluster", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."
)
@_setting_flags
@flags_of(ReadOptions)
@flags.as_json
def sweep(data: str, output: Path, cluster: str | None, as_json: bool, **given: Any) -> None:
    """Try several values of any setting on DATA, each on several seeds (3 unless set).

    Any other setting is held at one value by its own flag, as in --model ncae. Run the same line
    again to resume. DATA may also be a saved .sweep, which is then finished and drawn.
    """
    from fieldlab.experiments import curves, results_folder
    from fieldlab.experiments.sweep import data_for, run_into
    from fieldlab.experiments.sweep_figures import figure_files, write_figures
    from fieldlab.experiments.sweep_file import SUFFIX, open_sweep
    from fieldlab.experiments.trials import on_dask

    earlier = open_sweep(data) if Path(data).suffix.lower() == SUFFIX else None
    if earlier:
        _require_nothing_else(given)
        plan = earlier.plan
        location = earlier.data.location
        options = earlier.data.options
    else:
        plan = _plan(given)
        location = data
        options = chosen(ReadOptions(), given)
    look = chosen(FigureSettings(), given)
    figures = list(figure_files(output))
    files = [output / results_folder.TABLE, output / results_folder.SAVED, *figures]
    inputs = [str(Path(location).absolute())] if Path(location).is_file() else []
    results_folder.require_apart(output, files, inputs)
    results_folder.sweep_in(output, figures)
    executor = on_dask(cluster) if cluster else None
    dataset = wait_for(lambda: data_for(plan, location, options))
    for note in dataset.notes:
        click.echo(note, err=True)

    def method() -> Iterator["SweepResult"]:
        for result in run_into(output, plan, dataset, executor, earlier):
            if curves.measures_of(result):
                curves.measure_named(result, given["show"])  # a slip is told now, not at the end
            yield result

    result, interrupted = watch(method)
    if interrupted or result is None:
        click.echo("Stopped. Finished trials are kept: run the same line to go on.", err=True)
        sys.exit(INTERRUPTED)
    results_folder.sweep_in(output, figures)  # a file may have been put there meanwhile
    write_figures(result, output, given["show"], look)
    if not as_json:
        _print_table(curves.table_of(result))
    written = {
        "csv": str(output / results_folder.TABLE),
        "sweep": str(output / results_folder.SAVED),
        "figures": [str(path) for path in figures],
        "trials": len(result.rows),
        "notes": result.remarks,
    }
    show(written | ({"rows": result.rows} if as_json else {}), as_json)


def _require_nothing_else(given: dict[str, Any]) -> None:
    for name, value in given.items():
        if name not in ("show", *FigureSettings.specs()) and value not in (None, ()):
            raise FieldlabError(f"A saved sweep has its own settings: leave out {flag_name(name)}.")


def _plan(given: dict[str, Any]) -> Plan:
    texts = {}
    for pair in given["vary"]:
        name, equals, values = pair.partition("=")
        name = variables.plain_name(name)
        if not equals or name in texts:
            raise FieldlabError(f"Give each --vary once, as NAME=V,V,…, and not as {pair!r}.")
        texts[name] = values
    if not texts:
        raise FieldlabError("Say what to vary, as in --vary hidden=50,100,200.")
    held = {name: str(given[name]) for name in SPECS if given[name] is not None}
    wanted = given["method"] or ("grow" if given["preset"] else None)
    method = variables.method_for([*texts, *held], wanted)
    specs = variables.specs_of(method)
    vary = {name: variables.parsed_values(name, specs[name], text) for name, text in texts.items()}
    fixed = {name: variables.parsed_value(name, specs[name], text) for name, text in held.items()}
    if given["preset"]:
        preset = changes(PRESETS[given["preset"]].settings, GrowSettings())
        fixed = {name: value for name, value in preset.items() if name not in vary} | fixed
    return chosen(Plan(vary=vary, fixed=fixed), given | {"method": method}).checked()


def _print_table(lines: list[dict[str, Any]]) -> None:
    """Print the first few columns, which fit a terminal. The CSV has them all."""
    names = list(dict.fromkeys(name for line in lines for name in line))
    names = names[: names.index("seeds") + 5]
    cells = [names, *([str(line.get(name, "")) for name in names] for line in lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    click.echo()


def command_for(plan: Plan, location: str, options: ReadOptions) -> str:
    from fieldlab_app.cli.replay import as_flags

    # A flag cannot say None or no, and need not: those are defaults.
    fixed = {name: v for name, v in plan.fixed.items() if v is not None and v is not False}
    words = ["sweep", location or "DATA"]
    if plan.method != variables.method_for([*plan.vary, *fixed]):
        words += ["--method", plan.method]
    for name, values in plan.vary.items():
        words += ["--vary", f"{name}={variables.values_text(values)}"]
    words += as_flags(fixed | changes(options, ReadOptions()))
    words += ["--seeds", str(plan.seeds), *(["--rivals"] if plan.rivals else [])]
    return for_this_system([["fieldlab", *words, "-o", "sweep"]])


COMMANDS = (sweep,)
