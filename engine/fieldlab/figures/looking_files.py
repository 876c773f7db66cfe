"""Ideal pictures, explanations and reports, saved as a figure or as arrays."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes
from fieldlab.figures import looking
from fieldlab.figures.charts import Subplot, save_figure
from fieldlab.figures.looking import MOST_COLUMNS, Gallery, as_tiles
from fieldlab.figures.settings import FigureSettings
from fieldlab.graphs.looking.crops import strongest_crops
from fieldlab.graphs.looking.explaining import Explanation
from fieldlab.graphs.looking.ideal import CLASSES, ideal
from fieldlab.graphs.looking.inspecting import FilterReport, ModelReport
from fieldlab.graphs.looking.links import FilterLink
from fieldlab.graphs.looking.matching import FilterMatching
from fieldlab.graphs.looking.model import InspectedModel, opened
from fieldlab.runs.ideal_record import IdealPictures
from fieldlab.runs.run import AnyRun, finish

Finding = IdealPictures | Explanation | ModelReport | FilterReport | FilterMatching
MOST_IN_NARROW_SHEET = 96
LINKS_EACH_WAY = 4


def save_finding(
    finding: Finding,
    path: str | os.PathLike[str],
    *runs: AnyRun | InspectedModel,
    layer: str | None = None,
    settings: FigureSettings | None = None,
) -> None:
    """Save a result of `ideal`, `explain`, `inspect`, `inspect_filter` or `match_filters`.

    Parameters
    ----------
    finding : object
        That result.
    path : str or path
        A .png, .pdf or .svg figure; or an .npz file, for ideal pictures and explanations.
    *runs : Run or InspectedModel
        The run that it is about, or both runs of a matching. A figure draws their filters.
    layer : str, optional
        The layer whose filters an explanation shows. By default, the last before the output.
    settings : FigureSettings, optional
        The figure's width and type size.
    """
    path = Path(path)
    models = [opened(run) for run in runs]
    if len(models) != (2 if isinstance(finding, FilterMatching) else 1):
        raise FieldlabError("Give the run that this is about, or both runs of a matching.")
    if isinstance(finding, Explanation) and finding.maps:
        layer = models[0].layer(layer).name if layer else finding.last_hidden
        if layer not in finding.maps:
            raise FieldlabError(f"The output of {layer} is not laid out sample by sample.")
    if path.suffix.lower() == ".npz":
        content = io.BytesIO()
        np.savez(content, **_arrays(finding, layer))
        write_bytes(path, content.getvalue())
    else:
        save_figure(_panels(finding, models, layer), path, settings)


def _arrays(finding: Finding, layer: str | None) -> dict[str, Any]:
    """Return the arrays of an .npz file. Filters are counted from 1, as on the command line."""
    if isinstance(finding, IdealPictures):
        numbers = finding.filters + (finding.layer != CLASSES)
        return {"pictures": finding.pictures, "filters": numbers, "responses": finding.responses}
    if not isinstance(finding, Explanation):
        raise FieldlabError("A report is saved as a figure: .png, .pdf or .svg.")
    arrays = {
        "picture": finding.picture,
        "heat": finding.heat,
        "classes": [guess.name for guess in finding.top] or None,
        "probabilities": [guess.probability for guess in finding.top] or None,
        "maps": finding.maps.get(layer or ""),
        "contributions": finding.contributions.get(layer or ""),
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _panels(finding: Finding, models: list[InspectedModel], layer: str | None) -> list[Subplot]:
    model = models[0]
    if isinstance(finding, IdealPictures):
        count = len(finding.filters)
        columns = min(max(count, 4), MOST_COLUMNS * (1 if count <= MOST_IN_NARROW_SHEET else 2))
        captions = [_name(model, finding.layer, unit) for unit in finding.filters]
        title = f"Ideal pictures of {'the classes' if finding.layer == CLASSES else finding.layer}"
        return [Gallery(as_tiles(finding.pixels), captions, title, columns)]
    if isinstance(finding, Explanation):
        pixels = None
        with suppress(FieldlabError):  # with no gradient, the feature maps are shown alone
            if layer and model.shape[0] > 1:
                pixels = finish(ideal(model, layer, finding.strongest(layer).tolist())).pixels
        return looking.explanation_panels(finding, layer, pixels)
    if isinstance(finding, ModelReport):
        return looking.report_panels(finding)
    if isinstance(finding, FilterReport):
        return _filter_panels(model, finding)
    return _matching_panels(models, finding)


def filter_pictures(model: InspectedModel, layer: str, units: Sequence[int]) -> Array:
    """Return the filters' ideal pictures as tiles or, with no gradient, their strongest crops."""
    try:
        return as_tiles(finish(ideal(model, layer, units)).pixels)
    except FieldlabError:
        if model.data is None:
            raise
        return as_tiles(strongest_crops(model, layer, list(units), 1)[:, 0])


def _name(model: InspectedModel, layer: str, unit: int) -> str:
    last = model.layers[-1] if model.layers else None
    is_last = last is not None and layer == last.name and last.units == len(model.labels)
    return model.class_names[unit] if layer == CLASSES or is_last else str(unit + 1)


def _filter_panels(model: InspectedModel, report: FilterReport) -> list[Subplot]:
    tiles = list(filter_pictures(model, report.layer, [report.filter]))
    title = f"Filter {report.filter + 1} of {report.layer}"
    if model.data:
        tiles += list(as_tiles(strongest_crops(model, report.layer, [report.filter], 7)[0]))
        title += ", and its strongest crops"
    captions = ["ideal", *map(str, range(1, len(tiles)))]
    panels: list[Subplot] = [Gallery(tiles, captions, title)]
    rows = {
        "The filters that feed it most, for and against": _both_ways(report.fed_by),
        "Those that it feeds": _both_ways(report.feeds),
        f"Its stand-ins, of a set that gives {report.explained or 0:.0%} of it": report.stand_ins,
    }
    for title, links in rows.items():
        pictures: dict[tuple[str, int], Array] = {}
        for layer in dict.fromkeys(link.layer for link in links):
            units = [link.filter for link in links if link.layer == layer]
            own = filter_pictures(model, layer, units)
            pictures |= {(layer, unit): tile for unit, tile in zip(units, own, strict=True)}
        captions = [
            f"{layer[-13:]}\n{_name(model, layer, unit)}\n{weight:+.2g}"
            for layer, unit, weight in links
        ]
        if links:
            panels.append(Gallery([pictures[link[:2]] for link in links], captions, title))
    return panels


def _both_ways(links: Sequence[FilterLink]) -> list[FilterLink]:
    positive = [link for link in links if link.weight > 0]
    negative = [link for link in links if link.weight < 0]
    return positive[:LINKS_EACH_WAY] + negative[:LINKS_EACH_WAY]


def _matching_panels(models: list[InspectedModel], matching: FilterMatching) -> list[Subplot]:
    count = len(matching.first)
    shown = np.linspace(0, count - 1, min(count, MOST_COLUMNS)).round().astype(np.intp)
    first, second = matching.first[shown], matching.second[shown]
    tiles = [
        *filter_pictures(models[0], matching.layers[0], first.tolist()),
        *filter_pictures(models[1], matching.layers[1], second.tolist()),
    ]
    captions = [str(unit + 1) for unit in first]
    captions += [f"{matching.second[i] + 1}: r = {matching.similarities[i]:.2f}" for i in shown]
    title = f"Pairs of {matching.layers[0]}, at even steps from the most alike to the least"
    return [looking.matching_chart(matching), Gallery(tiles, captions, title, len(shown))]
