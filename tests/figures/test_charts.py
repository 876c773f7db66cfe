"""Figures for the page."""

import re

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.figures.charts import Chart, Series, drawn
from fieldlab.figures.filters import confusion_panel
from fieldlab.figures.settings import FIGURES, FigureSettings
from fieldlab_app.state.session import example


@pytest.mark.parametrize("figure", FIGURES)
def test_every_figure_has_the_width_that_was_asked_for(tmp_path, request, figure):
    owners = {"confusion": "classifier", "growth": "grow", "layers": "network"}
    owner = owners.get(figure, "trained")
    run = example(owner) if owner in ("grow", "network") else request.getfixturevalue(owner)
    fl.export_figure(run, tmp_path / "f.pdf", figure, settings=fl.FigureSettings(width=127))
    assert re.search(rb"MediaBox \[ 0 0 360 ", (tmp_path / "f.pdf").read_bytes())


def test_a_figure_that_a_run_lacks_is_refused_with_the_reason(tmp_path, trained):
    with pytest.raises(fl.FieldlabError, match="needs a classifier"):
        fl.export_figure(trained, tmp_path / "f.svg", "confusion")
    assert not list(tmp_path.iterdir())


def test_the_type_has_its_size_and_a_users_dollars_are_no_formula():
    chart = Chart(r"$\nonsense{$", "y", [Series("a", [0, 1], [0, 1], "accent")])
    drawing = drawn([chart], "svg", fl.FigureSettings(type_size=13)).decode()
    assert set(re.findall(r"scale\((0\.\d+) ", drawing)) == {"0.13"}


def test_a_letter_that_the_usual_font_lacks_is_drawn_from_another(recwarn):
    """Matplotlib's STIX fonts have this letter, and it warns of any that it cannot draw."""
    drawn([confusion_panel(np.eye(2, dtype=int), ("の", "b"))], "png", FigureSettings())
    assert not recwarn.list
