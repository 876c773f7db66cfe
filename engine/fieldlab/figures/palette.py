"""The colours and markers that the window and saved figures share."""

from typing import NamedTuple

# After Okabe and Ito: told apart with any kind of colour blindness.
CLUSTER_COLOURS = ("#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BE1F", "#8A6FE0")
ORANGE, GREEN = CLUSTER_COLOURS[:2]
CLASS_COLOURS = (*CLUSTER_COLOURS, "#0072B2", "#8C6D31", "#8A929E")
# A series may name one of these roles in place of a colour. The dark theme has its own.
ON_WHITE = {"text": "#1c2430", "muted": "#5b6675", "accent": "#2563d9", "line": "#d5dae2"}


class Marker(NamedTuple):
    """A marker is a shape for points, as each plotting library names it."""

    matplotlib: str
    pyqtgraph: str


MARKERS = {
    "circle": Marker("o", "o"),
    "triangle": Marker("^", "t1"),
    "square": Marker("s", "s"),
    "plus": Marker("P", "+"),
    "diamond": Marker("d", "d"),
    "down triangle": Marker("v", "t"),
    "cross": Marker("X", "x"),
}


def class_mark(number: int) -> tuple[str, str]:
    """Return a class's colour and marker. Ten colours and seven shapes make 70 different pairs."""
    return CLASS_COLOURS[number % len(CLASS_COLOURS)], list(MARKERS)[number % len(MARKERS)]


def on_white(colour: str) -> str:
    return ON_WHITE.get(colour, colour)
