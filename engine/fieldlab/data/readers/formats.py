"""Which reader a file needs, told from its first bytes and not from its name."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError, reading
from fieldlab.core.foreign_models import refuse_foreign_model
from fieldlab.core.npy import read_npy, read_npz
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers import idx, known, pictures, variables
from fieldlab.data.readers.folders_and_zips import (
    file_opener,
    folder_files,
    is_hidden,
    open_unzipped,
    zip_files,
)
from fieldlab.data.readers.hdf5 import read_hdf5
from fieldlab.data.readers.matlab import read_matlab
from fieldlab.data.readers.raw import Opener, Raw, Table
from fieldlab.data.source import ReadOptions

DATA_NAME = re.compile(
    r"(?!readme|licen[cs]e)[^.]+|.*\.(np[yz]|mat|h5|hdf5|[ct]sv|data|xls[xm]?|ods|parquet|zip)(\.gz)?",
    re.I,
)
IDX_NAME = re.compile(r"idx\d|norb-", re.I)
ZIP = (b"PK\3\4", b"PK\5\6")
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
MOST_NESTING = 3  # of zips in zips


def read_path(
    path: Path, options: ReadOptions, prepared: Preparation | None = None, nesting: int = 0
) -> Raw | Table:
    """Read a file or a folder. With `prepared`, it is read as that preparation says."""
    refuse_foreign_model(path)
    if path.is_dir():
        return _read_folder(path, options, prepared, nesting)
    head = first_bytes(path)
    if not head:
        raise FieldlabError(f"{path.name} is empty.")
    if is_pickle(head):
        raise FieldlabError(
            f"{path.name} is a pickle, which can run any code, so Fieldlab never loads one. If you "
            "trust it, load it in Python and save its arrays with np.savez(file, x=…, y=…)."
        )
    if idx.recognises(head):
        return idx.read_set(path)
    if head.startswith(ZIP):
        return _read_zip(path, options, prepared, nesting)
    if (arrays := _read_arrays(path, head)) is not None:
        return _from_arrays(arrays, options, prepared, path, matlab=head.startswith(b"MATLAB"))
    if not head.startswith(OLD_EXCEL) and pictures.size_of(path.name, file_opener(path)):
        return pictures.read_pictures({path.name: file_opener(path)}, path.name, options, prepared)
    return _read_table(path, head, options)


def first_bytes(path: Path) -> bytes:
    with reading(path, "a data file"), open_unzipped(path) as stream:
        return stream.read(16)


def is_pickle(head: bytes) -> bool:
    return head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def _read_arrays(path: Path, head: bytes) -> dict[str, Array] | None:
    if head.startswith(b"\x93NUMPY"):
        return read_npy(path)
    if head.startswith(b"MATLAB 5"):
        return read_matlab(path)
    if head.startswith((b"MATLAB 7.3", b"\x89HDF")):
        return read_hdf5(path, matlab=head.startswith(b"MATLAB"))
    return None


def _from_arrays(
    arrays: dict[str, Array],
    options: ReadOptions,
    prepared: Preparation | None,
    path: Path,
    matlab: bool = False,
) -> Raw:
    if not arrays:
        raise FieldlabError(f"{path.name} holds no arrays.")
    if prepared and prepared.arrays:
        return variables.side_by_side(arrays, prepared.arrays, options, path.name)
    recognised = None if options.variable else known.from_variables(arrays)
    return recognised or variables.choose(arrays, options, path.name, matlab, prepared)


def _read_table(path: Path, head: bytes, options: ReadOptions) -> Table:
    with reading(path, "a table"), open_unzipped(path) as stream:
        if head.startswith(b"PAR1"):
            from fieldlab.data.readers.parquet import read_parquet

            return read_parquet(path)
        return read_table(stream, path.name, options.sheet)


def read_table(stream: IO[bytes], file: str, sheet: str | None = None) -> Table:
    """Read a workbook or a table in text."""
    is_workbook = stream.read(4).startswith((*ZIP, OLD_EXCEL))
    stream.seek(0)
    if is_workbook:
        from fieldlab.data.readers.workbooks import read_workbook

        return read_workbook(stream, file, sheet)
    from fieldlab.data.readers.text_tables import read_text_table

    return read_text_table(stream, file)


def _read_zip(
    path: Path, options: ReadOptions, prepared: Preparation | None, nesting: int
) -> Raw | Table:
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        visible = [name for name in archive.namelist() if not is_hidden(name) and name[-1] != "/"]
        if visible and all(name.endswith(".npy") for name in visible):
            return _from_arrays(read_npz(path), options, prepared, path)
        files = zip_files(archive, path.name)
        if "[Content_Types].xml" in files or "mimetype" in files:
            return _read_table(path, ZIP[0], options)
        chosen = _data_files(files, path.name, options)
        if not chosen:
            return pictures.read_pictures(files, path.name, options, prepared)
        if nesting >= MOST_NESTING:
            raise FieldlabError(f"{path.name} lies too deep in other zips. Unpack it first.")
        with tempfile.TemporaryDirectory() as folder:
            # By their last names alone, so that none can land outside the folder.
            copies = [Path(folder, re.split(r"[/:]", name)[-1]) for name in chosen]
            for name, copy in zip(chosen, copies, strict=True):
                with files[name]() as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            return _one_of_several(copies[0], chosen, files, options, prepared, nesting + 1)


def _read_folder(
    folder: Path, options: ReadOptions, prepared: Preparation | None, nesting: int
) -> Raw | Table:
    with reading(folder, "a folder of data"):
        paths = folder_files(folder)
    files = {name: file_opener(path) for name, path in paths.items()}
    if chosen := _data_files(files, folder.name, options):
        return _one_of_several(paths[chosen[0]], chosen, files, options, prepared, nesting)
    return pictures.read_pictures(files, folder.name, options, prepared)


def _one_of_several(
    path: Path,
    chosen: list[str],
    files: Mapping[str, Opener],
    options: ReadOptions,
    prepared: Preparation | None,
    nesting: int,
) -> Raw | Table:
    named_file = options.sheet in chosen
    found = read_path(
        path, replace(options, sheet=None) if named_file else options, prepared, nesting
    )
    if isinstance(found, Table) or not found.notes:
        found.notes.insert(0, f"Read from {path.name}.")
    found.skipped += [
        f"{file}: another file" for file in files if file not in chosen and not is_hidden(file)
    ]
    found.options |= {"sheet"} if named_file else set()
    return found


def _data_files(files: Mapping[str, Opener], name: str, options: ReadOptions) -> list[str]:
    """Return the one data file among these, or a set of IDX files, or nothing for pictures."""
    visible = sorted(file for file in files if not is_hidden(file))
    if options.sheet in visible:
        return [options.sheet]
    of_idx = [file for file in visible if IDX_NAME.search(PurePosixPath(file).name)]
    if of_idx and not pictures.size_of(of_idx[0], files[of_idx[0]]):
        return of_idx
    found = 0
    data = []
    for file in visible:
        if pictures.size_of(file, files[file]):
            found += 1
        elif DATA_NAME.fullmatch(PurePosixPath(file).name):
            data.append(file)
        if found > 1:  # one may be a logo
            return []
    if not (data or found):
        data = [f for f in visible if f.lower().endswith(".txt") and "readme" not in f.lower()]
    if len(data) > 1:
        raise Ambiguous(f"{name} holds several files of data.", "sheet", data)
    return data
