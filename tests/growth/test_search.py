from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fieldlab as fl
from fieldlab.growth import search
from fieldlab.growth.coefficient import chance
from fieldlab.growth.grow import Grower
from fieldlab.growth.search import decisions, read_layer
from fieldlab.growth.settings import PRESETS
from fieldlab.runs.growth_record import Growth, Measurement

BELOW = (1000,)


def rising(size, lead=0.3):
    return lead + (0.82 - lead) * chance(size, 1000, 25) / 0.8


def searched(settings, score=rising, early_error=0.0, growth=None):
    """Answer each of the search's questions from a made-up curve."""
    growth = growth or Growth()
    while (reading := read_layer(settings, growth, BELOW, 240)).next_size:
        path, value = (*BELOW, reading.next_size), score(reading.next_size)
        if reading.next_is_early:
            growth = replace(growth, early=(*growth.early, Measurement(path, value + early_error)))
        else:
            growth = replace(growth, measurements=(*growth.measurements, Measurement(path, value)))
    return growth, reading


@given(st.floats(0.3, 0.9), st.floats(0.05, 0.35), st.floats(-0.1, 0.1))
def test_the_scout_ends_within_a_step_however_wrong_its_early_scores(threshold, lead, early_error):
    def score(size):
        return rising(size, lead)

    growth, scouted = searched(fl.GrowSettings(threshold=threshold), score, early_error)
    _, stepped = searched(fl.GrowSettings(threshold=threshold, search="step"), score)
    assert abs(scouted.size - stepped.size) <= 25
    assert len(growth.measurements) <= 4


def straight(slope):
    return lambda size: slope * chance(size, 1000, 25)


# The search assumes a slope of 0.65 against the chance curve. None of these has it.
SHAPES = {
    "flat": straight(0.2),
    "gentle": straight(0.4),
    "steep": straight(2.5),
    "levelling off": lambda size: -0.4 * np.exp(-size / 200),
    "steepening": lambda size: 0.4 * (size / 1000) ** 3,
    "S-shaped": lambda size: 0.2 * np.tanh((size - 600) / 150),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("crossing", range(262, 1000, 100))
def test_the_searches_on_curves_that_they_do_not_expect(shape, crossing):
    def score(size):
        return 0.65 + SHAPES[shape](size) - SHAPES[shape](crossing)

    exact = crossing // 25 * 25
    for name in ("step", "bracket"):
        assert searched(fl.GrowSettings(search=name), score)[1].size == exact
    # One score says nothing of the slope, so the scout may stop at a score that is very near.
    size = searched(fl.GrowSettings(), score)[1].size
    assert abs(size - exact) <= 25 or abs(score(size) - 0.65) < 0.012


@pytest.mark.parametrize("shape", ["flat", "levelling off"])
@pytest.mark.parametrize("crossing", range(712, 1000, 50))
def test_a_scout_that_has_seen_a_flat_curve_measures_both_sides(shape, crossing):
    def score(size):
        return 0.65 + SHAPES[shape](size) - SHAPES[shape](crossing)

    growth, layer = searched(fl.GrowSettings(), score, early_error=0.03)
    assert layer.size == crossing // 25 * 25
    assert {layer.size, layer.size + 25} <= set(growth.curve(BELOW))


@pytest.mark.parametrize("threshold", [0.55, 0.6, 0.65, 0.7])
def test_with_true_early_scores_the_scout_trains_one_rbm_in_full(threshold):
    growth, reading = searched(fl.GrowSettings(threshold=threshold))
    assert list(growth.curve(BELOW)) == [reading.size]


@given(st.floats(0.5, 0.75), st.floats(0.5, 0.75), st.sampled_from(["scout", "bracket", "step"]))
def test_the_scouts_size_does_not_depend_on_earlier_searches(threshold, before, search_before):
    def noisy(size):
        return rising(size) + np.random.default_rng(size).normal(0, 0.01)

    earlier, _ = searched(fl.GrowSettings(threshold=before, search=search_before), noisy)
    settings = fl.GrowSettings(threshold=threshold)
    assert searched(settings, noisy, growth=earlier)[1] == searched(settings, noisy)[1]


def test_an_rbm_that_was_judged_early_carries_on_unchanged(digits, tiny_growth):
    settings = replace(tiny_growth, epochs=12, grow_first=True)
    paused, unbroken = Grower(digits, settings), Grower(digits, settings)
    assert fl.finish(paused.judge_early(30)).growth.live.epoch == 2
    for grower in (paused, unbroken):
        fl.finish(grower.coefficient_at(30))
        assert grower.growth.multiply_adds == 12 * 5 * len(digits.train) * 240 * 30
    assert np.array_equal(paused.growth.live.nodes, unbroken.growth.live.nodes)
    assert paused.growth.early_curve(())[30] != paused.growth.curve(())[30]


def test_early_scores_are_saved_with_the_run(digits, tiny_growth, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "LEAST_EARLY_EPOCH", 1)
    fl.save_run(fl.finish(fl.grow(digits, tiny_growth)), tmp_path / "a.fieldlab")
    run = fl.open_run(tmp_path / "a.fieldlab")
    assert run.growth.early
    assert len(list(fl.grow(digits, tiny_growth, run))) == 1  # nothing is trained


def test_the_classroom_goes_up_step_by_step_and_says_why():
    settings = replace(PRESETS["classroom"].settings, threshold=0.6)
    settings = replace(settings, first_layer=BELOW[0])
    growth, reading = searched(settings, {100: 0.5, 120: 0.59996, 140: 0.612}.get)
    assert decisions(settings, growth, reading) == [
        "100 nodes score 0.500, under the threshold of 0.6, so 20 more are added.",
        "120 nodes score 0.59996, under the threshold of 0.6, so 20 more are added.",
        "140 nodes score 0.612, over the threshold of 0.6, so the layer keeps 120, the last size "
        "before the crossing.",
    ]


@pytest.mark.parametrize("name", ["scout", "bracket"])
def test_a_search_that_jumps_names_each_size_before_it_tries_it(name):
    settings = fl.GrowSettings(search=name)
    growth, reading = searched(settings, early_error=-0.05)
    tried = [m.path[-1] for m in (*growth.early, *growth.measurements)]
    sentences = decisions(settings, growth, reading)
    assert len(sentences) == len(tried) + 1 > 2
    for size, before, after in zip(tried, sentences, sentences[1:], strict=False):
        assert str(size) in before
        assert f"{size} nodes score" in after
    assert "the layer keeps" in sentences[-1]


def test_a_layer_that_never_crosses_says_so():
    settings = fl.GrowSettings(threshold=0.9, search="step")
    last = decisions(settings, *searched(settings))[-1]
    assert last.endswith("there is no room for more, so the layer keeps 1000.")
