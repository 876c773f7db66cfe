import importlib.util
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import fieldlab as fl

ROOT = Path(__file__).parents[2]
# Runs a command as run.py does on Windows.
WAITER = f"""
import runpy, sys
sys.exit(runpy.run_path({str(ROOT / "run.py")!a})["wait_for"](sys.argv[1:]))
"""
# Starts a command, and presses Ctrl-C for it and its children once it trains.
TERMINAL = """
import ctypes, os, signal, subprocess, sys
if os.name == "nt":
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # we may have been told to ignore it
signal.signal(signal.SIGINT, lambda *_: None)
process = subprocess.Popen(sys.argv[1:], stdout=sys.stdout, stderr=subprocess.PIPE)
assert process.stderr.readline().startswith(b"Training")
if os.name == "nt":
    os.kill(0, signal.CTRL_C_EVENT)
else:
    os.killpg(0, signal.SIGINT)
process.communicate()
sys.exit(process.returncode)
"""


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    spec = importlib.util.spec_from_file_location("run", ROOT / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("name", ["José", "Álvaro 李"])
def test_a_checkout_is_found_under_any_name(script, tmp_path, name):
    checkout = tmp_path / name
    script.ENVIRONMENT = checkout / ".venv"
    venv.create(script.ENVIRONMENT, symlinks=os.name != "nt")
    (checkout / "engine").mkdir()
    (checkout / "engine/ours.py").touch()
    (packages,) = script.ENVIRONMENT.glob("[Ll]ib/**/site-packages")
    listing = packages / "_editable_impl_fieldlab.pth"
    listing.write_text(str(checkout / "engine"), "utf-8")
    for _ in range(2):
        script.make_paths_relative()
        assert listing.read_bytes().isascii()
        python = script.ENVIRONMENT / script.PYTHON.relative_to(ROOT / ".venv")
        subprocess.run([python, "-c", "import ours"], check=True)


def test_ctrl_c_leaves_fieldlab_the_time_to_save(tmp_path):
    line = "-m fieldlab_app train fashion --iterations 5000 --optimizer paper -o a.fieldlab --json"
    python = sys.executable
    result = subprocess.run(
        [python, "-c", TERMINAL, python, "-c", WAITER, python, *line.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # a console of its own
        timeout=300,
    )
    assert result.returncode == 130
    figures = json.loads(result.stdout)
    saved = fl.open_run(tmp_path / "a.fieldlab")
    assert saved.stages[0].scores.test_error == figures["test_error"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminal, and needs no offer")
@pytest.mark.parametrize(("typed", "installs"), [("y\n", True), ("\n", False), ("\x04", False)])
def test_the_offer_to_install_libraries(script, tmp_path, monkeypatch, typed, installs):
    installed = tmp_path / "installed"
    monkeypatch.setattr(script.system, "missing_libraries", lambda window: ["libEGL.so.1"])
    monkeypatch.setattr(script.system, "install_command", lambda _: f"touch '{installed}'")
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        keys.write(typed.encode())
        assert script.has_libraries(window=True) == installs
    assert installed.exists() == installs
