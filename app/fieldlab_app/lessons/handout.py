"""A student's answers and figures, as one page."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from fieldlab_app.lessons.lesson import Lesson


@dataclass
class Answer:
    text: str = ""  # these three are the step's, with the student's own numbers in them
    question: str = ""
    task: str = ""
    choice: int = 0
    words: str = ""
    outcome: str | None = None  # once the step is done
    figure: bytes = b""


def page_of(lesson: Lesson, answers: Sequence[Answer]) -> bytes:
    style = (
        "body{font:15px/1.5 system-ui,sans-serif;max-width:860px;margin:2em auto}"
        "img{max-width:100%}p{white-space:pre-line}section{break-inside:avoid}"
    )
    parts = [
        f"<!doctype html><meta charset=utf-8><title>{escape(lesson.title)}</title><style>"
        f"{style}</style><h1>{escape(lesson.title)}</h1>"
    ]
    for number, (step, answer) in enumerate(zip(lesson.step, answers, strict=True), 1):
        parts.append(
            f"<section><h2>Step {number}</h2><p>{escape(answer.text or 'Not reached.')}</p>"
        )
        if step.question:
            given = step.choices[answer.choice - 1] if answer.choice else answer.words or "(none)"
            verdict = " (right)" if answer.choice == step.answer else " (not what happened)"
            verdict *= bool(step.answer and answer.choice)
            asked = escape(answer.question or step.question)
            parts.append(f"<p><b>{asked}</b>\nMy answer: {escape(given)}{verdict}</p>")
        parts.append(f"<p>{escape(answer.outcome or '')}</p>")
        if answer.figure:
            parts.append(
                f'<img alt="The window at step {number}" '
                f'src="data:image/png;base64,{b64encode(answer.figure).decode()}">'
            )
        parts.append("</section>")
    return "\n".join(parts).encode()
