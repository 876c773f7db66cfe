"""A goal for an ONNX model is met, or else it fails and says how far it can get."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import helper
from onnx_models import Builder, reference, relative_error, residual, samples

import fieldlab as fl
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.summary import run_summary


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", lambda graphs: [1.0, 1.0])


def imported(builder, output, folder):
    np.save(folder / "x.npy", samples(builder.graph(output), 100))
    model = builder.saved(folder / "m.onnx", output)
    return fl.with_data(fl.import_weights(model, folder / "x.npy"))


@pytest.fixture
def counting(tmp_path):
    """The model divides by the number of channels in "a", so that layer cannot shrink."""
    b = Builder((10,))
    first = b.relu(b.dense("x", "a", 10, 20))
    width = b.op("Cast", b.op("Shape", first, start=1), to=1)
    second = b.relu(b.dense(b.relu(b.dense(first, "b", 20, 4)), "c", 4, 100))
    return imported(b, b.op("Div", b.dense(second, "d", 100, 3), width), tmp_path)


def test_the_other_layers_make_up_for_one_whose_edit_fails(counting):
    merged = fl.finish(fl.merge_to(*counting, flops=0.24))
    assert merged.graphs[-1].sizes["a"] == 20
    assert run_summary(merged)["flops"] <= 0.24
    assert any(note.startswith("a is left whole") for note in merged.graphs[-1].notes)


def test_a_goal_out_of_reach_fails_with_the_share_that_can_be_reached(counting):
    # Of 980 multiply-adds, 200 + 20 + 1 + 3 must stay.
    with pytest.raises(FieldlabError, match=r"can reach is 0\.229\. a is left whole"):
        fl.finish(fl.merge_to(*counting, flops=0.2))
    assert fl.finish(fl.merge_to(*counting, flops=0.229)).graphs[-1].multiply_adds == 224


def recurrent(b, kind, gates):
    steps = b.op("Transpose", "x", perm=[1, 0, 2])
    weights = b.normal(1, gates * 4, 6), b.normal(1, gates * 4, 4)
    states = b.op(kind, steps, *weights, hidden_size=4)
    return b.op("Flatten", b.op("Transpose", states, perm=[2, 0, 1, 3]))


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_recurrent_layer_uses_every_weight_in_every_step(kind, gates):
    b = Builder((5, 6))
    graph = b.graph(recurrent(b, kind, gates))
    assert graph.multiply_adds == 5 * gates * 4 * (6 + 4)
    assert not graph.structure.unknown_operators


def test_a_run_that_was_saved_without_its_recurrent_work_is_counted_again(tmp_path):
    b = Builder((5, 6))
    hidden = b.relu(b.dense(recurrent(b, "LSTM", 4), "a", 20, 10))
    run, data = imported(b, b.dense(hidden, "b", 10, 3), tmp_path)
    old = replace(run, graphs=(replace(run.graphs[0], multiply_adds=230),))
    merged = fl.finish(fl.merge(old, data, {"a": fl.Cut(keep=5)}))
    assert run_summary(merged)["flops"] == (800 + 115) / (800 + 230)


@pytest.mark.parametrize("form", ["MatMul", "Einsum", "Attention", "MultiHeadAttention", "packed"])
def test_attention_costs_the_same_however_it_is_written(form):
    b = Builder((5, 8))
    microsoft = {"domain": "com.microsoft", "num_heads": 2}
    if form == "packed":
        output = b.op("Attention", "x", b.normal(8, 24), b.normal(24), **microsoft)
    else:
        q, k, v = (b.linear("x", name, 8, 8) for name in "qkv")
    if form == "MatMul":
        output = b.op("MatMul", b.op("MatMul", q, b.op("Transpose", k, perm=[0, 2, 1])), v)
    elif form == "Einsum":
        scores = b.op("Einsum", q, k, equation="...id,...jd->...ij")
        output = b.op("Einsum", scores, v, equation="bij, bjd -> bid")
    elif form == "Attention":
        output = b.op(form, q, k, v, q_num_heads=2, kv_num_heads=2)
    elif form == "MultiHeadAttention":
        output = b.op(form, q, k, v, **microsoft)
    model = b.model(output)
    model.opset_import[0].version = 23
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    assert Graph(model.SerializeToString()).multiply_adds == 5 * 8 * 24 + 2 * 5 * 5 * 8


@pytest.fixture
def wasteful(tmp_path):
    """Of the 12 filters in "b", 4 are dead and one is a twin. The last is faint, but it matters."""
    b = Builder((3, 8, 8))
    hidden = b.relu(b.conv(b.relu(b.conv("x", "a", 3, 8)), "b", 8, 12))
    output = b.conv(hidden, "c", 12, 2)
    b.weights["b.bias"][:4] = -100
    b.plant("b", 4, 5, 2)
    b.plant("b", 11, 11, 1e-5)
    b.weights["c.weight"][:, 11] *= 1e5
    return imported(b, output, tmp_path)


@pytest.mark.parametrize("goal", [{"flops": 0.7}, {"within": 0.5}])
def test_a_goal_drops_dead_filters_and_twins_before_any_other(wasteful, goal):
    run, data = wasteful
    stage = fl.finish(fl.merge_to(run, data, **goal)).graphs[-1]
    assert stage.sizes == {"a": 8, "b": 7}
    assert stage.unit_maps["b"].tolist() == [-1, -1, -1, -1, 0, 0, 1, 2, 3, 4, 5, 6]
    x = np.random.default_rng(5).normal(size=(20, 3, 8, 8)).astype(np.float32)
    before, after = (reference(own.content.tobytes(), x) for own in (run.graphs[0], stage))
    assert relative_error(after, before) < 1e-3


def test_the_record_of_a_goal_gives_the_same_model_again(wasteful):
    stage = fl.finish(fl.merge_to(*wasteful, flops=0.4)).graphs[-1]
    cuts = {None: fl.Cut(stage.cut.tau), **stage.cut.cuts}
    again = fl.finish(fl.merge(*wasteful, cuts)).graphs[-1]
    assert stage.sizes["b"] < 7
    assert again.content.tobytes() == stage.content.tobytes()


def test_a_unit_that_is_silent_on_a_few_samples_is_not_taken_for_dead(tmp_path):
    b = Builder((10,))
    output = b.dense(b.relu(b.dense("x", "a", 10, 20)), "b", 20, 3)
    b.weights["a.bias"][:10] = -3
    merged = fl.finish(fl.merge_to(*imported(b, output, tmp_path), flops=0.95))
    assert merged.graphs[-1].sizes == {"a": 19}


def test_weights_listed_as_inputs_are_constant_in_both_timed_models(tmp_path, monkeypatch):
    b = Builder((3, 8, 8))
    output = b.op("Mul", residual(b), b.constant(2.0, "gain"))
    for name, value in b.weights.items():
        b.input(name, value.shape)
    timed = []

    def latencies(graphs):
        timed.extend([value.name for value in own.wiring.model.graph.input] for own in graphs)
        return [1.0, 1.0]

    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", latencies)
    fl.finish(fl.merge_to(*imported(b, output, tmp_path), flops=0.8))
    assert timed == [["x", "gain"], ["x", "gain"]]
