import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import confusion_matrix
from sklearn.utils.estimator_checks import parametrize_with_checks

import fieldlab as fl
from fieldlab.autoencoders.settings import MODELS
from fieldlab.core.arrays import as_floats
from fieldlab.figures.tsne import tsne
from fieldlab.nn import metrics


def test_the_stack_is_merged_layer_by_layer_and_fine_tuned(classifier, digits):
    assert [stage.kind for stage in classifier.stages] == [
        "train",
        "merge",
        "train",
        "softmax",
        "finetune",
    ]
    first, second = classifier.network.sizes
    assert first < 40
    assert classifier.network.parameters == 241 * first + (first + 1) * second + (second + 1) * 10
    before, after = classifier.accuracies
    answers = classifier.network.outputs(digits.test.rows).argmax(axis=1)
    assert 0.7 < before < after == pytest.approx(np.mean(answers == digits.test.labels))
    assert after > 0.92
    assert np.array_equal(
        metrics.confusion(answers, digits.test.labels, 10),
        confusion_matrix(digits.test.labels, answers),
    )


def test_deep_layers_survive_by_default_and_die_under_the_first_layers_decay(digits):
    alive, dead = (
        fl.finish(
            fl.classify(digits, fl.ClassifySettings(layers=(60, 10), finetune_iterations=0, **s))
        )
        for s in ({}, {"deep_decay": 1e-2})
    )
    assert (alive.stages[1].scores.dead_units, dead.stages[1].scores.dead_units) == (0, 10)


@pytest.mark.parametrize("model", MODELS)
def test_any_model_and_depth_with_algorithm_2(digits, model):
    run = fl.finish(
        fl.classify(digits, fl.ClassifySettings(model=model, layers=(30, 20, 15), auto=True))
    )
    assert [stage.merged[0].layer for stage in run.stages if stage.scanned] == [0, 1, 2]
    assert run.accuracies[1] > 0.85


def test_data_without_labels_says_so(random):
    with pytest.raises(fl.FieldlabError, match="has no labels"):
        next(fl.classify(fl.from_arrays(random.random((20, 9)))))


def test_tsne_keeps_neighbours_as_well_as_scikit_learns(digits):
    points = as_floats(digits.test.rows)
    theirs = trustworthiness(points, TSNE(random_state=0, max_iter=400).fit_transform(points))
    assert trustworthiness(points, tsne(points)) > theirs - 0.01
    assert np.isfinite(tsne(np.ones((30, 3), np.float32))).all()


@parametrize_with_checks(
    [
        fl.SparseAutoencoder(6, tau=0.9, iterations=8, retraining=2),
        fl.StackedClassifier((8,), iterations=5, softmax_iterations=10, finetune_iterations=30),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_transformer_learns_merges_and_inverts(digits):
    x = 6 * digits.train.rows
    model = fl.SparseAutoencoder(40, keep=25).fit(x)
    assert model.components_.shape == (25, 240)
    assert (
        np.mean((model.inverse_transform(model.transform(x)) - x) ** 2) < 0.5 * x.var(axis=0).mean()
    )


def test_the_second_layer_lives_on_a_small_table():
    run = fl.finish(
        fl.classify(
            fl.from_arrays(*load_wine(return_X_y=True)), fl.ClassifySettings(layers=(20, 8))
        )
    )
    assert run.stages[1].scores.dead_units < 4
    assert run.accuracies[0] > 0.7
