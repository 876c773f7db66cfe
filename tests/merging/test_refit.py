"""The refit of layers that are wide enough to share a factorisation, against float64 algebra."""

import numpy as np
import pytest
from scipy.linalg import solve

import fieldlab as fl
from fieldlab.clustering.clusters import REMOVED, by_hand
from fieldlab.compute import cholesky
from fieldlab.core.arrays import Samples
from fieldlab.merging.merger import Merger

UNITS = 2 * cholesky.ROWS_IN_BLOCK + 1


def wide_layer(random, outputs, activation="sigmoid", scale=1.0):
    first = fl.Layer(scale * random.normal(size=(UNITS, 30)), np.zeros(UNITS), activation)
    second = fl.Layer(random.normal(size=(outputs, UNITS)), random.normal(size=outputs))
    return fl.Network((first, second)), Samples(random.random((900, 30), np.float32))


def plain_refit(network, merged, samples, clusters, ridge):
    """The weighted sums after a ridge regression that is tied to the summed weights."""
    old = network.encode(samples.rows).astype(float)
    new = merged.encode(samples.rows).astype(float)
    wanted = network.layers[1].preactivation(old)
    members = clusters == np.unique(clusters[clusters != REMOVED])[:, None]
    summed = members @ network.layers[1].weight.T
    new -= new.mean(axis=0)
    tie = ridge * len(old) * old.var(axis=0).mean()
    fit = solve(new.T @ new + tie * np.eye(len(summed)), new.T @ wanted + tie * summed)
    return new @ fit + wanted.mean(axis=0)


@pytest.mark.parametrize("outputs", [7, UNITS + 20])
def test_every_cut_of_a_wide_layer_is_the_ridge_regression(random, outputs):
    network, samples = wide_layer(random, outputs)
    merger = Merger(network, 0, samples, fl.MergeSettings(ridge=0.05))
    cuts = [merger.tree.clusters(fl.Cut(keep=keep)) for keep in (320, UNITS - 1, 1, 200, 370)]
    first, *_, last = merger.tree.by_first_join
    picked = [by_hand(UNITS, drop=[first]), by_hand(UNITS, drop=[last]), by_hand(UNITS, [5, 90])]
    for clusters in cuts + picked:
        merged = merger.merged(clusters)
        found = merged.layers[1].preactivation(merged.encode(samples.rows))
        expected = plain_refit(network, merged, samples, clusters, 0.05)
        np.testing.assert_allclose(found, expected, atol=0.01 * expected.std(axis=0).mean())


def test_earlier_cuts_change_no_digit(random):
    network, samples = wide_layer(random, 7)
    dragged = Merger(network, 0, samples, fl.MergeSettings())
    for keep in (300, UNITS - 1, 340):
        clusters = dragged.tree.clusters(fl.Cut(keep=keep))
        fresh = Merger(network, 0, samples, fl.MergeSettings()).merged(clusters)
        np.testing.assert_array_equal(dragged.merged(clusters).vector(), fresh.vector())


@pytest.mark.parametrize("activation", ["linear", "relu"])
def test_large_and_dependent_activations_are_refitted_with_the_least_ridge(random, activation):
    network, samples = wide_layer(random, 7, activation, scale=1e4)
    twins = fl.Layer(network.layers[0].weight[np.arange(UNITS) % 9], np.zeros(UNITS), activation)
    network = fl.Network((twins, network.layers[1]))
    merger = Merger(network, 0, samples, fl.MergeSettings(ridge=1e-6))
    wanted = network.layers[1].preactivation(network.encode(samples.rows))
    for keep in (UNITS - 1, 200, 9):
        merged = merger.merged(merger.tree.clusters(fl.Cut(keep=keep)))
        found = merged.layers[1].preactivation(merged.encode(samples.rows))
        np.testing.assert_allclose(found, wanted, atol=0.01 * wanted.std())


@pytest.mark.parametrize(("first", "size"), [(1, 2), (100, 500), (192, 193), (400, 650)])
def test_a_system_solved_in_two_parts_is_scipys(random, first, size):
    design = random.normal(size=(2 * size, size))
    system, right = np.float32(design.T @ design), random.random((size, 5), np.float32)
    lower = np.tril(system)
    blocks = cholesky.extended([], lower[:first, :first].copy(), right[:first].copy())
    blocks = cholesky.extended(blocks, lower[first:], right[first:].copy())
    expected = solve(np.float64(system), right)
    np.testing.assert_allclose(cholesky.solution(blocks), expected, atol=1e-4 * expected.std())
