from fieldlab_app.state.session import WORKSPACES


def go(app, name):
    app.tab("workspaces", WORKSPACES.index(name))


def test_each_layers_tau_previews_accuracy_confusion_and_maps(app):
    go(app, "classify")
    app.type("keep_1", 25)
    app.type("keep_2", 12)
    app.settle()
    counts, matrix = app["confusion"].counts, app["confusion"]
    assert app.view.headline.text().startswith("150-30 → 25-12")
    assert app.view.headline.text().endswith(f"{counts.trace() / counts.sum():.1%}")
    assert [card.title.text() for card in app.view.map_cards] == [
        "Before: 150 filters",
        "After: 25 filters",
    ]
    app.click(matrix, matrix.cells(4, 9).center().toPoint())
    app.settle()
    assert len(app["cell_images"].tiles) == min(counts[4, 9], 40)

    app.choose("data", "patches")
    app.click("train")
    app.settle()
    assert "has no labels" in app.view.notice.text.text()
    app.choose("data", "mfeat")
    app.type("layers", "30,20,10")
    app.click("restack")
    app.settle()
    assert (len(app.view.panes)) == (3)
    assert not (app.view.notice.isVisible())
    assert "Λa" in app.view.detail.text()
