"""The command line. Commands import the engine only when they run, so that --help is instant."""

import difflib
import sys
from pathlib import Path
from typing import Any

import click

from fieldlab.core.errors import explain
from fieldlab_app.cli import files, learning, looking, marks, sweeping
from fieldlab_app.cli.console import stoppable
from fieldlab_app.cli.quoting import VERBATIM


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_file = (
            args
            and args[0] not in self.commands
            and (Path(args[0]).exists() or Path(args[0]).suffix)
        )
        return super().parse_args(ctx, ["window", *args] if is_file or not args else args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands:
            near = difflib.get_close_matches(args[0], self.commands, 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            ctx.fail(f"There is no command, file or folder {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with stoppable():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            raise click.ClickException(explain(error)) from error


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="fieldlab")
def cli() -> None:
    """Watch an autoencoder learn its filters, merge the duplicates, and grow its layers.

    With no command, or with just a FILE (a run, data, weights or a lesson), opens the window.
    """


@cli.command(hidden=True)
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
def window(file: Path | None) -> None:
    """Open the window."""
    from fieldlab_app.launch import launch

    sys.exit(launch(file))


for _command in (
    *learning.COMMANDS,
    *sweeping.COMMANDS,
    *files.COMMANDS,
    *looking.COMMANDS,
    marks.marks,
):
    cli.add_command(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a legacy code page has no τ
            stream.reconfigure(errors="replace")
    # Given the words, Click leaves them alone. On Windows it would expand $, % and [ ] in them.
    cli([word for word in sys.argv[1:] if word != VERBATIM], prog_name="fieldlab")
