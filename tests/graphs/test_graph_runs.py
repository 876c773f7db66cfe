"""An ONNX model as a run: imported with its data, merged, saved, applied and exported."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.graphs.importing import feed_of, graph_of
from fieldlab.runs.summary import run_summary

CNN = files("fieldlab_assets") / "examples" / "cnn.onnx"


@pytest.fixture(scope="module")
def opened():
    return fl.with_data(fl.import_weights(CNN, "fashion", options=fl.ReadOptions(samples=400)))


def scores(path, samples):
    session = onnxruntime.InferenceSession(path)
    x = as_floats(samples.rows).reshape(-1, 1, 28, 28)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def test_the_accuracy_on_import_is_onnxruntimes_on_the_test_samples(opened):
    run, data = opened
    right = scores(str(CNN), data.test).argmax(axis=1) == data.test.labels
    assert run.graphs[0].accuracy == right.mean() > 0.8


def test_a_merged_run_is_saved_applied_and_exported_as_one_function(tmp_path, opened):
    run, data = opened
    merged = fl.finish(fl.merge_to(run, data, flops=0.5))
    summary = run_summary(merged)
    assert 0.4 < summary["flops"] <= 0.5
    fl.save_run(merged, tmp_path / "m.fieldlab")
    back = fl.open_run(tmp_path / "m.fieldlab")
    assert run_summary(back) == summary
    fl.export(back, tmp_path / "m.onnx")
    theirs = scores(tmp_path / "m.onnx", data.test).argmax(axis=1)
    assert np.mean(theirs == data.test.labels) == summary["accuracy"]
    assert np.mean(theirs == run.graphs[0].answers) == summary["agreement"]
    ours = fl.apply(back, as_floats(data.test.rows).reshape(-1, 28, 28) * 255)
    assert np.mean(ours.probabilities.argmax(axis=1) == theirs) > 0.99


def test_the_default_rule_beats_the_centroids(opened):
    run, data = opened
    agreement = {
        rule: fl.finish(fl.merge_to(run, data, 0.4, settings=fl.MergeSettings(rule=rule)))
        .graphs[-1]
        .agreement
        for rule in ("auto", "centroids")
    }
    assert agreement["auto"] > agreement["centroids"]


def test_a_layer_can_have_its_own_cut(opened):
    run, data = opened
    before = run.graphs[0].sizes
    merged = fl.finish(fl.merge(run, data, {"conv2": fl.Cut(keep=9)}))
    assert merged.graphs[-1].sizes == before | {"conv2": 9}


def test_the_choice_does_not_look_at_the_test_samples(opened):
    run, data = opened
    blind = replace(data, test=data.test[::-1])
    chosen = [fl.finish(fl.merge_to(run, d, within=2)).graphs[-1] for d in (data, blind)]
    assert chosen[0].sizes == chosen[1].sizes
    assert chosen[0].multiply_adds < run.graphs[0].multiply_adds


def test_data_that_goes_in_wrongly_is_pointed_out():
    settings = fl.ImportSettings(mean=(9.0,), std=(0.01,))
    run = fl.import_weights(CNN, "fashion", settings, fl.ReadOptions(samples=200))
    assert "guessing gives 10.0%" in " ".join(run_summary(run)["notes"])


def test_five_unlabelled_pictures_of_another_size_give_agreement_and_a_warning(tmp_path, opened):
    for number, row in enumerate(as_floats(opened[1].train.rows)[:6]):
        picture = Image.fromarray(np.uint8(row.reshape(28, 28) * 255)).convert("RGB")
        picture.resize((56, 56), Image.Resampling.NEAREST).save(tmp_path / f"{number}.png")
    run, data = fl.with_data(fl.import_weights(CNN, tmp_path))
    assert feed_of(run, graph_of(run.graphs[0]), data.train.rows)[:2].shape == (2, 1, 28, 28)
    summary = run_summary(fl.finish(fl.merge_to(run, data, flops=0.7)))
    assert summary["accuracy"] is None
    assert 0 <= summary["agreement"] <= 1
    assert "only 5 training samples" in " ".join(summary["notes"])


def test_without_data_a_merge_says_that_nothing_was_refitted():
    merged = fl.finish(fl.merge(fl.import_weights(CNN), None, fl.Cut(0.5)))
    assert merged.graphs[-1].parameters < merged.graphs[0].parameters
    assert "nothing is refitted" in " ".join(run_summary(merged)["notes"])
