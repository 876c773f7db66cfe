"""Layers, groups, costs and sizes, all without data."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import NETWORKS, Builder, built, plain, reference, residual, samples
from scipy.cluster.hierarchy import fcluster, linkage

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.shared_tau import falling_taus
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing.shrinking import shrink


def taus_of(structure):
    return falling_taus(group.tree for group in structure.groups.values())


def test_the_cost_is_what_one_counts_by_hand():
    structure = built(plain).structure
    assert structure.cost({}) == (224 + 438 + 35, 64 * 27 * 8 + 16 * 72 * 6 + 30)
    assert structure.cost({"a": 3, "b": 2}) == (84 + 56 + 15, 64 * 27 * 3 + 16 * 27 * 2 + 10)
    assert structure.shares({"a": 3})["b"] == pytest.approx(16 * 27 * 6 / 20766)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_cost_foretold_is_the_shrunk_models_own(network):
    graph = built(network)
    sizes = dict.fromkeys(graph.structure.groups, 3)
    small = shrink(graph, None, sizes).graph
    assert small.structure.cost({}) == graph.structure.cost(sizes)
    assert small.structure.units_left({}) == graph.structure.units_left(sizes)
    assert small.multiply_adds < graph.multiply_adds


def test_filters_have_batch_norm_folded_in():
    b = Builder((3, 3, 3))
    graph = b.graph(b.norm(b.conv("x", "a", 3, 4, pads=[0] * 4), "norm", 4))
    (layer,) = graph.structure.layers
    x = samples(graph, 5)
    assert layer.filter_shape == (3, 3, 3)
    found = x.reshape(5, -1) @ layer.filters.T + layer.bias
    np.testing.assert_allclose(found, reference(graph.content, x)[..., 0, 0], atol=1e-5)


def test_every_layer_has_a_group_or_a_reason():
    structure = built(residual).structure
    assert [layer.name for layer in structure.layers] == ["stem", "a", "b", "head"]
    assert list(structure.groups) == ["a"]
    assert "residual" in structure.reasons["stem"]
    assert "model's output" in structure.reasons["head"]
    with pytest.raises(FieldlabError, match=r"b is left whole, because .* residual"):
        structure.sizes_at(None, {"b": Cut(keep=2)})
    with pytest.raises(FieldlabError, match=r"no layer c\. It has: stem, a"):
        structure.sizes_at(None, {"c": Cut(keep=2)})


def through_a_branch(b, x):
    result = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    branch = helper.make_graph([helper.make_node("Relu", [x], ["y"])], "branch", [], result)
    return b.op("If", b.constant(True), then_branch=branch, else_branch=branch)


def through_quantised_weights(b, x):
    stored = b.constant(b.random.integers(-99, 99, (8, 8, 1, 1), np.int8))
    return b.op("Conv", x, b.op("DequantizeLinear", stored, b.constant(0.01)))


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (through_a_branch, "control flow"),
        (through_quantised_weights, "quantised"),
        (lambda b, x: b.op("LRN", x, size=3), "LRN"),
        (lambda b, x: b.conv(x, "halves", 4, 8, group=2), "grouped"),
        (lambda b, x: b.op("Sub", x, b.op("ReduceMean", x, axes=[1])), "across its channels"),
    ],
)
def test_what_is_not_understood_is_left_whole_and_the_rest_shrinks(middle, reason):
    b = Builder((3, 8, 8))
    x = middle(b, b.conv("x", "a", 3, 8))
    output = b.head(b.relu(b.conv(x, "b", 8, 6)), 6)
    b.plant("b", 0, 1)
    graph = b.graph(output)
    assert reason in graph.structure.reasons["a"]
    x = samples(graph, 8)
    small = shrink(graph, x, {"b": 5}).graph
    assert small.structure.layer("b").units == 5
    np.testing.assert_allclose(small.outputs(x), reference(graph.content, x), atol=1e-4)


def test_weights_in_a_constant_node_behind_a_cast_and_a_reshape():
    b = Builder((6,))
    values = b.random.normal(size=24)
    stored = b.op("Constant", value=numpy_helper.from_array(values))
    weights = b.op("Reshape", b.op("Cast", stored, to=TensorProto.FLOAT), b.constant([6, 4]))
    graph = b.graph(b.dense(b.relu(b.op("MatMul", "x", b.op("Identity", weights))), "b", 4, 2))
    (group,) = graph.structure.groups.values()
    np.testing.assert_allclose(group.layer.filters, values.reshape(6, 4).T, rtol=1e-6)


def test_tau_gives_scipys_number_of_clusters_and_a_layers_own_cut_wins():
    structure = built(plain).structure
    for tau in (-0.1, 0.05, 0.2):
        tree = linkage(structure.layer("a").filters, "average", "correlation")
        assert structure.sizes_at(tau)["a"] == fcluster(tree, 1 - tau, "distance").max()
    assert structure.sizes_at(-1, {"b": Cut(keep=4)}) == {"a": 1, "b": 4}
    assert structure.sizes_at(None, {"b": Cut(keep=4)}) == {"a": 8, "b": 4}


def test_wide_convolutions_get_round_sizes_but_lose_their_twins():
    b = Builder((3, 4, 4))
    output = b.head(b.relu(b.conv("x", "a", 3, 64)), 64)
    b.plant("a", 0, 1)
    structure = b.graph(output).structure
    sizes = [structure.sizes_at(tau)["a"] for tau in taus_of(structure)]
    assert sizes == sorted(sizes, reverse=True)
    assert set(sizes) == {63, *range(8, 65, 8)}


def test_a_share_of_the_work_is_met_by_the_largest_sizes_that_do():
    structure = built(plain).structure
    full = structure.cost({}).multiply_adds
    reachable = [
        structure.cost(structure.sizes_at(tau)).multiply_adds for tau in taus_of(structure)
    ]
    for share in (1, 0.7, 0.3):
        found = structure.cost(structure.sizes_for(share)).multiply_adds
        assert found == max(work for work in reachable if work <= share * full)
    with pytest.raises(FieldlabError, match=r"least that it can reach is 0\.091"):
        structure.sizes_for(0.05)
    assert structure.sizes_for(0.091) == {"a": 1, "b": 1}
