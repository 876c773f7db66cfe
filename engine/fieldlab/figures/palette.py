"""The colours that the window and saved figures share."""

# After Okabe and Ito: told apart with any kind of colour blindness.
CLUSTER_COLOURS = ("#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BE1F", "#8A6FE0")
ORANGE, GREEN = CLUSTER_COLOURS[:2]
CLASS_COLOURS = (*CLUSTER_COLOURS, "#0072B2", "#8C6D31", "#8A929E")
# A series may name one of these roles in place of a colour. The dark theme has its own.
ON_WHITE = {"text": "#1c2430", "muted": "#5b6675", "accent": "#2563d9", "line": "#d5dae2"}


def on_white(colour: str) -> str:
    return ON_WHITE.get(colour, colour)
