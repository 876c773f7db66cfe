"""The product's own charts, which the window shows and the command line saves."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.palette import CLUSTER_COLOURS, GREEN, ORANGE, class_mark
from fieldlab.growth.coefficient import chance
from fieldlab.runs.run import AnyRun, ScanPoint
from fieldlab.runs.stage import HistoryPoint, Stage

FLOOR = 1.0  # the leaves stand at a filter's similarity to itself
UNCROWDED_BRANCHES = 150  # more get thinner lines, so that they make no solid block
SYMBOLS = {
    "sparsity_target": "p",
    "sparsity_weight": "β",
    "decay": "α",
    "negative_l2": "α₂",
    "negative_l1": "α₁",
}


@functools.lru_cache(maxsize=1)  # a drag of τ draws one tree again and again
def tree_segments(tree: Tree) -> tuple[Doubles, Doubles]:
    """Return the x and y of three segments for each join: up, across and down."""
    x = np.concatenate([np.argsort(tree.order) + 1.0, np.zeros(tree.units - 1)]).tolist()
    for join, (left, right) in enumerate(tree.children.tolist(), tree.units):
        x[join] = (x[left] + x[right]) / 2
    xs = np.array(x)[tree.children]
    ys = np.concatenate([np.full(tree.units, FLOOR), tree.heights])[tree.children]
    return xs[:, [0, 0, 0, 1, 1, 1]], np.column_stack([ys[:, 0], *[tree.heights] * 4, ys[:, 1]])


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
) -> tuple[list[float], list[HistoryPoint], list[float]]:
    """Lay the stages end to end, and return each point's x, the points, and each stage's start."""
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
    """Return the stages whose errors mean what the last one's does."""
    last = run.stages[-1] if run.stages else None
    return [
        s
        for s in run.stages
        if last and (s.network.classifies, s.layer) == (last.network.classifies, last.layer)
    ]


def dendrogram_chart(group: FilterGroup, count: int, selection: Sequence[int] = ()) -> Chart:
    """Return the dendrogram with `count` clusters left. The most alike filters join lowest.

    Every leaf reaches the floor, so a line at τ crosses one branch for each filter that is left.
    """
    tree = group.tree
    x, y = tree_segments(tree)
    made = tree.units - count  # the joins come in the order in which they are made
    leaves, branches = np.clip(UNCROWDED_BRANCHES / np.array([tree.units, count]), 0.12, 1)
    marked = [0] if tree.units == 1 else list(selection)  # a lone unit has no join to show it
    places = np.argsort(tree.order)[marked] + 1
    joins, sides = np.nonzero(np.isin(tree.children, marked))
    stem_x = x[joins, -sides].repeat(2)  # a join's first and last points are its children
    stem_y = np.column_stack([np.full(len(joins), FLOOR), tree.heights[joins]]).ravel()
    series = [
        Series("", x[made:].ravel(), y[made:].ravel(), "muted", "segments", weight=branches / 2),
        Series("merged", x[:made].ravel(), y[:made].ravel(), GREEN, "segments", weight=leaves),
        Series("", stem_x, stem_y, "accent", "segments", weight=1.6),
        Series("", places, np.full(len(places), FLOOR), "accent", "dots"),
    ]
    return Chart(
        "filters",
        "how alike",
        series,
        x_range=(0, tree.units + 1),
        y_range=(float(tree.heights.min(initial=0)) - 0.03, FLOOR + 0.02),
        ticks="y",
        downwards=True,
    )


