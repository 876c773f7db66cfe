"""Uses a bundle as a student would: with an empty home, no Python on PATH, and no downloads.

    python .ci/check_bundle.py dist/Fieldlab

The commands are tried on every system. On Linux the window is then driven with real keys, which
needs a display (xvfb-run gives one) and xdotool. Elsewhere it is only opened.
"""

import argparse
import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np
import openpyxl
import psutil
import pyarrow.parquet
import scipy.io
import tifffile
from PIL import Image, ImageChops, ImageGrab

import fieldlab

# isort: split
import onnxruntime  # after fieldlab, which turns its telemetry off

PROGRAM = {"darwin": "Contents/MacOS/fieldlab", "win32": "fieldlab.com"}.get(
    sys.platform, "fieldlab"
)
WINDOWED = "fieldlab.exe" if sys.platform == "win32" else PROGRAM
ROOT = Path(__file__).resolve().parents[1]
LEFT_OUT = ("distributed", "fieldlab.estimators", "pillow_heif", "sklearn")
NOBODY = 65534
PATIENCE_SECONDS = 300
# Only its second step keeps 37 filters, so a run of that size shows that the lesson was played.
LESSON = """
title = "A check of the bundle"

[[step]]
run = "merge"
scene = { tau = 1.0 }
text = "This network has {filters} filters."
task = "Press the comma key five times."
until = "filters_left <= 195"
solution = [["keep", 195]]
then = "{filters_left} are left."

[[step]]
scene = { keep = 37 }
text = "Now we keep few."
task = "Press M."
until = "edits >= 1 and busy == 0"
solution = [["merge", true]]
then = "{filters} filters give an error of {error}."
"""


class Student:
    """Someone with a home folder and the bundle. With a `root`, they live in that chroot."""

    def __init__(self, bundle: Path, home: Path, root: Path | None) -> None:
        self.bundle = bundle
        self.home = home
        self.root = root

    def start(self, words: list[str], program: str = PROGRAM, **options: Any) -> Any:
        home = self._as_they_see(self.home)
        environment = {"HOME": home, "PATH": home, "LANG": "C.UTF-8"}
        environment |= dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:1")
        environment |= dict.fromkeys(("USERPROFILE", "TEMP", "MPLCONFIGDIR"), home)
        # Windows does not find the user's cache by any variable.
        if sys.platform == "win32":
            environment["NUMBA_CACHE_DIR"] = home
        for name in ("DISPLAY", "QT_QPA_PLATFORM", "SYSTEMROOT"):
            if name in os.environ:
                environment[name] = os.environ[name]
        return subprocess.Popen(
            [self._as_they_see(self.bundle / program), *words],
            cwd=self.home,
            env=environment,
            preexec_fn=self._enter_root if self.root else None,
            **options,
        )

    def ask(self, line: str) -> Any:
        print(f"fieldlab {line}", flush=True)
        process = self.start([*line.split(), "--json"], stdout=subprocess.PIPE)
        answer = process.communicate(timeout=PATIENCE_SECONDS)[0]
        assert process.returncode == 0
        return json.loads(answer)

    def kernels(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self.home.rglob("*.nbc")}

    def _as_they_see(self, path: Path) -> str:
        return str("/" / path.relative_to(self.root) if self.root else path)

    def _enter_root(self) -> None:
        os.chroot(str(self.root))
        os.chdir(self._as_they_see(self.home))
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


@contextmanager
def new_student(bundle: Path, root: Path | None) -> Iterator[Student]:
    with tempfile.TemporaryDirectory(prefix="José ", dir=root and root / "home") as home:
        if root:
            os.chown(home, NOBODY, NOBODY)
        yield Student(bundle, Path(home), root)


