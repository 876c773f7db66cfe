import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

import fieldlab as fl
from fieldlab.classifiers import early_stopping, finetuning
from fieldlab.classifiers.defaults import suited
from fieldlab.classifiers.settings import Guessing
from fieldlab.core.arrays import Samples
from fieldlab.nn.network import Layer, Network
from fieldlab.nn.whitening import DAMPING, Whitening
from fieldlab.nn.yardsticks import yardsticks
from fieldlab.runs.summary import remarks, run_summary

SMALL = fl.ClassifySettings(layers=(30, 10))


def table(x, y, train):
    """Return a data set whose first `train` rows are for training, and the others for testing."""
    data = fl.from_arrays(x, y, fl.ReadOptions(test_share=0, shape=(x.shape[1],)))
    return replace(data, train=data.train[:train], test=data.train[train:])


def noisy_table(rows=300, columns=20):
    random = np.random.default_rng(0)
    x = random.standard_normal((rows + 2000, columns))
    return table(x, x[:, :4].sum(axis=1) > 1.5 * random.logistic(size=len(x)), rows)


def trained(data, **settings):
    return fl.finish(fl.classify(data, replace(SMALL, **settings)))


@pytest.fixture(scope="module")
def noisy():
    return noisy_table()


@pytest.fixture(scope="module")
def run(noisy):
    return trained(noisy)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1100), (7, 1500), (400, 1100), (7, 30), (80, 9)])
def test_whitening_solves_the_dense_equations(random, rows, columns):
    x = random.random((rows, 1)) + 0.3 * random.random((rows, columns))  # one strong direction
    network = Network((Layer(np.zeros((3, columns)), np.zeros(3), "softmax"),), depth=0)
    gradient = random.standard_normal(network.parameters, np.float32)
    step = Whitening(network, Samples(x.astype(np.float32)))(gradient)

    # The curvature of a unit's weights and bias is the second moment of its inputs and a 1.
    extended = np.column_stack([x, np.ones(rows)])
    damping = DAMPING * x.var(axis=0).mean() + 1e-4
    curvature = extended.T @ extended / rows + np.diag([damping] * columns + [0])
    expected = np.linalg.solve(curvature, np.column_stack(network.split(gradient)[0]).T).T
    weight, bias = network.split(step)[0]
    size = np.abs(expected).max()
    np.testing.assert_allclose(weight, expected[:, :-1], atol=1e-4 * size)
    # A bias adds up float32's rounding of all its weights.
    np.testing.assert_allclose(bias, expected[:, -1], atol=3e-3 * size)


