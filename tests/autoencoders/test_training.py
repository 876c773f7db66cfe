import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize, rosen, rosen_der
from scipy.special import expit

import fieldlab as fl
import reference
from fieldlab.autoencoders.settings import MODELS
from fieldlab.compute import kernels
from fieldlab.compute.skip_zeros import SparseRows
from fieldlab.core.arrays import Samples, as_floats
from fieldlab.nn import metrics
from fieldlab.nn.backprop import Evaluation, Objective, skips_zeros
from fieldlab.nn.centring import Centring
from fieldlab.nn.lbfgs import Lbfgs
from fieldlab.nn.loss import Loss
from fieldlab.nn.whitening import Whitening
from fieldlab.runs.trainer import growing_subsets


def random_network(random, sizes, activations, depth=1):
    shapes = zip(sizes[1:], sizes, activations, strict=False)
    return fl.Network(
        tuple(fl.Layer(random.normal(size=(o, i)), random.normal(size=o), a) for o, i, a in shapes),
        depth,
    )


def assert_matches(network, samples, loss, plain):
    found, layers = (
        Objective(network, samples, loss)(network.vector()),
        reference.layers_of(network),
    )
    assert found.objective == pytest.approx(plain(layers), rel=1e-5)
    expected = reference.numerical_gradient(plain, layers)
    np.testing.assert_allclose(found.gradient, expected, atol=2e-5 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("model", ["sae", "ncae", "l1l2-ncae"])
@given(seed=st.integers(0, 999), rows=st.sampled_from([1, 7, 1100]), hidden=st.integers(1, 3))
def test_sparse_gradient_matches_finite_differences(model, seed, rows, hidden):
    random = np.random.default_rng(seed)
    settings = fl.TrainSettings(model=model, decay=0.1, negative_l1=0.05, negative_l2=0.2)
    network, pixels = (
        random_network(random, (3, hidden, 3), ["sigmoid"] * 2),
        random.integers(0, 256, (rows, 3), np.uint8),
    )
    assert_matches(
        network,
        Samples(pixels),
        settings.loss,
        lambda layers: reference.sparse_objective(layers, pixels / 255, settings),
    )


def test_deep_cross_entropy_gradient(random):
    network = random_network(
        random, (5, 4, 2, 4, 5), ["sigmoid", "linear", "sigmoid", "sigmoid"], 2
    )
    x = random.random((9, 5), np.float32)

    def plain(layers):
        y = reference.activations(layers, x)[-1]
        return -np.sum(x * np.log(y) + (1 - x) * np.log(1 - y)) / len(x)

    assert_matches(network, Samples(x), Loss("cross_entropy"), plain)


def test_classifier_gradient(random):
    network = random_network(random, (5, 4, 3, 3), ["sigmoid", "sigmoid", "softmax"], 2)
    x, labels = random.random((20, 5), np.float32), random.integers(0, 3, 20)

    def plain(layers):
        w = np.concatenate([weight.ravel() for weight, _, _ in layers])
        fit = -np.log(reference.activations(layers, x)[-1][np.arange(20), labels]).mean()
        return fit + 0.01 / 2 * np.sum(w**2) + 3e-3 / 2 * np.sum(w[w < 0] ** 2)

    assert_matches(
        network,
        Samples(x, labels),
        fl.ClassifySettings(model="ncae", finetune_decay=0.01).supervised_loss,
        plain,
    )


@pytest.mark.parametrize("last", ["sigmoid", "softmax"])
def test_skipping_zeros_changes_nothing(random, last):
    pixels = random.integers(0, 256, (2100, 1100), np.uint8) * (random.random((2100, 1100)) < 0.1)
    pixels[:3], labels = [[0], [255], [0]], random.integers(0, 4, 2100)
    network = random_network(
        random, (1100, 151, 1100 if last == "sigmoid" else 4), ["sigmoid", last]
    )
    loss = fl.TrainSettings().loss if last == "sigmoid" else fl.ClassifySettings().supervised_loss
    assert skips_zeros(pixels, 151)
    skipping, dense = (
        Objective(network, Samples(rows, labels), loss)(network.vector() / 10)
        for rows in (pixels, as_floats(pixels))
    )
    assert skipping.objective == pytest.approx(dense.objective, rel=1e-6)
    np.testing.assert_allclose(skipping.gradient, dense.gradient, atol=1e-5)


@given(st.integers(1, 5), st.sampled_from([1, 191, 192, 400]), st.integers(1, 90), st.booleans())
def test_the_sparse_product_is_the_dense_one(rows, inner, columns, transposed):
    random, order = np.random.default_rng(columns), "F" if transposed else "C"
    x = random.integers(0, 256, (rows, inner), np.uint8) * (random.random((rows, inner)) < 0.3)
    dense = random.standard_normal((inner, columns), np.float32).copy(order)
    out = np.full((rows, columns), np.nan, np.float32, order)
    SparseRows(x.copy(order)).times(dense, out)
    np.testing.assert_allclose(out, x / 255 @ dense, atol=1e-5)


def test_the_curves_test_error_is_the_plain_one(trained, classifier, digits):
    for run in (trained, classifier):
        plain = metrics.error(run.network, digits.probe)
        assert run.stages[-1].history[-1].test_error == pytest.approx(plain, rel=1e-5)


def test_the_papers_positive_start_learns_from_bright_images(random):
    data = fl.from_arrays(0.7 + 0.3 * random.random((60, 4)) @ random.random((4, 2500)) / 4)
    settings = fl.TrainSettings(model="ncae", hidden=5, optimizer="paper", iterations=40)
    codes = fl.finish(fl.train(data, settings)).network.encode(data.train.rows)
    assert codes.mean() < 0.2  # saturated units would stay at 1


def test_dropout_gradient_with_its_mask_held(random):
    network, x = (
        random_network(random, (4, 6, 4), ["sigmoid"] * 2),
        random.random((30, 4), np.float32),
    )
    settings = fl.TrainSettings(model="dropout", dropout=0.5)
    mask = 2 * (np.random.default_rng([0, 0]).random((30, 6), np.float32) >= 0.5)

    def plain(layers):
        _, h, y = reference.activations(layers, x)
        dropped = reference.activations(layers[1:], h * mask)[-1]
        without = reference.sparse_objective(layers, x, replace(settings, model="sae"))
        return without + (np.sum((dropped - x) ** 2) - np.sum((y - x) ** 2)) / 60

    assert_matches(network, Samples(x), settings.loss, plain)


def test_both_sigmoids_agree_with_scipy_and_pass_nan_on():
    z = np.append(np.linspace(-100, 100, 20001), np.nan).astype(np.float32)[None]
    fused = z.copy()
    kernels.activate(fused, np.zeros(z.size, np.float32), True)
    for found in (fused, fl.Layer(np.ones((1, 1)), np.ones(1)).activate(z.copy())):
        np.testing.assert_allclose(found, expit(z.astype(float)), rtol=1e-6, atol=3e-9)


def test_lbfgs_solves_rosenbrock():
    def function(x):
        return Evaluation(x, rosen_der(x).astype(np.float32), float(rosen(x.astype(float))), 0)

    path = list(Lbfgs(10).descend(function, function(np.full(6, -1.2, np.float32))))
    assert len(path) < 150
    assert np.all(np.diff([point.objective for point in path]) < 0)
    np.testing.assert_allclose(path[-1].vector, 1, atol=1e-3)


def test_paper_optimiser_reaches_what_scipy_does(digits):
    settings = fl.TrainSettings(hidden=8, optimizer="paper", iterations=300)
    runs = list(fl.train(digits, settings))
    objective = Objective(runs[0].network, digits.train, settings.loss)

    def function(x):
        at = objective(x.astype(np.float32))
        return at.objective, at.gradient.astype(float)

    theirs = minimize(
        function,
        runs[0].network.vector().astype(float),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 300},
    )
    assert runs[-1].stages[0].scores.objective < 1.03 * theirs.fun


