"""Figures for the page."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import fieldlab as fl
from fieldlab.clustering.group import FilterGroup
from fieldlab.figures.card_pictures import cards_panel
from fieldlab.figures.charts import Chart, Series, drawn
from fieldlab.figures.curves import dendrogram_chart, map_chart
from fieldlab.figures.filters import confusion_panel, filters_panel
from fieldlab.figures.mosaic import filter_tiles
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


@pytest.mark.parametrize("tau", [0.05, 0.3, 0.6, 0.99])
def test_a_line_at_tau_crosses_one_branch_for_each_filter_left(trained, tau):
    group = FilterGroup(trained.network.filters(0))
    count = group.tree.count(fl.Cut(tau))
    unmerged, merged, stems, _ = dendrogram_chart(group, count, [3, 8]).series
    ends = np.reshape(unmerged.y, (-1, 2))
    assert np.sum((ends.min(axis=1) < tau) & (tau < ends.max(axis=1))) == count
    assert np.all(merged.y > tau)
    assert set(stems.x) == {group.tree.order.tolist().index(unit) + 1 for unit in (3, 8)}


def test_each_of_many_classes_has_a_mark_of_its_own(random):
    chart = map_chart(random.random((70, 2)), np.arange(70), [str(n) for n in range(70)])
    assert len({(series.colour, series.marker) for series in chart.series}) == 70


def texts_of(panel):
    axes = Figure().subplots()
    panel.draw(axes)
    assert not axes.get_title()
    return [text.get_text() for text in axes.texts]


def test_cards_state_tau_and_a_selection_shows_its_own_cards_with_their_numbers(random):
    filters = random.standard_normal((6, 64)).astype(np.float32)
    filters[[4, 5]] = filters[[0, 1]]
    tree = FilterGroup(filters).tree
    tiles = filter_tiles(filters, (8, 8), "light")
    panel = cards_panel(tree, fl.Cut(0.9), tiles, tiles[:4], selected=[5, 2])
    assert texts_of(panel) == ["τ = 0.9: 6 filters → 4", "Not merged", "2", "3", "6"]
    np.testing.assert_array_equal(panel.heads, tiles[[1]])
    assert texts_of(filters_panel(filters, tiles, (), "", [5, 2])) == ["3", "6"]


def test_a_selection_is_refused_where_it_is_out_of_range_or_has_no_effect(tmp_path, trained):
    with pytest.raises(fl.FieldlabError, match="from 1 to 40"):
        fl.export_figure(trained, tmp_path / "f.png", selected=[40])
    with pytest.raises(fl.FieldlabError, match="no single filters"):
        fl.export_figure(trained, tmp_path / "f.png", "training", selected=[0])
