import fieldlab as fl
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
    assert (app["sparsity_target"].text(), app["finetune_decay"].text()) == ("", "")
    app.click("train")
    app.settle()
    assert "no better than guessing the commonest class" in app.view.notice.text.text()
    app.choose("data", "mfeat")
    app.settle()
    assert (app["iterations"].text(), app["finetune_iterations"].text()) == ("12", "100")


def test_what_was_chosen_for_an_opened_table_is_not_used_on_pictures(app, tmp_path, random):
    rows = [f"{a:.3f},{b:.3f},{'yes' if a > b else 'no'}" for a, b in random.random((40, 2))]
    (tmp_path / "t.csv").write_text("\n".join(["height,weight,class", *rows]))
    settings = fl.ClassifySettings(layers=(8, 4))
    run = fl.finish(fl.classify(fl.load_data(tmp_path / "t.csv"), settings))
    fl.save_run(run, tmp_path / "t.fieldlab")
    app.window.opening.open(tmp_path / "t.fieldlab")
    app.settle()
    assert app["sparsity_target"].text() == "0.5"
    app.choose("data", "mfeat")
    app.settle()
    assert (app["sparsity_target"].text(), app["finetune_iterations"].text()) == ("", "100")
