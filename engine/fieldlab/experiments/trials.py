"""A trial is a declaration of work on one seed. Running it gives rows of figures.

The methods are imported as a trial runs, so that listing trials never waits for the kernels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fieldlab.autoencoders.settings import MODELS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import AS_PRINTED
from fieldlab.core.arrays import Floats
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.source import ReadOptions
from fieldlab.experiments.rivals import shrunk
from fieldlab.experiments.rows import Picture, Row
from fieldlab.growth.settings import GrowSettings
from fieldlab.merging import algorithms
from fieldlab.merging.merger import Merger, merger_for
from fieldlab.nn import metrics
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.run import AnyRun, finish
from fieldlab.runs.stage import Stage

MAP_SAMPLES = 3000
PAIRS_SHOWN = 6  # they fill one row of the report
PAPER_SIZE = ", at the paper's size"  # ends the name of a row that is cut by number, not by τ
Findings = Iterator[Row | Picture]


@dataclass(frozen=True)
class Trial:
    data: str
    options: ReadOptions
    # Of the data's contents, so that a kept trial is not taken for one on a file that has changed.
    fingerprint: str = field(default="", kw_only=True)

    def run(self) -> Findings:
        raise NotImplementedError


@dataclass(frozen=True)
class MergeTrial(Trial):
    """Pretrain once. At each cut, reach that size in each way: by clustering, by dropping random
    or the smallest filters (refitted and retrained alike), or from scratch."""

    settings: TrainSettings
    cuts: tuple[Cut, ...]
    ways: tuple[str, ...] = ("clustering",)
    pictures: bool = False

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        from fieldlab.autoencoders.training import train

        pretrained = finish(train(data, self.settings))
        merger = merger_for(pretrained, data, 0, AS_PRINTED)
        if self.pictures:
            yield from self._pretrained_pictures(merger, data)
        for cut in self.cuts:
            for way in self.ways:
                _, stage = shrunk(pretrained, merger, cut, way, data)
                assert stage.scores
                size = stage.network.sizes[0]
                yield {
                    "model": MODELS[self.settings.model].label,
                    "way": way,
                    "tau": cut.tau,
                    "keep": cut.keep,
                    "filters": size,
                    "merged away": None if way == "from scratch" else self.settings.hidden - size,
                    "train error": stage.scores.train_error,
                    "test error": stage.scores.test_error,
                    "sparsity": stage.scores.sparsity,
                }
                if self.pictures and size < self.settings.hidden:
                    yield _filters(f"{size} filters, {way}", stage.network.layers[0].weight, data)

    def _pretrained_pictures(self, merger: Merger, data: Dataset) -> Findings:
        weight = merger.layer.weight
        tree = merger.tree
        yield _filters(f"{len(weight)} filters, pretrained", weight, data)
        pairs = np.flatnonzero((tree.children < tree.units).all(axis=1))[:PAIRS_SHOWN]
        if len(pairs):
            span = f"{tree.heights[pairs[-1]]:.2f} to {tree.heights[pairs[0]]:.2f}"
            yield _filters(
                f"The closest pairs, NGC {span}", weight[tree.children[pairs].ravel()], data
            )


def _filters(title: str, weight: Floats, data: Dataset) -> Picture:
    return Picture(title, weight.reshape(len(weight), *data.shape))


@dataclass(frozen=True)
class AutoTrial(Trial):
    """Pretrain, and let Algorithm 2 choose τ."""

    settings: TrainSettings

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        from fieldlab.autoencoders.training import train

        pretrained = finish(train(data, self.settings))
        stage = finish(algorithms.auto_merge(pretrained, data, AS_PRINTED)).stages[-1]
        assert stage.scores
        yield {
            "model": MODELS[self.settings.model].label,
            "chosen τ": stage.merged[0].tau,
            "filters": stage.network.sizes[0],
            "test error": stage.scores.test_error,
        }


@dataclass(frozen=True)
class MapTrial(Trial):
    """t-SNE of the hidden activations, before Algorithm 1 and after it at each cut."""

    settings: TrainSettings
    cuts: tuple[Cut, ...]

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        from fieldlab.autoencoders.training import train

        pretrained = finish(train(data, self.settings))
        model = MODELS[self.settings.model].label
        yield from _mapped({"model": model}, pretrained.network, data)
        for cut in self.cuts:
            network = finish(algorithms.merge(pretrained, data, cut, AS_PRINTED)).network
            row: Row = {
                "model": f"agglo-{model}{PAPER_SIZE if cut.keep else ''}",
                "merged away": self.settings.hidden - network.sizes[0],
            }
            yield from _mapped(row, network, data)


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


@dataclass(frozen=True)
class ClassifyTrial(Trial):
    settings: ClassifySettings
    suffix: str = ""  # of the row's name

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        settings = self.settings
        from fieldlab.classifiers.stacking import classify

        run = finish(classify(data, settings))
        before, after = run.accuracies
        merged = settings.tau or settings.keep or settings.auto
        yield {
            "model": ("agglo-" if merged else "") + MODELS[settings.model].label + self.suffix,
            "merged away": sum(settings.layers) - sum(run.network.sizes) if merged else None,
            **{f"layer {i}": size for i, size in enumerate(run.network.sizes, 1)},
            "Λb": before,
            "Λa": after,
            "parameters": run.network.parameters,
            "usage ms": 1000 * metrics.usage_seconds(run.network, data.test),
        }


@dataclass(frozen=True)
class GrowTrial(Trial):
    """Grow at each threshold, sharing RBMs between them; then the standard network."""

    settings: GrowSettings
    thresholds: tuple[float, ...]

    def run(self) -> Findings:
        from fieldlab.growth.grow import grow, standard_rival

        data = load_for_growth(self.data, self.options)
        run: AnyRun | None = None
        for threshold in self.thresholds:
            run = finish(grow(data, replace(self.settings, threshold=threshold), run))
            yield {"threshold": threshold, **_deep_figures(run.stages[0])}
        assert run
        standard = finish(standard_rival(run, data)).rival
        assert standard
        yield {"threshold": "standard", **_deep_figures(standard)}


@dataclass(frozen=True)
class SizeTrial(Trial):
    """Fine-tune networks of given sizes, as one layer is varied."""

    settings: GrowSettings
    sizes: tuple[int, ...]
    layer: int
    nodes: tuple[int, ...]

    def run(self) -> Findings:
        from fieldlab.growth.grow import Grower

        data = load_for_growth(self.data, self.options)
        run: AnyRun | None = None
        for nodes in self.nodes:
            sizes = (*self.sizes[: self.layer], nodes, *self.sizes[self.layer + 1 :])
            run = finish(Grower(data, self.settings, run).build(sizes))
            yield {
                "varied": f"layer {self.layer + 1}",
                "nodes": nodes,
                **_deep_figures(run.stages[0]),
            }


@dataclass(frozen=True)
class CurveTrial(Trial):
    """The third layer's coefficient at each size, on the standard first two."""

    settings: GrowSettings

    def run(self) -> Findings:
        from fieldlab.growth.grow import Grower, standard_sizes

        data = load_for_growth(self.data, self.options)
        grower = Grower(data, self.settings)
        below = standard_sizes(self.settings)[:2]
        for size in below:
            finish(grower.settle(size))
        for nodes in range(2 * self.settings.step, below[-1] + 1, self.settings.step):
            finish(grower.coefficient_at(nodes))
            value = grower.growth.curve(below)[nodes]
            yield {
                "data": data.name,
                "epochs": self.settings.epochs,
                "nodes": nodes,
                "coefficient": value,
            }


def _deep_figures(stage: Stage) -> Row:
    assert stage.scores
    return {
        **{f"layer {i}": size for i, size in enumerate(stage.network.sizes[:-1], 1)},
        "train error": stage.scores.train_error,
        "test error": stage.scores.test_error,
        "distance correlation": stage.scores.distance_correlation,
    }
