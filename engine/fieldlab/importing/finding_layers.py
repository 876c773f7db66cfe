"""Which arrays of a file are layers, which way round they are stored, and in what order."""

import re
from collections.abc import Mapping
from itertools import pairwise

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import natural
from fieldlab.runs.stored_weights import StoredLayer, StoredWeights

BIAS_NAMES = (
    ("weights?|kernel", "bias"),
    ("coefs?", "intercepts?"),
    (r"(?<![a-z])w(?![a-z])", "b"),
)
SHARD_NAME = re.compile(r"-\d+-of-0*([2-9]|[1-9]\d+)\b")


def find_layers(arrays: Mapping[str, Array], file: str) -> StoredWeights:
    floats = {name: a for name, a in arrays.items() if a.dtype.kind == "f" and a.size}
    names = sorted((name for name, a in floats.items() if 2 <= a.ndim <= 4), key=_place)
    if not names:
        raise FieldlabError(f"{file} holds no dense or convolutional layer.")
    biases = {name: _bias_name(name, floats) for name in names}
    inputs_first = _stores_inputs_first(floats, biases)
    layers = [
        StoredLayer(re.sub(r"[./](weight|kernel)$", "", name), name, biases[name], inputs_first)
        for name in names
    ]
    stored = StoredWeights(dict(arrays), tuple(layers))
    return StoredWeights(stored.arrays, _in_running_order(stored))


def why_no_chain(stored: StoredWeights, file: str) -> str:
    """Return why these layers cannot be a whole network of dense layers, or "" if they can."""
    weights = [stored.weight(layer) for layer in stored.layers]
    used = {name for layer in stored.layers for name in (layer.weight, layer.bias)}
    others = [name for name, a in stored.arrays.items() if a.dtype.kind == "f" and name not in used]
    if SHARD_NAME.search(file):
        return "it is one shard of several"
    if len(weights) == 1:
        return "it has only one layer"
    if any(weight.ndim != 2 for weight in weights):
        return "it has convolutions"
    if others:
        return f"it also holds {others[0]}, whose part is unknown"
    if any(len(a) != b.shape[1] for a, b in pairwise(weights)):
        return "its layers do not follow one from another"
    return ""


def _place(name: str) -> tuple[bool, bool, list[object]]:
    """Return a sort key that puts an encoder first and a decoder last."""
    words = re.split(r"[\W_\d]+", name.lower())
    encodes = any(word in ("enc", "encoder", "encode") for word in words)
    decodes = any(word in ("dec", "decoder", "decode") for word in words)
    return not encodes, decodes, natural(name)


def _bias_name(weight: str, arrays: Mapping[str, Array]) -> str | None:
    patterns = [re.sub(word, bias, re.escape(weight), flags=re.I) for word, bias in BIAS_NAMES]
    if numbered := re.fullmatch(r"arr_(\d+)", weight):  # a list, such as Keras's get_weights()
        patterns.append(f"arr_{int(numbered[1]) + 1}")
    ends = (arrays[weight].shape[0], arrays[weight].shape[-1])
    for pattern in patterns:
        for name, array in arrays.items():
            if array.ndim == 1 and len(array) in ends and re.fullmatch(pattern, name, re.I):
                return name
    return None


def _stores_inputs_first(arrays: Mapping[str, Array], biases: Mapping[str, str | None]) -> bool:
    """Return whether layers are stored as in scikit-learn and Keras. A bias's length tells."""
    for name, bias in biases.items():
        shape = arrays[name].shape
        if bias and shape[0] != shape[-1]:
            return len(arrays[bias]) == int(shape[-1])
    return any(re.search("coef|kernel", name) for name in biases)


def _in_running_order(stored: StoredWeights) -> tuple[StoredLayer, ...]:
    """Order the layers by their shapes, where names such as `head` and `input` do not sort."""
    shapes = {layer: stored.weight(layer).shape for layer in stored.layers}
    for start in stored.layers[:20]:
        chain = [start]
        rest = [layer for layer in stored.layers if layer is not start]
        while fitting := [layer for layer in rest if shapes[layer][1] == shapes[chain[-1]][0]]:
            chain.append(fitting[0])
            rest.remove(fitting[0])
        if not rest:
            return tuple(chain)
    return stored.layers
