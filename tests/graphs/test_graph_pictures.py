"""Exciting crops."""

import numpy as np
from onnx_models import Builder, built, plain, reference, samples

from fieldlab.graphs.looking.pictures import exciting_crops


def two_layers():
    b = Builder((3, 20, 16))
    x = b.op("MaxPool", b.conv("x", "a", 3, 4, 5), kernel_shape=[2, 2], strides=[2, 2])
    return b.graph(b.conv(x, "b", 4, 3, strides=[2, 1]))


def test_crops_come_from_the_samples_with_the_strongest_responses():
    graph = two_layers()
    x = samples(graph, 150)
    peaks = reference(graph.content, x).max(axis=(2, 3)).T
    crops = exciting_crops(graph, x, top=3)["b"]
    np.testing.assert_array_equal(crops.samples, np.argsort(-peaks)[:, :3])
    np.testing.assert_allclose(crops.responses, -np.sort(-peaks)[:, :3], rtol=1e-5)


def test_a_box_holds_all_the_pixels_that_make_the_response():
    graph = two_layers()
    x = samples(graph, 10)
    crops = exciting_crops(graph, x)["b"]
    assert (crops.boxes[..., 2:] - crops.boxes[..., :2]).max() == 10  # 5, and 1, and 2 × 2
    for channel, rank in np.ndindex(crops.samples.shape):
        top, left, bottom, right = crops.boxes[channel, rank]
        alone = np.zeros_like(x[:1])
        alone[0, :, top:bottom, left:right] = x[
            crops.samples[channel, rank], :, top:bottom, left:right
        ]
        gaps = np.abs(reference(graph.content, alone)[0, channel] - crops.responses[channel, rank])
        assert gaps.min() < 1e-5


def test_a_dense_layer_sees_the_whole_picture_and_padding_is_no_sample():
    graph = built(plain, batch=4)
    crops = exciting_crops(graph, samples(graph, 2))["head"]
    assert np.sort(crops.samples).tolist() == [[0, 1]] * 5
    assert (crops.boxes == [0, 0, 8, 8]).all()
