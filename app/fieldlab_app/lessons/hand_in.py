"""A student's answers as one web page. The page also holds them as JSON, for marking."""

import io
import re
from base64 import b64encode
from html import escape
from pathlib import Path

import msgspec
from msgspec.structs import replace
from PIL import Image

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import decoded
from fieldlab_app.lessons.answers import Answer, StudentRecord

MOST_BYTES = 1_000_000
MOST_BYTES_READ = 5_000_000  # a browser or a course's site may have saved it again, larger
FIGURE_BYTES = 600_000  # of all figures together; as text they grow by a third
FIGURE_WIDTHS = (960, 720, 480, 320)
RECORD = re.compile(r"""<script[^<>]{0,80}id=["']?fieldlab-answers[^<>]{0,80}>([^<]*)</script>""")
STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;max-width:860px;margin:2em auto;padding:0 1em}"
    "img{max-width:100%}p{white-space:pre-line}section{break-inside:avoid}"
)


def small_figure(picture: Image.Image, figures: int) -> bytes:
    """Return a JPEG so small that this many fit in a hand-in, or no bytes if none would."""
    for width in FIGURE_WIDTHS:
        picture.thumbnail((width, width))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=65, optimize=True)
        if encoded.tell() * figures <= FIGURE_BYTES:
            return encoded.getvalue()
    return b""


def page_of(record: StudentRecord) -> bytes:
    """Return the hand-in's page. Its figures are left out if the text leaves no room for them."""
    page = _page(record)
    return page if len(page) < MOST_BYTES else _page(_without_figures(record))


def read_hand_in(path: Path) -> StudentRecord:
    with reading(path, "a hand-in"):
        if path.stat().st_size > MOST_BYTES_READ:
            raise FieldlabError(
                f"{path.name} is over {MOST_BYTES_READ / 1e6:g} MB, the limit for a hand-in."
            )
        found = RECORD.search(decoded(path.read_bytes()))
        if found is None:
            raise FieldlabError(
                f"{path.name} holds no answers to mark. It is no hand-in, or it was made by "
                "Fieldlab 0.2."
            )
        record = msgspec.json.decode(found[1], type=StudentRecord)
    if record.version > 1:
        raise FieldlabError(f"{path.name} was made by a newer Fieldlab. Update Fieldlab.")
    return record


def _without_figures(record: StudentRecord) -> StudentRecord:
    return replace(record, answers=[replace(answer, figure=b"") for answer in record.answers])


def _page(record: StudentRecord) -> bytes:
    facts = [
        f"Name: {record.name}",
        f"Date: {record.date}",
        f"Score: {record.score} of {record.out_of} predictions right",
        f"Steps done with Show me: {_listed(record.steps_where('shown'))}",
        f"Steps skipped: {_listed(record.steps_where('skipped'))}",
    ]
    # With no "<" in it, nothing that a student types can end the script.
    as_json = msgspec.json.encode(_without_figures(record)).decode().replace("<", "\\u003c")
    parts = [
        "<!doctype html><meta charset=utf-8>",
        f"<title>{escape(record.lesson)}</title><style>{STYLE}</style>",
        f'<script type="application/json" id="fieldlab-answers">{as_json}</script>',
        f"<h1>{escape(record.lesson)}</h1>",
        _paragraph("\n".join(facts)),
        *(_section(number, answer) for number, answer in enumerate(record.answers, 1)),
    ]
    return "\n".join(parts).encode()


def _section(number: int, answer: Answer) -> str:
    remarks = " (Show me)" if answer.shown else ""
    if answer.skipped:
        remarks += " (skipped)"
    parts = [f"<section><h2>Step {number}{remarks}</h2>", _paragraph(answer.text or "Not reached.")]
    if answer.question:
        mark = ""
        if answer.right and answer.choice:
            mark = " (right)" if answer.is_right else " (wrong)"
        parts.append(f"<p><b>{escape(answer.question)}</b></p>")
        parts.append(_paragraph(f"My answer: {answer.said or '(none)'}{mark}"))
    parts.append(_paragraph(answer.outcome or ""))
    if answer.figure:
        picture = b64encode(answer.figure).decode()
        parts.append(
            f'<img alt="The window at step {number}" src="data:image/jpeg;base64,{picture}">'
        )
    return "\n".join([*parts, "</section>"])


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers)) or "none"
