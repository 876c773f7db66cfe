import errno
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.core.files import written_whole
from fieldlab.data.catalog import MissingData
from fieldlab.nn import metrics
from fieldlab.runs.file import FORMAT_VERSION
from fieldlab_app.state.session import example

SAVED = Path(__file__).parent / "saved"


def contents(run):
    return msgspec.to_builtins(run, enc_hook=lambda value: value.tolist())


@pytest.mark.parametrize("kind", ["trained", "grown", "classifier"])
def test_a_run_opens_whole(tmp_path, request, kind):
    run = request.getfixturevalue(kind)
    fl.save_run(run, tmp_path / "a.fieldlab")
    expected = contents(run)
    if run.growth:
        expected["growth"] = contents(run.growth.without_spares())
    assert contents(fl.open_run(tmp_path / "a.fieldlab")) == expected


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("method", ["train", "grow", "classify", "import"])
def test_every_released_version_opens_and_finds_its_data(version, method):
    """These files are never made again: they are what users have."""
    run, data = fl.with_data(fl.open_run(SAVED / f"{version}-{method}.fieldlab"))
    assert metrics.error(run.network, data.test) == pytest.approx(
        run.stages[-1].scores.test_error, rel=1e-4
    )
    assert fl.finish(fl.merge(run, data, fl.Cut(keep=2))).network.sizes[0] == 2


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_released_run_of_an_onnx_model_opens_and_gives_its_answers(version):
    run, data = fl.with_data(fl.open_run(SAVED / f"{version}-graph.fieldlab"))
    answers = fl.apply(run, data.source.preparation.restored(as_floats(data.test.rows)))
    assert np.mean(answers.probabilities.argmax(axis=1) == run.graphs[-1].answers) > 0.99


@pytest.mark.parametrize("path", sorted(SAVED.glob("own/1-*.fieldlab")), ids=lambda p: p.stem)
def test_a_run_of_format_1_recovers_how_its_own_data_was_read(tmp_path, path):
    """Each lies beside its data, and was saved in another folder. Between them, they use every
    reading option that there was."""
    run, data = fl.with_data(fl.open_run(path))
    saved_error = run.stages[-1].scores.test_error
    assert metrics.error(run.network, data.test) == pytest.approx(saved_error, rel=1e-4)
    fl.save_run(run, tmp_path / "again.fieldlab")
    again = fl.open_run(tmp_path / "again.fieldlab")
    assert np.array_equal(fl.with_data(again)[1].test.rows, data.test.rows)
    answers = fl.apply(again, SAVED / "own" / run.data.name).codes
    for code in run.network.encode(data.test.rows[:20]):
        assert np.abs(answers - code).max(axis=1).min() < 1e-6


def test_what_a_killed_save_left_is_cleared_by_the_next(tmp_path, trained):
    killed = (
        "import os, pathlib; from fieldlab.core.files import written_whole\n"
        "with written_whole(pathlib.Path('a')): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    with written_whole(tmp_path / "under way"):
        fl.save_run(trained, tmp_path / "a.fieldlab")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.fieldlab", "under way"]


@pytest.mark.parametrize("name", ["merge", "small", "grow", "classify"])
def test_the_examples_scores_are_their_networks(name):
    run, data = fl.with_data(example(name))
    assert metrics.error(run.network, data.test) == pytest.approx(
        run.stages[-1].scores.test_error, rel=1e-2
    )


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(document := json.loads(members["fieldlab.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"fieldlab.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.update(version=99), "newer Fieldlab"),
        (lambda d: d["run"].update(stages=[]), "damaged"),
        (lambda d: d["run"]["data"].update(shape=[3, 3]), "damaged"),
        (
            lambda d: d["run"]["stages"][0]["network"]["layers"][0].update(bias="arrays/0"),
            "damaged",
        ),
        (lambda d: d["run"]["settings"].update(hidden=-1), "damaged"),
    ],
)
def test_a_file_that_cannot_be_right_says_so(tmp_path, trained, change, words):
    fl.save_run(trained, path := tmp_path / "a.fieldlab")
    rewritten(path, change)
    with pytest.raises(fl.FieldlabError, match=words):
        fl.open_run(path)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.9999), st.integers(0, 255))
def test_damage_is_noticed_or_harmless(tmp_path, where, flip):
    content = bytearray((SAVED / "1-train.fieldlab").read_bytes())
    at = int(where * len(content))
    content[at:] = bytes([content[at] ^ flip]) + content[at + 1 :] if flip else b""
    (tmp_path / "a.fieldlab").write_bytes(content)
    try:
        run = fl.open_run(tmp_path / "a.fieldlab")
    except fl.FieldlabError as error:
        assert "a.fieldlab" in str(error)
    else:
        assert contents(run) == contents(fl.open_run(SAVED / "1-train.fieldlab"))


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_failed_save_leaves_the_old_file_whole(
    tmp_path, trained, classifier, monkeypatch, failure
):
    fl.save_run(trained, path := tmp_path / "a.fieldlab")
    before = path.read_bytes()

    def fail(_):
        assert path.read_bytes() == before  # as a kill would find it
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((fl.FieldlabError, KeyboardInterrupt), match=r"No space|^$"):
        fl.save_run(classifier, path)
    assert (path.read_bytes(), [p.name for p in tmp_path.iterdir()]) == (before, ["a.fieldlab"])


def test_moved_data_can_be_found_and_changed_data_is_noticed(tmp_path, random):
    np.save(tmp_path / "a.npy", images := random.random((20, 9)))
    run = fl.finish(fl.train(fl.load_data(tmp_path / "a.npy"), fl.TrainSettings(hidden=2)))
    (tmp_path / "a.npy").rename(tmp_path / "b.npy")
    with pytest.raises(MissingData, match="no file"):
        fl.with_data(run)
    assert fl.with_data(run, tmp_path / "b.npy")[0].data.location == str(
        (tmp_path / "b.npy").resolve()
    )
    images[3, 3] = 0
    np.save(tmp_path / "a.npy", images)
    with pytest.raises(MissingData, match="has changed"):
        fl.with_data(run)
