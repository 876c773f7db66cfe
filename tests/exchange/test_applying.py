import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from PIL import Image
from safetensors import safe_open
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

import fieldlab as fl
from spreadsheets import save_as

WINE = load_wine()
CLASSES = np.array(["=barolo", "grignolino", "barbèra"])[WINE.target]
CELLARS = np.array(["north", "south"])[np.arange(178) % 2]
HEADER = [*WINE.feature_names, "cellar", "class"]
ROWS = [
    list(row) for row in zip(*WINE.data.T.tolist(), CELLARS.tolist(), CLASSES.tolist(), strict=True)
]
NEXT_WEEK = slice(1, 60, 3)  # all of one class, so their own range is nothing like the whole's
THIS_WEEK = [row for row in ROWS if row not in ROWS[NEXT_WEEK]]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    return fl.load_data(save_as("plain", [HEADER, *THIS_WEEK], tmp_path_factory.mktemp("wine")))


@pytest.fixture(scope="module")
def taster(wine):
    return fl.finish(fl.classify(wine, fl.ClassifySettings(layers=(20, 8))))


@pytest.fixture(scope="module")
def rebuilder(wine):
    return fl.finish(fl.train(wine, fl.TrainSettings(hidden=10)))


def test_next_weeks_spreadsheet_gets_right_answers(tmp_path, taster):
    fl.save_run(taster, tmp_path / "a.fieldlab")
    run = fl.open_run(tmp_path / "a.fieldlab")
    header = ["Bottle ID", *(name.upper() for name in HEADER[-2::-1]), "price"]
    rows = [[f"b{i}", *row[-2::-1], 9.5] for i, row in enumerate(ROWS[NEXT_WEEK])]
    answers = fl.apply(run, save_as("German", [header, *rows], tmp_path))
    assert np.mean(answers.classes == CLASSES[NEXT_WEEK]) >= 0.95
    assert answers.samples.tolist() == [row[0] for row in rows]

    alone = fl.apply(run, save_as("ods", [HEADER, ROWS[1]], tmp_path))
    np.testing.assert_allclose(alone.probabilities[0], answers.probabilities[0], atol=1e-6)
    assert alone.accuracy == 1

    answers.save(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert list(first) == ["sample", "class", "p_=barolo", "p_barbèra", "p_grignolino"]
    assert first["class"] == "'=barolo"


def test_what_is_wrong_with_new_data_is_named(tmp_path, taster):
    with pytest.raises(fl.FieldlabError, match="no column alcohol, malic_acid"):
        fl.apply(taster, save_as("plain", [row[2:] for row in (HEADER, *ROWS)], tmp_path))
    odd = [HEADER, ROWS[0], [1400.0, None, *ROWS[1][2:-2], "east", "x"]]
    notes = " ".join(fl.apply(taster, save_as("plain", odd, tmp_path)).notes)
    for words in ("malic_acid: 1 empty cell", "no training row has east", "data's in alcohol"):
        assert words in notes


def test_onnx_takes_a_tables_own_values(tmp_path, taster, rebuilder):
    own = np.column_stack([WINE.data, np.arange(178) % 2]).astype(np.float32)
    own[0, 3] = np.nan
    frame = pa.table([*own.T[:-1], CELLARS], HEADER[:-1])
    outputs = []
    for run in (taster, rebuilder):
        fl.export(run, tmp_path / "a.onnx")
        onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
        outputs += onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"input": own})
    for given in (own, frame):
        np.testing.assert_allclose(outputs[0], fl.apply(taster, given).probabilities, atol=1e-5)
    spans = rebuilder.preparation.spans
    one_hot = np.column_stack([own[:, :-1], 1 - own[:, -1], own[:, -1]])
    errors = np.sum(((outputs[1] - one_hot) / spans) ** 2, axis=1)
    np.testing.assert_allclose(errors[1:], fl.apply(rebuilder, frame).errors[1:], rtol=1e-3)


