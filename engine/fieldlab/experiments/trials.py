"""A trial is a declaration of work on one seed. Running it gives rows of figures.

The methods are imported as a trial runs, so that listing trials never waits for the kernels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fieldlab.autoencoders.settings import MODELS, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.clusters import REMOVED
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.source import ReadOptions
from fieldlab.experiments.rows import Picture, Row
from fieldlab.growth.settings import GrowSettings
from fieldlab.merging import algorithms
from fieldlab.merging.merger import Merger, merger_for
from fieldlab.nn import metrics
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.run import AnyRun, Run, finish
from fieldlab.runs.stage import Stage

MAP_SAMPLES = 3000
Findings = Iterator[Row | Picture]


@dataclass(frozen=True)
class Trial:
    data: str
    options: ReadOptions

    def run(self) -> Findings:
        raise NotImplementedError


@dataclass(frozen=True)
class MergeTrial(Trial):
    """Pretrain once. At each cut, reach that size in each way: by clustering, by dropping random
    or the smallest filters (refitted and retrained alike), or from scratch."""

    settings: TrainSettings
    cuts: tuple[Cut, ...]
    ways: tuple[str, ...] = ("clustering",)
    merging: MergeSettings = field(default_factory=MergeSettings)
    pictures: bool = False

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        from fieldlab.autoencoders.training import train

        pretrained = finish(train(data, self.settings))
        merger = merger_for(pretrained, data, 0, self.merging)
        if self.pictures:
            yield from self._pretrained_pictures(merger, data)
        for cut in self.cuts:
            for way in self.ways:
                at_once, stage = self._shrink(pretrained, merger, cut, way, data)
                assert stage.scores
                size = stage.network.sizes[0]
                yield {
                    "model": MODELS[self.settings.model].label,
                    "way": way,
                    "tau": cut.tau,
                    "keep": cut.keep,
                    "filters": size,
                    "error at once": metrics.error(at_once, data.test or data.train)
                    if at_once
                    else None,
                    "train error": stage.scores.train_error,
                    "test error": stage.scores.test_error,
                    "sparsity": stage.scores.sparsity,
                }
                if self.pictures and size < self.settings.hidden:
                    yield _filters(f"{size} filters, {way}", stage.network.layers[0].weight, data)

    def _shrink(
        self, run: Run[TrainSettings], merger: Merger, cut: Cut, way: str, data: Dataset
    ) -> tuple[Network | None, Stage]:
        from fieldlab.autoencoders.training import from_scratch_as

        size = merger.tree.count(cut)
        planned = self.merging.iterations
        if planned is None:
            planned = run.method.retraining
        if way == "from scratch":
            return None, finish(
                from_scratch_as(run, data, size, run.stages[0].iterations + planned)
            )
        if way == "clustering":
            clusters = merger.tree.clusters(cut)
        elif way == "smallest norm":
            clusters = keep_highest(np.linalg.norm(merger.layer.weight, axis=1), size)
        else:
            luck = np.random.default_rng(self.settings.seed).random(merger.layer.units, np.float32)
            clusters = keep_highest(luck, size)
        network = merger.merged(clusters)
        return network, finish(run.method.retrain(Stage("merge", network, planned), data))

    def _pretrained_pictures(self, merger: Merger, data: Dataset) -> Findings:
        weight, tree = merger.layer.weight, merger.tree
        yield _filters(f"{len(weight)} filters, pretrained", weight, data)
        pairs = np.flatnonzero((tree.children < tree.units).all(axis=1))[:7]
        if len(pairs):
            span = f"{tree.heights[pairs[-1]]:.2f} to {tree.heights[pairs[0]]:.2f}"
            yield _filters(
                f"The closest pairs, NGC {span}", weight[tree.children[pairs].ravel()], data
            )


def keep_highest(merit: Floats, count: int) -> Ints:
    clusters = np.full(len(merit), REMOVED)
    clusters[np.sort(np.argsort(-merit, kind="stable")[:count])] = np.arange(count)
    return clusters


def _filters(title: str, weight: Floats, data: Dataset) -> Picture:
    return Picture(title, weight.reshape(len(weight), *data.shape))


@dataclass(frozen=True)
class MapTrial(Trial):
    """t-SNE of the hidden activations, before and after Algorithm 1."""

    settings: TrainSettings
    tau: float

    def run(self) -> Findings:
        data = load_data(self.data, self.options)
        run = finish(algorithms.offline_feature_extraction(data, self.settings, self.tau))
        from fieldlab.figures.tsne import tsne

        shown, places = data.test.subset(MAP_SAMPLES), None
        assert shown.labels is not None
        for stage, prefix in zip(run.stages, ("", "agglo-"), strict=True):
            places = tsne(forward_all(stage.network.encoder, shown.rows), places)
            name, size = prefix + MODELS[self.settings.model].label, stage.network.sizes[0]
            distances = metrics.squared_distances(places) + np.diag(np.full(len(places), np.inf))
            agreement = float(np.mean(shown.labels[distances.argmin(axis=1)] == shown.labels))
            yield {"model": name, "filters": size, "neighbours of the same class": agreement}
            yield Picture(f"{name}, {size} dimensions", places, shown.labels)


@dataclass(frozen=True)
class ClassifyTrial(Trial):
    settings: ClassifySettings

    def run(self) -> Findings:
        data, settings = load_data(self.data, self.options), self.settings
        from fieldlab.classifiers.stacking import classify

        run = finish(classify(data, settings))
        before, after = run.accuracies
        merged = settings.tau or settings.keep or settings.auto
        yield {
            "model": ("agglo-" if merged else "") + MODELS[settings.model].label,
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
        grower, below = Grower(data, self.settings), standard_sizes(self.settings)[:2]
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