@pytest.mark.parametrize("model", ["sae", "ncae", "l1l2-ncae"])
def test_fast_does_in_40_iterations_what_paper_does_in_100(digits, model):
    fast, paper = (
        fl.finish(
            fl.train(digits, fl.TrainSettings(model=model, hidden=30, optimizer=how, iterations=n))
        )
        for how, n in (("fast", 40), ("paper", 100))
    )
    assert fast.stages[0].scores.objective < paper.stages[0].scores.objective
    plain = reference.sparse_objective(
        reference.layers_of(fast.network), as_floats(digits.train.rows), fast.settings
    )
    assert fast.stages[0].scores.objective == pytest.approx(plain, rel=1e-5)


def test_preconditioners_are_symmetric_and_positive(trained, digits, random):
    network = trained.network
    a, b = random.standard_normal((2, network.parameters), np.float32)
    for precondition in (
        Centring(network, digits.train, trained.settings.loss, True),
        Whitening(network, digits.train),
    ):
        assert a @ precondition(b) == pytest.approx(b @ precondition(a), rel=1e-3)
        assert a @ precondition(a) > 0


@given(st.integers(1, 200_000), st.integers(0, 500), st.booleans())
def test_the_schedule_spends_every_iteration_and_ends_on_all_samples(count, iterations, warm):
    rounds = list(growing_subsets(Samples(np.zeros((count, 1), np.uint8)), iterations, warm))
    assert sum(n for _, n in rounds) == iterations
    assert len(rounds[-1][0]) == count
    assert rounds[-1][1] >= min(iterations, 1)


