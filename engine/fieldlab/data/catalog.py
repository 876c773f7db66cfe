"""The data sets that have names: some bundled, some downloaded once."""

import functools
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import platformdirs

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import try_writing_in, write_bytes
from fieldlab.core.npy import read_npz
from fieldlab.data.readers import known, patches
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions
from fieldlab_assets import DATA

FASHION_CLASSES = (
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)
_ROWEIS = "https://cs.nyu.edu/home/people/in_memoriam/roweis/data/"
ATTEMPTS = 3
SECONDS_BEFORE_RETRY = 0.3
_NORB_TRAIN = "smallnorb-5x46789x9x18x6x2x96x96-training-"
_NORB_TEST = "smallnorb-5x01235x9x18x6x2x96x96-testing-"


@dataclass(frozen=True)
class Entry:
    label: str
    address: str = ""  # empty if bundled
    files: Mapping[str, str | None] = field(default_factory=dict)  # name → sha256, if published
    shape: tuple[int, int] | None = None  # checked where there is no sum to check


CATALOG = {
    "mnist": Entry("MNIST"),
    "fashion": Entry("Fashion-MNIST"),
    "mfeat": Entry("MFEAT"),
    "patches": Entry("Photo patches"),
    "usps": Entry("USPS", _ROWEIS, {"usps_all.mat": None}, (16, 16)),
    "alphadigits": Entry(
        "Alphadigits",
        _ROWEIS,
        {"binaryalphadigs.mat": "3ee9392e64e4e3bb7b35502b69bf2555a0b4197c1b31048c4189b84bc0bc6ea7"},
        (20, 16),
    ),
    "yale": Entry(
        "Yale faces",
        "http://www.cad.zju.edu.cn/home/dengcai/Data/Yale/",
        {"Yale_32x32.mat": None},
        (32, 32),
    ),
    "norb": Entry(
        "small NORB",
        "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/",
        {
            _NORB_TRAIN
            + "dat.mat.gz": "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
            _NORB_TRAIN
            + "cat.mat.gz": "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa",
            _NORB_TEST
            + "dat.mat.gz": "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
            _NORB_TEST
            + "cat.mat.gz": "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff",
        },
    ),
}


class MissingData(FieldlabError):
    """The data is not where it should be. Pointing at the file mends it."""


@functools.cache
def _bundled_arrays(file: str) -> dict[str, Array]:
    """Read once and shared, so that many runs and views hold one MNIST between them."""
    arrays = read_npz(DATA / f"{file}.npz")
    for array in arrays.values():
        array.flags.writeable = False
    return arrays


def read_bundled(name: str, options: ReadOptions) -> Raw:
    if name == "patches":
        return patches.cut(
            list(_bundled_arrays("photos").values()),
            options.patch or patches.PATCH_SIDE,
            options.whiten,
        )
    arrays = _bundled_arrays(name)
    if name == "mfeat":
        return known.mfeat(arrays["x"], arrays["y"])
    labels = [arrays["y_train"], arrays["y_test"]]
    if name == "fashion":
        labels = [np.array(FASHION_CLASSES)[y] for y in labels]
    return Raw(
        arrays["x_train"],
        labels[0],
        arrays["x_test"],
        labels[1],
        full_scale=255,
        paper_split=known.DIGITS_SPLIT,
        class_order=FASHION_CLASSES if name == "fashion" else (),
    )


def download_folder() -> Path:
    return platformdirs.user_data_path("fieldlab") / "data"


def local_copy(name: str) -> Path | None:
    """Return the set's first file, if all are in the download folder or below $FIELDLAB_DATA."""
    first, *others = CATALOG[name].files
    places = [download_folder() / first]
    if own := os.environ.get("FIELDLAB_DATA"):
        places += [Path(own) / first, *sorted(Path(own).glob(f"*/{first}"))]
    return next(
        (p for p in places if all(p.with_name(f).is_file() for f in (first, *others))), None
    )


def fetch(name: str) -> Path:
    if found := local_copy(name):
        return found
    entry = CATALOG[name]
    for file in entry.files:
        _download(entry, file)
    return download_folder() / next(iter(entry.files))


def _download(entry: Entry, file: str) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    address = entry.address + file
    for attempt in range(1, ATTEMPTS + 1):
        progress = _Progress(f"Downloading {entry.label}")
        downloader = pooch.HTTPDownloader(progressbar=progress, timeout=10, chunk_size=1 << 16)
        try:
            download_folder().mkdir(parents=True, exist_ok=True)
            try_writing_in(download_folder())
            pooch.retrieve(
                address, entry.files[file], file, download_folder(), downloader=downloader
            )
        except (OSError, ValueError) as error:
            cause, may_pass = _cause_of(error)
            if attempt == ATTEMPTS or not may_pass:
                raise MissingData(
                    f"{entry.label} could not be downloaded from {address}: {cause}. "
                    "If you have the file, point at it instead."
                ) from error
            report(f"Trying {entry.label} again", attempt, ATTEMPTS)
            time.sleep(SECONDS_BEFORE_RETRY * attempt)
        else:
            return


def _cause_of(error: Exception) -> tuple[str, bool]:
    """Return what went wrong, and whether another try may go better."""
    from requests import RequestException, Timeout

    if not isinstance(error, RequestException):
        if isinstance(error, OSError):
            return f"it cannot be stored ({error.strerror})", False
        return "its checksum is wrong", True
    if error.response is not None:
        status = error.response.status_code
        return (
            f"the server answered {status} {error.response.reason}",
            status >= 500 or status == 429,
        )
    if isinstance(error, Timeout):
        return "the server did not answer in time", True
    return "there is no connection to the server, or it broke", True


def keep_copy(name: str, path: Path) -> None:
    """Make the name work from now on, from the user's own copy of a set with one file."""
    write_to = download_folder() / next(iter(CATALOG[name].files))
    write_to.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(write_to, path.read_bytes())


class _Progress:
    """This reports a download's progress, in the form that pooch asks of a progress bar."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._done = 0
        self.total = 0

    def update(self, count: int) -> None:
        self._done += count
        report(self._activity, min(self._done, self.total), self.total)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._done = self.total
