"""A run's figures by name, as the window would save them."""

import json
import os
from dataclasses import replace
from pathlib import Path

from fieldlab.clustering.clusters import centroids
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input
from fieldlab.core.unused import refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.figures import curves, filters, mosaic, panels
from fieldlab.figures.charts import Subplot, save_figure
from fieldlab.figures.settings import FIGURES, FigureSettings
from fieldlab.merging.preview import analyse, error_curve, preview
from fieldlab.nn import metrics
from fieldlab.runs.description import description
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun, finish

NEEDING_DATA = ("tau", "images", "confusion", "map")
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
    return unused


def export_figure(
    run: AnyRun,
    path: str | os.PathLike[str],
    figure: str = "filters",
    layer: int = 0,
    tau: float = USUAL_TAU,
    settings: FigureSettings | None = None,
) -> None:
    """Draw one of the `FIGURES` as PDF, SVG or PNG. `layer` is counted from 0."""
    if figure not in FIGURES:
        raise FieldlabError(f"There is no figure {figure!r}. There are: {', '.join(FIGURES)}.")
    refuse_unused(["layer"] * (layer != 0) + ["tau"] * (tau != USUAL_TAU), unused_by(figure))
    require_not_input(Path(path), run.inputs)
    if run.graphs:
        save_figure([_of_graph(run, figure, layer, Cut(tau))], path, settings)
    else:
        about = json.dumps(description(run))
        save_figure(_of_network(run, figure, layer, Cut(tau)), path, settings, about)


def _of_network(run: AnyRun, figure: str, layer: int, cut: Cut) -> list[Subplot]:
    if figure == "training":
        return [curves.training_chart(run)]
    if figure == "growth":
        return _of_growth(run)
    if figure == "layers":
        raise FieldlabError("The figure of the layers' work is for ONNX models.")
    data = with_data(run)[1] if figure in NEEDING_DATA else None
    if data is None and figure in NEEDING_DATA:
        raise FieldlabError("This figure needs data. Import the network again with --data.")
    network = run.network
    analysis = analyse(network, layer, data, MergeSettings(), run.method.nonnegative)
    group = analysis.group
    count = group.tree.count(cut)
    if data is None:
        weights = network.filters(layer)
        tiles = filters.layer_tiles(network, layer, run.shape)
        if figure == "filters":
            scale = filters.scale_for(run.shape, "light")
            return [filters.filters_panel(weights, tiles, run.input_names, scale)]
        heads = mosaic.filter_tiles(
            centroids(weights, group.tree.clusters(cut)), run.shape, "light"
        )
        return [_of_group(figure, group, count, tiles, heads, run.shape)]
    if figure == "tau":
        errors = finish(error_curve(analysis, coarse=False))
        return [curves.tau_chart(group.tree, errors, run.scan, network.classifies)]
    if figure == "map":
        from fieldlab.figures.tsne import tsne

        places = tsne(network.activations(layer, data.probe.rows))
        return [curves.map_chart(places, data.probe.labels, data.classes)]
    outputs = preview((analysis,), (count,)).outputs
    if figure == "confusion":
        return [_confusion(run, data, outputs)]
    if not network.reconstructs or analysis.outputs is None:
        raise FieldlabError("Only an autoencoder rebuilds images.")
    rows = {"input": data.probe.rows, "rebuilt": analysis.outputs, "after the merge": outputs}
    return [panels.strips({n: mosaic.sample_tiles(r[:30], data.shape) for n, r in rows.items()})]


def _confusion(run: AnyRun, data: Dataset, outputs: Floats) -> Subplot:
    if not (run.network.classifies and data.classes) or data.probe.labels is None:
        raise FieldlabError("A confusion matrix needs a classifier, and labels.")
    counts = metrics.confusion(outputs.argmax(axis=1), data.probe.labels, len(data.classes))
    return filters.confusion_panel(counts, data.classes)


def _of_group(
    figure: str,
    group: FilterGroup,
    count: int,
    tiles: mosaic.Pixels,
    heads: mosaic.Pixels | None,
    shape: tuple[int, ...],
) -> Subplot:
    if figure == "clusters":
        return filters.clusters_panel(group, count, tiles, heads, filters.scale_for(shape, "light"))
    if figure == "dendrogram":
        return curves.dendrogram_chart(group, count)
    return filters.similarity_panel(group)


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


def _of_graph(run: AnyRun, figure: str, index: int, cut: Cut) -> Subplot:
    from fieldlab.figures.model_pictures import kernels, work_panel
    from fieldlab.graphs.importing import graph_of

    graph = graph_of(run.graphs[-1])
    structure = graph.structure
    if figure == "layers":
        return work_panel(structure, structure.sizes_at(cut.tau))
    if figure not in ("filters", "clusters", "dendrogram", "similarity"):
        raise FieldlabError(
            "An ONNX model's figures are filters, clusters, dendrogram, similarity and layers."
        )
    if not 0 <= index < len(structure.layers):
        raise FieldlabError(
            f"There is no layer {index + 1}: the model has {len(structure.layers)}."
        )
    layer = structure.layers[index]
    rows, shape = kernels(graph, index, run.data)
    tiles = mosaic.filter_tiles(rows, shape, "light")
    if figure == "filters":
        return filters.filters_panel(rows, tiles, (), filters.scale_for(shape, "light"))
    group = FilterGroup(layer.filters)
    return _of_group(figure, group, group.tree.count(cut), tiles, None, shape)
