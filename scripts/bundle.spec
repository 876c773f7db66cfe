"""What goes into the bundle. PyInstaller reads this; run build_bundle.py rather than this."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.depend.bindepend import get_imports
from PyInstaller.utils.hooks import collect_submodules, copy_metadata

import fieldlab  # PyInstaller imports onnxruntime as it builds, and this keeps its telemetry off

ROOT = Path(CONF["specpath"]).parent
SOURCES = [ROOT / "engine", ROOT / "app", ROOT / "assets"]
ICON = str(Path(CONF["workpath"]).parent / "icon.png")

# Only programs use the estimators, and a cluster's workers need a real Python anyway.
# The reader of HEIC holds GPL code.
LEFT_OUT = """
    fieldlab.estimators sklearn dask distributed pandas pillow_heif _pillow_heif
    IPython hypothesis mypy openpyxl pytest readline setuptools sympy tkinter
    onnx.backend onnx.reference onnxruntime.quantization onnxruntime.tools onnxruntime.transformers
    pyarrow.flight pyarrow._flight pyarrow.substrait pyarrow._substrait pyarrow.tests
    pyqtgraph.examples pyqtgraph.opengl PySide6.QtNetwork
""".split()
# The codecs that PNG and TIFF files use.
CODECS = """
    shared shared_cython imcd png zlib deflate lzma zstd jpeg8 ljpeg jpeg2k jpegxl webp lerc
    ccitt tiff
""".split()
UNUSED_FILES = re.compile(
    r"""
    # The window is in English, draws without OpenGL, and reads pictures with Pillow.
    PySide6/(Qt/)?translations/
    | opengl32sw
    | plugins/(egldeviceintegrations|generic|networkinformation|tls|xcbglintegrations)/
    | plugins/wayland-graphics-integration
    | plugins/imageformats/(?!(lib)?qsvg)
    | plugins/platforms/(lib)?q(direct2d|eglfs|linuxfb|minimal|vkkhrdisplay|vnc)
    | plugins/platformthemes/libqgtk3
    | plugins/platforminputcontexts/(lib)?qtvirtualkeyboard
    # For building against these libraries, and for their own tests.
    | ^pyarrow/(include|includes|src|tests)/
    | ^pyarrow/.*(\.(pxd|pxi|pyx|h|lib)$|flight)
    | ^onnxruntime/capi/(lib)?onnxruntime\.
    | ^matplotlib/mpl-data/(sample_data|images)/
    | ^pyqtgraph/examples/
    """,
    re.VERBOSE,
)
# Linux's libraries that are never loaded by name.
ONLY_LINKED = re.compile(r"(imagecodecs\.libs/|PySide6/Qt/lib/)?lib(?!python)[^/]*\.so[.\d]*")


def our_modules():
    """By name, because many are imported only when they are first used."""
    for folder in SOURCES:
        for path in folder.rglob("*.py"):
            name = ".".join(path.relative_to(folder).with_suffix("").parts)
            if name not in LEFT_OUT and path.stem != "__main__":
                yield name.removesuffix(".__init__"), path


def our_data():
    """The assets, and the stub from which lazy_loader reads the engine's names."""
    for folder in SOURCES:
        for path in folder.rglob("*"):
            if path.is_file() and path.suffix not in (".py", ".pyc"):
                yield str(path), str(path.parent.relative_to(folder))


def unused_codecs():
    names = collect_submodules("imagecodecs")
    compiled = [name for name in names if re.fullmatch(r"imagecodecs\._[a-z]\w*", name)]
    return [name for name in compiled if name.removeprefix("imagecodecs._") not in CODECS]


def is_unused(name):
    return bool(UNUSED_FILES.search(Path(name).as_posix()))


def needed(binaries):
    """Drops the unused ones, and the libraries that only they link to, but none that is linked."""
    kept = []
    spare = {}
    for entry in binaries:
        if is_unused(entry[0]) or ONLY_LINKED.fullmatch(entry[0]):
            spare[Path(entry[0]).name.lower()] = entry
        else:
            kept.append(entry)
    for _, source, _ in kept:  # which grows as we go
        for name, _ in get_imports(source):
            if library := spare.pop(Path(name).name.lower(), None):
                kept.append(library)
    return kept


def without_dead_links(entries):
    """PyInstaller links to each library from the top folder."""
    names = {name for name, _, _ in entries}
    return [
        (name, source, kind)
        for name, source, kind in entries
        if kind != "SYMLINK" or "/" in name or source in names
    ]


modules = dict(our_modules())
analysis = Analysis(
    [str(ROOT / "scripts/bundle_entry.py")],
    pathex=[str(folder) for folder in SOURCES],
    hiddenimports=[*modules, *collect_submodules("imagecodecs")],
    datas=[*our_data(), *copy_metadata("fieldlab", recursive=True)],  # with the licences
    excludes=[*LEFT_OUT, *unused_codecs()],
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
    # Numba caches a kernel only if it can find the source.
    module_collection_mode={
        name: "pyz+py" for name, path in modules.items() if "@kernel" in path.read_text("utf-8")
    },
)
datas = [entry for entry in analysis.datas if not is_unused(entry[0])]
files = without_dead_links(needed(analysis.binaries) + datas)
code = PYZ(analysis.pure)


def program(name, console):
    icon = None if sys.platform == "linux" else ICON
    return EXE(code, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon)


programs = [program("fieldlab", console=sys.platform == "linux")]
if sys.platform == "win32":  # where a program has either a console or none
    programs.append(program("console", console=True))
folder = COLLECT(*programs, files, name="Fieldlab")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Fieldlab.app",
        icon=ICON,
        bundle_identifier="org.fieldlab.fieldlab",
        version=version("fieldlab"),
        info_plist={"NSHighResolutionCapable": True},
    )
