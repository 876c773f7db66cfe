"""How a figure is sized for the page."""

from dataclasses import dataclass

from fieldlab.core.settings import Settings, setting

ENDINGS = {".pdf": "PDF figure", ".svg": "SVG figure", ".png": "PNG figure"}
FIGURES = (
    "filters",
    "clusters",
    "similarity",
    "dendrogram",
    "tau",
    "training",
    "images",
    "confusion",
    "map",
    "growth",
    "layers",
)


@dataclass(frozen=True)
class FigureSettings(Settings):
    """These settings size a figure for the page."""

    width: float = setting(
        170.0,
        "Width, mm",
        "Of the figure on the page. A journal's column is about 85 mm, and its page 170.",
        low=40,
        high=600,
    )
    type_size: float = setting(9.0, "Type size, pt", "Of the figure's text.", low=4, high=36)
