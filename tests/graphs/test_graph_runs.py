"""An ONNX model as a run: imported with its data, merged, saved, applied and exported."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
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


@pytest.mark.parametrize(
    ("keep", "seconds", "is_told"),
    [(21, 1.3, True), (21, 1.02, False), (16, 1.3, False), (32, 1.3, False)],
)
def test_a_model_that_got_slower_by_an_awkward_size_says_so(monkeypatch, keep, seconds, is_told):
    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", lambda graphs: [1.0, seconds])
    merged = fl.finish(fl.merge(fl.import_weights(CNN), None, {"conv2": fl.Cut(keep=keep)}))
    assert ("took longer" in " ".join(run_summary(merged)["notes"])) == is_told


def test_without_data_a_merge_says_that_nothing_was_refitted():
    merged = fl.finish(fl.merge(fl.import_weights(CNN), None, fl.Cut(0.5)))
    assert merged.graphs[-1].parameters < merged.graphs[0].parameters
    assert "nothing is refitted" in " ".join(run_summary(merged)["notes"])


def test_a_regression_is_judged_by_its_outputs_and_not_by_the_largest_of_them(tmp_path, random):
    x = random.normal(size=(300, 6)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    weights = {"a": (6, 24), "b": (24, 3)}
    stored = [
        numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name)
        for name, shape in weights.items()
    ]
    steps = [("MatMul", ["x", "a"], ["z"]), ("Relu", ["z"], ["h"]), ("MatMul", ["h", "b"], ["y"])]
    ends = [[helper.make_tensor_value_info(n, 1, ["n", size])] for n, size in (("x", 6), ("y", 3))]
    graph = helper.make_graph([helper.make_node(*step) for step in steps], "g", *ends, stored)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    run, data = fl.with_data(fl.import_weights(tmp_path / "m.onnx", tmp_path / "x.npy"))
    merged = fl.finish(fl.merge_to(run, data, within=15))
    before, after = (fl.apply(each, data.test.rows).outputs for each in (run, merged))
    gap = 100 * np.linalg.norm(after - before) / np.linalg.norm(before)
    assert run_summary(merged)["agreement"] is None
    assert 0 < run_summary(merged)["output_error_percent"] == pytest.approx(gap, rel=1e-3)
    assert gap < 20
