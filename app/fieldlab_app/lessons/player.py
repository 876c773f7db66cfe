"""Plays a lesson: sets each scene, checks what was done, and keeps the answers. No Qt is here.

Each step has a start: the state that the steps before it lead to, with its own scene set. Back,
Skip, Show me and Reset all go through that start, so nothing that a student does can strand them.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from fieldlab.core.errors import FieldlabError
from fieldlab.runs.run import AnyRun
from fieldlab_app.lessons.answers import MOST_LETTERS, Answer, StudentRecord
from fieldlab_app.lessons.bookmark import JOBS, Bookmark
from fieldlab_app.lessons.lesson import Lesson, Step, Value, filled, holds
from fieldlab_app.lessons.vocabulary import facts_of
from fieldlab_app.state.session import Session, workspace_for
from fieldlab_app.state.workspace import Facts

# One result asks for the next, so a workspace must be ready for a few frames running.
CALM_FRAMES = 3
DIFFERED = "\n\nWith your settings this came out differently from the lesson's. Can you see why?"
Action = Callable[[], None]


class Player:
    """The progress of one student through one lesson.

    `perform` sets a control of the window to a value, and `photograph` returns a picture of the
    window. `runs` are those of a lesson that is still being written, and so has no file.
    """

    def __init__(
        self,
        lesson: Lesson,
        record: StudentRecord,
        session: Session,
        perform: Callable[[str, Value], None],
        photograph: Callable[[], bytes],
        runs: Mapping[str, AnyRun] | None = None,
    ) -> None:
        self.lesson = lesson
        self.record = record
        self.keeps_work = True  # whether the run that the first scene replaces stays in Undo
        self.changed = False  # since the record was last saved
        self.is_set = False  # whether the step's scene is in place
        self.done = False  # on this visit to the step
        self.claim_failed = False
        self._session = session
        self._perform = perform
        self._photograph = photograph
        self._runs = dict(runs or {})
        self._starts: dict[int, Bookmark] = {}
        self._facts_at_start: Facts = {}
        self._queue: deque[Action] = deque()
        self._calm = 0

    @property
    def index(self) -> int:
        return self.record.step

    @property
    def step(self) -> Step:
        return self.lesson.step[self.index]

    @property
    def answers(self) -> list[Answer]:
        return self.record.answers

    @property
    def answer(self) -> Answer:
        return self.answers[self.index]

    @property
    def is_last(self) -> bool:
        return self.index + 1 == len(self.answers)

    @property
    def is_acting(self) -> bool:
        """Return whether the lesson is working the controls itself."""
        return bool(self._queue)

    @property
    def may_act(self) -> bool:
        """Return whether the student may do the task, which waits for their prediction."""
        predicted = bool(self.answer.choice or not self.step.choices)
        return self.is_set and predicted and not (self.done and self.step.until)

    @property
    def may_choose(self) -> bool:
        """Return whether the prediction can be changed, which it can until it is tested."""
        answer = self.answer
        if not answer.choice:
            return True
        if answer.outcome is not None or answer.shown or not self.is_set:
            return False
        return not self._starts[self.index].changes(Bookmark.of(self._session))

    @property
    def has_strayed(self) -> bool:
        """Return whether the run or its settings are no longer those that the step is about."""
        if not self.is_set or self.is_acting or self._is_open_ended:
            return False
        return self._starts[self.index].strays(Bookmark.of(self._session), self._controls)

    @property
    def _controls(self) -> list[str]:
        return [name for name, _ in self.step.solution]

    @property
    def _is_open_ended(self) -> bool:
        """Return whether the step has no known end, so that the next starts from the student's.

        In format 1, a step's text alone may ask the student to do something.
        """
        step = self.step
        return not step.solution and bool(step.task or step.until or self.lesson.version == 1)

    def choose(self, number: int) -> None:
        if self.may_choose:
            self.answer.choice = number
            self.changed = True

    def write(self, words: str) -> None:
        self.answer.words = words[:MOST_LETTERS]
        self.changed = True

    def give_answer(self) -> None:
        """Submit the answer. It cannot be changed, and the model answer is then shown."""
        self.answer.given = bool(self.answer.words.strip())
        self.changed = True

    def skip(self) -> None:
        self.answer.skipped = True
        self.changed = True

    def show_me(self) -> None:
        self.answer.shown = True
        self.changed = True
        self._play([*self._return_to(self._starts[self.index]), *self._doing(self.step.solution)])

    def go_to(self, index: int) -> None:
        """Go to a step. Going to the present step resets it."""
        arrival = self._students_own_end() if index == self.index + 1 else None
        if arrival and self._is_open_ended:
            self._starts = {n: start for n, start in self._starts.items() if n < index}
        self.record.step = index
        self.changed = True
        self.is_set = self.done = self.claim_failed = False
        if arrival and index not in self._starts and not self.step.run:
            actions = [*self._return_to(arrival), *self._setting_up(index)]
        else:
            actions = self._way_to(index)
        self._play([*actions, self._begin_step])

    def tick(self, is_dragging: bool) -> None:
        """Do the next queued action, or check the step, once the workspace is ready."""
        ready = self._session.state(self._session.current).ready and not is_dragging
        self._calm = self._calm + 1 if ready else 0
        if self._calm >= CALM_FRAMES and self._queue:
            self._calm = 0
            self._queue.popleft()()
        elif self._calm and self._calm % CALM_FRAMES == 0 and self.is_set and not self.done:
            self._check()

    def _play(self, actions: list[Action]) -> None:
        self._session.state(self._session.current).stop()
        self._queue = deque(actions)
        self._calm = 0
        if self._queue:
            self._queue.popleft()()

    def _students_own_end(self) -> Bookmark | None:
        """Return the state that the student has reached, if the next step can start from it."""
        if not self.is_set or self.is_acting:
            return None
        start = self._starts[self.index]
        now = Bookmark.of(self._session)
        if self._is_open_ended:
            return now
        if not self.step.solution:
            return start
        if self.has_strayed or not start.can_tell(self._controls):
            return None
        state = self._session.state(self._session.current)
        facts = facts_of(self._session)
        jobs = sum(name in JOBS for name in self._controls)
        same_work = state.edits - start.values["edits"] == jobs
        cut_short = jobs and (
            state.job or state.run.activity or state.history.redos or not state.ready
        )
        as_asked = holds(self.step.until, facts) and holds(self.step.claim, facts)
        if self.step.until and as_asked and same_work and not cut_short:
            return start.with_changes(now, self._controls)
        return None

    def _way_to(self, index: int) -> list[Action]:
        """Return the actions that lead to a step from the nearest one whose start is known."""
        first = index
        while first > 0 and first not in self._starts and not self.lesson.step[first].run:
            first -= 1
        known = self._starts.get(first)
        actions = self._return_to(known) if known else self._setting_up(first)
        for number in range(first, index):
            actions += self._doing(self.lesson.step[number].solution)
            actions += self._setting_up(number + 1)
        return actions

    def _return_to(self, bookmark: Bookmark) -> list[Action]:
        restore = partial(bookmark.restore, self._session)
        if not bookmark.changes(Bookmark.of(self._session)):
            return [restore]
        # The second time is for layers that are known only once the run has been looked at.
        actions: list[Action] = [restore, restore]
        if "closer" in bookmark.values:
            actions.append(partial(self._perform, "closer", bookmark.values["closer"]))
        return actions

    def _setting_up(self, index: int) -> list[Action]:
        step = self.lesson.step[index]
        actions = self._doing(step.scene.items())
        if step.run or step.workspace:
            actions.insert(0, partial(self._open, step))
        return [*actions, partial(self._mark_start, index)]

    def _doing(self, pairs: Iterable[tuple[str, Value]]) -> list[Action]:
        return [partial(self._perform, name, value) for name, value in pairs]

    def _open(self, step: Step) -> None:
        if not step.run:
            self._session.current = step.workspace
            return
        if step.run not in self._runs:
            self._runs[step.run] = self.lesson.run_named(step.run)
        run = self._runs[step.run]
        name = step.workspace or workspace_for(run)
        if name != workspace_for(run) and not (name == "merge" and run.stages):
            raise FieldlabError(f"The run {step.run} cannot be shown in {name.capitalize()}.")
        self._session.current = name
        state = self._session.state(name)
        if hasattr(state, "merging"):
            state.merging = type(state.merging)()
        state.open(run)
        if not self.keeps_work:
            state.history.discard_others()
        self.keeps_work = True
        if name == "grow":
            state.index = 1
            state.node = None
        elif name != "network":
            state.index = 0
            state.sample = -1

    def _mark_start(self, index: int) -> None:
        self._starts[index] = Bookmark.of(self._session)

    def _begin_step(self) -> None:
        facts = self._facts_at_start = facts_of(self._session)
        self.answer.text = filled(self.step.text.strip(), facts)
        self.answer.question = filled(self.step.question, facts)
        self.answer.task = filled(self.step.task, facts)
        self.is_set = True
        self.changed = True

    def _check(self) -> None:
        step = self.step
        answer = self.answer
        if step.question and not (answer.choice or answer.given):
            return
        is_about_start = not (step.until or self._is_open_ended)
        facts = self._facts_at_start if is_about_start else facts_of(self._session)
        if not holds(step.until, facts):
            return
        self.claim_failed = not holds(step.claim, facts) or bool(step.until and self.has_strayed)
        answer.outcome = filled(step.then.strip(), facts)
        if self.claim_failed:
            answer.outcome += DIFFERED
        if step.until:
            answer.figure = self._photograph()
        self.done = True
        self.changed = True
