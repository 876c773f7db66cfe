import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import lsq_linear

import fieldlab as fl
import reference
from fieldlab.clustering.clusters import by_hand
from fieldlab.clustering.dendrogram import Tree
from fieldlab.clustering.refit import _least_squares_above
from fieldlab.clustering.similarity import correlations, similarities
from fieldlab.merging.algorithms import stops_paying
from fieldlab.merging.merger import Merger
from fieldlab.merging.scan import distinct_taus
from fieldlab.nn import metrics
from fieldlab.nn.dead_units import dead_units
from fieldlab.nn.network import forward

AT_ONCE = fl.MergeSettings(iterations=0)


@given(st.integers(0, 999), st.integers(2, 14), st.floats(-0.9, 0.95))
def test_a_cut_is_equation_10(seed, count, tau):
    filters = np.random.default_rng(seed).normal(size=(count, 5))
    tree = Tree.of(correlations(filters))
    clusters = tree.clusters(fl.Cut(tau))
    found = [np.flatnonzero(clusters == c).tolist() for c in range(tree.count(fl.Cut(tau)))]
    assert found == reference.agglomerate(filters, tau)
    assert np.count_nonzero(np.diff(clusters[tree.order])) == len(found) - 1


@given(st.integers(0, 999), st.integers(1, 20))
def test_keep_and_tau_are_one_value(seed, keep):
    tree = Tree.of(correlations(np.random.default_rng(seed).normal(size=(20, 6))))
    by_count = fl.Cut(keep=keep)
    assert np.array_equal(tree.clusters(by_count), tree.clusters(fl.Cut(tree.tau(by_count))))
    assert tree.clusters(by_count).max() == keep - 1


