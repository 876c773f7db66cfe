"""onnxruntime's telemetry is off. When it is on, it leaves a device ID in the home folder."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from fieldlab.graphs.sessions import OnnxSession

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "assets/fieldlab_assets/examples/cnn.onnx"
# A broken switch must fail the test before onnxruntime starts, so that nothing is ever sent.
GUARD = """
import os, sys
def guard(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            sys.exit("onnxruntime was about to start with its telemetry on")
sys.addaudithook(guard)
"""
RUN_A_MODEL = f"import onnxruntime; onnxruntime.InferenceSession({str(MODEL)!r})"
WAYS_IN = {
    "library": "import fieldlab",
    "command": "import fieldlab_app.cli",  # the bundle starts here too
    "window": "import fieldlab_app.launch",
    # A worker of a cluster inherits nothing from us. It only unpickles a function of this module.
    "worker": "import fieldlab.experiments.sweep",
}


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_running_a_model_writes_nothing_in_a_new_home(way_in, tmp_path):
    # Nothing else is passed on: onnxruntime also keeps quiet where it sees a build server.
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    places = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "TEMP"), str(tmp_path))
    program = "\n".join([GUARD, WAYS_IN[way_in], RUN_A_MODEL])
    subprocess.run([sys.executable, "-c", program], env=kept | places, check=True)
    assert list(tmp_path.iterdir()) == []


def test_events_are_turned_off_before_a_model_opens(monkeypatch):
    """This is all that can be done for a program that imported onnxruntime first."""
    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: calls.append("open"))
    OnnxSession(MODEL.read_bytes())
    assert calls == ["off", "open"]


def test_our_scripts_import_fieldlab_before_onnxruntime():
    for folder in ("benchmarks", "scripts", ".ci"):
        for path in (ROOT / folder).glob("*.py"):
            names = []
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    names += [alias.name.split(".")[0] for alias in node.names]
                elif isinstance(node, ast.ImportFrom):
                    names.append(node.module.split(".")[0])
            if "onnxruntime" in names:
                assert "fieldlab" in names[: names.index("onnxruntime")], path.name
