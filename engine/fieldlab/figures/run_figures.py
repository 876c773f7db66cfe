"""A run's figures by name, as the window would save them."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fieldlab.clustering.clusters import centroids
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input
from fieldlab.core.unused import refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.figures import curves, filters, mosaic
from fieldlab.figures.card_pictures import cards_panel
from fieldlab.figures.charts import Subplot, save_figure
from fieldlab.figures.panels import Heatmap, strips
from fieldlab.figures.settings import FIGURES, FigureSettings
from fieldlab.figures.tree_figure import DendrogramPanel
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import MergeableNetwork, MergePlan
from fieldlab.nn import metrics
from fieldlab.runs.description import description
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun

OF_FILTERS = ("filters", "clusters", "dendrogram", "similarity")
OF_ALL_LAYERS = ("training", "growth", "layers")
CUTTING = ("clusters", "dendrogram", "images", "confusion", "layers")
USUAL_TAU = 0.7


def unused_by(figure: str) -> dict[str, str]:
    """Return the arguments that have no effect on a figure, each with the reason."""
    unused = {}
    if figure in OF_ALL_LAYERS:
        unused["layer"] = f"the figure “{figure}” shows the whole network"
    if figure not in CUTTING:
        unused["tau"] = f"the figure “{figure}” shows no cut (see --figure)"
    if figure not in OF_FILTERS:
        unused["filters"] = f"the figure “{figure}” shows no single filters (see --figure)"
    return unused


def export_figure(
    run: AnyRun,
    path: str | os.PathLike[str],
    figure: str = "filters",
    layer: int = 0,
    tau: float = USUAL_TAU,
    settings: FigureSettings | None = None,
    selected: Sequence[int] = (),
) -> None:
    """Draw one of a run's figures for a paper.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    path : str or path
        It ends in .pdf, .svg or .png.
    figure : str, default="filters"
        Or clusters, similarity, dendrogram, tau, training, images, confusion, map, growth, layers.
    layer : int, default=0
        The layer, counted from 0.
    tau : float, default=0.7
        The cut, for the figures that show one.
    settings : FigureSettings, optional
        The figure's width and type size.
    selected : sequence of int, optional
        Filters, counted from 0, to show alone. They are labelled with their numbers, counted from
        1. The figure of clusters shows their whole cards, and the dendrogram marks their leaves.
    """
    if figure not in FIGURES:
        raise FieldlabError(f"There is no figure {figure!r}. There are: {', '.join(FIGURES)}.")
    selected = list(dict.fromkeys(selected))
    asked = {"layer": layer != 0, "tau": tau != USUAL_TAU, "filters": bool(selected)}
    refuse_unused([name for name in asked if asked[name]], unused_by(figure))
    require_not_input(Path(path), run.inputs)
    if figure in OF_FILTERS:
        panels = [_of_filters(as_mergeable(run), figure, layer, Cut(tau), selected)]
    elif run.graphs:
        panels = [_of_model(run, figure, Cut(tau))]
    else:
        panels = _of_dense_network(run, figure, layer, Cut(tau))
    save_figure(panels, path, settings, json.dumps(description(run)))


def require_layer(network: MergeableNetwork, layer: int) -> None:
    if not 0 <= layer < len(network.layers):
        raise FieldlabError(
            f"There is no layer {layer + 1}: this network has {len(network.layers)}."
        )


def _of_filters(
    network: MergeableNetwork, figure: str, layer: int, cut: Cut, selected: Sequence[int]
) -> Subplot:
    require_layer(network, layer)
    rows, shape, flat, input_names = network.filter_pictures(layer)
    if not all(0 <= unit < len(rows) for unit in selected):
        raise FieldlabError(f"The filters of this layer are numbered from 1 to {len(rows)}.")
    tiles = mosaic.filter_tiles(rows, shape, "light", flat)
    scale = filters.scale_for(shape, "light")
    if figure == "filters":
        return filters.filters_panel(rows, tiles, input_names, scale, selected)
    group = network.filters(layer)
    if figure == "similarity":
        return filters.similarity_panel(group, selected)
    if figure == "dendrogram":
        return DendrogramPanel(group, cut, tiles, selected)
    merged = mosaic.filter_tiles(centroids(rows, group.tree.clusters(cut)), shape, "light")
    return cards_panel(group.tree, cut, tiles, merged, scale, selected)


def _of_model(run: AnyRun, figure: str, cut: Cut) -> Subplot:
    from fieldlab.figures.model_pictures import work_panel
    from fieldlab.graphs.importing import graph_of

    if figure != "layers":
        raise FieldlabError(f"An ONNX model's figures are {', '.join(OF_FILTERS)} and layers.")
    structure = graph_of(run.graphs[-1]).structure
    bars = work_panel(structure, structure.sizes_at(cut.tau))
    before, after = bars.sets.values()
    return replace(bars, sets={"before": before, f"merged at τ = {cut.tau:g}": after})


def _of_dense_network(run: AnyRun, figure: str, layer: int, cut: Cut) -> list[Subplot]:
    if figure == "training":
        return [curves.training_chart(run)]
    if figure == "growth":
        return _of_growth(run)
    if figure == "layers":
        raise FieldlabError("The figure of the layers' work is for ONNX models.")
    data = with_data(run)[1]
    if data is None:
        raise FieldlabError("This figure needs data. Import the network again with --data.")
    network = as_mergeable(run, data)
    tree = network.filters(layer).tree
    classifies = run.network.classifies
    if figure == "tau":
        values = {point.tau: point.quality.value for point in sorted(network.curve(layer))}
        errors = {tau: 1 - value / 100 if classifies else value for tau, value in values.items()}
        return [curves.tau_chart(tree, errors, run.scan, classifies)]
    if figure == "map":
        from fieldlab.figures.tsne import tsne

        places = tsne(run.network.activations(layer, data.probe.rows))
        return [curves.map_chart(places, data.probe.labels, data.classes)]
    merged = network.preview(MergePlan(cuts={layer: cut})).outputs
    assert merged is not None
    at_tau = f"merged at τ = {cut.tau:g}"
    if figure == "confusion":
        return [replace(_confusion(run, data, merged), across=f"answer, {at_tau}")]
    if not run.network.reconstructs:
        raise FieldlabError("Only an autoencoder rebuilds images.")
    inputs = data.probe.rows[:30]
    rows = {"input": inputs, "rebuilt": run.network.outputs(inputs), at_tau: merged[:30]}
    return [strips({name: mosaic.sample_tiles(r, data.shape) for name, r in rows.items()})]


def _confusion(run: AnyRun, data: Dataset, outputs: Floats) -> Heatmap:
    if not (run.network.classifies and data.classes) or data.probe.labels is None:
        raise FieldlabError("A confusion matrix needs a classifier, and labels.")
    counts = metrics.confusion(outputs.argmax(axis=1), data.probe.labels, len(data.classes))
    return filters.confusion_panel(counts, data.classes)


def _of_growth(run: AnyRun) -> list[Subplot]:
    if run.growth is None:
        raise FieldlabError("This network was not grown.")
    chosen = run.growth.chosen
    settings = run.settings
    charts: list[Subplot] = []
    for depth, size in enumerate(chosen):
        curve = run.growth.curve(chosen[:depth])
        if len(curve) > 1:
            inputs = chosen[depth - 1] if depth else run.network.inputs
            span = min(curve), max(curve)
            chart = curves.coefficient_chart(curve, inputs, settings.step, settings.threshold, span)
            title = f"nodes in layer {depth + 1}"
            charts.append(replace(chart, x_title=title, marks=[(size, str(size))], aspect=0.4))
    if not charts:
        raise FieldlabError("No layer of this network was measured at more than one size.")
    return charts
