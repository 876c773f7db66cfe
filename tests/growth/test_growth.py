from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.distance import pdist

import fieldlab as fl
import reference
from fieldlab.core.arrays import as_floats
from fieldlab.growth import rbm as rbms
from fieldlab.growth.coefficient import chance, coefficient, leave_one_out
from fieldlab.growth.search import read_layer
from fieldlab.growth.secular import downdate
from fieldlab.nn import metrics
from fieldlab.nn.network import forward
from fieldlab.runs.growth_record import Growth, Measurement
from fieldlab.runs.summary import remarks


@given(st.integers(0, 999), st.integers(2, 30), st.integers(1, 24))
def test_leave_one_out_is_figure_3(seed, count, inputs):
    nodes = np.random.default_rng(seed).normal(0.3, size=(count, inputs))
    np.testing.assert_allclose(leave_one_out(nodes), reference.corr_each(nodes), atol=1e-7)
    assert coefficient(nodes[1:], nodes[:2]) == pytest.approx(
        reference.calculate_corr(nodes[1:], nodes[:2]), abs=1e-7
    )


DEGENERATE = {
    "twins": lambda w: np.vstack([w, w[:3]]),
    "a zero node": lambda w: np.vstack([w, 0 * w[0]]),
    "a node at the mean": lambda w: np.vstack([w, w.mean(axis=0)]),
    "low rank": lambda w: w[:, :3] @ w[:3],
    "dead inputs": lambda w: w * (np.arange(20) % 2),
    "all alike": lambda w: np.tile(w[0], (7, 1)),
    "all zero": lambda w: 0 * w,
    "all alike but one": lambda w: np.vstack([np.tile(w[0], (6, 1)), w[1]]),
    "graded": lambda w: w * np.logspace(0, -4, 20),
    "zero components": lambda w: (
        np.vstack([np.diag(np.arange(1.0, 6)), -np.diag(np.arange(1.0, 6))]) + 0.5
    ),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_leave_one_out_in_degenerate_cases(case, random):
    nodes = DEGENERATE[case](random.normal(size=(12, 20)))
    np.testing.assert_allclose(leave_one_out(nodes), reference.corr_each(nodes), atol=1e-6)


def test_repeated_eigenvalues_are_deflated(random):
    spectrum, z, p = (
        np.array([9.0, 4, 4, 4, 2, 1]),
        np.array([1, 0.5, 0, 0.7, 0, 0.3]),
        random.normal(size=6),
    )
    values, components = np.empty((2, 6))
    downdate(spectrum, z, p, 1.1, values, components)
    true_values, vectors = np.linalg.eigh(np.diag(spectrum) - 1.1 * np.outer(z, z))
    np.testing.assert_allclose(np.sort(values), true_values)
    for value in true_values:  # within an eigenspace only the length is defined
        own, true = np.isclose(values, value), np.isclose(true_values, value)
        assert np.sum(components[own] ** 2) == pytest.approx(np.sum((p @ vectors[:, true]) ** 2))


def test_the_chance_curve_is_what_random_weights_score(random):
    nodes = random.normal(size=(150, 300))
    assert coefficient(nodes[25:], nodes[:25]) == pytest.approx(chance(150, 300, 25), abs=0.015)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("bands", [1, 2])
def test_the_rbm_is_hintons(linear, bands, random, monkeypatch):
    monkeypatch.setattr(rbms, "LEAST_WORK_IN_BAND", 1e9 if bands == 1 else 0)
    rows, settings = (
        random.random((21, 7), np.float32),
        fl.GrowSettings(epochs=8, batch=8, weight_cost=0.01),
    )
    found = fl.finish(rbms.train_rbm(rows, (6,), settings, linear))
    twin = np.random.default_rng([0, 1, 6])
    start, batches = (
        0.1 * twin.standard_normal((6, 7), np.float32),
        np.split(rows[twin.permutation(21)], 3),
    )
    draws = [g.standard_normal if linear else g.random for g in twin.spawn(bands)]

    def noise(shape):
        return np.hstack([draw((shape[0], 6 // bands), np.float32) for draw in draws])

    expected = reference.rbm_epochs(
        batches, start, noise, 8, 0.001 if linear else 0.1, 0.01, linear
    )
    for ours, theirs in zip(
        (found.up.weight, found.up.bias, found.visible_bias), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-6)


def test_skipping_the_rbms_silent_states_changes_nothing(random, monkeypatch):
    rows, found = random.random((40, 90), np.float32), []
    for skips in (False, True):
        monkeypatch.setattr(rbms, "pays", lambda *_, skips=skips: skips)
        found.append(fl.finish(rbms.train_rbm(rows, (7,), fl.GrowSettings(epochs=5))).up.weight)
    np.testing.assert_allclose(*found, atol=2e-6)


@pytest.mark.parametrize("search", ["scout", "bracket"])
def test_every_search_gives_figure_4s_sizes(digits, tiny_growth, search):
    grown = fl.finish(fl.grow(digits, replace(tiny_growth, search=search)))
    stepped = fl.finish(fl.grow(digits, replace(tiny_growth, search="step")))
    inputs = forward([stepped.growth.rbm((60,)).up], digits.train.rows)

    def weights_at(size):
        return fl.finish(rbms.train_rbm(inputs, (60, size), tiny_growth)).up.weight.astype(float)

    assert (
        15
        < stepped.network.sizes[1]
        == reference.optimize_layer(weights_at, 15, 60, 5, tiny_growth.threshold)
        < 60
    )
    assert abs(grown.network.sizes[1] - stepped.network.sizes[1]) <= 5
    ours, theirs = grown.growth.curve((60,)), stepped.growth.curve((60,))
    assert {ours[size] == theirs[size] for size in ours.keys() & theirs.keys()} == {True}


@given(st.floats(0.3, 0.9), st.floats(0.05, 0.3))
def test_the_bracket_finds_any_rising_curves_crossing_in_a_few_tries(threshold, lead):
    settings, growth = fl.GrowSettings(threshold=threshold, search="bracket"), Growth()

    def curve(size):
        return lead + (0.82 - lead) * chance(size, 1000, 25) / 0.8

    while (reading := read_layer(settings, growth, (1000,), 240)).next_size:
        growth = replace(
            growth,
            measurements=(
                *growth.measurements,
                Measurement((1000, reading.next_size), curve(reading.next_size)),
            ),
        )
    assert reading.size == next(
        (n - 25 for n in range(225, 1001, 25) if curve(n) > threshold), 1000
    )
    assert len(growth.measurements) <= 6


def test_a_new_threshold_trains_only_what_is_missing(digits, grown, tiny_growth):
    again = list(
        fl.grow(digits, replace(tiny_growth, threshold=tiny_growth.threshold + 1e-9), grown)
    )
    assert len(again) == 1
    assert again[0].network is grown.network
    lower = list(fl.grow(digits, replace(tiny_growth, threshold=0.45), grown))
    assert not {run.growth.live.path for run in lower if run.growth.live} & {
        rbm.path for rbm in grown.growth.rbms
    }
    assert lower[-1].network.sizes[1] < grown.network.sizes[1]


@pytest.mark.parametrize(
    ("change", "sizes", "words"),
    [
        ({"threshold": 1.0}, [60, 60, 60, 4], "never passed"),
        ({"threshold": 0.0}, [60, 15, 5, 4], "at its first step"),
        ({"step": 100}, [60, 15, 5, 4], "cannot grow"),
        ({"threshold": 0.0, "starts": (30, 20, 10), "batch": 5000}, [60, 30, 20, 10, 4], "Layer 4"),
    ],
)
def test_unusual_searches_say_what_happened(digits, tiny_growth, change, sizes, words):
    run = fl.finish(fl.grow(digits, replace(tiny_growth, epochs=2, **change)))
    assert run.network.sizes == sizes
    assert words in " ".join(remarks(run))


def test_the_first_layer_grows_until_nodes_outnumber_inputs(random, tiny_growth):
    data = fl.from_arrays(random.random((80, 16)))
    run = fl.finish(
        fl.grow(data, replace(tiny_growth, grow_first=True, threshold=0.79, search="step"))
    )
    assert run.network.sizes[0] == 20
    assert run.growth.curve(())[25] >= 0.8
    assert "means nothing" in remarks(run)[0]


def test_a_diverging_rbm_is_reported(digits, tiny_growth):
    with pytest.raises(fl.FieldlabError, match=r"diverged.*Lower the RBM rate"):
        fl.finish(fl.grow(digits, replace(tiny_growth, rate=100, epochs=50)))


def test_fine_tuning_the_rival_and_kept_distances(grown, digits):
    history, network = grown.stages[0].history, grown.network
    assert history[-1].test_error < history[0].test_error
    assert [layer.activation for layer in network.encoder] == ["sigmoid"] * 3 + ["linear"]
    assert fl.finish(fl.standard_rival(grown, digits)).rival.network.sizes == [60, 30, 15, 4]
    rows = as_floats(digits.test.rows)
    expected = np.corrcoef(pdist(rows), pdist(network.encode(rows)))[0, 1]
    assert metrics.distance_correlation(network, digits.test) == pytest.approx(expected, abs=1e-4)
