"""Ideal pictures: for each filter, the input that excites it most."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fieldlab.compute.pool import collect, workers
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.inputs import batches
from fieldlab.graphs.looking.ascent import Ascent, BoundedAscent, FilterResponse
from fieldlab.graphs.looking.model import InspectedModel, checked_units, opened
from fieldlab.runs.ideal_record import IdealPictures
from fieldlab.runs.run import AnyRun

CLASSES = "output classes"  # in place of a layer's name
STEPS_BETWEEN_VIEWS = 4


def ideal(
    run: AnyRun | InspectedModel, layer: str | int, filters: Sequence[int | str] | None = None
) -> Iterator[IdealPictures]:
    """Yield the pictures that excite some filters most, as they form.

    Parameters
    ----------
    run : Run or InspectedModel
        An ONNX model, or a dense network.
    layer : str or int
        The layer's name, its place counted from 0, or "output classes".
    filters : sequence of int, optional
        The filters, counted from 0, in the order to make them in. By default, all. Classes may
        also be named.

    Yields
    ------
    IdealPictures
        The pictures that have been begun. Those that the run keeps come at once. The last snapshot
        has them all, in the order asked for.

    Raises
    ------
    MissingRule
        If an operator before the layer has no gradient rule. The error names it.
    """
    model = opened(run)
    chosen = None if layer == CLASSES else model.layer(layer)
    if chosen is None:
        model.class_index(0)  # refuses a model that has no classes
        asked = range(len(model.labels)) if filters is None else filters
        units = list(dict.fromkeys(map(model.class_index, asked)))
    else:
        numbers = range(chosen.units) if filters is None else [int(unit) for unit in filters]
        units = checked_units(numbers, chosen.units, chosen.name)
    if not units:
        raise FieldlabError("Name at least one filter.")
    name = chosen.name if chosen else CLASSES
    done = kept_pictures(model, name)
    done = done and _only(done, units)
    if done and done.finished:
        yield done
    waiting = [unit for unit in units if not done or unit not in done.filters]
    if not waiting:
        return
    report("Drawing ideal pictures", 0, len(waiting))
    response = model.remembered("response", name, lambda: FilterResponse(model, chosen))
    steps = response.pace.steps
    kind = BoundedAscent if response.is_flat else Ascent
    for wave in batches(len(waiting), workers() * response.batch):
        begun = waiting[wave]
        ascents = [kind(response, begun[part]) for part in batches(len(begun), response.batch)]
        for step in range(1, steps + 1):
            collect(kind.step, ascents)
            report("Drawing ideal pictures", wave.start + len(begun) * step // steps, len(waiting))
            if step % STEPS_BETWEEN_VIEWS == 0 and step < steps:
                yield _joined(done, _snapshot(model, name, ascents, 0))
        done = _only(_joined(done, _snapshot(model, name, ascents, len(begun))), units)
        yield done


def kept_pictures(model: InspectedModel, layer: str) -> IdealPictures | None:
    """Return the pictures that the run keeps of a layer, if they are of its present network."""
    own = (kept for kept in model.run.ideal if kept.network == model.checksum)
    return next((kept for kept in own if kept.layer == layer), None)


def keep_ideal(run: AnyRun, pictures: IdealPictures) -> AnyRun:
    """Return the run with these ideal pictures kept in it, so that they are never made again.

    Parameters
    ----------
    run : Run
        The run that they were made for. Pictures of its earlier networks are let go.
    pictures : IdealPictures
        Any snapshot from `ideal`. Only its finished pictures are kept.

    Returns
    -------
    Run
        A run to save, or to give to `ideal`.
    """
    kept = {own.layer: own for own in run.ideal if own.network == pictures.network}
    both = _joined(kept.get(pictures.layer), pictures)
    kept[pictures.layer] = _only(both, np.unique(both.filters[: both.finished]).tolist())
    return replace(run, ideal=tuple(own for own in kept.values() if own.finished))


def _snapshot(
    model: InspectedModel, layer: str, ascents: list[Ascent], finished: int
) -> IdealPictures:
    filters = np.concatenate([ascent.units for ascent in ascents])
    pixels = np.concatenate([ascent.pixels for ascent in ascents])
    responses = np.concatenate([ascent.responses for ascent in ascents])[: len(filters)]
    return IdealPictures(model.checksum, layer, filters, pixels, responses, finished)


def _joined(done: IdealPictures | None, more: IdealPictures) -> IdealPictures:
    if done is None:
        return more
    return replace(
        more,
        filters=np.concatenate([done.filters, more.filters]),
        pixels=np.concatenate([done.pixels, more.pixels]),
        responses=np.concatenate([done.responses, more.responses]),
        finished=done.finished + more.finished,
    )


def _only(pictures: IdealPictures, units: list[int]) -> IdealPictures:
    """Return the finished pictures of these filters, in this order."""
    places = {unit: i for i, unit in enumerate(pictures.filters[: pictures.finished].tolist())}
    rows = np.array([places[unit] for unit in units if unit in places], np.intp)
    return replace(
        pictures,
        filters=pictures.filters[rows],
        pixels=pictures.pixels[rows],
        responses=pictures.responses[rows],
        finished=len(rows),
    )