def test_every_export_carries_the_preparation(tmp_path, taster):
    for ending in ("npz", "safetensors", "onnx", "png", "svg", "gif"):
        fl.export(taster, tmp_path / f"a.{ending}")
    with (
        np.load(tmp_path / "a.npz") as arrays,
        safe_open(tmp_path / "a.safetensors", "np") as tensors,
        Image.open(tmp_path / "a.png") as picture,
        Image.open(tmp_path / "a.gif") as film,
    ):
        stated = {p.key: p.value for p in onnx.load(tmp_path / "a.onnx").metadata_props}
        found = [
            json.loads(str(arrays["preparation"])),
            json.loads(tensors.metadata()["preparation"]),
            json.loads(stated["preparation"]),
            json.loads(picture.info["Description"])["preparation"],
            json.loads(film.info["comment"].split(b" ", 1)[1])["preparation"],
        ]
    for preparation in found:
        assert preparation["classes"] == ["=barolo", "barbèra", "grignolino"]
        assert [column["name"] for column in preparation["columns"]] == HEADER[:-1]
    ElementTree.parse(tmp_path / "a.svg")
    assert "<!-- cellar = north -->" in (tmp_path / "a.svg").read_text("utf-8")


def test_pictures_are_answered_by_name_at_the_runs_size(tmp_path, digits, classifier):
    (tmp_path / "new").mkdir()
    for i, row in enumerate(digits.test.rows[::30]):
        picture = Image.fromarray(np.uint8(255 * row.reshape(16, 15)))
        picture.resize((60, 64), Image.Resampling.NEAREST).convert("RGB").save(
            tmp_path / f"new/{i}.png"
        )
    answers = fl.apply(classifier, tmp_path / "new")
    assert answers.samples.tolist() == [f"{i}.png" for i in range(10)]
    expected = classifier.network.outputs(digits.test.rows[::30]).argmax(axis=1)
    assert np.mean(answers.probabilities.argmax(axis=1) == expected) >= 0.9
    with pytest.raises(fl.FieldlabError, match="learnt from values from 0 to 6"):
        fl.apply(classifier, digits.test.rows)


def test_a_run_moves_with_its_data_and_exports_do_not_change_it(tmp_path, random):
    (folder := tmp_path / "before" / "pictures").mkdir(parents=True)
    for i, pixels in enumerate(random.integers(0, 256, (12, 6, 6), np.uint8)):
        Image.fromarray(pixels).save(folder / f"{i}.png")
    run = fl.finish(fl.train(fl.load_data(folder), fl.TrainSettings(hidden=3)))
    for name in ("f.png", "f.gif", "f.svg", "f.csv", "f.npz"):
        fl.export(run, folder / name)
    fl.apply(run, folder).save(folder / "answers.csv")
    with pytest.raises(fl.FieldlabError, match="never writes over"):
        fl.export(run, folder / "3.png")
    fl.save_run(run, tmp_path / "before" / "a.fieldlab")
    shutil.move(tmp_path / "before", tmp_path / "after")
    moved, data = fl.with_data(fl.open_run(tmp_path / "after" / "a.fieldlab"))
    assert data.source.fingerprint == run.data.fingerprint
    assert moved.data.location == str((tmp_path / "after" / "pictures").resolve())


