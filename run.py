#!/usr/bin/env python3
"""Runs Fieldlab from a checkout, in an environment that it makes in .venv.

python3 run.py            the window
python3 run.py test       the tests (more words go to pytest)
python3 run.py COMMAND    any `fieldlab` command; --help lists them
"""

import hashlib
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Fieldlab needs Python 3.11 or newer.")

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
sys.path.insert(0, str(ROOT / "app"))

from fieldlab_app import system  # noqa: E402


def install(extra: str) -> None:
    """Once for each state of pyproject.toml; after that no network is needed."""
    state = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed{extra}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == state:
        return
    print(f"Setting up {ENVIRONMENT}. This takes a minute or two, once.", file=sys.stderr)
    make_paths_relative()  # or an earlier install may stop this Python from starting
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    except (OSError, subprocess.CalledProcessError, SystemExit):
        sys.exit(
            f"Cannot make {ENVIRONMENT}. On Debian or Ubuntu: sudo apt-get install python3-venv"
        )
    # An older Mac needs an older wheel, rather than the newest source and a compiler.
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--prefer-binary"]
    try:
        done = subprocess.run([*pip, "--editable", f".{extra}"], cwd=ROOT, stdout=sys.stderr)
    finally:
        make_paths_relative()
    if done.returncode:
        sys.exit("The libraries could not be installed. The first run needs a network.")
    for path in (stamp, ENVIRONMENT / "installed"):
        path.write_text(state)


def make_paths_relative() -> None:
    """An editable install lists our folders in UTF-8, but Python reads that list in the system's
    code page. On Windows it then misses a folder such as José, or does not start at all."""
    for pattern in ("Lib/site-packages", "lib/python*/site-packages"):
        for listing in ENVIRONMENT.glob(f"{pattern}/*fieldlab*.pth"):
            folders = [listing.parent / line for line in listing.read_text("utf-8").splitlines()]
            lines = [os.path.relpath(folder, listing.parent) for folder in folders]
            listing.write_text("\n".join(lines), "utf-8")


def wait_for(command: list[str]) -> int:
    """On Windows Ctrl-C reaches every program in the console. Fieldlab saves before it ends, and
    we must not end it sooner."""
    for number in system.STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # not SIG_IGN, which a child may inherit
    return subprocess.run(command).returncode


def has_libraries(window: bool) -> bool:
    """Offers to install what Qt is missing, or says how."""
    if not (missing := system.missing_libraries(window)):
        return True
    print(system.advice(missing), file=sys.stderr)
    command = system.install_command(missing)
    if command and agrees("Run that now?"):
        return subprocess.run(command, shell=True).returncode == 0
    return False


def agrees(question: str) -> bool:
    try:
        return sys.stdin.isatty() and input(f"{question} [y/N] ").lower().startswith("y")
    except (EOFError, KeyboardInterrupt):
        print()
        return False


def main(words: list[str]) -> int:
    testing = words[:1] == ["test"]
    if not words and not system.has_display():
        sys.exit(system.NO_DISPLAY)
    if not words and not has_libraries(window=True):
        return 1
    if testing and not has_libraries(window=False):
        print("Without them, the window's tests are left out.", file=sys.stderr)
        words = [*words, "-p", "no:pytest-qt", "--ignore", "tests/window"]
    install("[test]" if testing else "")
    command = [
        str(PYTHON),
        "-m",
        *(["pytest", "-n", "2", *words[1:]] if testing else ["fieldlab_app", *words]),
    ]
    if testing:
        os.chdir(ROOT)
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that Ctrl-C reaches Fieldlab alone
    return wait_for(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
