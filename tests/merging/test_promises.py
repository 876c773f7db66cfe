"""A merge gives what its preview showed, and a budget is kept."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

import fieldlab as fl
from fieldlab.clustering.refit import LEAST_ROWS_SHARED
from fieldlab.core.arrays import Samples
from fieldlab.merging.merger import merger_for
from fieldlab.nn import yardsticks
from fieldlab.runs.summary import remarks
from fieldlab_app.state.session import example

AT_ONCE = fl.MergeSettings(iterations=0)


def previewed_and_merged(run, data, cuts, settings=None):
    runs = (fl.finish(fl.merge(run, data, cuts, own)) for own in (AT_ONCE, settings))
    return [merged.stages[-1].scores.test_error for merged in runs]


@pytest.mark.parametrize("model", ["sae", "ncae", "l1l2-ncae", "dropout"])
def test_an_autoencoder_ends_no_worse_than_its_preview(digits, model):
    run = fl.finish(fl.train(digits, fl.TrainSettings(model=model, hidden=60)))
    for keep in (45, 15):
        previewed, merged = previewed_and_merged(run, digits, fl.Cut(keep=keep))
        assert merged <= 1.01 * previewed


def test_on_mnist_algorithm_1_as_printed_ends_worse_and_the_default_does_not():
    run, data = fl.with_data(example("small"))
    printed = fl.MergeSettings(objective="paper")
    previewed, merged = previewed_and_merged(run, data, fl.Cut(keep=60), printed)
    assert merged > 1.03 * previewed
    assert previewed_and_merged(run, data, fl.Cut(keep=60))[1] < previewed


def test_a_grown_network_and_a_classifier_end_no_worse_either(digits, grown, classifier):
    half = fl.Cut(keep=grown.network.sizes[0] // 2)
    previewed, merged = previewed_and_merged(grown, digits, half)
    assert merged <= 1.01 * previewed
    half = fl.Cut(keep=classifier.network.sizes[0] // 2)
    previewed, merged = previewed_and_merged(classifier, digits, half)
    assert merged <= previewed + 0.01


def test_auto_says_why_it_stopped(digits, trained):
    assert remarks(fl.finish(fl.auto_merge(trained, digits)))[-1].startswith("Auto ")


def test_a_refit_does_not_depend_on_the_cuts_that_came_before(digits, random):
    run = fl.finish(fl.train(digits, fl.TrainSettings(hidden=3 * LEAST_ROWS_SHARED, iterations=8)))
    dragged = merger_for(run, digits, 0, AT_ONCE)
    for keep in random.integers(LEAST_ROWS_SHARED, 3 * LEAST_ROWS_SHARED, 12):
        clusters = dragged.tree.clusters(fl.Cut(keep=int(keep)))
        fresh = merger_for(run, digits, 0, AT_ONCE).merged(clusters)
        np.testing.assert_array_equal(dragged.merged(clusters).vector(), fresh.vector())
    assert dragged._refit._beginning, "no cut used the factor that the refits share"


@pytest.mark.parametrize("largest", [2000, 50])
def test_the_yardsticks_are_scikit_learns_for_narrow_and_wide_data(random, monkeypatch, largest):
    monkeypatch.setattr(yardsticks, "LARGEST_MATRIX", largest)
    x, test = np.split(np.float32(random.random((80, 70)) * np.linspace(0, 1, 70)), [50])
    found = yardsticks.yardsticks(Samples(x), Samples(test))
    for size in (1, 7, 30):
        pca = PCA(size, svd_solver="full").fit(x)
        theirs = np.sum((pca.inverse_transform(pca.transform(test)) - test) ** 2, axis=1).mean()
        assert found.pca_error(size) == pytest.approx(theirs, rel=1e-3)
    assert found.errors[0] == pytest.approx(np.sum((test - x.mean(0)) ** 2, axis=1).mean())


def test_a_rival_leaves_the_network_alone_and_is_saved_with_its_fair_opponent(
    digits, trained, tmp_path
):
    merged = fl.finish(fl.merge(trained, digits, fl.Cut(keep=15)))
    snapshots = list(fl.rival(merged, digits))
    assert all(run.stages == merged.stages for run in snapshots)
    fl.save_run(snapshots[-1], tmp_path / "a.fieldlab")
    run = fl.open_run(tmp_path / "a.fieldlab")
    paper = fl.merge(trained, digits, fl.Cut(keep=15), fl.MergeSettings(objective="paper"))
    assert run.as_printed[-1].scores == fl.finish(paper).stages[-1].scores
    assert fl.finish(fl.merge(run, digits, fl.Cut(keep=9))).as_printed == ()


def test_a_budget_that_the_test_samples_miss_is_told(digits, trained):
    run = fl.finish(fl.merge_to(trained, digits, within=5))
    assert not any("was asked for" in note for note in remarks(run))
    before, last = run.stages
    scores = replace(last.scores, test_error=1.2 * before.scores.test_error)
    missed = replace(run, stages=(before, replace(last, scores=scores)))
    assert "The test samples lose 20.0 percent, and 5 was asked for" in " ".join(remarks(missed))