def write_data(folder: Path) -> list[str]:
    """Forty samples, in a file for each library that reads one."""
    random = np.random.default_rng(0)
    table = random.random((40, 3))
    book = openpyxl.Workbook()
    for row in [["a", "b", "c"], *table.tolist()]:
        book.worksheets[0].append(row)
    book.save(folder / "table.xlsx")
    lines = ["größe;höhe;länge", *(";".join(map(str, row)) for row in table)]
    (folder / "table.csv").write_text("\n".join(lines), "cp1252")
    columns = dict(zip("abc", table.T, strict=True))
    pyarrow.parquet.write_table(pyarrow.table(columns), folder / "table.parquet")
    scipy.io.savemat(folder / "table.mat", {"X": table})
    with h5py.File(folder / "table.h5", "w") as file:
        file.create_dataset("X", data=table, compression="gzip")

    pixels = random.integers(0, 256, (40, 16, 16, 3), np.uint8)
    writers: list[Callable[[Path, Any], object]] = [
        lambda path, image: Image.fromarray(image).save(path.with_suffix(".jpg")),
        lambda path, image: Image.fromarray(image).save(path.with_suffix(".webp")),
        lambda path, image: imagecodecs.imwrite(path.with_suffix(".png"), image * np.uint16(257)),
    ]
    (folder / "pictures").mkdir()
    for number, image in enumerate(pixels):
        writers[number % len(writers)](folder / "pictures" / str(number), image)
    codecs = ("lzw", "zlib", "zstd", "jpeg")
    for codec in codecs:
        tifffile.imwrite(folder / f"stack-{codec}.tif", pixels[..., 0], compression=codec)
    tables = [f"table.{ending}" for ending in ("xlsx", "csv", "parquet", "mat", "h5")]
    return [*tables, "pictures", *(f"stack-{codec}.tif" for codec in codecs)]


def check_commands(student: Student) -> None:
    home = student.home
    assert b"version" in student.start(["--version"], stdout=subprocess.PIPE).communicate()[0]
    assert student.ask("train mnist --samples 2500 --hidden 50 -o a.fieldlab")["filters"] == 50
    compiled = student.kernels()
    assert student.ask("merge a.fieldlab --keep 30 -o b.fieldlab")["filters"] == 30
    assert compiled
    assert compiled.items() <= student.kernels().items(), "the kernels were compiled again"

    for ending in ("onnx", "png", "pdf", "svg", "gif", "safetensors"):
        student.ask(f"export b.fieldlab b.{ending}")
    network = onnxruntime.InferenceSession((home / "b.onnx").read_bytes())
    assert network.get_inputs()
    with Image.open(home / "b.png") as picture:
        assert np.ptp(np.asarray(picture.convert("L"))) > 100
    assert (home / "b.pdf").read_bytes().startswith(b"%PDF")
    shutil.copy(ROOT / "assets/fieldlab_assets/examples/cnn.onnx", home)
    student.ask("import cnn.onnx --data fashion --samples 400 -o c.fieldlab")
    assert student.ask("merge c.fieldlab --flops 0.7 -o small.fieldlab")["accuracy"] > 0.7
    assert not list(home.rglob(".onnxruntime")), "onnxruntime's telemetry is on"

    for name in write_data(home):
        assert student.ask(f"data {name}")["samples"] == 40
    student.ask("train table.xlsx --hidden 2 -o t.fieldlab")
    assert student.ask("apply t.fieldlab table.parquet -o codes.csv")["samples"] == 40
    classifier = student.ask("classify mfeat --samples 500 --layers 30,10 -o d.fieldlab")
    assert classifier["accuracy_after"] > 0.5
    grown = student.ask(
        "grow mfeat --per-class 20,5 --epochs 3 --first-layer 50 --starts 10,5 --step 5 --code 3 "
        "--finetune-epochs 1 -o g.fieldlab"
    )
    assert grown["layers"][0] == 50
    assert student.ask("lessons")["lessons"]


def check_heic_is_left_out(student: Student) -> None:
    for pattern in ("*libheif*", "*x265*"):
        assert not list(student.bundle.rglob(pattern)), f"the bundle holds {pattern}"
    shutil.copy(Path(__file__).with_name("gradient.heic"), student.home)
    process = student.start(["data", "gradient.heic"], stderr=subprocess.PIPE)
    assert b"Convert your HEIC pictures" in process.communicate(timeout=PATIENCE_SECONDS)[1]


