import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

import fieldlab as fl
from fieldlab_app.state import saved_runs
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.history import MOST_UNDOS
from fieldlab_app.state.merge import MergeModel


@pytest.fixture
def document(tmp_path, trained):
    fl.save_run(trained, path := tmp_path / "first.fieldlab")
    made = MergeModel(DataCache(), saved_runs.read(path))
    yield made
    made.close()


def settle(document):
    for _ in range(3):
        document.poll()
        while not document.settled:
            time.sleep(0.001)
            document.poll()
    return document.run


def train(document, hidden):
    document.settings = fl.TrainSettings(hidden=hidden, iterations=2)
    document.begin()
    return settle(document)


def test_undo_and_redo_walk_the_runs_and_new_work_drops_none(document):
    first = document.run
    second = train(document, 2)
    third = train(document, 3)
    document.undo()
    document.undo()
    assert document.run is first
    document.redo()
    assert document.run is second
    fourth = train(document, 4)
    assert document.history.redos == []
    assert document.history.unsaved_runs == [fourth, second, third]


def test_undo_has_a_limit(document):
    for _ in range(MOST_UNDOS + 5):
        document.open(document.run)
    assert len(document.history.undos) == MOST_UNDOS


def test_a_file_holds_one_run(document, tmp_path):
    first = document.run
    second = train(document, 2)
    assert document.entry.path is None
    document.history.save(document.run, tmp_path / "first.fieldlab")
    assert document.history.unsaved_runs == [first]
    document.undo()
    document.history.save(document.run, tmp_path / "first.fieldlab")
    assert document.history.unsaved_runs == [second]


def test_a_run_inside_a_saved_one_is_not_lost(document, tmp_path):
    train(document, 6)
    document.move(document.layer, fl.Cut(keep=3))
    document.merge()
    settle(document)
    document.history.save(document.run, tmp_path / "merged.fieldlab")
    assert document.history.unsaved_runs == []


def merge(document, cut):
    document.move(document.layer, cut)
    document.merge()
    return settle(document)


def assert_all_is_of_the_run_on_show(document):
    network = document.run.network
    layer = document.layer
    assert document.preview is None or document.preview.source.run is document.run
    assert document.network is None or document.network.run is document.run
    assert layer.group is None or np.array_equal(layer.group.filters, network.layers[0].weight)
    assert layer.pictures is None or np.array_equal(layer.pictures.filters, network.filters(0))


@pytest.mark.parametrize("hidden", [3, 40])
def test_the_preview_is_never_of_another_network(document, hidden):
    first = settle(document)
    other = fl.finish(fl.train(document.data, fl.TrainSettings(hidden=hidden, iterations=1)))
    for change, run in ((lambda: document.open(other), other), (document.undo, first)):
        assert document.preview
        assert document.curve
        change()
        assert (document.preview, document.curve, document.inspection) == (None, [], None)
        document.poll()
        assert_all_is_of_the_run_on_show(document)
        settle(document)
        assert document.preview.source.run is run


def test_undo_returns_to_the_tau_that_was_previewed(document):
    settle(document)
    merge(document, fl.Cut(0.16))
    assert document.just_merged
    assert document.layer.count == document.layer.units < 40
    document.undo()
    settle(document)
    assert (document.layer.tau, document.just_merged) == (0.16, False)
    document.redo()
    settle(document)
    assert document.just_merged


def test_undo_returns_to_the_runs_own_file(document, tmp_path):
    document.open(saved_runs.read(first := tmp_path / "first.fieldlab"), first)
    document.history.save(train(document, 2), second := tmp_path / "second.fieldlab")
    document.undo()
    assert (document.entry.path, document.entry.is_saved) == (first, True)
    document.redo()
    assert document.entry.path == second
    document.history.save(document.run, first)
    document.undo()
    assert (document.entry.path, document.entry.is_saved) == (None, False)


def test_the_limit_drops_no_unsaved_run(document):
    runs = [train(document, 2)]
    for _ in range(MOST_UNDOS + 5):
        runs.append(replace(runs[0], stages=(replace(runs[0].stages[0]),)))
        document.open(runs[-1])
    assert document.history.unsaved_runs == runs[::-1]


def test_switching_layers_keeps_a_merge_that_was_undone(document, tmp_path, random):
    arrays = {name: random.normal(size=(8, 3, 3, 3)) for name in ("a.weight", "b.weight")}
    save_file(arrays, tmp_path / "w.safetensors")
    document.open(fl.import_weights(tmp_path / "w.safetensors"))
    settle(document)
    merged = merge(document, fl.Cut(keep=4))
    document.undo()
    for name in "bab":
        document.show_stored_layer(name)
    assert document.run.settings.layer == "b"
    assert document.history.unsaved_runs == [merged]


@pytest.mark.parametrize("seed", range(3))
def test_random_work_loses_no_run_and_shows_no_other_runs_value(
    document, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr("fieldlab_app.state.history.MOST_UNDOS", 3)
    random = np.random.default_rng(seed)
    document.merging = fl.MergeSettings(iterations=1)
    made = [settle(document)]
    files = {tmp_path / "first.fieldlab": made[0]}
    taus = {}
    for _ in range(40):
        action = random.choice(["train", "merge", "move", "save", "undo", "undo", "redo"])
        if action == "train":
            made.append(train(document, 6))
        elif action == "merge" and settle(document).network.sizes[0] > 1:
            entry = document.entry
            made.append(merge(document, fl.Cut(keep=document.layer.units - 1)))
            taus.pop(entry, None)
        elif action == "move":
            settle(document)
            taus[document.entry] = random.uniform(0, 1)
            document.move(document.layer, fl.Cut(taus[document.entry]))
        elif action == "save":
            path = document.entry.path or tmp_path / f"{random.integers(3)}.fieldlab"
            if document.entry.path in files:  # unasked, Save replaces only a relative of the run
                assert files[path].stages[0] is document.run.stages[0]
            document.history.save(document.run, path)
            # A run whose only file the user has replaced is gone by their wish.
            replaced = files.get(path)
            if replaced and all(entry.run is not replaced for entry in document.history.entries):
                made = [run for run in made if run.stages[0] is not replaced.stages[0]]
            files[path] = document.run
        elif action in ("undo", "redo"):
            getattr(document, action)()
        assert_all_is_of_the_run_on_show(document)
        document.poll()
        assert_all_is_of_the_run_on_show(document)
        if document.entry in taus:
            assert document.layer.tau == taus[document.entry]
        safe = [*files.values(), *document.history.unsaved_runs]
        for run in made:
            assert any(kept.stages[: len(run.stages)] == run.stages for kept in safe)


def test_the_cache_serves_many_threads(tmp_path, random):
    for i in range(12):
        np.save(tmp_path / f"{i}.npy", random.random((10 + i, 4)))
    cache = DataCache()
    sizes = []

    def load(start):
        for i in (start + np.arange(120)) % 12:
            data = cache.load(DataChoice(str(tmp_path / f"{i}.npy")))
            sizes.append(len(data.train) + len(data.test) - i)

    threads = [threading.Thread(target=load, args=(start,)) for start in (0, 3, 6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sizes == [10] * 360
