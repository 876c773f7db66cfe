"""What docs/architecture.md promises."""

import ast
import graphlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
APP = "fieldlab_app."
VIEWS = (APP + "workspaces", APP + "lessons", APP + "window")
MUST_NOT_IMPORT = {
    "engine/fieldlab": ("fieldlab_app", "PySide6"),
    "app/fieldlab_app/state": (*VIEWS, APP + "widgets", APP + "cli", "PySide6"),
    "app/fieldlab_app/widgets": (*VIEWS, APP + "cli"),
    "app/fieldlab_app/dialogs": (*VIEWS, APP + "cli"),
    "app/fieldlab_app/workspaces": (*VIEWS[1:], APP + "cli"),
    "app/fieldlab_app/lessons": (APP + "workspaces", APP + "window", APP + "cli"),
    "app/fieldlab_app/cli": (APP + "state", APP + "widgets", "PySide6"),
}


# Each part of the engine imports only from those before it.
ENGINE_ORDER = [
    "core",
    "compute",
    "nn",
    "clustering",
    "data",
    "runs",
    "feeding",
    "autoencoders",
    "merging",
    "classifiers",
    "growth",
    "graphs",
    "mergeable",
    "figures",
    "importing",
    "exporting",
    "applying",
    "methods",
    "experiments",
    "estimators",
]


def imports_of(place):
    paths = [place] if place.is_file() else place.rglob("*.py")
    return {
        (f"{node.module}." if isinstance(node, ast.ImportFrom) else "") + alias.name
        for path in paths
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


@pytest.mark.parametrize(
    "place",
    [p for p in sorted(ROOT.glob("engine/fieldlab/[a-z]*")) if p.suffix != ".typed"],
    ids=lambda p: p.name,
)
def test_the_engines_parts_import_only_from_those_before_them(place):
    allowed = ENGINE_ORDER[: ENGINE_ORDER.index(place.stem) + 1]
    ours = {
        f"{name}.".split(".")[1] for name in imports_of(place) if name.split(".")[0] == "fieldlab"
    }
    assert ours <= set(allowed)


def test_no_modules_of_the_engine_import_each_other_in_a_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    engine = ROOT / "engine"
    modules = {
        ".".join(path.relative_to(engine).with_suffix("").parts).removesuffix(".__init__"): path
        for path in engine.glob("fieldlab/**/*.py")
    }
    # `from a import b` names either the module a.b, or something in the module a.
    imported = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of(path)}
        for module, path in modules.items()
    }
    assert "fieldlab.runs.reload" in imported["fieldlab.graphs.method"]
    graphlib.TopologicalSorter(imported).prepare()  # a CycleError names the modules


def test_the_window_does_not_know_its_menus_and_the_player_has_no_qt():
    app = ROOT / "app/fieldlab_app"
    assert not [name for name in imports_of(app / "window.py") if "menus" in name]
    assert not [name for name in imports_of(app / "lessons/player.py") if "PySide6" in name]


def test_the_table_of_equations_names_real_functions():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+\.py)`: `(\w+)", page)
    assert len(named) > 12
    for file, name in named:
        assert re.search(
            rf"(def|class) {name}\b", (ROOT / "engine/fieldlab" / file).read_text("utf-8")
        )


@pytest.mark.parametrize("folder", MUST_NOT_IMPORT)
def test_imports_run_one_way(folder):
    imported = imports_of(ROOT / folder)
    assert imported
    assert [name for name in imported if name.startswith(MUST_NOT_IMPORT[folder])] == []


USE_THE_ADDITIONS = """
import pathlib, driver, fieldlab as fl
from PySide6.QtWidgets import QApplication
from fieldlab_app.cli import cli
for line in ("train mfeat --model lasso --lasso 0.02 --hidden 9 -o a.fieldlab",
             "merge a.fieldlab --measure signless --keep 5 -o b.fieldlab"):
    cli(line.split(), standalone_mode=False)
qt = QApplication([])
app = driver.Driver(pathlib.Path())
try:
    assert not app["lasso"].isVisible()
    app.choose("data", "mfeat"), app.choose("model", "lasso"), app.type("hidden", 9)
    app.click("advanced"), app.type("lasso", 0.02), app.choose("merging_measure", "signless")
    assert app["lasso"].isVisible()
    app.click("train"), app.settle()
    assert (app.model.run.network.vector() == fl.open_run("a.fieldlab").network.vector()).all()
    assert app.model.layer.group.similarity.min() >= 0
finally:
    app.close()
"""


def test_a_new_penalty_and_a_new_measure_each_take_one_file(tmp_path):
    """The page's own lines, added to a copy of the two files that it names."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    penalty, row, field, measure = (part.split("```")[0] for part in page.split("```python\n")[1:])
    additions = {
        "autoencoders/settings.py": {
            "@dataclass(frozen=True)\nclass Model:": "import numpy as np\n" + penalty,
            '    "dropout": Model(': row,
            "    history: int =": "    " + field,
        },
        "clustering/similarity.py": {'    "cosine": Measure(': measure},
    }
    copy = shutil.copytree(ROOT / "engine/fieldlab", tmp_path / "fieldlab")
    for name, insertions in additions.items():
        text = (copy / name).read_text("utf-8")
        for before, lines in insertions.items():
            text = text.replace(before, lines + before)
        (copy / name).write_text(text, "utf-8")
    code = USE_THE_ADDITIONS  # run beside the copy, which Python then finds first
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTHONUTF8": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
