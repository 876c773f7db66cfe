"""A lesson that is being written, with each step as the editor's fields hold it. No Qt is here."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import as_text
from fieldlab.runs.file import SUFFIX
from fieldlab.runs.run import AnyRun
from fieldlab_app.lessons import packing
from fieldlab_app.lessons.lesson import (
    FORMAT_VERSION,
    MOST_BYTES,
    PLACEHOLDER,
    Lesson,
    LessonFile,
    Step,
    Value,
    fault_of,
)
from fieldlab_app.lessons.vocabulary import EXAMPLES, FACTS
from fieldlab_app.state.document import Document
from fieldlab_app.state.examples import example
from fieldlab_app.state.session import Session

Fields = dict[str, str]  # a step's keys, each as text


class Draft:
    def __init__(self, lesson: Lesson | None = None) -> None:
        start = lesson or Lesson("My lesson", ["settings"], [], [Step("")], FORMAT_VERSION)
        self.title = start.title
        self.hide = list(start.hide)
        self.lock = list(start.lock)
        self.version = start.version
        self.steps = [fields_of(step) for step in start.step]
        self.runs: dict[str, AnyRun] = {}
        for fields in self.steps:
            if fields["run"]:
                fields["run"] = self._name_for(start.run_named(fields["run"]))

    def _name_for(self, run: AnyRun) -> str:
        """Return the lesson's name for a run. An example keeps its own, and so need not be
        packed."""
        for name in EXAMPLES:
            if example(name) is run:
                return name
        for name, known in self.runs.items():
            if known is run:
                return name
        name = f"run-{len(self.runs) + 1}{SUFFIX}"
        self.runs[name] = run
        return name

    def capture_scene(self, index: int, session: Session, closer: str) -> None:
        """Have this step start as the window is now. `closer` is the closer look that is open."""
        state = session.state(session.current)
        self.steps[index] |= {
            "run": self._name_for(state.shown) if isinstance(state, Document) else "",
            "workspace": session.current,
            "scene": lines_of(list(scene_of(state, closer).items())),
        }

    def capture_solution(self, index: int, session: Session, closer: str) -> None:
        """Have Show me set the controls that now differ from what the lesson has set so far."""
        so_far: dict[str, Value] = {}
        for number, fields in enumerate(self.steps[: index + 1]):
            so_far.update(pairs_in(fields["scene"]))
            if number < index:
                so_far.update(pairs_in(fields["solution"]))
        now = scene_of(session.state(session.current), closer)
        changed = [(name, value) for name, value in now.items() if so_far.get(name) != value]
        self.steps[index]["solution"] = lines_of(changed)

    def lesson(self) -> Lesson:
        if not self.title.strip():
            raise FieldlabError("The lesson needs a title.")
        steps = []
        for number, fields in enumerate(self.steps, 1):
            try:
                steps.append(step_of(fields))
            except FieldlabError as error:
                raise FieldlabError(f"Step {number}: {error}") from None
        return Lesson(self.title, self.hide, self.lock, steps, self.version)

    def save(self, path: Path) -> None:
        lesson = self.lesson()
        content = LessonFile(lesson.title, lesson.hide, lesson.lock, lesson.step, lesson.version)
        text = tomli_w.dumps(msgspec.to_builtins(content), multiline_strings=True)
        if len(text.encode()) > MOST_BYTES:
            raise FieldlabError(f"The text is over {MOST_BYTES:,} bytes, the limit for a lesson.")
        used = {step.run for step in lesson.step}
        packing.pack(path, text, {name: run for name, run in self.runs.items() if name in used})


def scene_of(state: Any, closer: str) -> dict[str, Value]:
    """Return the controls' values that set up this state, once its run is open."""
    scene: dict[str, Value] = {}
    if isinstance(state, Document) and type(state.settings) is type(state.shown.settings):
        scene |= _changed(state.shown.settings, state.settings, "")
    if hasattr(state, "merging"):
        scene |= _changed(type(state.merging)(), state.merging, "merging_")
    scene |= state.scene()
    if getattr(state, "node", None) is not None:
        scene["grid"] = state.node + 1
    if picked := getattr(state, "picked", None):
        scene["silence" if picked.drop else "join"] = True
    if getattr(state, "sketch", None) is not None:
        scene["sketch_sample"] = True
    if closer:
        scene["closer"] = closer.lower()
    return scene


def _changed(usual: Any, settings: Any, prefix: str) -> dict[str, Value]:
    changed: dict[str, Value] = {}
    for name in settings.specs():
        value = getattr(settings, name)
        if value == getattr(usual, name):
            continue
        if value is None or isinstance(value, tuple):
            value = as_text(value) if value else ""
        changed[prefix + name] = value
    return changed


def lines_of(pairs: list[tuple[str, Value]]) -> str:
    return "".join(tomli_w.dumps({name: value}) for name, value in pairs).strip()


def pairs_in(lines: str) -> list[tuple[str, Value]]:
    pairs = []
    for line in _filled_lines(lines):
        try:
            ((name, value),) = tomllib.loads(line).items()
            pairs.append((name, msgspec.convert(value, Value)))
        except ValueError:
            raise FieldlabError(
                f'{line!r} does not set a control. Write it like tau = 0.5, view = "after" or '
                "train = true."
            ) from None
    return pairs


def fields_of(step: Step) -> Fields:
    return msgspec.structs.asdict(step) | {
        "scene": lines_of(list(step.scene.items())),
        "solution": lines_of(step.solution),
        "show": ", ".join(step.show),
        "choices": "\n".join(" ".join(choice.splitlines()) for choice in step.choices),
        "answer": str(step.answer),
    }


def step_of(fields: Fields) -> Step:
    parsed = {
        "scene": dict(pairs_in(fields["scene"])),
        "solution": pairs_in(fields["solution"]),
        "show": fields["show"].replace(",", " ").split(),
        "choices": _filled_lines(fields["choices"]),
        "answer": int(fields["answer"] or 0),
    }
    step = msgspec.convert(fields | parsed, Step)
    if fault := fault_of(step):
        raise FieldlabError(fault[1])
    quoted = PLACEHOLDER.findall(step.text + step.question + step.task + step.then)
    if unknown := set(quoted) - set(FACTS):
        raise FieldlabError(f"there is no fact named {min(unknown)!r}.")
    if step.choices and not step.question:
        raise FieldlabError("its choices need a question.")
    if not (step.text.strip() or step.question or step.task):
        raise FieldlabError("it has nothing to read yet.")
    return step


def _filled_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
