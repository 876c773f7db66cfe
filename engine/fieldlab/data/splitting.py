"""Which samples train, and which test."""

import zlib

import numpy as np

from fieldlab.core.arrays import Array, Ints, Mask, Samples, sample_indices
from fieldlab.core.errors import FieldlabError
from fieldlab.data.source import ReadOptions


def held_out(x: Array, labels: Ints | None, options: ReadOptions) -> Mask:
    """Return which samples are for testing: the same share of each class.

    A hash of the values chooses them, so equal samples stay on one side, and the order of a
    file's rows does not matter.
    """
    rows = np.ascontiguousarray(x.reshape(len(x), -1))
    hashes = np.fromiter(map(zlib.crc32, rows), np.int64, len(rows))
    if labels is None:
        labels = np.zeros(len(rows), np.intp)
    chosen = []
    for label in np.unique(labels):
        own = hashes[labels == label]
        count = options.per_class[1] if options.per_class else round(len(own) * options.test_share)
        values, copies = np.unique(own, return_counts=True)
        order = np.arange(len(values))
        if options.per_class:  # twins would tip a class past its count, so the others go first
            order = np.argsort(copies > 1, kind="stable")
        enough = int(np.searchsorted(np.cumsum(copies[order]), count)) + 1 if count else 0
        chosen.append(values[order][: min(enough, len(values) - 1)])
    held = np.isin(hashes, np.concatenate(chosen))
    return held & (not held.all())


def as_many_as_asked(
    train: Samples, test: Samples, classes: tuple[str, ...], options: ReadOptions
) -> tuple[Samples, Samples]:
    if options.per_class:
        train = _per_class(train, options.per_class[0], classes, "training")
        test = _per_class(test, options.per_class[1], classes, "testing")
    return train.subset(options.samples or len(train)), test


def _per_class(samples: Samples, count: int, classes: tuple[str, ...], purpose: str) -> Samples:
    chosen = []
    for label, name in enumerate(classes):
        own = np.flatnonzero(samples.labels == label)
        if len(own) < count:
            raise FieldlabError(
                f"Class {name} has {len(own)} samples for {purpose}, fewer than the {count} asked "
                "for."
            )
        chosen.append(own[sample_indices(len(own), count)])
    return samples[np.sort(np.concatenate(chosen))]


def fingerprint(train: Samples, test: Samples) -> str:
    crc = 0
    for part in (train, test):
        crc = zlib.crc32(part.rows.ravel().data, crc)
        if part.labels is not None:
            crc = zlib.crc32(part.labels.astype("<i4").tobytes(), crc)
    return f"{len(train)}-{len(test)}-{crc:08x}"
