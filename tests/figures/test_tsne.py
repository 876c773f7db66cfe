import numpy as np
import pytest

from fieldlab.figures.tsne import tsne


@pytest.mark.parametrize("dimensions", [30, 200, 1000])
def test_codes_without_clusters_do_not_collapse(random, dimensions):
    places = tsne(random.random((1000, dimensions), np.float32))
    widest, thinnest = np.linalg.svd(places - places.mean(axis=0))[1] / np.sqrt(1000)
    assert thinnest > max(widest / 3, 1)
