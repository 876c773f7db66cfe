"""Files made by other programs, which lie beside the checkout."""

import csv
import gzip

import numpy as np
import onnxruntime
import pytest

import fieldlab as fl

# samples, shape, classes
CASES = {
    "tables/units-german.csv": (90, (5,), 3),
    "tables/units-windows.csv": (90, (5,), 3),
    "tables/units.xlsx": (90, (5,), 3),
    "tables/finder.zip": (120, (8, 8), 10),
    "tables/gases.csv": (30, (4,), 0),
    "open/tables/likert25.csv": (400, (25,), 2),
    "open/tables/years.csv": (100, (3,), 2),
    "open/tables/codes.csv": (40, (2,), 4),
    "open/pictures/page-by-page.tif": (40, (16, 16), 0),
    "open/pictures/overviews.zip": (24, (64, 64), 0),
    "pictures/iphone.zip": (30, (32, 32), 2),
    "pictures/seven-bands.zip": (30, (28, 28, 7), 2),
    "arrays/with-a-string-object.mat": (120, (28, 28), 10),
    "arrays/v73-sparse.mat": (120, (28, 28), 10),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_from_elsewhere(shared, name):
    if name == "pictures/iphone.zip":
        pytest.importorskip("pillow_heif")
    data = fl.load_data(shared.parent / "cases" / name)
    assert (len(data.train) + len(data.test), data.shape, len(data.classes)) == CASES[name]


PUBLIC_TABLES = {
    "ecoli.data": None,
    "sonar.csv": None,
    "wine.csv": "14",
    "horse-colic.data": "24",
    "oil-spill.csv": "50",
    "credit.csv": "default",
    "letters.csv.gz": None,
}


@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_a_public_table_answers_alike_by_row_by_file_and_through_onnx(shared, tmp_path, name):
    path = shared / "tables" / name
    data = fl.load_data(path, fl.ReadOptions(label=PUBLIC_TABLES[name], samples=200))
    run = fl.finish(fl.classify(data, fl.ClassifySettings(layers=(6,))))
    whole = fl.apply(run, path).probabilities
    lines = (gzip.open if name.endswith(".gz") else open)(path, "rt")
    with lines:
        rows = lines.read().splitlines()
    recipe = run.preparation
    header = [rows.pop(0)] if recipe.named else []
    assert len(whole) == len(rows)
    fl.export(run, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for index in range(0, len(rows), len(rows) // 12):
        (tmp_path / "row.txt").write_text("\n".join([*header, rows[index]]))
        alone = fl.apply(run, tmp_path / "row.txt").probabilities[0]
        cells = next(csv.reader([rows[index]])) if "," in rows[index] else rows[index].split()
        typed = [(c, cells[recipe.header.index(c.name)]) for c in recipe.columns]
        values = [
            c.categories.index(t) if c.categories else t.replace("?", "nan") for c, t in typed
        ]
        (exported,) = session.run(None, {"input": np.array([list(map(float, values))], "f4")})[0]
        np.testing.assert_allclose([alone, exported], [whole[index]] * 2, atol=1e-4)
