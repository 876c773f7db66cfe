from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.session import WORKSPACES


def test_a_table_gets_its_own_lengths_and_a_guesser_is_named(app, tmp_path, random):
    rows = [
        f"{a:.3f},{b:.3f},{'rare' if i % 10 == 0 else 'usual'}"
        for i, (a, b) in enumerate(random.random((200, 2)))
    ]
    (tmp_path / "noise.csv").write_text("\n".join(["height,weight,class", *rows]))
    app.tab("workspaces", WORKSPACES.index("classify"))
    app.type("iterations", 12)
    app.model.choice = DataChoice(str(tmp_path / "noise.csv"))
    app.settle()
    assert (app["iterations"].text(), app["finetune_iterations"].text()) == ("12", "")
    app.click("train")
    app.settle()
    assert "no better than guessing the commonest class" in app.view.notice.text.text()
    app.choose("data", "mfeat")
    app.settle()
    assert (app["iterations"].text(), app["finetune_iterations"].text()) == ("12", "100")
