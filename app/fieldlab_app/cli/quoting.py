"""Writes commands so that they can be pasted into a terminal."""

import os
import re
import shlex
from collections.abc import Sequence

# After this word PowerShell passes a line on as cmd does. cmd passes the word on too, and
# `fieldlab` ignores it.
VERBATIM = "--%"
PLAIN_WORD = re.compile(r"--?[a-z][-a-z\d]*|[\w./\\][-\w./\\:]*", re.ASCII)
# What the two shells read differently even between double quotes.
DISPUTED = re.compile(r'[$`%"“”„]|\\\Z|\A\Z')

Command = Sequence[str]


def for_this_system(commands: Sequence[Command]) -> str:
    return for_windows(commands) if os.name == "nt" else for_posix(commands)


def for_posix(commands: Sequence[Command]) -> str:
    return " && ".join(map(shlex.join, commands))


def for_windows(commands: Sequence[Command]) -> str:
    """Quote commands for cmd and PowerShell, one a line since Windows PowerShell has no &&."""
    lines = []
    for program, *words in commands:
        marker = [VERBATIM] if any(map(DISPUTED.search, words)) else []
        lines.append(" ".join([program, *marker, *map(_quoted, words)]))
    return "\n".join(lines)


def _quoted(word: str) -> str:
    if PLAIN_WORD.fullmatch(word):
        return word
    # No quoting holds a line break, and what followed it would run as a command.
    word = re.sub(r"[\x00-\x1f\x7f]", " ", word)
    # Each % stands outside the quotes, so that %NAME% becomes %"NAME"%, which names no variable.
    return "%".join(map(_in_quotes, word.split("%")))


def _in_quotes(text: str) -> str:
    text = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text)  # a backslash is special only before a quote
    return '"' + text.replace('"', '""') + '"'
