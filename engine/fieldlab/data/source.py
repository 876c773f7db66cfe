"""Where a data set came from and how it was read: enough to read it again, or see a change."""

import math
from dataclasses import dataclass

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings, setting

MOST_INPUTS = 65_536
MOST_SAMPLES = 5_000_000


@dataclass(frozen=True)
class ReadOptions(Settings):
    samples: int | None = setting(
        None,
        "Images",
        "Train on this many, picked at random but always the same ones.",
        low=1,
        high=MOST_SAMPLES,
        unset="all",
    )
    per_class: tuple[int, ...] | None = setting(
        None,
        "Per class",
        "TRAIN,TEST: take this many of each class for training and for testing.",
        many=True,
        high=MOST_SAMPLES,
        unset="all",
    )
    test_share: float = setting(
        0.15, "Test share", "The share held out for testing, where the file has no split.", high=0.9
    )
    shape: tuple[int, ...] | None = setting(
        None,
        "Shape",
        "HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS of one sample. One number shows rows as profiles.",
        many=True,
        low=1,
        high=MOST_INPUTS,
        unset="auto",
    )
    orientation: str = setting(
        "auto",
        "Orientation",
        "Whether the pixels are stored row by row or, as in MATLAB, column by column.",
        choices={"auto": "Auto", "rows": "Row by row", "columns": "Column by column"},
    )
    sample_axis: str = setting(
        "auto",
        "Samples along",
        "Which axis of an array counts the samples.",
        choices={"auto": "Auto", "first": "First axis (rows)", "last": "Last axis (columns)"},
    )
    scale: str = setting(
        "auto",
        "Scale",
        "Scale all values into 0…1 together, as pixels need, or each column on its own. Auto takes "
        "columns one by one when a few of them dwarf the rest.",
        choices={"auto": "Auto", "together": "Together", "columns": "Each column"},
    )
    invert: bool = setting(False, "Invert", "Swap dark and light. Light on dark trains best.")
    variable: str | None = setting(
        None, "Variable", "The array that holds the samples.", kind=str, unset="auto"
    )
    label: str | None = setting(
        None,
        "Labels",
        "The column (its name, or its number from 1) or the array that holds the classes, or none.",
        kind=str,
        unset="auto",
    )
    header: str = setting(
        "auto",
        "Header",
        "Whether a table's first row names its columns.",
        choices={"auto": "Auto", "yes": "Yes", "no": "No"},
    )
    decimal: str = setting(
        "auto",
        "Decimal mark",
        "The decimal mark of a table's numbers.",
        choices={"auto": "Auto", "point": "Point", "comma": "Comma"},
    )
    colour: bool = setting(False, "Keep colour", "Keep picture files in colour.")
    size: int | None = setting(
        None,
        "Resize to",
        "The longer side of each picture, in pixels. Unless set, pictures over 64 shrink to 32.",
        low=2,
        high=256,
        unset="auto",
    )
    patch: int | None = setting(
        None,
        "Patch size",
        "Cut the pictures into square patches of this side; 0 for never. Unless set, a few large "
        "pictures become patches of 16.",
        high=128,
        unset="auto",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.per_class and (len(self.per_class) != 2 or not self.per_class[0]):
            raise FieldlabError("per_class needs two numbers, TRAIN,TEST, the first above 0.")
        if self.shape and self.shape[2:] not in ((), (1,), (3,)):
            raise FieldlabError("shape must be HEIGHTxWIDTH, or HEIGHTxWIDTHx3 for colour.")


@dataclass(frozen=True)
class DataSource:
    location: str  # a built-in name or an absolute path; empty for arrays from Python
    name: str
    options: ReadOptions
    shape: tuple[int, ...]  # of one sample
    fingerprint: str

    @property
    def inputs(self) -> int:
        return math.prod(self.shape)
