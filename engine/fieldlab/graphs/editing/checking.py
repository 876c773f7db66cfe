"""Checking an edit by running it.

Taking a channel out must give the same outputs as leaving it in with no outgoing weights. If it
does not, something depends on the channels in a way that the rules did not see.
"""

from collections.abc import Mapping

import numpy as np

from fieldlab.core.arrays import Array, Ints
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.editing.survivors import dropping, edited
from fieldlab.graphs.reading.channels import OTHER
from fieldlab.graphs.reading.groups import ChannelGroup
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.sessions import OnnxSession

TOLERANCE = 1e-3  # of a tensor's length
HALF_PRECISION_TOLERANCE = 3e-2


def failed_edits(
    wiring: Wiring, kept: Mapping[ChannelGroup, Ints], samples: Array
) -> dict[ChannelGroup, str]:
    """Return the groups that cannot be cut down to their `kept` channels, each with the reason."""
    if not kept or not _fault(wiring, kept, samples):
        return {}
    passed: dict[ChannelGroup, Ints] = {}
    failed = {}
    for group, channels in kept.items():
        if fault := _fault(wiring, {**passed, group: channels}, samples):
            failed[group] = fault
        else:
            passed[group] = channels
    return failed


def _fault(wiring: Wiring, kept: Mapping[ChannelGroup, Ints], samples: Array) -> str:
    smaller, _ = edited(wiring, {group: dropping(group, kept[group]) for group in kept})
    # The readers' own results show a fault that a saturated output would hide.
    makers = {group.layer for group in kept}
    readers = [reader for group in kept for reader in group.readers if reader not in makers]
    wanted = list(dict.fromkeys([*wiring.outputs, *(reader.output for reader in readers)]))
    expected = _run(_silenced(wiring, kept), wanted, samples)
    try:
        found = _run(smaller, wanted, samples)
    except FieldlabError:
        return "the model no longer ran with fewer of its channels"
    halves = any(np.asarray(value).dtype == np.float16 for value in expected)
    tolerance = HALF_PRECISION_TOLERANCE if halves else TOLERANCE
    if all(_agree(*pair, tolerance) for pair in zip(expected, found, strict=True)):
        return ""
    return "the model's results depend on the number of its channels"


def _silenced(wiring: Wiring, kept: Mapping[ChannelGroup, Ints]) -> EditableGraph:
    weights: dict[WeightedLayer, Array] = {}
    for group, channels in kept.items():
        for reader, place in group.readers.items():
            gone = ~np.isin(place.channels, channels) & (place.channels != OTHER)
            weights.setdefault(reader, reader.weights.copy())[:, gone] = 0
    draft = EditableGraph(wiring)
    for reader, silenced in weights.items():
        draft.write_layer(reader, silenced, reader.bias)
    return draft


def _run(draft: EditableGraph, wanted: list[str], samples: Array) -> list[Array]:
    checkpoint()
    given = draft.wiring.input.prepare(samples, None)
    return OnnxSession(draft.part(given, wanted), optimised=False).run(wanted, given)


def _agree(expected: Array, found: Array, tolerance: float) -> bool:
    if np.shape(expected) != np.shape(found):
        return False
    if np.asarray(expected).dtype.kind != "f":  # a label may flip on a rounding
        return True
    finite = np.isfinite(expected)
    reference = np.asarray(expected)[finite].astype(np.float64)
    gap = np.linalg.norm(np.asarray(found)[finite] - reference)
    return bool(gap <= tolerance * np.linalg.norm(reference) + 1e-6)
