"""The papers' data sets, recognised by their structure, because their files do not describe it."""

import string
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.npy import read_npz
from fieldlab.data.readers.raw import Raw
from fieldlab_assets import DATA

DIGITS_SPLIT = (250, 50)
NORB_SUBSET = "This is a two-class subset of NORB: its results do not compare with published ones."
DAMAGED_USPS = (
    "This is the damaged copy of USPS, whose 6s and 7s repeat its 5s. Results on it do not "
    "compare with published ones."
)
CAVEATS = (NORB_SUBSET, DAMAGED_USPS)


def from_variables(arrays: Mapping[str, Array]) -> Raw | None:
    shapes = {name: array.shape for name, array in arrays.items()}
    if shapes.get("data") == (256, 1100, 10):
        return _usps(arrays["data"])
    if shapes.get("dat") == (36, 39) and arrays["dat"].dtype.hasobject:
        labels = np.repeat(list(string.digits + string.ascii_uppercase), 39)
        return Raw(np.stack(list(arrays["dat"].flat)), labels, full_scale=1, paper_split=(33, 6))
    if shapes.get("fea") == (165, 1024) and "gnd" in arrays:  # Yale
        return Raw(arrays["fea"], arrays["gnd"], shape=(32, 32), column_major=True, full_scale=255)
    if shapes.get("train_left_s") == (576, 1800) and {
        "test_left_s",
        "train_cat_s",
        "test_cat_s",
    } <= set(arrays):
        raw = Raw(
            arrays["train_left_s"].T,
            arrays["train_cat_s"],
            arrays["test_left_s"].T,
            arrays["test_cat_s"],
            shape=(24, 24),
        )
        raw.notes.append(NORB_SUBSET)
        return raw
    return None


def from_table(raw: Raw) -> Raw:
    """Return MFEAT if the table holds its very values. Its file has no labels."""
    if raw.x.shape != (2000, 240) or raw.y is not None:
        return raw
    ours = read_npz(DATA / "mfeat.npz")
    found = mfeat(ours["x"], ours["y"])
    return replace(found, options=raw.options) if np.array_equal(found.x, raw.x) else raw


def mfeat(x: Array, y: Array) -> Raw:
    return Raw(x.reshape(2000, -1), y, shape=(16, 15), full_scale=6, paper_split=(150, 50))


def _usps(data: Array) -> Raw:
    digits = data.transpose(2, 1, 0)  # stored in the order 1…9, 0
    raw = Raw(digits.reshape(-1, 256), np.repeat(np.arange(1, 11) % 10, 1100), column_major=True)
    raw.shape = (16, 16)
    raw.full_scale = 255
    raw.paper_split = DIGITS_SPLIT
    if np.array_equal(digits[4], digits[5]) or np.array_equal(digits[4], digits[6]):
        raw.notes.append(DAMAGED_USPS)
    return raw
