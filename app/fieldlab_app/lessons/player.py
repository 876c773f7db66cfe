"""Plays a lesson: sets each scene, checks what was done, and keeps the answers. No Qt is here."""

from collections import deque
from collections.abc import Callable

from fieldlab.core.errors import FieldlabError
from fieldlab_app.lessons.handout import Answer
from fieldlab_app.lessons.lesson import Lesson, Step, Value, filled, holds
from fieldlab_app.lessons.vocabulary import EXAMPLES, facts_of
from fieldlab_app.state import saved_runs
from fieldlab_app.state.session import Session, example, workspace_for

# One result asks for the next, so a workspace must be ready for a few frames running.
CALM_FRAMES = 3
DIFFERED = "\n\nWith your settings this came out differently from the lesson's. Can you see why?"


class Player:
    """`perform` sets a control of the window to a value, and `photograph` gives a PNG of it."""

    def __init__(
        self,
        lesson: Lesson,
        session: Session,
        perform: Callable[[str, Value], None],
        photograph: Callable[[], bytes],
    ) -> None:
        self.lesson = lesson
        self.answers = [Answer() for _ in lesson.step]
        self.index = 0
        self.claim_failed = False
        self.exported = True
        self._session = session
        self._perform = perform
        self._photograph = photograph
        self._queue: deque[tuple[str, Value]] = deque()
        self._calm = 0

    @property
    def step(self) -> Step:
        return self.lesson.step[self.index]

    @property
    def answer(self) -> Answer:
        return self.answers[self.index]

    @property
    def done(self) -> bool:
        return self.answer.outcome is not None

    @property
    def may_act(self) -> bool:
        """A task waits for the prediction."""
        predicted = self.answer.choice or not self.step.choices
        return bool(self.answer.text and predicted and not self.done)

    @property
    def is_busy(self) -> bool:
        return bool(self._queue) or self._session.state(self._session.current).job is not None

    def go_to(self, index: int, keep_work: bool = True) -> None:
        self.index = index
        self.claim_failed = False
        self._calm = 0
        step = self.step
        self._queue = deque(step.scene.items())
        run = None
        if step.run in EXAMPLES:
            run = example(step.run)
        elif step.run:
            run = saved_runs.read(self.lesson.path.parent / step.run)
        name = step.workspace or (workspace_for(run) if run else self._session.current)
        if run and name != workspace_for(run) and not (name == "merge" and run.stages):
            raise FieldlabError(f"The run {step.run} cannot be shown in {name.capitalize()}.")
        self._session.current = name
        if run:
            self._session.state(name).open(run, undoable=keep_work)

    def choose(self, number: int) -> None:
        self.answer.choice = number
        self.exported = False

    def write(self, words: str) -> None:
        self.answer.words = words
        self.exported = False

    def show_me(self) -> None:
        self._queue.extend(self.step.solution)

    def tick(self, is_dragging: bool) -> None:
        """Call this on each frame."""
        ready = self._session.state(self._session.current).ready and not is_dragging
        self._calm = self._calm + 1 if ready else 0
        if self._calm >= CALM_FRAMES and self._queue:
            self._calm = 0
            self._perform(*self._queue.popleft())
        elif self._calm and self._calm % CALM_FRAMES == 0 and not self.done:
            self._check()

    def _check(self) -> None:
        step = self.step
        answer = self.answer
        facts = facts_of(self._session)
        if not answer.text:
            answer.text = filled(step.text.strip(), facts) or " "
            answer.question = filled(step.question, facts)
            answer.task = filled(step.task, facts)
        answered = answer.choice or answer.words or not step.question
        if not (answered and holds(step.until, facts)):
            return
        self.claim_failed = not holds(step.claim, facts)
        verdict = ""
        if step.answer and answer.choice == step.answer:
            verdict = "Your prediction was right. "
        elif step.answer and answer.choice:
            verdict = f"The answer: {step.choices[step.answer - 1].rstrip('.')}. "
        answer.outcome = verdict + filled(step.then.strip(), facts) + DIFFERED * self.claim_failed
        if step.until:
            answer.figure = self._photograph()
