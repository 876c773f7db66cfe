"""Every reader, on a small and a large file, beside the plain library call for its format.

The plain call only decodes. Ours also finds the header and the classes, checks, splits and scales.
The command line's seconds include starting Python. The window's run from the drop to the preview.
"""

import gzip
import shutil
import struct
import zipfile
from functools import partial

import h5py
import numpy as np
import scipy.io
import tifffile
from PIL import Image, ImageOps
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from sklearn.datasets import load_sample_images

import fieldlab as fl
import inputs
import spreadsheets
from common import command, race, say, seconds
from driver import Driver
from window import application


def read_sheet(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def table_files(folder, count):
    """Workbooks get fewer rows, because writing them takes minutes."""
    rows = inputs.table(count)
    yield spreadsheets.save_as("plain", rows, folder), count, csv.read_csv
    yield spreadsheets.save_as("parquet", rows, folder), count, parquet.read_table
    for dialect, most in (("xlsx", 20_000), ("ods", 2000)):
        yield spreadsheets.save_as(dialect, rows[: most + 1], folder), min(count, most), read_sheet


def array_files(folder, count):
    fashion = inputs.fashion().train
    which = np.arange(count) % len(fashion)
    x = fashion.rows[which].reshape(-1, 28, 28)
    y = fashion.labels[which]

    def read_hdf5(path):
        with h5py.File(path) as file:
            return file["x"][()], file["y"][()]

    np.savez_compressed(folder / "a.npz", x=x, y=y)
    yield folder / "a.npz", count, lambda path: dict(np.load(path))
    scipy.io.savemat(folder / "a.mat", {"x": x, "y": y}, do_compression=True)
    yield folder / "a.mat", count, scipy.io.loadmat
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(x=x, y=y)
    yield folder / "a.h5", count, read_hdf5
    idx = folder / "images-idx3.gz"
    idx.write_bytes(gzip.compress(struct.pack(">2xBB3I", 8, 3, *x.shape) + x.tobytes(), 1))
    yield idx, count, lambda path: gzip.decompress(path.read_bytes())
    tifffile.imwrite(folder / "stack.tif", x[:10_000])
    yield folder / "stack.tif", min(count, 10_000), tifffile.imread


def picture_files(folder, count):
    fashion = inputs.fashion(count).train
    for number, (row, label) in enumerate(zip(fashion.rows, fashion.labels, strict=True)):
        (own := folder / "pngs" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(row.reshape(28, 28)).save(own / f"{number}.png")

    def read_zip(path):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".png")]
            return [np.asarray(Image.open(archive.open(name))) for name in names]

    def shrunk(file):
        picture = Image.open(file)
        picture.draft(None, (64, 64))
        return np.asarray(ImageOps.fit(picture.convert("L"), (32, 21)))

    pngs = folder / "pngs"
    yield pngs, count, lambda path: [np.asarray(Image.open(file)) for file in path.rglob("*.png")]
    shutil.make_archive(pngs, "zip", pngs)
    yield pngs.with_suffix(".zip"), count, read_zip
    photos = max(count // 25, 24)
    for label, photo in enumerate(load_sample_images().images):
        (own := folder / "photos" / str(label)).mkdir(parents=True)
        Image.fromarray(photo).resize((4000, 2670)).save(own / "0.jpg", quality=90)
        for number in range(1, photos // 2):
            shutil.copy(own / "0.jpg", own / f"{number}.jpg")
    yield folder / "photos", photos, lambda path: [shrunk(file) for file in path.rglob("*.jpg")]


def readers(folder):
    application()
    app = Driver(folder)
    app.settle()

    def preview(path):
        app.window.opening.open(path)
        app.until(app.dialog().use.isEnabled)
        app.dialog().reject()

    for files, large in ((table_files, 200_000), (array_files, 60_000), (picture_files, 10_000)):
        for size in (500, large):
            (own := folder / f"{files.__name__}-{size}").mkdir()
            for path, count, plain in files(own, size):
                works = partial(fl.load_data, path), partial(plain, path)
                ours, theirs = race(*works, rounds=1)
                figures, in_shell, _ = command("data", path)
                assert figures["samples"] == count
                say(
                    f"{path.name}, {count:,} samples",
                    python=ours,
                    command_line=in_shell,
                    window=seconds(partial(preview, path)),
                    over_the_plain_call=ours / theirs,
                )
    app.close()
