import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fieldlab as fl
from fieldlab_app.cli.quoting import VERBATIM, for_posix, for_windows
from fieldlab_app.cli.replay import commands_for

AWKWARD = [
    r"C:\R&D\a.csv",
    r"C:\Users\José Ñ\my data (2)\a^b.csv",
    "200,20",
    "-0.5",
    "@list;#1{2}'s",
    "a|b<c>d",
    r"\\server\c$\$HOME\a`n",
    "100% of %PATH%",
    'five " & echo broken & "',
    "“curly”",
    "C:\\my data\\",
    "",
]
on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows' shells")


def test_windows_gets_one_command_a_line_and_no_needless_quotes():
    commands = [
        ["fieldlab", "train", r"C:\R&D\a.csv", "-o", "run.fieldlab"],
        ["fieldlab", "merge", "run.fieldlab", "--tau", "0.7,0.5"],
        ["fieldlab", "data", r"C:\$x\%OS%"],
    ]
    assert for_windows(commands).split("\n") == [
        r'fieldlab train "C:\R&D\a.csv" -o run.fieldlab',
        'fieldlab merge run.fieldlab --tau "0.7,0.5"',
        r'fieldlab --% data "C:\$x\\"%"OS"%""',
    ]


@given(st.text('a &|<>^"%\\\r\n();$`'))
def test_no_word_can_start_another_command(word):
    (line,) = for_windows([["fieldlab", word]]).splitlines()
    outside_quotes = "".join(line.split('"')[::2])
    assert not set(outside_quotes) & set("&|<>^();$`")


def test_a_posix_shell_reads_the_words_back():
    assert shlex.split(for_posix([AWKWARD, ["b"]])) == [*AWKWARD, "&&", "b"]


@pytest.fixture
def echo(tmp_path, monkeypatch):
    """Commands that each note the word that they were given, and a way to read the notes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "note.py").write_text(
        "import json, sys\nwith open('notes', 'a') as f: print(json.dumps(sys.argv[1:]), file=f)"
    )

    def notes():
        lines = (tmp_path / "notes").read_text().splitlines()
        return [[word for word in json.loads(line) if word != VERBATIM] for line in lines]

    return for_windows([["python", "note.py", word, "end"] for word in AWKWARD]), notes


def as_python_sees(script):
    """`fieldlab` ignores the marker anywhere, but Python would take it for an option."""
    return script.replace(f"{VERBATIM} note.py", f"note.py {VERBATIM}")


@on_windows
def test_cmd_reads_the_words_back(echo):
    script, notes = echo
    for line in as_python_sees(script).split("\n"):
        subprocess.run(line, shell=True, check=True)
    assert notes() == [[word, "end"] for word in AWKWARD]


@on_windows
@pytest.mark.parametrize("shell", ["powershell", "pwsh"])
def test_powershell_reads_the_words_back(echo, shell, tmp_path):
    question = [shell, "-NoProfile", "-Command", "6 * 7"]
    if not shutil.which(shell) or b"42" not in subprocess.check_output(question):
        pytest.skip(f"there is no working {shell}")
    script, notes = echo
    (tmp_path / "a.ps1").write_text(as_python_sees(script), "utf-8-sig")
    subprocess.run(
        [shell, "-NoProfile", "-ExecutionPolicy", "Bypass", "-File", "a.ps1"], check=True
    )
    assert notes() == [[word, "end"] for word in AWKWARD]


def test_fieldlab_ignores_the_marker_and_expands_nothing(tmp_path):
    name = "$PATH %PATH% [1].csv"
    (tmp_path / name).write_text("a,b\n" + "".join(f"{n},{n * n}.5\n" for n in range(30)))
    command = [sys.executable, "-m", "fieldlab_app", VERBATIM, "data", name, "--json"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["samples"] == 30


def test_copied_commands_repeat_a_run_in_this_systems_shell(tmp_path, monkeypatch, random):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    path = tmp_path / "José's R&D $HOME %PATH%.npy"
    np.save(path, random.random((40, 6)))
    data = fl.load_data(path)
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=5, iterations=3)))
    run = fl.finish(fl.merge(run, data, fl.Cut(keep=3)))
    for line in commands_for(run).split("\n"):
        subprocess.run(line, shell=True, cwd=tmp_path, check=True)
    repeated = fl.open_run(tmp_path / "run.fieldlab")
    assert np.array_equal(repeated.network.vector(), run.network.vector())
