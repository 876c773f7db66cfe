import numpy as np
import pytest

import fieldlab as fl
from fieldlab.core.arrays import Samples
from fieldlab.nn.backprop import Objective
from fieldlab.nn.loss import Loss

PLAIN = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
}


def network_of(activation, random):
    hidden = fl.Layer(random.normal(size=(4, 5)), random.normal(size=4), activation)
    return fl.Network((hidden, fl.Layer(random.normal(size=(5, 4)), np.zeros(5))))


@pytest.mark.parametrize("activation", PLAIN)
def test_the_gradient_through_each_activation_matches_finite_differences(random, activation):
    network = network_of(activation, random)
    x = random.random((20, 5), np.float32)

    def objective(vector):
        (up, up_bias), (down, down_bias) = network.split(vector)
        h = PLAIN[activation](x @ up.T + up_bias)
        return np.sum((PLAIN["sigmoid"](h @ down.T + down_bias) - x) ** 2) / 40

    at = network.vector().astype(float)
    slopes = [
        (objective(at + step) - objective(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))
    ]
    found = Objective(network, Samples(x), Loss())(network.vector())
    np.testing.assert_allclose(found.gradient, slopes, atol=1e-5)


def test_what_cannot_be_trained_is_refused(random):
    network = network_of("gelu", random)
    with pytest.raises(fl.FieldlabError, match="GELU units cannot be trained"):
        Objective(network, Samples(np.ones((3, 5), np.float32)), Loss())(network.vector())