def check_imports(student: Student) -> None:
    """Many are inside functions, where a missing one would go unnoticed until it was needed."""
    names = set[str]()
    for path in [*ROOT.glob("engine/**/*.py"), *ROOT.glob("app/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.add(node.module)
    wanted = sorted(name for name in names if not name.startswith(LEFT_OUT))
    print(f"Importing {len(wanted)} modules", flush=True)
    assert student.start(["--import", *wanted]).wait(PATIENCE_SECONDS) == 0


def wait_until(what: str, holds: Callable[[], Any]) -> Any:
    print(f"Waiting until {what}", flush=True)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := holds()):
        assert time.monotonic() < deadline, f"It never happened that {what}."
        time.sleep(0.5)
    return result


def xdotool(*words: str) -> str:
    return subprocess.run(["xdotool", *words], capture_output=True, text=True).stdout


def press(*keys: str) -> None:
    xdotool("key", "--delay", "300", *keys)
    time.sleep(3)


@contextmanager
def window(student: Student, screenshot: Path, *words: str) -> Iterator[None]:
    """Open, with its kernels ready. It must last, log no exception, and end when it is told to."""
    log = student.home / "window.log"
    with log.open("wb") as errors:
        process = student.start(list(words), WINDOWED, stderr=errors)

    def kernels_are_ready() -> bool:
        assert process.poll() is None, "the window has closed"
        return bool(student.kernels()) and not psutil.Process(process.pid).children()

    try:
        wait_until("the kernels are compiled", kernels_are_ready)
        time.sleep(10)
        if sys.platform == "linux":
            search = partial(xdotool, "search", "--onlyvisible", "--name", "Fieldlab")
            xdotool("windowfocus", "--sync", wait_until("the window shows", search).split()[0])
        yield
        assert process.poll() is None, "the window has closed"
    finally:
        if sys.platform == "linux":
            ImageGrab.grab().save(screenshot)
        process.terminate()
        status = process.wait(PATIENCE_SECONDS)
        print(logged := log.read_text("utf-8", "replace"), end="")
    assert "Traceback" not in logged
    assert status == 0 or sys.platform == "win32"  # where terminate() gives no time to answer


def autosaved(student: Student, filters: int) -> bool:
    """Whether the window has unsaved work of this size."""
    for path in student.home.glob(".local/share/fieldlab/recovery/*.fieldlab"):
        try:
            if fieldlab.open_run(path).network.sizes[0] == filters:
                return True
        except fieldlab.FieldlabError:  # a newer one has just taken its place
            continue
    return False


def changed_pixels(before: Image.Image) -> int:
    difference = ImageChops.difference(before, ImageGrab.grab()).convert("L")
    return int(np.count_nonzero(difference))


def check_window(student: Student, screenshots: Path) -> None:
    (student.home / "check.lesson").write_text(LESSON, "utf-8")
    with window(student, screenshots / "lesson.png", "check.lesson"):
        if sys.platform != "linux":
            return
        before = ImageGrab.grab()
        press(*["comma"] * 5)
        assert changed_pixels(before) > 10_000
        press("Next")
        press("m")
        wait_until("the lesson's merge is done", partial(autosaved, student, 37))
        time.sleep(3)

    shutil.rmtree(student.home / ".local/share/fieldlab")
    student.ask("train mfeat --hidden 23 --iterations 5 -o short.fieldlab")
    with window(student, screenshots / "training.png", "short.fieldlab"):
        press("space")
        wait_until("the training is done", partial(autosaved, student, 23))

    shutil.rmtree(student.home / ".local/share/fieldlab")
    with window(student, screenshots / "first-lesson.png"):
        before = ImageGrab.grab()
        press("Escape", "alt+l", "1")
        wait_until("lesson 1 shows", lambda: changed_pixels(before) > 100_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--only", choices=["commands", "window"])
    parser.add_argument("--root", type=Path, help="run it in this chroot, which holds the bundle")
    parser.add_argument("--screenshots", type=Path, default=Path("dist/screenshots"))
    arguments = parser.parse_args()
    bundle = arguments.bundle.resolve()
    if arguments.only != "window":
        with new_student(bundle, arguments.root) as student:
            check_commands(student)
            check_heic_is_left_out(student)
    if arguments.only != "commands":
        arguments.screenshots.mkdir(parents=True, exist_ok=True)
        with new_student(bundle, arguments.root) as student:
            check_window(student, arguments.screenshots)
            check_imports(student)
    print("The bundle works.")


if __name__ == "__main__":
    main()
