import re

import pupil
from PySide6.QtWidgets import QLabel

from fieldlab_app.state.session import WORKSPACES


def go(app, name):
    app.tab("workspaces", WORKSPACES.index(name))


def test_each_layers_tau_previews_accuracy_confusion_and_maps(app):
    go(app, "classify")
    app.click("choose")
    app.type("keep_1", 25)
    app.type("keep_2", 12)
    app.click("choose")
    app.settle()
    matrix = app["confusion"]
    counts = matrix.counts
    assert app.view.headline.title.text() == "180 filters → 37"
    assert [app["layer"].tabText(i) for i in (0, 1)] == ["Layer 1: 150 → 25", "Layer 2: 30 → 12"]
    words = " ".join(part.text() for part in app.view.findChildren(QLabel) if part.isVisible())
    assert re.findall(r"[\d.]+%", words) == [f"{counts.trace() / counts.sum():.1%}"]
    app.click(matrix, matrix.cells(4, 4).center().toPoint())
    app.settle()
    assert len(app["cell_images"].strips[0].tiles) == min(counts[4, 4], 40)
    app.tab("closer", 2)
    titles = [title.text() for title in app.view.maps.titles]
    assert titles == ["Before: 150 filters", "After: 25 filters"]
    app.tab("closer", 0)

    app.choose("data", "patches")
    app.click("train")
    app.settle()
    assert "has no labels" in app.view.notice.text.text()
    app.choose("data", "mfeat")
    app.type("layers", "30,20,10")
    app.click("choose")
    app.click("restack")
    app.settle()
    assert app["layer"].count() == 3
    assert not app.view.notice.isVisible()
    before, after = app.model.run.accuracies
    assert f"{before:.2%} of the answers were right before" in app.view.finetuning.toolTip()
    assert f"{after:.2%} are right after it (Λa)" in app.view.finetuning.toolTip()
    app.tab("layer", 2)
    app.click("undo")
    app.settle()
    assert (app["layer"].count(), app["tau_2"].isVisible()) == (2, True)


def test_the_cost_on_a_layers_track_is_what_its_tau_then_costs(app):
    go(app, "classify")
    before, after = app.model.run.accuracies
    assert app.view.finetuning.text().startswith(f"Up {100 * (after - before):.1f} points")
    app.type("tau_1_box", 1)
    app.tab("layer", 1)
    assert (app["tau_1"].isVisible(), app["tau_2"].isVisible()) == (False, True)
    app.menu("Lower τ or the threshold")
    assert (app["tau_1_box"].value(), app["tau_2_box"].value()) == (1, 0.69)
    assert app["grid"].isVisible()
    cost = app.view.pane.cut.tau.track.costs[0.2]
    app.type("tau_2_box", 0.2)
    app.settle()
    assert cost > 1
    assert app.view.headline.text().endswith(f"down {round(cost, 1):g} points.")


def test_a_lesson_that_points_at_a_layers_tau_turns_to_that_layer(app, tmp_path):
    lesson = tmp_path / "deep.lesson"
    lesson.write_text('title = "A"\n[[step]]\nrun = "classify"\ntext = "Look."\npoint = "tau_2"\n')
    pupil.start(app, lesson)
    app.settle()
    assert app["tau_2"].isVisible()