@pytest.mark.parametrize(
    "work",
    [
        lambda data: trained(data, layers=(4, 3), finetune_iterations=2),
        lambda data: trained(data, layers=(4, 3), keep=2, iterations=2, model="ncae"),
        lambda data: fl.finish(fl.offline_feature_extraction(data, fl.TrainSettings(hidden=4), 0)),
        lambda data: fl.finish(
            fl.grow(data, fl.GrowSettings(epochs=2, first_layer=8, starts=(3,), step=2, code=2))
        ),
        lambda data: yardsticks(data.train, data.test),
    ],
    ids=["classify", "classify and merge", "train and merge", "grow", "yardsticks"],
)
def test_nothing_holds_columns_by_columns(random, work):
    columns = 2000
    x = random.random((24, columns))
    work(table(x[:, :30], np.arange(24) % 2, 20))  # loading the kernels takes memory too
    data = table(x, np.arange(24) % 2, 20)
    tracemalloc.start()
    try:
        work(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * columns**2 / 2


def test_noisy_labels_are_not_learnt_by_heart(noisy, run):
    peer = LogisticRegression(C=10).fit(noisy.train.rows, noisy.train.labels)
    assert run.accuracies[1] > peer.score(noisy.test.rows, noisy.test.labels) - 0.04
    assert run.accuracies[1] > trained(noisy, finetune_iterations=200).accuracies[1] + 0.02


@pytest.mark.parametrize("least_for_batches", [5000, 500], ids=["L-BFGS", "Adam"])
def test_intricate_classes_get_a_long_fine_tuning(random, monkeypatch, least_for_batches):
    monkeypatch.setattr(finetuning, "LEAST_SAMPLES_FOR_BATCHES", least_for_batches)
    monkeypatch.setattr(early_stopping, "ENOUGH_HELD_OUT", 100)
    monkeypatch.setattr(early_stopping, "MOST_ADAM_STEPS", 1000)
    x = random.uniform(-1, 1, (1200, 2))
    run = trained(table(x, np.sum(x**2, axis=1) > 0.6, 700))
    assert run.stages[-1].planned > 20
    assert run.accuracies[1] > 0.95


def test_four_rows_teach_xor():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert fl.StackedClassifier().fit(x, y).predict(x).tolist() == y


def test_long_tails_do_not_kill_the_units(random):
    """Scaled to 0…1, such columns hardly vary."""
    z = random.standard_normal((800, 10))
    run = trained(table(np.exp(2 * z), z[:, 0] + z[:, 1] > 0, 500))
    assert run.stages[0].scores.dead_units == 0
    assert run.accuracies[1] > 0.7


def test_a_wide_table_is_learnt_and_not_memorised(random):
    y = np.arange(160) % 2
    x = random.standard_normal((160, 3000))
    x[:, :150] += y[:, None]
    assert trained(table(x, y, 60)).accuracies[1] > 0.95


def test_the_test_rows_play_no_part(noisy, run):
    other = replace(noisy, test=replace(noisy.test, labels=1 - noisy.test.labels)[:50])
    assert np.array_equal(trained(other).network.vector(), run.network.vector())


def test_the_saved_choices_repeat_the_run_and_let_it_retrain(noisy, run, tmp_path):
    fl.save_run(run, tmp_path / "a.fieldlab")
    opened = fl.open_run(tmp_path / "a.fieldlab")
    assert opened.settings == run.settings
    assert opened.settings.finetune_iterations == run.stages[-1].planned
    again = fl.finish(fl.classify(noisy, opened.settings))
    assert np.array_equal(again.network.vector(), run.network.vector())
    assert fl.finish(fl.auto_merge(opened, noisy)).stages[-1].planned >= 1


def test_given_settings_are_kept(random):
    given = {
        "iterations": 7,
        "finetune_iterations": 60,
        "sparsity_target": 0.05,
        "decay": 0.003,
        "history": 10,
        "finetune_decay": 0.0,
    }
    run = trained(table(random.random((20, 30)), np.arange(20) % 2, 16), **given)
    assert {name: getattr(run.settings, name) for name in given} == given
    assert (run.stages[0].planned, run.stages[-1].planned) == (7, 60)


def test_pictures_and_the_papers_optimiser_keep_their_settings(classifier, noisy):
    paper = suited(fl.ClassifySettings(optimizer="paper"), noisy)
    for settings in (classifier.settings, paper):
        assert (settings.sparsity_target, settings.finetune_decay) == (0.05, 3e-5)
        assert settings.decay is settings.iterations is settings.finetune_iterations is None


def test_the_folds_share_out_every_row_and_every_class(random):
    labels = random.permutation(np.repeat([0, 1, 2], [50, 10, 5]))
    parts = list(early_stopping.folds(Samples(np.arange(65), labels), seed=0))
    assert sorted(row for _, held_out in parts for row in held_out.rows) == list(range(65))
    for train, held_out in parts:
        assert sorted([*train.rows, *held_out.rows]) == list(range(65))
        assert np.bincount(held_out.labels).tolist() == [10, 2, 1]


def test_the_brier_score_is_scikit_learns(noisy, run):
    theirs = brier_score_loss(noisy.test.labels, run.network.outputs(noisy.test.rows)[:, 1])
    assert early_stopping.brier_score(run.network, noisy.test) == pytest.approx(2 * theirs, 1e-4)


def test_a_classifier_that_only_guesses_says_so(run):
    assert not any("guessing" in note for note in remarks(run))
    # The test rows' own commonest class is the other one, which a guesser cannot know.
    blind = trained(table(np.ones((40, 3)), np.repeat([0, 1, 0, 1], [10, 20, 6, 4]), 30))
    assert (
        "no better than guessing the commonest class: it gets 4 of the 10 test samples right, and "
        "guessing gets 4."
    ) in run_summary(blind)["notes"][0]


@pytest.mark.parametrize(
    ("right", "verdict"), [(70, "no better"), (80, "no better"), (84, "hardly better"), (85, None)]
)
def test_a_lead_within_one_standard_error_may_be_luck(run, right, verdict):
    last = run.stages[-1]
    stage = replace(last, scores=replace(last.scores, test_error=1 - right / 100))
    settings = replace(run.settings, guessing=Guessing(80, 100))
    notes = remarks(replace(run, settings=settings, stages=(stage,)))
    found = [note.partition(" than guessing")[0] for note in notes if "guessing" in note]
    assert found == ([f"This classifier is {verdict}"] if verdict else [])
