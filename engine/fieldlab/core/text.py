"""Text as people save it."""

import re
from unicodedata import normalize

# What spreadsheets and editors write, the surest first. A table has too few words for anything
# finer: judged by its letters, a short UTF-8 file can pass for Japanese.
ENCODINGS = ["utf_8", "cp1252", "utf_16"]
# A cell that is meant as a number, though perhaps not one that can be read, such as <0.5.
NUMBER = re.compile(r"[-+−($€£¥<>≤≥~ ]*[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?[-)%$€£¥\s]*|[-+]?inf", re.I)


def decoded(content: bytes) -> str:
    """Return the text in `content`, or an empty string if it is not text."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=100)
    return str(min(readings, key=lambda text: ENCODINGS.index(text.encoding), default=""))


def name_key(name: str) -> str:
    """Return a key that is equal for all spellings of one name, such as Cat and cat."""
    return " ".join(normalize("NFKC", name).split()).casefold()


def natural(text: str) -> list[object]:
    """Return a key that sorts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [int(part) if i % 2 else part.lower() for i, part in enumerate(parts)]


def listed(names: list[str] | tuple[str, ...], most: int = 8) -> str:
    """Join the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spelt(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
