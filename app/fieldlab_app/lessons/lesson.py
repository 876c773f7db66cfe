"""A lesson is a TOML file. docs/lessons.md describes it."""

import operator
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import decoded
from fieldlab_app.lessons.vocabulary import CONTROLS, EXAMPLES, FACTS
from fieldlab_assets import LESSONS

MOST_BYTES = 1_000_000
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARISON = re.compile(r"\s*(\w+)\s*(<=|>=|==|!=|<|>)\s*([-\w.]+)\s*")
PLACEHOLDER = re.compile(r"\{(\w+)\}")
Value = bool | int | float | str


class Step(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    text: str
    run: str = ""  # an example's name or a file beside the lesson; it opens in its own workspace
    workspace: Literal["", "merge", "grow", "classify", "compare"] = ""
    scene: dict[str, Value] = {}
    show: list[str] = []
    point: str = ""
    question: str = ""
    choices: list[str] = []
    answer: int = 0  # counted from 1; 0 if no choice is the right one
    task: str = ""
    until: str = ""
    solution: list[tuple[str, Value]] = []
    then: str = ""
    claim: str = ""  # what `then` asserts; if it does not hold, the student is told


class LessonFile(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    title: str
    hide: list[str] = []
    lock: list[str] = []
    step: list[Step] = []
    version: int = 1


class Lesson(LessonFile):
    path: Path = Path()


def holds(condition: str, facts: Mapping[str, Value | None]) -> bool:
    """Comparisons joined by `and`. Nothing in a lesson is ever run as code."""
    for name, comparison, word in _comparisons(condition):
        left, right = facts.get(name), facts.get(word) if word in FACTS else _literal(word)
        if left is None or right is None or isinstance(left, str) != isinstance(right, str):
            return False
        if not COMPARISONS[comparison](left, right):
            return False
    return True


def filled(text: str, facts: Mapping[str, Value | None]) -> str:
    def value(match: re.Match[str]) -> str:
        found = facts.get(match[1], match[0])
        return (
            "…"
            if found is None
            else f"{found:.3g}"
            if isinstance(found, float) and abs(found) < 1000
            else f"{found:,}"
            if isinstance(found, int)
            else str(found)
        )

    return PLACEHOLDER.sub(value, text)


def _literal(word: str) -> Value:
    try:
        return float(word)
    except ValueError:
        return word


def _comparisons(condition: str) -> list[tuple[str, ...]]:
    matches = (
        [_COMPARISON.fullmatch(part) for part in condition.split(" and ")] if condition else []
    )
    if not all(matches):
        raise FieldlabError(
            f"{condition!r} is no condition. Write one like: tau < 0.5 and dead == 0"
        )
    return [match.groups() for match in matches if match]


def read_lesson(path: Path) -> Lesson:
    with reading(path, "a lesson"):
        if path.stat().st_size > MOST_BYTES:
            raise FieldlabError(
                f"{path.name} is over {MOST_BYTES:,} bytes, the limit for a lesson."
            )
        text = decoded(path.read_bytes())

    def fault(problem: str, step: int | None, key: str) -> FieldlabError:
        return FieldlabError(f"{path.name}, line {_line_of(text, step, key)}: {problem}")

    try:
        document = tomllib.loads(text)
        if isinstance(version := document.get("version", 1), int) and version > 1:
            raise fault("this lesson needs a newer Fieldlab.", None, "version")
        parsed = msgspec.convert(document, LessonFile)
    except tomllib.TOMLDecodeError as error:
        problem, _, where = str(error).partition(" (at ")
        line = found[1] if (found := re.search(r"line (\d+)", where)) else len(text.splitlines())
        raise FieldlabError(f"{path.name}, line {line}: {problem}.") from None
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at ")
        step, keys = (
            re.search(r"step\[(\d+)]", where),
            re.findall(r"field `(\w+)`", problem) or re.findall(r"\.(\w+)", where),
        )
        raise fault(
            f"{problem}.", int(step[1]) if step else None, keys[-1] if keys else ""
        ) from None
    if not parsed.step:
        raise fault("a lesson needs at least one [[step]].", None, "title")
    for key in ("hide", "lock"):
        if unknown := set(getattr(parsed, key)) - CONTROLS:
            raise fault(f"there is no control named {min(unknown)!r}.", None, key)
    for number, each in enumerate(parsed.step):
        if found_fault := _fault_of(each, path):
            raise fault(found_fault[1], number, found_fault[0])
    return Lesson(**msgspec.structs.asdict(parsed), path=path)


def _fault_of(step: Step, path: Path) -> tuple[str, str] | None:
    """The key at fault, and what is wrong with it."""
    named = {
        "point": [step.point] * bool(step.point),
        "show": step.show,
        "solution": [name for name, _ in step.solution],
    }
    for key, names in named.items():
        if unknown := set(names) - CONTROLS:
            return key, f"there is no control named {min(unknown)!r}."
    if unknown := set(step.scene) - CONTROLS:
        return "scene", f"there is no control named {min(unknown)!r}."
    for key in ("until", "claim"):
        try:
            if unknown := {name for name, _, _ in _comparisons(getattr(step, key))} - set(FACTS):
                return key, f"there is no fact named {min(unknown)!r}."
        except FieldlabError as error:
            return key, str(error)
    if not 0 <= step.answer <= len(step.choices):
        return (
            "answer",
            f"the answer must be the number of a choice, from 1 to {len(step.choices)}.",
        )
    if step.run and step.run not in EXAMPLES and not (path.parent / step.run).is_file():
        return "run", f"{step.run} does not lie beside the lesson."
    return None


def _line_of(text: str, step: int | None, key: str) -> int:
    lines = text.splitlines()
    starts = [i for i, line in enumerate(lines) if re.match(r"\s*\[\[\s*step\s*]]", line)] + [
        len(lines)
    ]
    first, last = (
        (0, starts[0]) if step is None or step + 1 >= len(starts) else starts[step : step + 2]
    )
    return 1 + next(
        (i for i in range(first, last) if re.match(rf"\s*(\[step\.)?{key}\s*[=\]]", lines[i])),
        first,
    )


@cache
def bundled_lessons() -> list[Lesson]:
    return [read_lesson(path) for path in sorted(LESSONS.glob("*.lesson"))]
