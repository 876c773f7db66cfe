"""Finding the samples, labels and split among the named arrays of a file."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import listed, spelt
from fieldlab.data.pixels import square_shape
from fieldlab.data.preparation import NamedArray, Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions

LABEL_NAME = re.compile(
    r"label|class|target|gnd|digit|categor|(^|[^a-z]|train|test)(y|cat)($|[^a-z]|train|test)", re.I
)


def choose(
    arrays: Mapping[str, Array],
    options: ReadOptions,
    file: str,
    matlab: bool,
    known: Preparation | None,
) -> Raw:
    """Return the samples among a file's arrays, with their labels and their split."""
    name = _samples_name(arrays, options, file)
    label = _label_name(arrays, name, options, file)
    labels = None if label is None else _label_vector(arrays[label])
    last = _samples_last(arrays[name], labels, options, matlab, known, file)

    def samples(key: str | None) -> Array | None:
        return None if key is None else np.moveaxis(arrays[key], -1, 0) if last else arrays[key]

    x = samples(name)
    test_label = label and _test_twin(arrays, label)
    assert x is not None
    raw = Raw(
        x,
        labels,
        samples(_test_twin(arrays, name)),
        _label_vector(arrays[test_label]) if test_label else None,
    )
    raw.options = {"sample_axis", "variable", "label"}
    raw.recipe = {"sample_axis": "last" if last else "first"}
    used = (name, label, _test_twin(arrays, name), test_label)
    raw.skipped = [f"{key}: another array" for key in arrays if key not in used]
    if last and options.sample_axis == "auto":
        raw.notes.append("The last axis is taken to count the samples (see --sample-axis).")
    raw.column_major = matlab and x.ndim == 2
    return raw


def side_by_side(
    arrays: Mapping[str, Array], wanted: Sequence[NamedArray], options: ReadOptions, file: str
) -> Raw:
    """Return the wanted arrays as one flat row for each sample, with any labels."""
    if missing := [each.name for each in wanted if each.name not in arrays]:
        raise FieldlabError(f"{file} has no array {listed(missing)}, which the model needs.")
    count = len(np.atleast_1d(arrays[wanted[0].name]))
    for each in wanted:
        if arrays[each.name].shape != (count, *each.shape):
            raise FieldlabError(
                f"The array {each.name} of {file} is {spelt(arrays[each.name].shape)}, and should "
                f"be {spelt((count, *each.shape))}."
            )
    others = arrays.keys() - {each.name for each in wanted[1:]}
    label = _label_name({key: arrays[key] for key in sorted(others)}, wanted[0].name, options, file)
    x = np.hstack([arrays[each.name].reshape(count, -1) for each in wanted])
    return Raw(x, None if label is None else _label_vector(arrays[label]), options={"label"})


def _is_vector(array: Array) -> bool:
    return array.ndim > 0 and array.size == max(array.shape)


def _is_one_hot(array: Array) -> bool:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        return False
    return bool(
        array.sum() == max(array.shape)
        and (array.sum(axis=int(np.argmin(array.shape))) == 1).all()
        and array.max() == 1
    )


def _label_vector(array: Array) -> Array:
    return (
        array.ravel()
        if _is_vector(array)
        else np.asarray(array.argmax(axis=int(np.argmin(array.shape))))
    )


def _test_twin(arrays: Mapping[str, Array], name: str) -> str | None:
    twin = re.sub("train(ing)?", "test(ing)?", re.escape(name), flags=re.I)
    return next((key for key in arrays if key != name and re.fullmatch(twin, key, re.I)), None)


def _require(arrays: Mapping[str, Array], name: str, option: str, file: str) -> str:
    if name not in arrays:
        raise Ambiguous(f"{file} has no array named {name!r}.", option, list(arrays))
    return name


def _samples_name(arrays: Mapping[str, Array], options: ReadOptions, file: str) -> str:
    if options.variable:
        return _require(arrays, options.variable, "variable", file)
    if len(arrays) == 1:
        return next(iter(arrays))
    names = [
        k for k, a in arrays.items() if a.dtype.kind in "biuf" and a.ndim > 1 and not _is_vector(a)
    ]
    names = [k for k in names if not (LABEL_NAME.search(k) and _is_one_hot(arrays[k]))] or names
    names = [k for k in names if "train" in k.lower()] or names
    if not names:
        raise FieldlabError(f"{file} holds no table or stack of images.")
    # Arrays far smaller than the largest are its trimmings.
    names = [k for k in names if 20 * arrays[k].size >= max(arrays[other].size for other in names)]
    if len(names) > 1:
        raise Ambiguous(f"{file} has several arrays that could be the samples.", "variable", names)
    return names[0]


def _label_name(
    arrays: Mapping[str, Array], samples: str, options: ReadOptions, file: str
) -> str | None:
    if options.label:
        return _require(arrays, options.label, "label", file) if options.wants_labels else None
    shape = arrays[samples].shape
    part = "train" if "train" in samples.lower() else ""
    vectors = [
        k
        for k, a in arrays.items()
        if k != samples and part in k.lower() and a.size and (_is_vector(a) or _is_one_hot(a))
    ]
    named = [k for k in vectors if LABEL_NAME.search(k)]
    fitting = [k for k in vectors if max(arrays[k].shape) in (shape[:1] + shape[-1:])]
    classlike = [k for k in fitting if 2 * len(np.unique(arrays[k])) <= max(arrays[k].shape)]
    # A lone array named like labels is taken even if its length is wrong, and then reported.
    names = (
        [k for k in named if k in fitting]
        or classlike
        or [k for k in named if k.lower() in ("y", "y_train")]
    )
    if len(names) > 1:
        raise Ambiguous(
            f"{file} has several arrays that could be the labels.", "label", [*names, "none"]
        )
    return names[0] if names else None


def _samples_last(
    x: Array,
    labels: Array | None,
    options: ReadOptions,
    matlab: bool,
    known: Preparation | None,
    file: str,
) -> bool:
    if options.sample_axis != "auto" or x.ndim < 2:
        return options.sample_axis == "last" and x.ndim > 1
    first = len(x)
    last = int(x.shape[-1])
    if known and x.size in (known.inputs * first, known.inputs * last):
        if first != last:
            return x.size == known.inputs * last
        if known.sample_axis != "auto" or not matlab:
            return known.sample_axis == "last"
    if labels is not None and first != last and len(labels) in (first, last):
        return len(labels) == last
    if x.ndim == 2:
        return matlab and _samples_are_columns(first, last, file)
    if x.ndim == 4:
        return x.shape[2] in (1, 3) and last not in (1, 3, 4)
    if (first == x.shape[1]) != (last == x.shape[1]):
        return first == int(x.shape[1]) and (matlab or last > first)
    return matlab and last >= first


def _samples_are_columns(rows: int, columns: int, file: str) -> bool:
    """Return whether a MATLAB matrix has a sample in each column. Both ways are common."""
    if not square_shape(rows) and (square_shape(columns) or rows > columns):
        return False
    if square_shape(rows) and not square_shape(columns) and columns > rows:
        return True
    problem = f"Does {file} hold {rows:,} samples as rows, or {columns:,} as columns?"
    raise Ambiguous(problem, "sample_axis", ["first", "last"])
