"""A folder of hand-ins as one table, and as how the class answered each question."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input
from fieldlab.core.text import name_key, natural
from fieldlab.data.readers.folders_and_zips import is_hidden
from fieldlab.exporting.numbers import write_csv
from fieldlab_app.lessons.answers import Answer, StudentRecord
from fieldlab_app.lessons.hand_in import read_hand_in

MOST_FILES = 5000
PAGES = (".html", ".htm")


@dataclass(frozen=True)
class Question:
    lesson: str
    step: int
    question: str
    choices: list[str]
    right: int  # counted from 1; 0 if there is none
    counts: list[int]  # for each choice
    written: list[tuple[str, str]]  # a name, and what that student typed
    unanswered: int


@dataclass(frozen=True)
class Marks:
    folder: Path
    hand_ins: dict[str, StudentRecord]  # by the file's path within the folder
    skipped: list[str]  # the files that were left out, each with the reason

    @property
    def rows(self) -> list[dict[str, object]]:
        return [_row(file, record) for file, record in self.hand_ins.items()]

    @property
    def notes(self) -> list[str]:
        names = {name_key(record.name): record.name for record in self.hand_ins.values()}
        times = Counter((name_key(r.name), r.lesson) for r in self.hand_ins.values())
        return [
            f"{names[name]} has {count} hand-ins for “{lesson}”. Each is counted."
            for (name, lesson), count in times.items()
            if count > 1
        ]

    @property
    def questions(self) -> list[Question]:
        # Answers are added up only where the very same choices were on offer.
        asked: dict[object, list[tuple[StudentRecord, int, Answer]]] = {}
        for record in self.hand_ins.values():
            for step, answer in enumerate(record.answers, 1):
                if answer.question:
                    same = (record.key, step, answer.right, *answer.choices)
                    asked.setdefault(same, []).append((record, step, answer))
        return [_question(replies) for replies in asked.values()]

    def save(self, path: Path) -> None:
        require_not_input(path, [self.folder / file for file in self.hand_ins])
        write_csv(path, self.rows)


def read_marks(folder: Path) -> Marks:
    """Read the hand-ins in a folder and its subfolders, as a course's site gives one a student."""
    if not folder.is_dir():
        raise FieldlabError(f"There is no folder {folder}.")
    paths = list(islice(folder.rglob("*"), MOST_FILES + 1))
    if len(paths) > MOST_FILES:
        raise FieldlabError(
            f"{folder.name} holds more than {MOST_FILES:,} files, the limit for marking."
        )
    found = {}
    skipped = []
    for path in sorted(paths):
        file = path.relative_to(folder).as_posix()
        if is_hidden(file) or not path.is_file():
            continue
        try:
            if path.suffix.lower() not in PAGES:
                raise FieldlabError(f"{path.name} is not a hand-in, whose name ends in .html.")
            found[file] = read_hand_in(path)
        except FieldlabError as error:
            skipped.append(str(error).replace(path.name, file, 1))
    if not found:
        raise FieldlabError(" ".join([f"{folder.name} holds no hand-ins.", *skipped[:3]]))
    in_order = sorted(found, key=lambda file: (found[file].lesson, natural(found[file].name)))
    return Marks(folder, {file: found[file] for file in in_order}, skipped)


def _row(file: str, record: StudentRecord) -> dict[str, object]:
    row: dict[str, object] = {
        "name": record.name,
        "lesson": record.lesson,
        "date": record.date,
        "score": record.score,
        "out_of": record.out_of,
        "steps_done": sum(answer.outcome is not None for answer in record.answers),
        "steps": len(record.answers),
        "show_me": len(record.steps_where("shown")),
        "skipped": len(record.steps_where("skipped")),
        "file": file,
    }
    for step, answer in enumerate(record.answers, 1):
        if answer.question:
            row[f"step_{step}"] = answer.said
    return row


def _question(replies: list[tuple[StudentRecord, int, Answer]]) -> Question:
    record, step, first = replies[0]
    chosen = Counter(answer.choice for _, _, answer in replies)
    # Whoever did not reach the step has its question without the numbers filled in.
    wording = next((answer.question for _, _, answer in replies if answer.text), first.question)
    return Question(
        record.lesson,
        step,
        wording,
        first.choices,
        first.right,
        [chosen[number] for number in range(1, len(first.choices) + 1)],
        [(student.name, answer.words) for student, _, answer in replies if answer.words],
        sum(not answer.said for _, _, answer in replies),
    )
