"""What the papers' trials do and measure. Each function is the procedure of a `TrainingTrial`.

Growth and t-SNE are imported as a trial runs, so that listing trials never waits for the kernels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldlab.autoencoders.settings import MODELS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import AS_PRINTED
from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab.experiments.rivals import shrunk
from fieldlab.experiments.rows import Picture, Row
from fieldlab.experiments.trials import Findings, TrialData
from fieldlab.growth.settings import GrowSettings
from fieldlab.merging import algorithms
from fieldlab.merging.merger import Merger, merger_for
from fieldlab.nn import metrics
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.run import finish
from fieldlab.runs.stage import Stage

MAP_SAMPLES = 3000
PAIRS_SHOWN = 6  # they fill one row of the report
PAPER_SIZE = ", at the paper's size"  # ends the name of a row that is cut by number, not by τ


def merge_at_cuts(
    data: TrialData,
    settings: TrainSettings,
    cuts: Sequence[Cut],
    ways: Sequence[str],
    with_pictures: bool = False,
) -> Findings:
    """Pretrain once, and then reach the size of each cut in each of the ways."""
    dataset = data.dataset
    pretrained = data.trained(settings)
    merger = merger_for(pretrained, dataset, 0, AS_PRINTED)
    if with_pictures:
        yield from _pretrained_pictures(merger, dataset)
    for cut in cuts:
        for way in ways:
            _, stage = shrunk(pretrained, merger, cut, way, dataset)
            assert stage.scores
            size = stage.network.sizes[0]
            yield {
                "model": MODELS[settings.model].label,
                "way": way,
                "tau": cut.tau,
                "keep": cut.keep,
                "filters": size,
                "merged away": None if way == "from scratch" else settings.hidden - size,
                "train error": stage.scores.train_error,
                "test error": stage.scores.test_error,
                "sparsity": stage.scores.sparsity,
            }
            if with_pictures and size < settings.hidden:
                yield _filters(f"{size} filters, {way}", stage.network.layers[0].weight, dataset)


def _pretrained_pictures(merger: Merger, data: Dataset) -> Findings:
    weight = merger.layer.weight
    tree = merger.tree
    yield _filters(f"{len(weight)} filters, pretrained", weight, data)
    pairs = np.flatnonzero((tree.children < tree.units).all(axis=1))[:PAIRS_SHOWN]
    if len(pairs):
        span = f"{tree.heights[pairs[-1]]:.2f} to {tree.heights[pairs[0]]:.2f}"
        yield _filters(f"The closest pairs, NGC {span}", weight[tree.children[pairs].ravel()], data)


def _filters(title: str, weight: Floats, data: Dataset) -> Picture:
    return Picture(title, weight.reshape(len(weight), *data.shape))


def merge_at_chosen_tau(data: TrialData, settings: TrainSettings) -> Findings:
    """Pretrain, and let Algorithm 2 choose τ."""
    run = finish(algorithms.auto_merge(data.trained(settings), data.dataset, AS_PRINTED))
    stage = run.stages[-1]
    assert stage.scores
    yield {
        "model": MODELS[settings.model].label,
        "chosen τ": stage.merged[0].tau,
        "filters": stage.network.sizes[0],
        "test error": stage.scores.test_error,
    }


def map_codes(data: TrialData, settings: TrainSettings, cuts: Sequence[Cut]) -> Findings:
    """Map the hidden activations by t-SNE, before Algorithm 1 and after it at each cut."""
    pretrained = data.trained(settings)
    model = MODELS[settings.model].label
    yield from _mapped({"model": model}, pretrained.network, data.dataset)
    for cut in cuts:
        network = finish(algorithms.merge(pretrained, data.dataset, cut, AS_PRINTED)).network
        row: Row = {
            "model": f"agglo-{model}{PAPER_SIZE if cut.keep else ''}",
            "merged away": settings.hidden - network.sizes[0],
        }
        yield from _mapped(row, network, data.dataset)


def _mapped(row: Row, network: Network, data: Dataset) -> Findings:
    from fieldlab.figures.tsne import tsne

    shown = data.test.subset(MAP_SAMPLES)
    assert shown.labels is not None
    # Each map starts afresh. One that set out from another would resemble it for that reason.
    places = tsne(forward_all(network.encoder, shown.rows))
    distances = metrics.squared_distances(places)
    np.fill_diagonal(distances, np.inf)
    agreement = float(np.mean(shown.labels[distances.argmin(axis=1)] == shown.labels))
    size = network.sizes[0]
    yield {**row, "filters": size, "neighbours of the same class": agreement}
    yield Picture(f"{row['model']}, {size} dimensions", places, shown.labels)


def score_classifier(data: TrialData, settings: ClassifySettings, name_suffix: str) -> Findings:
    """Train a classifier, and measure its accuracy, size and speed."""
    run = data.trained(settings)
    before, after = run.accuracies
    merged = settings.tau or settings.keep or settings.auto
    yield {
        "model": ("agglo-" if merged else "") + MODELS[settings.model].label + name_suffix,
        "merged away": sum(settings.layers) - sum(run.network.sizes) if merged else None,
        **{f"layer {i}": size for i, size in enumerate(run.network.sizes, 1)},
        "Λb": before,
        "Λa": after,
        "parameters": run.network.parameters,
        "usage ms": 1000 * metrics.usage_seconds(run.network, data.dataset.test),
    }


def grow_at(data: TrialData, settings: GrowSettings, thresholds: Sequence[float]) -> Findings:
    """Grow at each threshold, sharing RBMs between them, and then train the standard network."""
    from fieldlab.growth.grow import grow, standard_rival

    run = None
    for threshold in thresholds:
        run = finish(grow(data.dataset, replace(settings, threshold=threshold), run))
        yield {"threshold": threshold, **_deep_figures(run.stages[0])}
    assert run
    standard = finish(standard_rival(run, data.dataset)).rival
    assert standard
    yield {"threshold": "standard", **_deep_figures(standard)}


def vary_one_layer(
    data: TrialData, settings: GrowSettings, sizes: Sequence[int], layer: int, tried: Sequence[int]
) -> Findings:
    """Fine-tune networks of the given sizes, with each of the `tried` sizes for one layer."""
    from fieldlab.growth.grow import Grower

    run = None
    for nodes in tried:
        varied = (*sizes[:layer], nodes, *sizes[layer + 1 :])
        run = finish(Grower(data.dataset, settings, run).build(varied))
        yield {"varied": f"layer {layer + 1}", "nodes": nodes, **_deep_figures(run.stages[0])}


def trace_coefficient(data: TrialData, settings: GrowSettings) -> Findings:
    """Measure the third layer's coefficient at each size, above the standard first two layers."""
    from fieldlab.growth.grow import Grower, standard_sizes

    grower = Grower(data.dataset, settings)
    below = standard_sizes(settings)[:2]
    for size in below:
        finish(grower.settle(size))
    row: Row = {"data": data.source.name, "epochs": settings.epochs}
    for nodes in range(2 * settings.step, below[-1] + 1, settings.step):
        finish(grower.coefficient_at(nodes))
        yield row | {"nodes": nodes, "coefficient": grower.growth.curve(below)[nodes]}


def _deep_figures(stage: Stage) -> Row:
    assert stage.scores
    return {
        **{f"layer {i}": size for i, size in enumerate(stage.network.sizes[:-1], 1)},
        "train error": stage.scores.train_error,
        "test error": stage.scores.test_error,
        "distance correlation": stage.scores.distance_correlation,
    }
