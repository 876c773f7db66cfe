"""Autosave for a lesson's answers, so that it resumes where it was left."""

from pathlib import Path

import msgspec
import platformdirs

from fieldlab.core.errors import reading
from fieldlab.core.files import write_bytes
from fieldlab_app.lessons.answers import Answer, StudentRecord
from fieldlab_app.lessons.lesson import Lesson

MOST_BYTES = 20_000_000


def file_of(key: str) -> Path:
    return platformdirs.user_data_path("fieldlab") / "answers" / f"{key}.json"


def blank(lesson: Lesson) -> StudentRecord:
    answers = [
        Answer(question=step.question, choices=step.choices, right=step.answer)
        for step in lesson.step
    ]
    return StudentRecord(lesson.title, lesson.key, answers)


def load(lesson: Lesson) -> StudentRecord:
    """Read the saved answers. A damaged file is set aside, so that no autosave writes over it."""
    path = file_of(lesson.key)
    if not path.exists():
        return blank(lesson)
    with reading(path, "a lesson's saved answers"):
        try:
            if path.stat().st_size > MOST_BYTES:
                raise ValueError("it is far too large")
            record = msgspec.json.decode(path.read_bytes(), type=StudentRecord)
            fits = [a.choices for a in record.answers] == [s.choices for s in lesson.step]
            if not (fits and record.key == lesson.key and 0 <= record.step < len(lesson.step)):
                raise ValueError("it does not fit the lesson")
        except (ValueError, msgspec.DecodeError):
            path.replace(path.with_suffix(".damaged"))
            raise
    return record


def save(record: StudentRecord) -> None:
    path = file_of(record.key)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, msgspec.json.encode(record))
