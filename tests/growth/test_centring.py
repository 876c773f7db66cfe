from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.growth.rbm import needs_centring

SMALL = fl.GrowSettings(
    epochs=20, first_layer=60, starts=(15,), step=15, code=4, finetune_epochs=2, batch=20
)


@pytest.fixture(scope="module")
def bright():
    """Wide, bright images: six patterns, mixed in different amounts."""
    random = np.random.default_rng(0)
    patterns = random.normal(size=(6, 2000))
    amounts = random.normal(size=(120, 6))
    return fl.from_arrays(np.clip(0.7 + 0.08 * amounts @ patterns, 0, 1))


@pytest.fixture(scope="module")
def centred(bright):
    return fl.finish(fl.grow(bright, SMALL))


def test_bright_wide_data_kills_units_unless_it_is_centred(bright, centred):
    plain = fl.finish(fl.grow(bright, replace(SMALL, centring="off")))
    assert (centred.settings.centring, plain.settings.centring) == ("on", "off")
    assert centred.stages[0].scores.dead_units == 0
    assert plain.stages[0].scores.dead_units > 20
    assert centred.stages[0].scores.test_error < 0.75 * plain.stages[0].scores.test_error


@pytest.mark.parametrize("name", ["mnist", "mfeat"])
def test_the_papers_data_is_trained_as_in_the_paper(name):
    assert not needs_centring(fl.load_for_growth(name).train.rows)


def test_the_guess_is_kept_so_that_nothing_is_trained_again(bright, centred):
    (again,) = fl.grow(bright, SMALL, centred)
    assert again.network is centred.network
    assert again.settings.centring == "on"
    other = next(fl.grow(bright, replace(SMALL, centring="off"), centred))
    assert not other.growth.measurements


def test_a_run_from_before_centring_carries_on_without_it(monkeypatch):
    monkeypatch.setattr("fieldlab.growth.rbm.MOST_BRIGHTNESS", 0)  # a new guess would centre
    old, data = fl.with_data(fl.open_run(Path(__file__).parents[1] / "runs/saved/2-grow.fieldlab"))
    again = fl.finish(fl.grow(data, old.settings, old))
    assert again.settings.centring == "off"
    assert again.network is old.network
