"""The pace of a replay."""

import numpy as np
import pytest

from fieldlab.figures.mosaic import full_scales
from fieldlab.figures.replay import Pacing, blend


@pytest.fixture
def noise(random):
    return random.standard_normal((2, 6, 16)).astype(np.float32)


def test_the_time_goes_where_the_pictures_change_and_not_where_weights_only_grow(noise):
    first, second = noise
    pacing = Pacing.of([first, 10 * first, *[second] * 20])
    spans = np.diff(pacing.times)
    assert spans[1] > 0.9
    assert spans.min() > 0
    assert pacing.at(0) == (0, 1, 0)
    assert pacing.at(1) == pacing.at(7) == (21, 21, 0)
    assert pacing.at(pacing.times[1:3].mean()) == (1, 2, pytest.approx(0.5))
    assert pacing.key_snapshots(3)[[0, -1]].tolist() == [0, 21]


def test_one_snapshot_equal_ones_and_a_merge_all_play(noise):
    first = noise[0]
    assert Pacing.of([first]).at(0.5) == (0, 0, 0)
    assert Pacing.of([0 * first] * 3).times.tolist() == [0, 0.5, 1]
    assert Pacing.of([first, first[:3]]).times.tolist() == [0, 1]
    assert len(blend(first, first[:3], 0.6)) == 3


def test_half_way_looks_like_both_ends_however_much_the_weights_grew(noise):
    before = noise[0]
    after = 100 * noise[1]
    np.testing.assert_allclose(blend(before, after, 0), before, rtol=1e-5)
    np.testing.assert_allclose(blend(before, after, 1), after, rtol=1e-5)
    mean = before / full_scales(before) + after / full_scales(after)
    for found, expected in zip(blend(before, after, 0.5), mean, strict=True):
        assert np.corrcoef(found, expected)[0, 1] > 0.9999
