"""What a student has answered and done in one lesson."""

import msgspec

MOST_LETTERS = 2000  # of a typed answer


class Answer(msgspec.Struct, omit_defaults=True):
    text: str = ""  # these three are the step's, with the student's own numbers in them
    question: str = ""
    task: str = ""
    choices: list[str] = []
    right: int = 0  # counted from 1, as `choice` is; 0 if no choice is the right one
    choice: int = 0
    words: str = ""
    given: bool = False  # whether the words are given for good
    shown: bool = False  # whether Show me was pressed
    skipped: bool = False
    outcome: str | None = None  # once the step is done
    figure: bytes = b""  # a JPEG

    def __post_init__(self) -> None:
        if not (0 <= self.choice <= len(self.choices) and 0 <= self.right <= len(self.choices)):
            raise ValueError("an answer is none of its choices")

    @property
    def said(self) -> str:
        return self.choices[self.choice - 1] if self.choice else self.words

    @property
    def is_left_behind(self) -> bool:
        return self.outcome is not None or self.skipped

    @property
    def is_right(self) -> bool:
        return bool(self.right) and self.choice == self.right

    @property
    def verdict(self) -> str:
        if not (self.right and self.choice):
            return ""
        if self.is_right:
            return "Your prediction was right."
        return f"Not this time. The answer: {self.choices[self.right - 1].rstrip('.')}."


class StudentRecord(msgspec.Struct):
    """This record holds what one student has answered and done in one lesson."""

    lesson: str  # its title
    key: str
    answers: list[Answer]
    step: int = 0  # the one on show, counted from 0
    name: str = ""
    date: str = ""
    version: int = 1

    @property
    def score(self) -> int:
        return sum(answer.is_right for answer in self.answers)

    @property
    def out_of(self) -> int:
        return sum(bool(answer.right) for answer in self.answers)

    def steps_where(self, flag: str) -> list[int]:
        """Return the numbers of the steps that were `shown`, or that were `skipped`."""
        return [n for n, answer in enumerate(self.answers, 1) if getattr(answer, flag)]