@pytest.mark.parametrize("model", MODELS)
def test_a_seed_repeats_and_another_differs(digits, model):
    a, b, c = (
        fl.finish(
            fl.train(digits, fl.TrainSettings(model=model, hidden=9, iterations=12, seed=s))
        ).network.vector()
        for s in (3, 3, 4)
    )
    assert np.array_equal(a, b)
    assert not np.allclose(a, c)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose its cores")
def test_one_core_gives_the_same_bits_and_no_qt_is_imported():
    code = (
        "import os, sys, zlib, pkgutil, importlib; {}; import fieldlab as fl;"
        "[importlib.import_module(m.name) for m in pkgutil.walk_packages(fl.__path__, "
        "'fieldlab.')];"
        "run = fl.finish(fl.train(fl.load_data('mfeat'), fl.TrainSettings(iterations=5)));"
        "print(zlib.crc32(run.network.vector()), [m for m in sys.modules if 'Qt' in m or "
        "'PySide' in m])"
    )
    one, every = (
        subprocess.check_output([sys.executable, "-c", code.format(pin)], text=True)
        for pin in ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", "pass")
    )
    assert one == every
    assert one.endswith("[]\n")


def test_mnist_reaches_the_papers_objective_and_count():
    data = fl.load_data("mnist")
    run = fl.finish(fl.train(data))
    assert run.stages[0].scores.objective < 15.63
    assert (
        160
        <= fl.finish(
            fl.merge(run, data, fl.Cut(0.7), fl.MergeSettings(iterations=0))
        ).network.sizes[0]
        <= 190
    )
    x = as_floats(data.test.rows)
    plain = np.sum((reference.activations(reference.layers_of(run.network), x)[-1] - x) ** 2) / len(
        x
    )
    assert run.stages[0].scores.test_error == pytest.approx(plain, rel=1e-5)


@pytest.mark.parametrize("optimizer", ["fast", "paper"])
@pytest.mark.parametrize(
    ("shape", "value"),
    [((30, 25), 0), ((30, 25), 1), ((30, 25), 77), ((1, 25), 0.5), ((5, 1), 0.2)],
)
def test_constant_images_give_dead_filters_and_no_nan(shape, value, optimizer):
    data = fl.from_arrays(np.full(shape, value))
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=4, optimizer=optimizer, iterations=30)))
    assert run.stages[0].scores.dead_units == 4
    for merged in (fl.merge(run, data, fl.Cut(keep=1)), fl.auto_merge(run, data)):
        network = fl.finish(merged).network
        assert np.isfinite(network.vector()).all()
        assert metrics.error(network, data.train) < 0.05


def test_a_diverged_network_is_reported(trained, digits):
    broken = trained.network.with_vector(np.full(trained.network.parameters, 1e30, np.float32))
    run = replace(trained, stages=(replace(trained.stages[0], network=broken),))
    with pytest.raises(fl.FieldlabError, match="diverged"):
        fl.finish(fl.carry_on(run, digits, {}))


@pytest.mark.parametrize(
    "bad",
    [
        {"hidden": 0},
        {"hidden": 2.5},
        {"hidden": True},
        {"model": "x"},
        {"decay": float("nan")},
        {"sparsity_target": 1},
        {"seed": -1},
    ],
)
def test_impossible_settings_name_themselves(bad):
    with pytest.raises(fl.FieldlabError, match=f"{next(iter(bad))} must be"):
        fl.TrainSettings(**bad)


def test_a_size_past_memory_is_refused_before_any_work():
    data = fl.from_arrays(np.zeros((2, 65_536), np.uint8))
    with pytest.raises(fl.FieldlabError, match="GB of memory"):
        next(fl.train(data, fl.TrainSettings(hidden=10_000, history=1000)))


def test_a_change_of_penalty_is_kept_in_the_run(trained, digits):
    run = fl.finish(fl.carry_on(trained, digits, {"sparsity_target": 0.3}))
    assert (run.settings_at(0).sparsity_target, run.settings_at(1).sparsity_target) == (0.05, 0.3)
    assert run.network.encode(digits.train.rows).mean() == pytest.approx(0.3, abs=0.02)
