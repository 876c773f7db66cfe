"""What works on every kind of run: opening it, and merging it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.graphs.settings import GraphSettings
from fieldlab.growth.settings import GrowSettings
from fieldlab.importing.settings import ImportSettings
from fieldlab.merging import algorithms, budgets
from fieldlab.runs.file import read_run
from fieldlab.runs.run import AnyRun

KINDS = (TrainSettings, GrowSettings, ClassifySettings, ImportSettings, GraphSettings)
SETTINGS_BY_METHOD = {kind().method.name: kind for kind in KINDS}


def open_run(path: str | os.PathLike[str]) -> AnyRun:
    """The run in a .fieldlab file of any released format. `with_data` finds its data."""
    return read_run(Path(path), SETTINGS_BY_METHOD)


def unused_settings(
    run: AnyRun, settings: MergeSettings, has_data: bool, scans: bool = False
) -> dict[str, str]:
    """Return the settings that a merge of this run would not follow, each with the reason."""
    scanning = [name for name in settings.specs() if name.startswith("scan_")]
    unused = {} if scans else dict.fromkeys(scanning, "it is for Algorithm 2 (see --auto)")
    if run.method.command == "import":
        reason = "only a network that was trained here is retrained"
        unused["objective"] = reason
        unused |= {
            name: reason for name in ("iterations", "scan_iterations") if getattr(settings, name)
        }
    if run.graphs:
        unused |= dict.fromkeys(scanning, "Algorithm 2 is not for ONNX models")
        unused["ridge"] = "an ONNX model's refit sets its own ridge"
        if settings.outgoing != ("refit" if has_data else "sum"):
            unused["outgoing"] = "an ONNX model is refitted on its data, and summed without any"
        if settings.measure != "ngc":
            unused["measure"] = "an ONNX model's filters are always compared by NGC"
        return unused
    if settings.rule == "chosen":
        unused["rule"] = "only an ONNX model's filters can be chosen"
    if settings.outgoing != "refit":
        unused["ridge"] = "it is for the refit (see --outgoing)"
    if len(run.network.layers) == 1:
        reason = "one layer alone has no outgoing weights"
        unused["ridge"] = reason
        if settings.outgoing != "sum":
            unused["outgoing"] = reason
    return unused


def usable_settings(run: AnyRun, settings: MergeSettings, scans: bool = False) -> MergeSettings:
    """Return the settings with the default in place of each that a merge would refuse."""
    if run.method.command != "import":
        return settings
    unused = unused_settings(run, settings, run.data is not None, scans)
    return replace(settings, **{name: getattr(MergeSettings, name) for name in unused})


def _require_honoured(
    run: AnyRun, data: Dataset | None, settings: MergeSettings | None, scans: bool = False
) -> None:
    # For a run that was trained here, one set of settings may serve several kinds of merge.
    if settings and run.method.command == "import":
        refuse_unused(given(settings), unused_settings(run, settings, data is not None, scans))


def merge(
    run: AnyRun,
    data: Dataset | None,
    cuts: Cut | Mapping[Any, Cut],
    settings: MergeSettings | None = None,
) -> Iterator[AnyRun]:
    """Merge a run's filters, and retrain it if it was trained here. Yields the run as it goes.

    `data` is the run's own. `cuts` is {layer: cut}, with the layers counted from 0 or, in an ONNX
    model, named. One `Cut` alone is for the first layer, or for every group of an ONNX model.
    """
    _require_honoured(run, data, settings)
    data = data and run.method.judged(run, data)
    if not run.graphs:
        return algorithms.merge(run, data, cuts, settings)
    from fieldlab.graphs import merging

    return merging.merge(run, data, cuts, settings or MergeSettings())


def merge_by_hand(
    run: AnyRun,
    data: Dataset | None,
    join: Sequence[int] = (),
    drop: Sequence[int] = (),
    settings: MergeSettings | None = None,
    layer: int = 0,
) -> Iterator[AnyRun]:
    """Make one of the units `join`, do without the units `drop`, and retrain. All count from 0."""
    _require_honoured(run, data, settings)
    return algorithms.merge_by_hand(run, data, join, drop, settings, layer)


def auto_merge(
    run: AnyRun, data: Dataset, settings: MergeSettings | None = None, layer: int = 0
) -> Iterator[AnyRun]:
    """Let Algorithm 2 choose τ for one layer, counted from 0; then merge there and retrain."""
    _require_honoured(run, data, settings, scans=True)
    return algorithms.auto_merge(run, data, settings, layer)


def merge_to(
    run: AnyRun,
    data: Dataset | None,
    flops: float | None = None,
    within: float | None = None,
    settings: MergeSettings | None = None,
    layers: Sequence[int] = (),
) -> Iterator[AnyRun]:
    """Merge to a budget, at one τ for all of the `layers` (counted from 0), or for every layer.

    Give either `flops`, the share of the multiply-adds to keep at most, such as 0.7; or `within`,
    for the smallest network whose error rises by at most that many percent. For a classifier that
    is points of accuracy. The choice is made on training samples.
    """
    if (flops is None) == (within is None):
        raise FieldlabError("Give either flops or within.")
    if flops is not None and not 0 < flops <= 1:
        raise FieldlabError(f"flops is a share above 0 and at most 1, such as 0.7, not {flops:g}.")
    if within is not None and not 0 <= within <= 1000:
        raise FieldlabError(f"within must be from 0 to 1000, not {within:g}.")
    if within is not None and data is None:
        raise FieldlabError("Judging the loss needs data. Import the network again with --data.")
    _require_honoured(run, data, settings)
    data = data and run.method.judged(run, data)
    settings = settings or MergeSettings()
    if not run.graphs:
        return budgets.merge_to(run, data, flops, within, settings, layers)
    if layers:
        raise FieldlabError("A budget is shared among all of an ONNX model's groups.")
    from fieldlab.graphs import merging

    return merging.merge_to(run, data, flops, within, settings)
