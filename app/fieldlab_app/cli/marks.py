"""The teacher's command: marks."""

from dataclasses import asdict
from pathlib import Path

import click

from fieldlab.core.files import require_writable
from fieldlab_app.cli import flags
from fieldlab_app.cli.console import show


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="CSV",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the table, which has a row for each hand-in.",
)
@flags.as_json
def marks(folder: Path, output: Path | None, as_json: bool) -> None:
    """Mark a folder of hand-ins, and show how the class answered each question."""
    from fieldlab_app.lessons.marks import read_marks

    if output:
        require_writable(output)
    found = read_marks(folder)
    if output:
        found.save(output)
    if as_json:
        questions = [asdict(question) for question in found.questions]
        remarks = {"skipped": found.skipped, "notes": found.notes}
        show({"hand_ins": found.rows, "questions": questions, **remarks}, True)
        return
    for row in found.rows:
        _say(
            f"{row['name']:<24} {row['score']} of {row['out_of']}   Show me {row['show_me']}   "
            f"skipped {row['skipped']}   {row['lesson']}"
        )
    for question in found.questions:
        click.echo()
        _say(f"{question.lesson}, step {question.step}: {question.question}")
        for number, choice in enumerate(question.choices, 1):
            mark = " (right)" if number == question.right else ""
            _say(f"{question.counts[number - 1]:>5}  {choice}{mark}")
        for name, words in question.written:
            _say(f"       {name}: {words}")
        if question.unanswered:
            _say(f"{question.unanswered:>5}  (no answer)")
    for remark in (*found.skipped, *found.notes):
        _say(remark, to_stderr=True)


def _say(line: str, to_stderr: bool = False) -> None:
    """Print a line, without letting a student's text move the cursor or recolour the terminal."""
    click.echo("".join(c if c.isprintable() else " " for c in line), err=to_stderr)
