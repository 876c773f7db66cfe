"""Which reader a file needs, told from its first bytes and not from its name."""

import zipfile
from pathlib import Path

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.npy import read_npz
from fieldlab.data.readers import array_files, idx, known, pictures, tables, variables
from fieldlab.data.readers.raw import Raw, open_unzipped
from fieldlab.data.source import ReadOptions

DATA_ENDINGS = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".csv", ".tsv", ".zip", ""}


def read_path(path: Path, options: ReadOptions) -> Raw:
    if path.is_dir():
        return _read_folder(path, options)
    head = first_bytes(path)
    if not head:
        raise FieldlabError(f"{path.name} is empty.")
    if head.startswith(b"\x93NUMPY"):
        return _from_arrays(array_files.read_npy(path), options, path)
    if head.startswith(b"PK"):
        return _read_zip(path, options)
    if head.startswith(b"MATLAB 7.3"):
        return _from_arrays(array_files.read_hdf5(path, matlab=True), options, path, matlab=True)
    if head.startswith(b"MATLAB 5"):
        return _from_arrays(array_files.read_matlab(path), options, path, matlab=True)
    if head.startswith(b"\x89HDF"):
        return _from_arrays(array_files.read_hdf5(path, matlab=False), options, path)
    if idx.recognises(head):
        return idx.read_set(path)
    if is_pickle(head):
        raise FieldlabError(
            f"{path.name} is a pickle, which can run any code, so Fieldlab never loads one. If you "
            "trust it, load it in Python and save its arrays with np.savez(file, x=…, y=…)."
        )
    if pictures.is_picture(path):
        return pictures.read_files(path.parent, [path], options)
    return known.from_table(tables.read_table(path, options))


def first_bytes(path: Path) -> bytes:
    with reading(path, "a data file"), open_unzipped(path) as stream:
        return stream.read(16)


def is_pickle(head: bytes) -> bool:
    return head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def _from_arrays(
    arrays: dict[str, Array], options: ReadOptions, path: Path, matlab: bool = False
) -> Raw:
    if not arrays:
        raise FieldlabError(f"{path.name} holds no arrays.")
    recognised = None if options.variable else known.from_variables(arrays)
    return recognised or variables.choose(arrays, options, path.name, matlab)


def _read_zip(path: Path, options: ReadOptions) -> Raw:
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise FieldlabError(f"{path.name} is an office document. Save the sheet as CSV.")
        if not any(name.endswith(".npy") for name in names):
            return pictures.read_zip(archive, path.name, options)
    return _from_arrays(read_npz(path), options, path)


def _read_folder(folder: Path, options: ReadOptions) -> Raw:
    with reading(folder, "a folder of data"):
        files = pictures.list_files(folder)
    top = [file for file in files if file.parent == folder and not file.name.startswith(".")]
    for file in top:
        if ("idx" in file.name or "norb-" in file.name) and idx.recognises(first_bytes(file)):
            return idx.read_set(file)
    if any(map(pictures.is_picture, files)):
        return pictures.read_files(folder, files, options)
    data = [
        f
        for f in top
        if f.suffix.lower() in DATA_ENDINGS and f.stem.upper() not in ("README", "LICENSE")
    ]
    if len(data) == 1:
        return read_path(data[0], options)
    listed = (
        f" Open one of its files instead: {', '.join(f.name for f in data[:8])}." if data else ""
    )
    raise FieldlabError(f"{folder.name} holds no pictures.{listed}")
