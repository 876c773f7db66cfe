from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fieldlab as fl
from fieldlab.classifiers import finetuning
from fieldlab.core.arrays import as_floats
from fieldlab.nn.whitening import RoughWhitening
from fieldlab.runs.stage import Stage

SETTINGS = fl.ClassifySettings(layers=(40, 16), iterations=10, finetune_iterations=0)


@pytest.fixture(scope="module")
def fashion():
    return fl.load_data("fashion").with_training_subset(5000)


@pytest.fixture(scope="module")
def start(fashion):
    return fl.finish(fl.classify(fashion, SETTINGS)).network


def tuned(start, data, iterations, **changes):
    stage = Stage("finetune", start, iterations)
    return fl.finish(finetuning.fit_classifier(stage, data, replace(SETTINGS, **changes).recipe))


def test_small_batches_beat_whole_ones_that_see_more_samples(start, fashion, monkeypatch):
    batched = tuned(start, fashion, 20)
    monkeypatch.setattr(finetuning, "LEAST_SAMPLES_FOR_BATCHES", 10**9)
    whole = tuned(start, fashion, 10)
    assert batched.iterations == 20
    assert sum(p.samples for p in batched.history) < sum(p.samples for p in whole.history)
    assert batched.scores.test_error < whole.scores.test_error - 0.02


def test_the_batches_follow_the_seed_and_not_the_cores(start, fashion):
    usual = tuned(start, fashion, 2).network.vector()
    with threadpool_limits(1):
        assert np.array_equal(tuned(start, fashion, 2).network.vector(), usual)
    assert not np.array_equal(tuned(start, fashion, 2, seed=1).network.vector(), usual)


@pytest.mark.parametrize("change", [{"optimizer": "paper"}, {"model": "ncae"}])
def test_the_papers_optimiser_and_nonnegative_models_use_every_sample(start, fashion, change):
    assert {point.samples for point in tuned(start, fashion, 1, **change).history} == {5000}


def test_a_whitened_step_is_the_gradient_in_other_coordinates(start, fashion, random):
    """Going in is the transpose of coming out, so the step always leads downhill."""
    whitening = RoughWhitening(start, fashion.train)
    gradient, step = random.standard_normal((2, start.parameters), np.float32)
    whitened, restored = gradient.copy(), step.copy()
    whitening.whiten_gradient(whitened)
    whitening.restore_step(restored)
    assert whitened @ step == pytest.approx(gradient @ restored, rel=1e-3)

    # A step of the weights alone leaves each unit's mean input where it was.
    mean = as_floats(fashion.train.subset(1000).rows).mean(axis=0)
    weight, bias = start.split(restored)[0]
    np.testing.assert_allclose(weight @ mean + bias, start.split(step)[0][1], atol=1e-3)
