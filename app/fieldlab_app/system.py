"""What Qt needs of the operating system. `run.py` uses this too, so: standard library only."""

import ctypes
import os
import shutil
import signal
import sys

# library → its package under apt, dnf and pacman
ALWAYS = {
    "libEGL.so.1": ("libegl1", "mesa-libEGL", "libglvnd"),
    "libGL.so.1": ("libgl1", "mesa-libGL", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
}
FOR_X11 = {
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": (
        "libxcb-render-util0",
        "xcb-util-renderutil",
        "xcb-util-renderutil",
    ),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb", "libxcb"),
}
INSTALLERS = {
    "apt-get": "apt-get update && apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed",
}
M_ARENA_MAX = -8
# Ctrl-C, a kill, a closed terminal, and Ctrl-Break on Windows.
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]
NO_DISPLAY = (
    "There is no display to open a window on. Everything also runs from the command line: "
    "see `fieldlab --help`, or `python3 run.py --help` in a checkout."
)


def uses_x11() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    )
    return sys.platform == "linux" and platform == "xcb"


def has_display() -> bool:
    if not uses_x11():
        return True
    if not os.environ.get("DISPLAY") or not _loads("libxcb.so.1"):
        return bool(os.environ.get("DISPLAY"))
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: an X server resets when its last client leaves.
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))


def missing_libraries(window: bool = True) -> list[str]:
    wanted = ALWAYS | (FOR_X11 if window and uses_x11() else {}) if sys.platform == "linux" else {}
    return [library for library in wanted if not _loads(library)]


def install_command(libraries: list[str]) -> str | None:
    for column, (program, install) in enumerate(INSTALLERS.items()):
        if shutil.which(program):
            packages = dict.fromkeys((ALWAYS | FOR_X11)[library][column] for library in libraries)
            sudo = "" if os.geteuid() == 0 else "sudo "
            return " && ".join(
                sudo + step for step in f"{install} {' '.join(packages)}".split(" && ")
            )
    return None


def advice(libraries: list[str]) -> str:
    command = install_command(libraries)
    remedy = (
        f"Install them with:\n\n    {command}\n"
        if command
        else "Install them with your package manager."
    )
    return f"The window needs system libraries that are missing: {', '.join(libraries)}. {remedy}"


def use_one_heap() -> None:
    """Make all threads share one heap.

    glibc gives threads up to eight heaps a core, and never hands back the free top of those, which
    comes to hundreds of megabytes after an hour's use.
    """
    _ask_glibc("mallopt", M_ARENA_MAX, 1)


def give_back_memory() -> None:
    _ask_glibc("malloc_trim", 0)


def _ask_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