def test_identical_constant_and_single_filters(random):
    same = Tree.of(correlations(np.tile(random.normal(size=9), (6, 1))))
    assert [same.count(cut) for cut in (fl.Cut(0.99), fl.Cut(1), fl.Cut(keep=4))] == [1, 6, 4]
    assert same.clusters(fl.Cut(keep=4)).max() == 3
    mixed = np.vstack([np.zeros(9), np.full(9, 0.1, np.float32), random.normal(size=9)])
    np.testing.assert_array_equal(correlations(mixed), [[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    assert Tree.of(correlations(mixed[:1])).clusters(fl.Cut(0)).tolist() == [0]


def test_dead_units_are_told_from_live_ones(random):
    layer = fl.Layer(random.normal(size=(4, 9)) * [[1], [1e-7], [0], [1]], np.zeros(4))
    assert dead_units(layer.weight, None).tolist() == [False, True, True, False]
    activations = random.random((50, 4), np.float32) * np.float32([1, 1, 1, 1e-4])
    assert dead_units(layer.weight, activations).tolist() == [False, True, True, True]


def test_the_other_measures(random):
    filters, h = random.normal(1, size=(4, 7)), random.random((50, 4))
    unit = filters / np.linalg.norm(filters, axis=1, keepdims=True)
    np.testing.assert_allclose(similarities("cosine", filters), unit @ unit.T)
    np.testing.assert_allclose(similarities("activation", filters, h), np.corrcoef(h.T))


@pytest.mark.parametrize(
    "clusters",
    [np.arange(40) % 17, by_hand(40, (3, 9), (0, 20)), by_hand(40, drop=(39,)), np.arange(40) // 8],
)
def test_the_refit_is_least_squares(trained, digits, clusters):
    network, rows = trained.network, digits.train.rows
    merged = Merger(network, 0, digits.train, fl.MergeSettings(ridge=1e-6)).merged(clusters)
    np.testing.assert_allclose(
        merged.layers[0].weight[0], network.layers[0].weight[clusters == 0].mean(axis=0), atol=1e-6
    )
    wanted = network.layers[1].preactivation(network.encode(rows)).astype(float)
    design = np.column_stack([merged.encode(rows), np.ones(len(rows))]).astype(float)
    best = design @ np.linalg.lstsq(design, wanted)[0]
    found = merged.layers[1].preactivation(merged.encode(rows))
    assert np.linalg.norm(found - wanted) == pytest.approx(np.linalg.norm(best - wanted), rel=0.01)


def test_refit_beats_sum_beats_mean(trained, digits):
    errors = [
        fl.finish(
            fl.merge(
                trained, digits, fl.Cut(keep=25), fl.MergeSettings(outgoing=rule, iterations=0)
            )
        )
        .stages[-1]
        .scores.test_error
        for rule in ("refit", "sum", "mean")
    ]
    assert errors[0] < errors[1] < errors[2]


@pytest.mark.parametrize("rule", ["refit", "sum"])
def test_exact_duplicates_merge_for_free(trained, digits, rule):
    up, down = trained.network.layers
    doubled = fl.Network(
        (
            fl.Layer(np.tile(up.weight, (2, 1)), np.tile(up.bias, 2)),
            fl.Layer(np.tile(down.weight / 2, 2), down.bias),
        )
    )
    merger = Merger(doubled, 0, digits.train, fl.MergeSettings(outgoing=rule))
    merged = merger.merged(merger.tree.clusters(fl.Cut(0.999)))
    assert merged.sizes == [40]
    np.testing.assert_allclose(
        merged.outputs(digits.test.rows), doubled.outputs(digits.test.rows), atol=1e-4
    )


def test_the_refit_keeps_an_ncae_nonnegative(digits):
    run = fl.finish(fl.train(digits, fl.TrainSettings(model="ncae", hidden=40)))
    refit, summed = (
        fl.finish(
            fl.merge(run, digits, fl.Cut(keep=20), fl.MergeSettings(outgoing=rule, iterations=0))
        ).network
        for rule in ("refit", "sum")
    )
    assert (refit.layers[1].weight >= np.minimum(summed.layers[1].weight, 0) - 1e-6).all()
    assert metrics.error(refit, digits.test) < metrics.error(summed, digits.test)


def test_the_bounded_solver_nearly_matches_scipy(random):
    design, wanted = random.normal(size=(60, 8)), random.normal(size=60)
    found = _least_squares_above(
        design.T @ design, np.float32(design.T @ wanted)[:, None], np.zeros((8, 1), np.float32)
    )
    np.testing.assert_allclose(found[:, 0], lsq_linear(design, wanted, (0, np.inf)).x, atol=5e-3)


def test_algorithm_1_and_its_rival(digits):
    run = fl.finish(fl.offline_feature_extraction(digits, fl.TrainSettings(hidden=40), 0.4))
    run = fl.finish(fl.rival(run, digits))
    assert [stage.iterations for stage in (*run.stages, run.rival)] == [40, 20, 60]
    assert (
        run.rival.network.sizes
        == run.network.sizes
        == [len(reference.agglomerate(run.stages[0].network.layers[0].weight, 0.4))]
    )
    assert run.stages[1].history[-1].objective < run.stages[1].history[0].objective


def test_algorithm_2_takes_the_last_tau_that_paid(digits):
    pretrained = fl.finish(fl.train(digits, fl.TrainSettings(hidden=100)))
    run = fl.finish(fl.auto_merge(pretrained, digits))
    *_, chosen, refused = run.scan
    assert (run.stages[-1].merged[0].tau, run.network.sizes[0]) == (chosen.tau, chosen.filters)
    assert refused.error > 0.99 * chosen.error
    assert 0.5 <= chosen.tau <= 0.85
    assert len({point.filters for point in run.scan}) == len(run.scan)


def test_after_algorithm_2_the_rival_gets_as_many_iterations(digits):
    settings = fl.TrainSettings(hidden=12, optimizer="paper", iterations=8)
    run = fl.finish(fl.train(digits, settings))
    run = fl.finish(fl.auto_merge(run, digits, fl.MergeSettings(iterations=3, scan_iterations=5)))
    assert fl.finish(fl.rival(run, digits)).rival.planned == 8 + 5 + 3


def test_small_tau_cannot_end_the_scan():
    assert not stops_paying(previous=30, error=30.1, uncut=20, tolerance=0.01)
    assert stops_paying(previous=20.5, error=20.4, uncut=20, tolerance=0.01)
    assert not stops_paying(previous=20.9, error=20.2, uncut=20, tolerance=0.01)
    assert distinct_taus(lambda tau: 1 if tau < 0.5 else 2, fl.MergeSettings()) == [0.1, 0.5]


def test_the_unit_map_follows_several_merges(trained, digits):
    run = fl.finish(fl.merge_by_hand(trained, digits, join=(0, 5), drop=(1,), settings=AT_ONCE))
    run = fl.finish(fl.merge_by_hand(run, digits, join=(1, 2), settings=AT_ONCE))
    assert run.unit_map(0)[:7].tolist() == [0, -1, 1, 1, 2, 0, 3]


def test_grown_layers_merge_through_the_same_merge(grown, digits):
    keep = grown.network.sizes[1] - 4
    run = fl.finish(fl.merge(grown, digits, {1: fl.Cut(keep=keep)}))
    assert run.network.sizes == [60, keep, *grown.network.sizes[2:]]
    assert run.stages[-1].iterations == grown.settings.finetune_epochs
    assert run.stages[-1].scores.train_error < 1.1 * grown.stages[-1].scores.train_error
    assert forward(run.network.layers, digits.test.rows).shape == digits.test.rows.shape


def test_the_papers_tau_gets_a_hint():
    with pytest.raises(fl.FieldlabError, match="ten times"):
        fl.Cut(7)
