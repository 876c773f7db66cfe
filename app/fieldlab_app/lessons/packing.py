"""One file to hand out: a zip of a lesson's text, its runs and their data."""

import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import platformdirs

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import NEVER_DATA, require_not_input, written_whole
from fieldlab.data import catalog
from fieldlab.data.readers.folders_and_zips import folder_files, is_hidden
from fieldlab.data.readers.formats import IDX_NAME
from fieldlab.methods import open_run
from fieldlab.runs.file import SUFFIX, save_run
from fieldlab.runs.run import AnyRun

TEXT = "lesson.toml"
DATA = "data/"
MOST_BYTES = 300_000_000
MOST_FILES = 20_000
MOST_NAME_LETTERS = 200
DEVICES = {"CON", "PRN", "AUX", "NUL", *(f"{p}{n}" for p in ("COM", "LPT") for n in range(1, 10))}


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def is_safe(name: str) -> bool:
    """Tell whether a file of this name is unpacked inside its folder, on any system."""
    if len(name) > MOST_NAME_LETTERS or set(name) & set('\\:*?"<>|') or min(name, default="") < " ":
        return False
    return not any(
        not part or part.endswith((".", " ")) or PureWindowsPath(part).stem.upper() in DEVICES
        for part in name.split("/")
    )


def _require_sound(lesson: str, files: list[tuple[str, int]]) -> None:
    """Refuse files, given as names and sizes, that may be neither packed nor unpacked."""
    total = sum(size for _, size in files)
    if total > MOST_BYTES or len(files) > MOST_FILES:
        raise FieldlabError(
            f"{lesson} holds {total / 1e6:,.0f} MB in {len(files):,} files. The limits for a "
            f"lesson are {MOST_BYTES / 1e6:g} MB and {MOST_FILES:,} files."
        )
    seen = set()
    for name, _ in files:
        if not is_safe(name) or name.casefold() in seen:
            raise FieldlabError(
                f"{lesson} cannot hold a file named {name[:80]!r}: that name is not safe on "
                "every computer."
            )
        seen.add(name.casefold())


def pack(path: Path, text: str, runs: Mapping[str, AnyRun]) -> None:
    """Write a lesson with its runs, which are keyed by the names that its steps give them."""
    require_not_input(path, [place for run in runs.values() for place in run.inputs])
    with tempfile.TemporaryDirectory() as scratch:
        files = {TEXT: Path(scratch, TEXT)}
        files[TEXT].write_bytes(text.encode())
        places: dict[Path, str] = {}  # runs on the same data share one copy
        for number, (name, run) in enumerate(runs.items()):
            if data := _data_to_carry(run):
                if data not in places:
                    places[data] = f"{DATA}{len(places) + 1}"
                    files |= {f"{places[data]}/{n}": file for n, file in _files_of(data).items()}
                run = _with_data_at(run, f"{places[data]}/{data.name}")
            files[name] = Path(scratch, f"{number}{SUFFIX}")
            save_run(run, files[name])
        _require_sound(path.name, [(name, file.stat().st_size) for name, file in files.items()])
        with (
            written_whole(path) as output,
            zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            for name, file in files.items():
                archive.write(file, name)


def unpack(path: Path) -> Path:
    """Unpack a lesson, and return its text's path. The folder stays: saved runs need its data."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        _require_sound(path.name, [(member.filename, member.file_size) for member in members])
        if TEXT not in archive.namelist():
            raise FieldlabError(f"{path.name} is a zip, but it holds no {TEXT}.")
        with path.open("rb") as file:
            name = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        folder = platformdirs.user_data_path("fieldlab").resolve() / "lessons" / name
        if not (folder / TEXT).exists():
            try:
                archive.extractall(folder, [m for m in members if m.filename != TEXT])
                _point_runs_at_their_data(folder, [member.filename for member in members])
                archive.extract(TEXT, folder)  # last, so that it marks a whole folder
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder / TEXT


def _point_runs_at_their_data(folder: Path, names: list[str]) -> None:
    for name in names:
        if name.endswith(SUFFIX) and not name.startswith(DATA):
            run = open_run(folder / name)
            place = run.data.location if run.data else ""
            if place.startswith(DATA) and is_safe(place):
                save_run(_with_data_at(run, str(folder / place)), folder / name)


def _with_data_at(run: AnyRun, place: str) -> AnyRun:
    assert run.data
    return replace(run, data=replace(run.data, location=place, beside=""))


def _data_to_carry(run: AnyRun) -> Path | None:
    """Return the run's data file to pack, or None if it comes with Fieldlab."""
    if run.data is None:
        return None
    place = run.data.whereabouts
    if place in catalog.CATALOG:
        return catalog.fetch(place) if catalog.CATALOG[place].address else None
    if not place or not Path(place).exists():
        raise FieldlabError(
            f"The data of a run, {run.data.name}, cannot be found, so it cannot go into the "
            "lesson. Open the run, point at its data, and capture it again."
        )
    return Path(place)


def _files_of(data: Path) -> dict[str, Path]:
    if data.is_dir():
        return {
            f"{data.name}/{name}": file
            for name, file in folder_files(data).items()
            if not is_hidden(name) and file.suffix.lower() not in NEVER_DATA
        }
    if IDX_NAME.search(data.name):  # such a file is read with its siblings
        return {file.name: file for file in data.parent.iterdir() if IDX_NAME.search(file.name)}
    return {data.name: data}
