import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = {}, {}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    for block, names in zip(blocks, (first, second), strict=True):
        exec(block, names)
    assert first["codes"].shape == (1700, len(first["filters"]))
    assert second["run"].network.sizes == [30]


def test_the_lesson_example_is_sound(tmp_path):
    from fieldlab_app.lessons.lesson import read_lesson

    (block,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/lessons.md").read_text("utf-8"), re.S)
    (tmp_path / "a.lesson").write_text(block, "utf-8")
    assert read_lesson(tmp_path / "a.lesson").title == "Half the filters"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    from fieldlab_app.cli import cli

    text = page.read_text("utf-8")
    flags = {flag for command in cli.commands.values() for p in command.params for flag in p.opts}
    assert set(re.findall(r"(?<![-\w])--[a-z][-a-z\d]*", text)) <= flags | {"--help"}
    assert [
        link for link in re.findall(r"]\(([\w./-]+)[#)]", text) if not (page.parent / link).exists()
    ] == []
