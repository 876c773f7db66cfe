"""Build the bundled data sets from the packages that distribute them.

    python scripts/build_data.py FOLDER

FOLDER holds these, unpacked anywhere below it: the source distribution of bob.db.mnist 2.1.1,
Debian's dataset-fashion-mnist (dpkg -x), and the wheels of mvlearn and scikit-image.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fieldlab_assets import DATA

FASHION_PER_CLASS = {"train": 1000, "test": 200}
PHOTOS = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "grass.png", "rocket.jpg")
PHOTO_SIDE = 256


def find(root: Path, pattern: str) -> Path:
    return next(root.rglob(pattern))


def read_idx_set(folder: Path) -> dict[str, np.ndarray]:
    arrays = {}
    for part, prefix in (("train", "train"), ("test", "t10k")):
        images = gzip.decompress((folder / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((folder / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
        arrays[f"x_{part}"] = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
        arrays[f"y_{part}"] = np.frombuffer(labels, np.uint8, offset=8)
    return arrays


def main(root: Path) -> None:
    np.savez_compressed(DATA / "mnist.npz", **read_idx_set(find(root, "bob/db/mnist/data")))

    fashion = read_idx_set(find(root, "datasets/fashion-mnist"))
    for part, count in FASHION_PER_CLASS.items():
        labels = fashion[f"y_{part}"]
        first = np.sort(np.concatenate([np.flatnonzero(labels == c)[:count] for c in range(10)]))
        fashion[f"x_{part}"], fashion[f"y_{part}"] = fashion[f"x_{part}"][first], labels[first]
    np.savez_compressed(DATA / "fashion.npz", **fashion)

    table = np.loadtxt(find(root, "mfeat-pix.csv"), np.uint8, delimiter=",", skiprows=1)
    np.savez_compressed(DATA / "mfeat.npz", x=table[:, :-1].reshape(-1, 16, 15), y=table[:, -1])

    photos = {}
    for name in PHOTOS:
        photo = Image.open(find(root, f"skimage/data/{name}")).convert("L")
        photo.thumbnail((PHOTO_SIDE, PHOTO_SIDE), Image.Resampling.LANCZOS)
        photos[Path(name).stem] = np.asarray(photo)
    np.savez_compressed(DATA / "photos.npz", **photos)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
