"""Every kind of network keeps the promises of the one interface."""

from dataclasses import replace

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.core.arrays import Samples
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.dense import DenseNetwork
from fieldlab.mergeable.interface import Candidate, MergePlan, Picked
from fieldlab.nn import metrics
from fieldlab_assets import EXAMPLES

AT_ONCE = fl.MergeSettings(iterations=0)


@pytest.fixture(scope="module")
def cnn():
    options = fl.ReadOptions(samples=150)
    return fl.with_data(fl.import_weights(EXAMPLES / "cnn.onnx", "fashion", options=options))


@pytest.fixture(params=["trained", "classifier", "grown", "cnn"])
def network(request, digits, monkeypatch):
    monkeypatch.setattr("fieldlab.mergeable.onnx_model.latencies", lambda graphs: [1.0, 1.0])
    found = request.getfixturevalue(request.param)
    return as_mergeable(*(found if request.param == "cnn" else (found, digits)), AT_ONCE)


def test_a_plan_costs_what_was_foretold_and_merges_as_previewed(network):
    plan = MergePlan(network.tau_for(0.8), {0: fl.Cut(keep=5)})
    preview = network.preview(plan)
    run = fl.finish(network.merge(plan))
    after = as_mergeable(run, network.data)
    last = run.all_stages[-1]
    assert network.sizes(plan)[0] == 5
    assert network.sizes(plan) == tuple(layer.units for layer in after.layers)
    assert network.cost(plan) == (last.parameters, last.multiply_adds)
    assert after.preview(MergePlan()).quality == preview.quality


def test_a_share_of_the_work_is_kept_and_nearly_used(network):
    before, after = fl.finish(network.merge_to(flops=0.6)).all_stages[-2:]
    assert 0.5 < after.multiply_adds / before.multiply_adds <= 0.6


def test_the_points_of_a_curve_are_previews(network):
    points = network.curve()
    for point in (next(points), next(points)):
        assert point.quality == network.preview(MergePlan(point.tau)).quality


def test_a_goal_is_not_chosen_on_the_test_samples(network):
    test = network.data.test
    wrong = Samples(np.zeros_like(test.rows), np.zeros_like(test.labels))
    blind = as_mergeable(network.run, replace(network.data, test=wrong), AT_ONCE)
    first, second = (fl.finish(each.merge_to(within=10)) for each in (network, blind))
    assert first.all_stages[-1].multiply_adds == second.all_stages[-1].multiply_adds


def test_a_goal_is_judged_on_samples_that_the_refit_did_not_see(digits, trained):
    order = np.random.default_rng(0).permutation(len(digits.train))
    held_out, fitting = np.split(order, [round(0.3 * len(order))])
    chosen = fl.finish(fl.merge_to(trained, digits, within=10, settings=AT_ONCE)).network
    seen = replace(digits, train=digits.train[fitting])
    same, fewer = (
        fl.finish(fl.merge(trained, seen, fl.Cut(keep=keep), AT_ONCE)).network
        for keep in (chosen.sizes[0], chosen.sizes[0] - 1)
    )
    np.testing.assert_array_equal(chosen.vector(), same.vector())
    errors = [metrics.error(n, digits.train[held_out]) for n in (chosen, trained.network, fewer)]
    assert errors[0] <= 1.1 * errors[1] < errors[2]


def test_a_size_must_pass_by_more_than_luck(digits, trained):
    class Noisy(DenseNetwork):
        """Each filter that goes costs a point, give or take two."""

        def _trials(self, *_):
            def attempt(plan):
                loss = metrics.Worsening(40 - self.sizes(plan)[0], 2)
                return Candidate(self.cost(plan).multiply_adds, loss, lambda: self.merge(plan))

            return attempt

    assert fl.finish(Noisy(trained, digits, AT_ONCE).merge_to(within=10)).network.sizes == [34]


def test_a_silenced_unit_is_not_made_up_for(digits, trained):
    network = as_mergeable(trained, digits, AT_ONCE)
    plan = MergePlan(picked=Picked(drop=(3,)))
    codes = trained.network.encode(digits.probe.rows)
    codes[:, 3] = 0
    assert network.sizes(plan) == (39,)
    expected = trained.network.decode(codes)
    np.testing.assert_allclose(network.preview(plan).outputs, expected, atol=1e-5)
