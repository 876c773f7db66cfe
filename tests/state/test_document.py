import threading
import time

import numpy as np
import pytest

import fieldlab as fl
from fieldlab_app.state import saved_runs
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.document import MOST_UNDOS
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
    assert document.redos == []
    assert document.unsaved_runs == [fourth, second, third]


def test_undo_has_a_limit(document):
    for _ in range(MOST_UNDOS + 5):
        document.open(document.run, undoable=True)
    assert len(document.undos) == MOST_UNDOS


def test_a_file_holds_one_run(document, tmp_path):
    first = document.run
    second = train(document, 2)
    assert document.path is None
    document.save(tmp_path / "first.fieldlab")
    assert document.unsaved_runs == [first]
    document.undo()
    document.save(tmp_path / "first.fieldlab")
    assert document.unsaved_runs == [second]


def test_a_run_inside_a_saved_one_is_not_lost(document, tmp_path):
    train(document, 6)
    document.move(document.layer, fl.Cut(keep=3))
    document.merge()
    settle(document)
    document.save(tmp_path / "merged.fieldlab")
    assert document.unsaved_runs == []


def test_the_preview_is_never_of_another_network(document):
    settle(document)
    assert document.preview.analysis.group.units == 40
    document.open(fl.finish(fl.train(document.data, fl.TrainSettings(hidden=3, iterations=1))))
    document.poll()
    assert document.preview is None or document.preview.analysis.group.units == 3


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
