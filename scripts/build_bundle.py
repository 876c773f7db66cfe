"""Builds a Fieldlab that needs no Python and no network, for the system that this runs on.

    pip install '.[bundle]'
    python scripts/build_bundle.py

It leaves dist/Fieldlab (on a Mac, dist/Fieldlab.app), and an archive of that to hand out.
"""

import argparse
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
ICON_PIXELS = 512
# These carry 50 MB of symbols. Stripping everything breaks some libraries, OpenBLAS among them.
TO_STRIP = (
    "libpython*",
    "python3*/**/*.so",
    "llvmlite/**/*.so",
    "kiwisolver/*.so",
    "fontTools/**/*.so",
)


def draw_icon(path: Path) -> None:
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    picture = QImage(ICON_PIXELS, ICON_PIXELS, QImage.Format.Format_ARGB32)
    picture.fill(0)
    with QPainter(picture) as painter:
        QSvgRenderer(str(ROOT / "assets/fieldlab_assets/icon.svg")).render(painter)
    picture.save(str(path))


def require_qts_libraries() -> None:
    """PyInstaller copies them from this computer, and only warns of those that it cannot find."""
    from fieldlab_app import system

    if missing := system.missing_libraries(window=True):
        sys.exit(system.advice(missing))


def build(output: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        draw_icon(Path(scratch, "icon.png"))
        command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN"]
        command += ["--distpath", str(output), "--workpath", scratch]
        subprocess.run([*command, str(ROOT / "scripts/bundle.spec")], check=True)
    folder = output / "Fieldlab"
    if SYSTEM == "linux":
        libraries = [path for pattern in TO_STRIP for path in folder.glob(f"_internal/{pattern}")]
        subprocess.run(["strip", "--strip-unneeded", *libraries], check=True)
    if SYSTEM == "windows":
        # Typing `fieldlab` finds a .com before an .exe, so a terminal gets the one that prints.
        (folder / "console.exe").rename(folder / "fieldlab.com")
    if SYSTEM == "macos":
        shutil.rmtree(folder)
        return folder.with_suffix(".app")
    return folder


def pack(bundle: Path) -> Path:
    name = f"Fieldlab-{version('fieldlab')}-{SYSTEM}-{platform.machine().lower()}"
    stem = bundle.with_name(name)
    if SYSTEM == "macos":  # Python's zip would lose the links that the signature covers
        subprocess.run(["ditto", "-c", "-k", "--keepParent", bundle, f"{stem}.zip"], check=True)
        return Path(f"{stem}.zip")
    if SYSTEM == "windows":
        return Path(shutil.make_archive(str(stem), "zip", bundle.parent, bundle.name))
    # Python's default level takes several times as long, to save almost nothing.
    with tarfile.open(f"{stem}.tar.gz", "w:gz", compresslevel=4) as archive:
        archive.add(bundle, bundle.name)
    return Path(f"{stem}.tar.gz")


def megabytes(place: Path) -> int:
    paths = [place, *place.rglob("*")]
    return round(sum(path.lstat().st_size for path in paths if not path.is_dir()) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="default: dist")
    parser.add_argument("--no-archive", action="store_true", help="leave only the folder")
    arguments = parser.parse_args()
    require_qts_libraries()
    started = time.monotonic()
    bundle = build(arguments.output.resolve())
    print(f"{bundle}: {megabytes(bundle)} MB, built in {time.monotonic() - started:.0f} s")
    if not arguments.no_archive:
        archive = pack(bundle)
        print(f"{archive}: {megabytes(archive)} MB")


if __name__ == "__main__":
    main()