def tau_chart(
    tree: Tree, errors: dict[float, float], scan: Sequence[ScanPoint], classifies: bool
) -> Chart:
    """Return a chart of the filters left, and of the previewed `errors`, along τ."""
    scale = 100 if classifies else 1
    taus = np.linspace(0, 1, 101)
    counts = tree.units - (tree.heights[:, None] > taus).sum(axis=0)
    scanned = {p.tau: scale * p.test_error for p in scan if p.test_error is not None}
    series = [
        Series("error after merging", list(errors), [scale * e for e in errors.values()], ORANGE),
        Series("filters left", taus, counts, "muted", "dashed", right=True),
        Series("error after retraining", list(scanned), list(scanned.values()), GREEN, "marked"),
    ]
    return Chart(
        "how alike (τ)",
        "wrong answers, %" if classifies else "error",
        series,
        "filters left",
        (0, 1.02),
    )


def training_chart(run: AnyRun) -> Chart:
    """Return a chart of the error along training, with the filters' correlation or the loss."""
    stages = final_stages(run)
    x, points, starts = along(stages)
    labelled = bool(stages) and stages[-1].network.classifies

    def figure(error: float | None) -> float:
        if error is None:
            return np.nan
        return 100 * (1 - error) if labelled else error

    tested = any(point.test_error is not None for point in points)
    errors = [figure(p.test_error if tested else p.error) for p in points]
    right_title = ""
    if labelled or run.growth:
        right_title = "loss"
        series = [
            Series("train", x, [figure(p.error) for p in points], "accent"),
            Series("test", x if tested else [], errors, ORANGE),
            Series("loss", x, [p.objective for p in points], "muted", "dashed", right=True),
        ]
    else:
        series = [Series("error", x, errors, "accent")]
        # Runs from before format 3 have not recorded it.
        alike = np.array([p.nearest_correlation for p in points], float)
        if np.isfinite(alike).any():
            right_title = "how alike"
            series.append(Series("likeness to nearest filter", x, alike, ORANGE, right=True))
    if run.as_printed:
        x, points, _ = along([*stages[: -len(run.as_printed)], *run.as_printed])
        own = slice(-sum(len(stage.history) for stage in run.as_printed), None)
        errors = [figure(p.test_error if tested else p.error) for p in points[own]]
        series.append(Series("paper's merge", x[own], errors, CLUSTER_COLOURS[2]))
    if run.rival:
        x, points, _ = along([run.rival])
        errors = [figure(p.test_error if tested else p.error) for p in points]
        series.append(Series("rival", x, errors, GREEN))
    first = len(run.stages) - len(stages)
    end = starts[-1] + stages[-1].planned if stages else 0
    end = max(end, run.rival.planned if run.rival else 0, 1)
    return Chart(
        "epoch" if run.growth else "iteration",
        "accuracy %" if labelled else "error",
        series,
        right_title,
        x_range=(-0.01 * end, 1.03 * end),
        marks=[(start, stage_mark(run, first + i)) for i, start in enumerate(starts) if i],
    )


def map_chart(places: Floats, labels: Ints | None, classes: Sequence[str]) -> Chart:
    labels = np.zeros(len(places), np.intp) if labels is None else labels
    series = []
    for number, name in enumerate(classes or ("",)):
        x, y = places[labels == number].T
        colour, marker = class_mark(number)
        series.append(Series(name, x, y, colour, "cloud", marker=marker))
    return Chart("map, across (t-SNE)", "map, up", series, ticks="", aspect=0.85)


def coefficient_chart(
    curve: Mapping[int, float], inputs: int, step: int, threshold: float, span: tuple[float, float]
) -> Chart:
    """Return a chart of a growing layer's coefficient, over a `span` of sizes."""
    nodes = np.linspace(*span, 60)
    series = [
        Series("measured", list(curve), list(curve.values()), ORANGE, "marked"),
        Series("by chance", nodes, [chance(n, inputs, step) for n in nodes], "muted", "dashed"),
        Series("threshold", span, [threshold] * 2, "accent"),
    ]
    return Chart(
        "nodes",
        "redundancy",
        series,
        y_range=(min(0.2, threshold - 0.03), max(0.87, threshold + 0.03)),
        shade=(inputs, span[1]) if span[1] > inputs else None,
    )
