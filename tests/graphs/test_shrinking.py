"""Merging, checking and refitting."""

import contextvars
import tracemalloc
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx_models import (
    NETWORKS,
    SCALE_FREE,
    Builder,
    built,
    flattened,
    perceptron,
    plain,
    reference,
    relative_error,
    residual,
    samples,
)

import fieldlab as fl
from fieldlab.core.control import Cancelled, Control
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing import walker
from fieldlab.graphs.editing.choosing import rank_channels
from fieldlab.graphs.editing.shrinking import shrink
from fieldlab.graphs.importing import graph_of
from fieldlab.graphs.running.comparing import Comparison
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.graph_record import Criterion

TWINS = [(network, 1) for network in NETWORKS] + [(network, 10) for network in SCALE_FREE]


def error_of(small, graph):
    unseen = samples(graph, 200, seed=2)
    return relative_error(reference(small.content, unseen), reference(graph.content, unseen))


@pytest.mark.parametrize(("network", "scale"), TWINS)
@pytest.mark.parametrize(("rule", "count"), [("chosen", 5), ("centroids", 5), ("centroids", 0)])
def test_planted_twins_merge_with_no_change(network, scale, rule, count):
    graph = built(network, twin_scale=scale)
    feed = samples(graph, count) if count else None
    result = shrink(graph, feed, graph.structure.sizes_at(0.999), rule)
    assert result.unit_maps["a"].tolist() == [0, 1, 2, 3, 4, 2, 5, 6]
    assert result.graph.structure.layer("a").units == 7
    assert error_of(result.graph, graph) < 1e-5


@pytest.mark.parametrize("network", NETWORKS)
def test_the_refit_beats_adding_up_the_outgoing_weights(network):
    graph = built(network)
    summed = shrink(graph, None, {"a": 4}).graph
    refitted = shrink(graph, samples(graph, 200), {"a": 4}, "centroids").graph
    assert error_of(refitted, graph) < 0.98 * error_of(summed, graph)


def test_a_channel_that_others_add_up_to_is_folded_into_them():
    b = Builder((6,))
    output = b.dense(b.dense("x", "a", 6, 5), "b", 5, 3)
    b.weights["a.weight"][4] = b.weights["a.weight"][0] - 2 * b.weights["a.weight"][1]
    graph = b.graph(output)
    result = shrink(graph, samples(graph, 2000), {"a": 4})
    assert result.unit_maps["a"].tolist().index(-1) in (0, 1, 4)
    assert error_of(result.graph, graph) < 0.01


def test_the_ranking_foretells_the_chosen_and_the_result_repeats():
    graph = built(plain)
    feed = samples(graph, 30)
    ranking = rank_channels(graph, feed)["a"]
    for size in (1, 3, 6):
        result = shrink(graph, feed, {"a": size})
        kept = ranking.kept(size)
        np.testing.assert_array_equal(np.flatnonzero(result.unit_maps["a"] >= 0), kept)
        filters = result.graph.structure.layer("a").filters
        np.testing.assert_array_equal(filters, graph.structure.layer("a").filters[kept])
    assert shrink(graph, feed, {"a": 6}).graph.content == result.graph.content


