"""Flags, derived from the engine's settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from fieldlab.core.errors import FieldlabError, flag_name
from fieldlab.core.settings import Settings, Spec, as_text

S = TypeVar("S", bound=Settings)
F = TypeVar("F", bound=Callable[..., Any])


def flags_of(kind: type[Settings], only: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Add a flag for each field. One that is not given is None, and keeps its default."""

    def decorate(command: F) -> F:
        for name, spec in reversed(kind.specs().items()):
            if not only or name in only:
                command = _option(name, spec, getattr(kind, name), show_default=not only)(command)
        return command

    return decorate


def _option(name: str, spec: Spec, default: object, show_default: bool) -> Callable[[F], F]:
    if spec.kind is bool:
        return click.option(flag_name(name), is_flag=True, default=None, help=spec.help)
    kind: Any = (
        click.Choice(list(spec.choices), case_sensitive=False)
        if spec.choices
        else str
        if spec.many
        else spec.kind
    )
    shown = f"  [default: {as_text(default)}]" if default is not None and show_default else ""
    return click.option(
        flag_name(name), type=kind, metavar="N[,N]" if spec.many else None, help=spec.help + shown
    )


def chosen(defaults: S, flags: Mapping[str, Any]) -> S:
    given = {
        name: spec.parsed(name, flags[name]) if spec.many else flags[name]
        for name, spec in defaults.specs().items()
        if flags.get(name) is not None
    }
    return replace(defaults, **given)


def _checked_output(_: click.Context, __: click.Parameter, path: Path) -> Path:
    """Refuse an output that cannot be written before the work, and not after it."""
    from fieldlab.core.files import require_writable

    if path.suffix.lower() != ".fieldlab":
        raise FieldlabError(f"A run's name ends in .fieldlab, and {path.name} does not.")
    require_writable(path)
    return path


output = click.option(
    "-o",
    "--output",
    required=True,
    metavar="RUN",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_checked_output,
    help="Where to save the run.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
saved_run = click.argument("run_file", metavar="RUN", type=click.Path(path_type=Path))
moved_data = click.option(
    "--data", "moved", metavar="PATH", help="Where the run's data is now, if it has moved."
)
stop_after = click.option(
    "--stop-after", type=click.IntRange(0), help="Stop at this iteration, as Ctrl-C would."
)