@pytest.mark.parametrize("features", [300, 768])
def test_the_estimators_never_reorder_features(random, features):
    y = np.arange(200) % 2
    # Thirds that resemble each other, as the planes of a colour picture do.
    x = np.tile(random.random((200, features // 3)), 3)
    x[:, 5:25] += y[:, None]
    model = fl.StackedClassifier((10,)).fit(x[:150], y[:150])
    assert model.score(x[150:], y[150:]) > 0.9


def test_the_estimators_scale_mixed_units_apart():
    assert cross_val_score(fl.StackedClassifier((20, 8)), WINE.data, WINE.target).mean() > 0.94
    model = fl.SparseAutoencoder(10).fit(WINE.data)
    miss = (model.inverse_transform(model.transform(WINE.data)) - WINE.data) / np.ptp(WINE.data, 0)
    assert model.score(WINE.data) == pytest.approx(-np.mean(np.sum(miss**2, axis=1)), rel=1e-3)
    assert repr(model.run_) == "<Run: train, on The array, layers 10>"


def test_new_pictures_on_the_other_ground_are_inverted_only_on_request(tmp_path):
    digits = fl.load_data("mnist", fl.ReadOptions(samples=60))
    run = fl.finish(fl.train(digits, fl.TrainSettings(hidden=5, iterations=3)))
    images = digits.train.rows.reshape(-1, 28, 28)
    usual, on_paper = (fl.apply(run, x) for x in (images, 255 - images))
    swapped = fl.apply(run, 255 - images, fl.ReadOptions(invert=True))
    np.testing.assert_allclose(on_paper.codes, run.network.encode(255 - digits.train.rows), 1e-4)
    np.testing.assert_array_equal(swapped.codes, usual.codes)
    offers = ["give --invert" in " ".join(a.notes) for a in (usual, on_paper, swapped)]
    assert offers == [False, True, False]


def test_a_code_for_a_missing_value_is_an_empty_cell_everywhere(tmp_path, random):
    values = random.random((80, 3)).round(3) * [1, 1, 9000]
    values[0, 2] = 9999  # an ordinary value among these
    for name, codes in (("coded", [9999, -999, -99]), ("empty", [np.nan] * 3)):
        values[3:30, 0][::3], values[40:60, 1][::4], values[61:70, 1] = codes
        np.savetxt(tmp_path / f"{name}.csv", values, "%g", ",", header="a,b,c", comments="")
    whole = fl.ReadOptions(test_share=0)
    coded, empty = (fl.load_data(tmp_path / f"{name}.csv", whole) for name in ("coded", "empty"))
    np.testing.assert_array_equal(coded.train.rows, empty.train.rows)
    assert "An empty cell is assumed for -999 and -99 (see --missing)." in coded.notes[1]
    kept = fl.load_data(tmp_path / "coded.csv", fl.ReadOptions(use="a"))
    assert kept.source.preparation.high[0] == 9999

    run = fl.finish(fl.train(coded, fl.TrainSettings(hidden=4, iterations=5)))
    rows = np.float32([[9999, -99, 5], [np.nan, np.nan, 5], [9999, -999, 5], [0.9, 0.1, 5]])
    fl.export(run, tmp_path / "a.onnx")
    (rebuilt,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"input": rows})
    for answers in (fl.apply(run, rows).codes, rebuilt):
        assert [np.allclose(row, answers[1]) for row in answers] == [True, True, True, False]


def test_ids_and_classes_come_back_as_typed(tmp_path, random):
    classes = ["+", "-", "1.1", "1.10", "01.1"]
    rows = [[f"{i:05}", float(i % 5), classes[i % 5]] for i in range(3, 43)]
    path = save_as("plain", [["id", "a", "label"], *rows], tmp_path)
    run = fl.finish(fl.classify(fl.load_data(path), fl.ClassifySettings(layers=(4,))))
    answers = fl.apply(run, path)
    answers.save(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        saved = list(csv.DictReader(file))
    assert [row["sample"] for row in saved] == [row[0] for row in rows]
    assert [row["class"] for row in saved] == answers.classes.tolist()
    assert {f"p_{name}" for name in classes} < saved[0].keys()


def test_labels_that_the_run_does_not_know_are_named_and_count_as_mistakes(tmp_path, taster):
    rows = [ROWS[0], *([*row[:-1], "rosé"] for row in ROWS[1:10])]
    answers = fl.apply(taster, save_as("plain", [HEADER, *rows], tmp_path))
    assert answers.accuracy == pytest.approx(0.1)
    assert "9 of 10 labels are unknown to the run: rosé" in " ".join(answers.notes)


@pytest.mark.parametrize(
    ("own", "new", "words"),
    [
        ("dose,b\n1 mg,4\n3 mg,7\n", "dose,b\n2 g,5\n", "is in g, and the run's own data is in mg"),
        ("dose,b\n$1,4\n$3,7\n", "dose,b\n€2,5\n", "is in €"),
        ("dose,b\nmg,s\n1,4\n3,7\n", "dose,b\ng,s\n2,5\n", "has 'g' under dose"),
        ("dose,b\n1,4\n3,7\n", "dose,b\n<0.5,5\n2,5\n", "line 2 of new.csv, column dose"),
        ("dose,b\n1,4\n3,7\n", "2,5\n", "--header: no"),
        ("1,4\n3,7\n", "2,5,6\n", "3 columns and no names to match"),
        ("a;b\n1.5;4\n3;7\n", "a;b\n1,234;5\n2,5;6\n", "--decimal"),
    ],
)
def test_data_that_does_not_fit_the_recipe_is_named(tmp_path, own, new, words):
    (tmp_path / "own.csv").write_text(own, "utf-8")
    (tmp_path / "new.csv").write_text(new, "utf-8")
    data = fl.load_data(tmp_path / "own.csv")
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=2, iterations=1)))
    with pytest.raises(fl.FieldlabError, match=words):
        fl.apply(run, tmp_path / "new.csv")
