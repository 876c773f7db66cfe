"""The command lines that repeat a run."""

from itertools import pairwise

import numpy as np

from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import flag_name
from fieldlab.core.settings import as_text
from fieldlab.core.unused import given
from fieldlab.mergeable import as_mergeable
from fieldlab.runs.graph_record import GraphCut
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Stage
from fieldlab_app.cli.quoting import for_this_system

RUN = "run.fieldlab"


def commands_for(run: AnyRun) -> str:
    settings = run.settings_at(0)
    data = [run.data.location or "DATA", *as_flags(given(run.data.options))] if run.data else []
    if run.method.file:
        data = [run.method.file, *(["--data", *data] if data else [])]
    if run.graphs and not run.data:
        data += _shape_flags(run)
    lines = [[run.method.command, *data, *as_flags(given(settings)), "-o", RUN]]
    if run.method.can_carry_on:
        lines[0] += _stop(run.stages[0])
    for index, stage in enumerate(run.stages):
        if stage.kind == "merge" and stage.layer is None:
            lines.append(["merge", RUN, *_merge_flags(run, stage), "-o", RUN, *_stop(stage)])
        elif stage.kind == "change":
            now = run.settings_at(index)
            flags = [
                word
                for name in stage.changed_from or {}
                for word in (flag_name(name), str(getattr(now, name)))
            ]
            lines.append(
                [
                    "retrain",
                    RUN,
                    *flags,
                    "--iterations",
                    str(stage.planned),
                    "-o",
                    RUN,
                    *_stop(stage),
                ]
            )
    for graph in run.graphs:
        if graph.cut:
            lines.append(["merge", RUN, *_graph_flags(graph.cut), "-o", RUN])
    if run.rival and (run.growth or lines[-1][0] == "merge"):
        lines[0 if run.growth else -1].append("--rival")
    _name_the_steps(lines)
    return for_this_system([["fieldlab", *line] for line in lines])


def _name_the_steps(lines: list[list[str]]) -> None:
    """Give each run but the last a name of its own, because no command writes over its input."""
    for number, (line, following) in enumerate(pairwise(lines), 1):
        name = f"run-step-{number}.fieldlab"
        line[line.index("-o") + 1] = name
        following[1] = name


def _shape_flags(run: AnyRun) -> list[str]:
    """Return the size that a model without data was measured at, if it leaves that open."""
    from fieldlab.graphs.importing import graph_of
    from fieldlab.graphs.running.feeding import picture_shape

    graph = graph_of(run.graphs[0])
    shape = picture_shape(graph) or graph.sample_shape
    return ["--shape", as_text(shape)] if None in graph.input.shape and len(shape) <= 3 else []


def _graph_flags(cut: GraphCut) -> list[str]:
    rule = ["--rule", cut.rule]
    if cut.measure != "ngc":
        rule += ["--measure", cut.measure]
    for name, units in cut.dropped.items():
        return ["--layer", name, "--drop", as_text(tuple(unit + 1 for unit in units))]
    if cut.within is not None:
        return ["--within", str(cut.within), *rule]
    taus = {name: own.tau for name, own in cut.cuts.items() if own.tau is not None}
    if cut.tau is not None:
        taus["rest"] = cut.tau
    keeps = {name: own.keep for name, own in cut.cuts.items() if own.tau is None}
    words = ["--layer", ",".join([*taus, *keeps])] if cut.cuts else []
    for flag, values in (("--tau", taus), ("--keep", keeps)):
        words += [flag, as_text(tuple(values.values()))] if values else []
    return words + rule


def as_flags(changed: dict[str, object]) -> list[str]:
    return [
        word
        for name, value in changed.items()
        for word in (flag_name(name), *([] if value is True else [as_text(value)]))
    ]


def _stop(stage: Stage) -> list[str]:
    return (
        ["--stop-after", str(stage.iterations)]
        if stage.iterations < stage.planned and not stage.scores
        else []
    )


def _merge_flags(run: AnyRun, stage: Stage) -> list[str]:
    records = stage.merged
    first = stage.merged[0]
    if stage.scanned:
        how = ["--auto"]
    elif stage.within is not None:
        how = ["--within", str(stage.within)]
    elif first.cut is None:
        shared = np.bincount(first.units + 1)[first.units + 1] > 1
        picked = {"--join": shared & (first.units >= 0), "--drop": first.units < 0}
        how = [
            w
            for flag, mask in picked.items()
            if mask.any()
            for w in (flag, as_text(tuple(np.flatnonzero(mask) + 1)))
        ]
    elif all(record.cut and record.cut.keep is None for record in records):
        how = ["--tau", as_text(tuple(record.tau for record in records))]
    else:
        how = ["--keep", as_text(tuple(stage.network.sizes[record.layer] for record in records))]
    layers = tuple(record.layer + 1 for record in records)
    how += ["--layer", as_text(layers)] if layers != (1,) or stage.within is not None else []
    settings = stage.merging or MergeSettings()
    unused = as_mergeable(run, None, settings).unused_settings(stage.scanned)
    return how + as_flags({n: value for n, value in given(settings).items() if n not in unused})
