"""The fast forms, against the slow and literal ones."""

import numpy as np
import pytest
from onnx_models import Builder, reference, samples
from scipy.optimize import minimize

from fieldlab.graphs.editing import least_squares
from fieldlab.graphs.editing.choosing import removal_order
from fieldlab.graphs.editing.least_squares import Equations, correction
from fieldlab.graphs.editing.patches import SlidingWindow, rows_at


def test_each_removal_is_the_one_that_a_fresh_regression_finds_cheapest(random):
    x = random.normal(size=(200, 9)) @ random.normal(size=(9, 9))
    outgoing = random.normal(size=(9, 4))

    def error_without(channel):
        others = x[:, [other for other in left if other != channel]]
        return np.linalg.lstsq(others, x @ outgoing)[1].sum()

    left = list(range(9))
    for channel in removal_order(x.T @ x, outgoing)[:-1]:
        assert channel == min(left, key=error_without)
        left.remove(channel)


@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1, 0, 2, 1], "strides": [2, 1]},
        {"dilations": [2, 1]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [2, 2]},
        {"auto_pad": "VALID"},
    ],
)
def test_patches_times_weights_are_the_convolution(attributes):
    b = Builder((2, 8, 7))
    graph = b.graph(b.conv("x", "a", 2, 3, **attributes))
    x = samples(graph, 2)
    expected = reference(graph.content, x)
    places = np.arange(expected.size // 3)
    window = SlidingWindow.of(b.nodes[0], (3, 3), x.shape[2:], expected.shape[2:])
    matrix = b.weights["a.weight"].transpose(2, 3, 1, 0).reshape(-1, 3)
    found = window.patches(x, expected.shape[2:], places) @ matrix + b.weights["a.bias"]
    np.testing.assert_allclose(found, rows_at(expected, 1, places), atol=1e-5)


@pytest.mark.parametrize(("rows", "rectified"), [(80, False), (6, False), (80, True)])
def test_the_correction_minimises_its_objective(random, monkeypatch, rows, rectified):
    monkeypatch.setattr(least_squares, "RELU_ROUNDS", 100)
    x = random.normal(2, 1, (rows, 10)).astype(np.float32)
    gaps = random.normal(1, 1, (rows, 1)).astype(np.float32)
    bounds = random.random((rows, 1)) < (0.5 if rectified else 0)
    share = least_squares.LEAST_RIDGE + least_squares.RIDGE_FOR_FEW_ROWS * 10 / rows
    ridge = share * rows * x.var(axis=0).mean()

    def objective(values):
        excess = (x @ values[:-1] + values[-1])[:, None] - gaps
        excess[bounds] = excess[bounds].clip(0)
        return (excess**2).sum() + ridge * (values[:-1] ** 2).sum()

    weights, bias = correction(Equations(x.copy(), gaps, bounds), True)
    np.testing.assert_allclose(
        [*weights[:, 0], *bias], minimize(objective, np.zeros(11)).x, atol=1e-3
    )
