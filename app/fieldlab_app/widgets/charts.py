"""The product's own plots: the dendrogram, error against τ, training curves and code maps."""

from collections.abc import Sequence

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Doubles
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Point, Stage
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.maps import CodeMap
from fieldlab_app.theme import CLASS_COLOURS, CLUSTER_COLOURS, GREEN, ORANGE, mixed, theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.plot import Plot, Series

SYMBOLS = {
    "sparsity_target": "p",
    "sparsity_weight": "β",
    "decay": "α",
    "negative_l2": "α₂",
    "negative_l1": "α₁",
}


def tree_segments(tree: Tree) -> tuple[Doubles, Doubles]:
    """For each join, the x and y of three segments: up, across and down."""
    x = np.concatenate([np.argsort(tree.order) + 1.0, np.zeros(tree.units - 1)]).tolist()
    for join, (left, right) in enumerate(tree.children.tolist(), tree.units):
        x[join] = (x[left] + x[right]) / 2
    xs, ys = (
        np.array(x)[tree.children],
        np.concatenate([np.ones(tree.units), tree.heights])[tree.children],
    )
    return xs[:, [0, 0, 0, 1, 1, 1]], np.column_stack([ys[:, 0], *[tree.heights] * 4, ys[:, 1]])


class Dendrogram(Plot):
    """Units stand at the bottom, at similarity 1, and join on the way up."""

    def __init__(self) -> None:
        super().__init__(
            "filters",
            "similarity",
            "The order in which filters merge will appear here.",
            handle="y",
            ticks="y",
        )
        described(self, "dendrogram", "Dendrogram")
        self.view.invertY(True)

    def refresh(self, layer: LayerModel) -> None:
        if layer.group:
            self._show_cut(layer, layer.group, layer.count, layer.selection)
            self.set_handle(layer.tau, None)

    @on_change
    def _segments(self, tree: Tree) -> tuple[Doubles, Doubles]:
        return tree_segments(tree)

    @on_change
    def _show_cut(
        self, layer: LayerModel, group: FilterGroup, count: int, selection: tuple[int, ...]
    ) -> None:
        tree = group.tree
        x, y = self._segments(tree)
        colours = layer.colours[layer.clusters[tree.order[np.argsort(tree.seams)]]]
        colours[tree.units - count :] = -1
        palette = (mixed(theme.muted, theme.card, 0.45).name(), *CLUSTER_COLOURS)
        series = [
            Series("", x[colours == c].ravel(), y[colours == c].ravel(), colour, "segments")
            for c, colour in enumerate(palette, -1)
        ]
        places = np.argsort(tree.order)[list(selection) or [0] * (tree.units == 1)] + 1
        series.append(Series("", places, np.ones(len(places)), theme.text, "dots"))
        lowest = float(tree.heights.min(initial=0))
        self.show_series(series, (0, tree.units + 1), (lowest - 0.04, 1.04))


def stage_mark(run: AnyRun, index: int) -> str:
    stage = run.stages[index]
    if stage.changed_from:
        return ", ".join(
            f"{SYMBOLS.get(n, n)} = {getattr(run.settings_at(index), n):g}"
            for n in stage.changed_from
        )
    return (
        f"→ {stage.network.sizes[stage.merged[0].layer]}"
        if stage.merged
        else {"finetune": "fine-tune"}.get(stage.kind, "")
    )


def along(
    stages: Sequence[Stage], by_seconds: bool = False
) -> tuple[list[float], list[Point], list[float]]:
    """The stages end to end: each point's x, the points, and where each stage starts."""
    x: list[float] = []
    starts = []
    for stage in stages:
        starts.append(x[-1] if x else 0.0)
        x += [
            starts[-1] + (point.seconds if by_seconds else point.iteration)
            for point in stage.history
        ]
    return x, [point for stage in stages for point in stage.history], starts


def final_stages(run: AnyRun) -> list[Stage]:
    """The stages whose errors mean what the last one's does."""
    last = run.stages[-1] if run.stages else None
    return [
        s
        for s in run.stages
        if last and (s.network.classifies, s.layer) == (last.network.classifies, last.layer)
    ]


class TrainingCurves(Plot):
    def __init__(self, placeholder: str) -> None:
        super().__init__("iteration", "error", placeholder, "sparsity KL")
        described(self, "curves", "Training curves")

    @on_change
    def refresh(self, run: AnyRun) -> None:
        stages = final_stages(run)
        x, points, starts = along(stages)
        labelled = bool(stages) and stages[-1].network.classifies

        def figure(error: float | None) -> float:
            return np.nan if error is None else 100 * (1 - error) if labelled else error

        tested = any(point.test_error is not None for point in points)
        series = [
            Series("train", x, [figure(p.error) for p in points], theme.accent),
            Series("test", x if tested else [], [figure(p.test_error) for p in points], ORANGE),
        ]
        if labelled or run.growth:
            series.append(
                Series("loss", x, [p.objective for p in points], theme.muted, "dashed", right=True)
            )
        else:
            # The paper's start is so far from sparse that it would flatten the rest.
            most = 4 * float(np.median([p.sparsity for p in points] or [0])) + 1e-3
            series.append(
                Series(
                    "sparsity",
                    x,
                    [min(p.sparsity, most) for p in points],
                    theme.muted,
                    "dashed",
                    right=True,
                )
            )
        if run.rival:
            x, points, _ = along([run.rival])
            series.append(
                Series(
                    "rival, test" if tested else "rival",
                    x,
                    [figure(p.test_error if tested else p.error) for p in points],
                    GREEN,
                )
            )
        self.set_title("bottom", "epoch" if run.growth else "iteration")
        self.set_title("left", "accuracy %" if labelled else "error")
        self.set_title("right", "loss" if labelled or run.growth else "sparsity KL")
        first = len(run.stages) - len(stages)
        marks = [(start, stage_mark(run, first + i)) for i, start in enumerate(starts) if i]
        end = (
            max(starts[-1] + stages[-1].planned, run.rival.planned if run.rival else 0, 1)
            if stages
            else 1
        )
        self.show_series(series, (-0.01 * end, 1.03 * end), marks=marks)


class MapPlot(Plot):
    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__("t-SNE 1", "t-SNE 2", placeholder, ticks="")
        described(self, name, "Map of the codes")

    @on_change
    def refresh(self, found: CodeMap | None) -> None:
        series = []
        if found:
            labels = (
                np.zeros(len(found.places))
                if found.samples.labels is None
                else found.samples.labels
            )
            for i, name in enumerate(found.classes or ("",)):
                x, y = found.places[labels == i].T
                series.append(Series(name, x, y, CLASS_COLOURS[i % len(CLASS_COLOURS)], "cloud"))
        self.show_series(series)
