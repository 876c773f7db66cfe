"""What works on every kind of run: opening it, and merging it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import MergeableNetwork
from fieldlab.merging import algorithms
from fieldlab.merging.merger import merge_picked, merger_for
from fieldlab.runs.file import read_run
from fieldlab.runs.run import AnyRun

KINDS = (TrainSettings, GrowSettings, ClassifySettings, ImportSettings, GraphSettings)
SETTINGS_BY_METHOD = {kind().method.name: kind for kind in KINDS}


def open_run(path: str | os.PathLike[str]) -> AnyRun:
    """Open a .fieldlab file of any released format.

    Parameters
    ----------
    path : str or path
        The file to open.

    Returns
    -------
    Run
        The saved run. `with_data` finds its data.
    """
    return read_run(Path(path), SETTINGS_BY_METHOD)


def _checked(
    run: AnyRun, data: Dataset | None, settings: MergeSettings | None, scans: bool = False
) -> MergeableNetwork:
    """Return the run's network, having refused any setting that a merge would not follow."""
    network = as_mergeable(run, data and run.method.judged(run, data), settings)
    # For a run that was trained here, one set of settings may serve several kinds of merge.
    if run.method.command == "import":
        refuse_unused(given(network.settings), network.unused_settings(scans))
    return network


def merge(
    run: AnyRun,
    data: Dataset | None,
    cuts: Cut | Mapping[Any, Cut],
    settings: MergeSettings | None = None,
) -> Iterator[AnyRun]:
    """Merge a run's filters, and retrain it if it was trained here.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    data : Dataset or None
        The run's own data, as `with_data` gives it.
    cuts : Cut or dict of {layer: Cut}
        Layers are counted from 0 or, in an ONNX model, named. One `Cut` alone is for the first
        layer, or for every layer of an ONNX model.
    settings : MergeSettings, optional
        How to merge and retrain.

    Yields
    ------
    Run
        The run after each iteration of its retraining. `finish` gives the last.
    """
    network = _checked(run, data, settings)
    return network.merge(network.plan_for(cuts))


def merge_by_hand(
    run: AnyRun,
    data: Dataset | None,
    join: Sequence[int] = (),
    drop: Sequence[int] = (),
    settings: MergeSettings | None = None,
    layer: int = 0,
) -> Iterator[AnyRun]:
    """Join and drop chosen units of a dense layer, and retrain.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    data : Dataset or None
        The run's own data, as `with_data` gives it.
    join, drop : sequence of int
        The units that become one, and those that go, counted from 0.
    settings : MergeSettings, optional
        How to merge and retrain.
    layer : int, default=0
        The layer, counted from 0. An ONNX model's may be named, and its units can only be dropped.

    Yields
    ------
    Run
        The run after each iteration of its retraining. `finish` gives the last.
    """
    network = _checked(run, data, settings)
    if run.graphs:
        from fieldlab.mergeable.onnx_model import OnnxNetwork

        assert isinstance(network, OnnxNetwork)
        return network.merge(network.plan_by_hand(join, drop, layer))
    settings = network.settings
    merger = merger_for(run, network.data, layer, settings)
    stage = merge_picked(merger, join, drop, settings.outgoing)
    return algorithms.retrained(run, network.data, stage, settings.iterations)


def auto_merge(
    run: AnyRun, data: Dataset, settings: MergeSettings | None = None, layer: int = 0
) -> Iterator[AnyRun]:
    """Let Algorithm 2 choose τ for one dense layer, then merge there and retrain.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    data : Dataset
        The run's own data, as `with_data` gives it.
    settings : MergeSettings, optional
        How to merge and retrain.
    layer : int, default=0
        The layer, counted from 0.

    Yields
    ------
    Run
        The run after each τ that is tried, with those so far in `scan`, and then as it retrains.
    """
    network = _checked(run, data, settings, scans=True)
    return algorithms.auto_merge(run, network.data or data, network.settings, layer)


def merge_to(
    run: AnyRun,
    data: Dataset | None,
    flops: float | None = None,
    within: float | None = None,
    settings: MergeSettings | None = None,
    layers: Sequence[int] = (),
    score: Callable[[bytes], float] | None = None,
) -> Iterator[AnyRun]:
    """Merge to a goal, at one τ for all layers. Give either `flops` or `within`.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    data : Dataset or None
        The run's own data, as `with_data` gives it.
    flops : float, optional
        The share of the multiply-adds to keep at most, such as 0.7.
    within : float, optional
        The loss to allow: points of a classifier's accuracy, percent of an autoencoder's error, or
        else the output error in percent. Each output of an ONNX model is judged by what it is for,
        and the worst must pass. The loss is measured on training samples that the merge is not
        fitted to, and never on the test samples.
    settings : MergeSettings, optional
        How to merge and retrain.
    layers : sequence of int, optional
        The layers of a dense network that may shrink, counted from 0. By default all may.
    score : callable, optional
        Your own measure of an ONNX model. It takes the bytes of a model's file and returns a
        number, where higher is better. `within` is then the most that this number may fall.

    Yields
    ------
    Run
        The run after each iteration of its retraining. `finish` gives the last.
    """
    if (flops is None) == (within is None):
        raise FieldlabError("Give either flops or within.")
    if flops is not None and not 0 < flops <= 1:
        raise FieldlabError(f"flops is a share above 0 and at most 1, such as 0.7, not {flops:g}.")
    if within is not None and not 0 <= within <= 1000:
        raise FieldlabError(f"within must be from 0 to 1000, not {within:g}.")
    if within is not None and data is None:
        raise FieldlabError("Judging the loss needs data. Import the network again with --data.")
    network = _checked(run, data, settings)
    if score:
        from fieldlab.mergeable.onnx_model import OnnxNetwork

        if not isinstance(network, OnnxNetwork):
            raise FieldlabError("A score of your own is for ONNX models.")
        network = network.with_score(score)
    return network.merge_to(flops, within, layers)
