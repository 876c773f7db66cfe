"""A lesson is a TOML file, alone or packed with its runs. docs/lessons.md describes it."""

import hashlib
import operator
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import decoded
from fieldlab.runs.run import AnyRun
from fieldlab_app.lessons import packing
from fieldlab_app.lessons.vocabulary import CONTROLS, EXAMPLES, FACTS
from fieldlab_app.state import saved_runs
from fieldlab_app.state.examples import example
from fieldlab_app.state.session import WORKSPACES
from fieldlab_assets import LESSONS

FORMAT_VERSION = 2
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
    workspace: str = ""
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
    # The key of a lesson that this one only rewords, so that saved answers still belong to it.
    rewords: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{16})?\Z")] = ""


class Lesson(LessonFile):
    path: Path = Path()
    folder: Path = Path()  # where its runs lie

    @property
    def key(self) -> str:
        """Return a key that all copies of the lesson share, until its questions are changed."""
        asked = [(step.text, step.question, step.choices, step.answer) for step in self.step]
        digest = hashlib.sha256(msgspec.json.encode([self.title, asked]))
        return self.rewords or digest.hexdigest()[:16]

    def run_named(self, name: str) -> AnyRun:
        return example(name) if name in EXAMPLES else saved_runs.read(self.folder / name)


def holds(condition: str, facts: Mapping[str, Value | None]) -> bool:
    """Tell whether comparisons joined by `and` are all true. Nothing is ever run as code."""
    for name, comparison, word in _comparisons(condition):
        left = facts.get(name)
        right = facts.get(word) if word in FACTS else _literal(word)
        if left is None or right is None or isinstance(left, str) != isinstance(right, str):
            return False
        if not COMPARISONS[comparison](left, right):
            return False
    return True


def filled(text: str, facts: Mapping[str, Value | None]) -> str:
    def value(match: re.Match[str]) -> str:
        found = facts.get(match[1], match[0])
        if found is None:
            return "…"
        if isinstance(found, str):
            return found
        is_short = isinstance(found, float) and abs(found) < 999
        return (f"{found:.3g}" if is_short else f"{found:,.0f}").replace("-", "−")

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
        is_packed = packing.is_packed(path)
        source = packing.unpack(path) if is_packed else path
        if source.stat().st_size > MOST_BYTES:
            raise FieldlabError(
                f"{path.name} is over {MOST_BYTES:,} bytes, the limit for a lesson."
            )
        text = decoded(source.read_bytes())

    def fault(problem: str, step: int | None, key: str) -> FieldlabError:
        return FieldlabError(f"{path.name}, line {_line_of(text, step, key)}: {problem}")

    try:
        document = tomllib.loads(text)
        if isinstance(version := document.get("version", 1), int) and version > FORMAT_VERSION:
            raise fault("this lesson needs a newer Fieldlab.", None, "version")
        parsed = msgspec.convert(document, LessonFile)
    except tomllib.TOMLDecodeError as error:
        problem, _, where = str(error).partition(" (at ")
        line = found[1] if (found := re.search(r"line (\d+)", where)) else len(text.splitlines())
        raise FieldlabError(f"{path.name}, line {line}: {problem}.") from None
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at ")
        step = re.search(r"step\[(\d+)]", where)
        keys = re.findall(r"field `(\w+)`", problem) or re.findall(r"\.(\w+)", where)
        raise fault(
            f"{problem}.", int(step[1]) if step else None, keys[-1] if keys else ""
        ) from None
    if not parsed.step:
        raise fault("a lesson needs at least one [[step]].", None, "title")
    for key in ("hide", "lock"):
        if unknown := set(getattr(parsed, key)) - CONTROLS:
            raise fault(f"there is no control named {min(unknown)!r}.", None, key)
    for number, each in enumerate(parsed.step):
        if found_fault := fault_of(each):
            raise fault(found_fault[1], number, found_fault[0])
        is_inside = not is_packed or packing.is_safe(each.run)
        if each.run not in ("", *EXAMPLES) and not (
            is_inside and (source.parent / each.run).is_file()
        ):
            where = "in" if is_packed else "beside"
            raise fault(f"{each.run} does not lie {where} the lesson.", number, "run")
    return Lesson(**msgspec.structs.asdict(parsed), path=path, folder=source.parent)


def fault_of(step: Step) -> tuple[str, str] | None:
    """Return the step's key that is at fault and what is wrong with it, or None."""
    named = {
        "point": [step.point] if step.point else [],
        "show": step.show,
        "solution": [name for name, _ in step.solution],
        "scene": list(step.scene),
    }
    for key, names in named.items():
        if unknown := set(names) - CONTROLS:
            return key, f"there is no control named {min(unknown)!r}."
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
    if step.workspace not in ("", *WORKSPACES):
        return "workspace", f"there is no workspace named {step.workspace!r}."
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


def lesson_after(lesson: Lesson) -> Lesson | None:
    """Return the bundled lesson that follows this one, if any."""
    following = {before.key: after for before, after in pairwise(bundled_lessons())}
    return following.get(lesson.key)
