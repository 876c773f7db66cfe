"""Where a data set came from and how it was read: enough to read it again, or see a change."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings, setting
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.preparation import Preparation

MOST_INPUTS = 65_536
MOST_SAMPLES = 5_000_000

MADE_GREY = "Colour pictures are made grey (see --colour)."


@dataclass(frozen=True)
class ReadOptions(Settings):
    """The flags of `fieldlab data`, with underscores. `specs()` describes each."""

    samples: int | None = setting(
        None,
        "Samples",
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
    channels: str = setting(
        "auto",
        "Channels",
        "Whether an array has all of one colour first, as PyTorch does, or each pixel's together.",
        choices={"auto": "Auto", "first": "First", "last": "Last"},
    )
    sample_axis: str = setting(
        "auto",
        "Samples along",
        "Which axis of an array or a table counts the samples.",
        choices={"auto": "Auto", "first": "First axis (rows)", "last": "Last axis (columns)"},
    )
    scale: str = setting(
        "auto",
        "Scale",
        "Scale all values into 0…1 together, as pixels need, or each column on its own, as ages "
        "beside incomes do. None passes a file's values on as they are.",
        choices={"auto": "Auto", "together": "Together", "columns": "Each column", "none": "None"},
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
    ignore: str | None = setting(
        None, "Leave out", "Columns not to use, with commas between them.", kind=str, unset="none"
    )
    use: str | None = setting(
        None,
        "Also use",
        "Columns to use just as they are, though they look like IDs, dates or names, or hold a "
        "code such as -999. Put commas between them.",
        kind=str,
        unset="none",
    )
    missing: str | None = setting(
        None,
        "Missing code",
        "A number that stands for an empty cell, such as -200, or none. Unless set, such a code is "
        "a row of nines that lies far from a column's other values.",
        kind=str,
        unset="auto",
    )
    sheet: str | None = setting(
        None, "Sheet", "The sheet of a workbook, or the file in a zip.", kind=str, unset="auto"
    )
    header: str = setting(
        "auto",
        "Header",
        "Whether a table's first row names its columns, or its first two rows do.",
        choices={"auto": "Auto", "yes": "Yes", "no": "No", "two": "Two rows"},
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
    crop: float = setting(
        1.0,
        "Crop",
        "Keep this share of each picture's height and width, from its middle. Most ImageNet models "
        "are tested with 0.875.",
        low=0.1,
        high=1,
    )
    fit: str = setting(
        "trim",
        "Fit",
        "How a picture of other proportions is made to fit: by trimming its ends, by stretching "
        "it, or by putting black bars beside it.",
        choices={"trim": "Trim", "stretch": "Stretch", "letterbox": "Letterbox"},
    )
    pages: str = setting(
        "auto",
        "TIFF pages",
        "Whether the pages of a TIFF file are samples, or the bands of one sample.",
        choices={"auto": "Auto", "samples": "Samples", "bands": "Bands"},
    )
    patch: int | None = setting(
        None,
        "Patch size",
        "Cut the pictures into square patches of this side; 0 for never. Unless set, a few large "
        "pictures become patches of 16.",
        high=128,
        unset="auto",
    )
    whiten: bool = setting(
        False,
        "Whiten",
        "Strengthen a photograph's fine detail before cutting patches, as edge detectors need.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.per_class and (len(self.per_class) != 2 or not self.per_class[0]):
            raise FieldlabError("per_class needs two numbers, TRAIN,TEST, the first above 0.")
        if self.shape and len(self.shape) > 3:
            raise FieldlabError("shape must be HEIGHTxWIDTH, or HEIGHTxWIDTHxCHANNELS.")
        if self.missing and not re.fullmatch(r"none|-?\d+(\.\d+)?", self.missing):
            raise FieldlabError(f"missing must be a number or none, not {self.missing!r}.")

    @property
    def wants_labels(self) -> bool:
        return (self.label or "").strip().lower() != "none"

    def refuse_others(self, honoured: Collection[str], reason: str) -> None:
        """Raise an error that gives the reason, if an option is set that is not among these."""
        unused = given(self).keys() - set(honoured)
        if not self.wants_labels:  # which any data can honour
            unused.discard("label")
        refuse_unused(sorted(unused), dict.fromkeys(unused, reason))


@dataclass(frozen=True)
class DataSource:
    location: str  # a built-in name or an absolute path; empty for arrays from Python
    name: str
    options: ReadOptions
    shape: tuple[int, ...]  # of one sample
    fingerprint: str
    preparation: Preparation | None = None  # a run of format 1 has none until its data is read
    format: int = 3  # of the run file whose rules first read this data
    # Where the data would be if it had moved with the run's file. This is not saved.
    beside: str = field(default="", compare=False)

    @property
    def whereabouts(self) -> str:
        """Return the data's saved place, or the place beside the run's file if it has moved."""
        has_moved = self.beside and not Path(self.location).exists() and Path(self.beside).exists()
        return self.beside if has_moved else self.location

    @property
    def training_samples(self) -> int:
        return int(self.fingerprint.partition("-")[0])

    @property
    def inputs(self) -> int:
        return math.prod(self.shape)


# These say how a file of new samples differs from the run's own. All else is the preparation's.
NEW_DATA_OPTIONS = ("sheet", "variable", "header", "decimal", "sample_axis", "invert")