def test_a_centroid_is_its_clusters_mean():
    graph = built(plain)
    result = shrink(graph, None, {"a": 3})
    old = graph.structure.layer("a").filters
    means = [old[result.unit_maps["a"] == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(result.graph.structure.layer("a").filters, means, atol=1e-6)


def test_the_edit_keeps_inputs_outputs_metadata_and_precision():
    b = Builder((3, 8, 8), batch=3, dtype=np.float16)
    logits = residual(b)
    before = b.model(logits, b.op("Softmax", logits))
    onnx.helper.set_model_props(before, {"author": "Ada"})
    graph = Graph(before.SerializeToString())
    after = onnx.load_from_string(shrink(graph, samples(graph, 10), {"a": 5}).graph.content)
    assert after.graph.input == before.graph.input
    assert after.graph.output == before.graph.output
    assert after.metadata_props == before.metadata_props
    assert {tensor.data_type for tensor in after.graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert after.ByteSize() < before.ByteSize()


def test_a_model_that_takes_any_size_still_does():
    b = Builder((3, "height", "width"))
    output = plain(b)
    b.plant("a", 2, 5)
    graph = b.graph(output)
    small = shrink(graph, samples(built(plain), 5), {"a": 7}).graph
    assert small.sample_shape == (3, 8, 8)
    other = samples(graph.for_samples((3, 12, 10)), 3)
    np.testing.assert_allclose(small.outputs(other), reference(graph.content, other), atol=1e-5)


def test_a_layer_that_shares_the_weights_keeps_them():
    b = Builder((6,))
    first = b.dense(b.relu(b.dense("x", "a", 6, 8)), "b", 8, 3)
    second = b.op("Gemm", "x", "a.weight", "a.bias", transB=1)
    graph = b.graph(first, second)
    x = samples(graph, 4)
    small = shrink(graph, None, {"a": 2}).graph
    np.testing.assert_array_equal(reference(small.content, x, 1), reference(graph.content, x, 1))


def test_an_edit_that_fails_its_check_is_left_out():
    b = Builder((6,))
    hidden = b.relu(b.dense("x", "a", 6, 8))
    width = b.op("Cast", b.op("Shape", hidden, start=1), to=onnx.TensorProto.FLOAT)
    x = b.relu(b.dense(b.op("Div", hidden, width), "b", 8, 6))
    result = shrink(b.graph(b.dense(x, "c", 6, 3)), None, {"a": 4, "b": 4})
    assert result.sizes == {"a": 8, "b": 4}
    assert "depend on the number" in result.left_whole["a"]


def test_running_again_from_the_input_gives_what_remembering_does(monkeypatch):
    graph = built(residual)
    feed = samples(graph, 2000)
    remembered = shrink(graph, feed, {"a": 4}).graph
    monkeypatch.setattr(walker.ActivationCache, "room_at", lambda self, stop: 3)
    forgetful = shrink(graph, feed, {"a": 4}).graph
    assert error_of(forgetful, graph) == pytest.approx(error_of(remembered, graph), rel=0.1)


class Endless:
    """Makes its samples up when asked, and counts them."""

    def __init__(self, count):
        self.count = count
        self.asked = set()

    def __len__(self):
        return self.count

    def __getitem__(self, which):
        self.asked.update(which.tolist())
        return np.sin(which[:, None] * np.arange(1, 193)).reshape(-1, 3, 8, 8).astype(np.float32)


def test_a_million_samples_are_not_all_read():
    feed = Endless(1_000_000)
    graph = built(flattened)
    tracemalloc.start()
    shrink(graph, feed, {"a": 4})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(feed.asked) <= 1024
    assert peak < 60e6  # the samples would take 768 MB


def test_shrinking_can_be_stopped():
    graph = built(plain)
    control = Control()

    class Stopping(Endless):
        def __getitem__(self, which):
            control.cancel()
            return super().__getitem__(which)

    def work():
        control.govern_this_thread()
        shrink(graph, Stopping(500), {"a": 4})

    with pytest.raises(Cancelled):
        contextvars.copy_context().run(work)


@pytest.mark.parametrize(
    ("feed", "sizes", "rule", "message"),
    [
        (None, {"a": 4}, "chosen", "needs data"),
        (None, {"a": 9}, None, "1 to 8 filters"),
        (np.zeros((0, 3, 8, 8)), {"a": 4}, None, "no samples"),
        (np.full((4, 3, 8, 8), np.nan), {"a": 4}, None, "not numbers"),
        (np.full((4, 3, 8, 8), 1e30), {"a": 4}, "chosen", "overflow"),
        (np.full((4, 3, 8, 8), 1e30), {"a": 4}, "centroids", "overflow"),
        (np.zeros((4, 8, 8, 3)), {"a": 4}, None, "takes samples of 3 × 8 × 8"),
    ],
)
def test_bad_requests(feed, sizes, rule, message):
    with pytest.raises(FieldlabError, match=message):
        shrink(built(plain), feed, sizes, rule)


@pytest.mark.parametrize("rule", ["chosen", "centroids"])
def test_blank_samples_give_a_model_that_runs(rule):
    graph = built(plain)
    blank = np.zeros((5, 3, 8, 8), np.float32)
    small = shrink(graph, blank, {"a": 4, "b": 3}, rule).graph
    np.testing.assert_allclose(small.outputs(blank), graph.outputs(blank), atol=0.01)


def imported(graph, rows, folder, labels=None):
    (folder / "m.onnx").write_bytes(graph.content)
    np.savez(folder / "x.npz", x=rows, **({} if labels is None else {"y": labels}))
    return fl.with_data(fl.import_weights(folder / "m.onnx", folder / "x.npz"))


@pytest.mark.parametrize("labelled", [True, False])
def test_within_no_loss_finds_the_twins(tmp_path, labelled):
    b = Builder((3, 8, 8))
    output = perceptron(b)
    for unit in range(4):
        b.plant("a", unit, unit + 4)
    graph = b.graph(output)
    feed = samples(graph, 400)
    labels = reference(graph.content, feed).argmax(axis=1) if labelled else None
    run, data = imported(graph, feed, tmp_path, labels)
    assert (data.train.labels is not None) == labelled
    assert fl.finish(fl.merge_to(run, data, within=0)).graphs[-1].sizes == {"a": 4}
    assert fl.finish(fl.merge_to(run, data, within=100)).graphs[-1].unit_maps["a"].max() == 0
    with pytest.raises(FieldlabError, match="at least 20 training samples"):
        fl.finish(fl.merge_to(run, data.with_training_subset(5), within=1))


def test_other_models_are_judged_by_their_output_error(tmp_path):
    b = Builder((3, 8, 8))
    graph = b.graph(b.conv(b.relu(b.conv("x", "a", 3, 16, 1)), "b", 16, 3))
    run, data = imported(graph, samples(graph, 75), tmp_path)
    criteria = (Criterion(graph.output.name, "values"),)
    run = replace(run, graphs=(replace(run.graphs[0], criteria=criteria),))
    small = graph_of(fl.finish(fl.merge_to(run, data, within=15)).graphs[-1])
    assert small.multiply_adds < graph.multiply_adds
    loss = Comparison(graph, samples(graph, 200, seed=2), criteria).judge(small)[0].loss
    assert loss == pytest.approx(100 * error_of(small, graph), rel=1e-3)
    assert 0 < loss < 17
