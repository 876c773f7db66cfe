import gzip

import numpy as np
import pytest

import fieldlab as fl
from fieldlab.core.arrays import as_floats

VALUES = np.random.default_rng(2).integers(0, 101, (8, 25)) / 100
NAMES = ["cat", "dog"] * 4
HEADER = ["label", *(f"p{i}" for i in range(25))]
ROWS = [[name, *map(str, row)] for name, row in zip(NAMES, VALUES, strict=True)]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


CLEAN = text([HEADER, *ROWS])
SAVED_AS = {
    "clean": CLEAN,
    "tabs": text([HEADER, *ROWS], "\t"),
    "spaces": text([HEADER, *ROWS], "   "),
    "padded": text([HEADER, *ROWS], " , "),
    "decimal commas": text([HEADER, *ROWS], ";").replace(".", ","),
    "quoted decimal commas": text(
        [[f'"{c.replace(".", ",")}"' for c in row] for row in (HEADER, *ROWS)]
    ),
    "Windows": "\ufeff" + text([HEADER, *ROWS], end="\r\n"),
    "upper-case header": CLEAN.replace("label", "LABEL"),
    "mixed-case labels": CLEAN.replace("cat", "Cat").replace("Cat", "cat", 1),
    "a title": "Measured in 2024, by hand\n\n" + CLEAN,
    "a separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\ndog", "\n,,,\n\ndog"),
    "trailing commas": text([HEADER, *ROWS], end=",\n"),
    "no header": text(ROWS),
    "label last": text([[*row[1:], row[0]] for row in (HEADER, *ROWS)]),
    "pandas index": text([["", *HEADER], *([str(i), *row] for i, row in enumerate(ROWS))]),
    "R index": text([HEADER, *([str(i), *row] for i, row in enumerate(ROWS, 1))]),
    "numbered header": text([["label", *map(str, range(25))], *ROWS]),
    "file names": text([["file", *HEADER], *([f"{i}.png", *row] for i, row in enumerate(ROWS))]),
    "an id last": text([[*HEADER, "ID"], *([*row, str(7 * i)] for i, row in enumerate(ROWS))]),
    "wide letters": CLEAN.replace("cat", "ｃａｔ", 1),
    "a total": CLEAN + text([["Total", *map(str, VALUES.sum(axis=0))]]),
    "a repeated header": text([HEADER, *ROWS[:4], HEADER, *ROWS[4:]]),
}


def read(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return fl.load_data(tmp_path / "t.csv", fl.ReadOptions(test_share=0, **options))


@pytest.mark.parametrize("form", [*SAVED_AS, "gzip"])
def test_a_table_as_people_save_it(tmp_path, form):
    data = read(tmp_path, SAVED_AS.get(form) or gzip.compress(CLEAN.encode()))
    np.testing.assert_allclose(as_floats(data.train.rows), VALUES, atol=1e-6)
    assert (data.shape, [data.classes[i] for i in data.train.labels]) == ((5, 5), NAMES)


@pytest.mark.parametrize("first", [True, False])
def test_a_numeric_label_column_without_a_header(tmp_path, first):
    rows = [
        [str(i % 3), *row[1:]] if first else [*row[1:], str(i % 3)] for i, row in enumerate(ROWS)
    ]
    data = read(tmp_path, text(rows))
    assert (data.shape, data.train.labels.tolist()) == ((5, 5), [i % 3 for i in range(8)])


def test_columns_in_different_units_train_with_the_defaults(tmp_path, random):
    table = random.random((150, 5)) * [60, 80_000, 0.1, 1, 0] + [18, 9000, 1.5, 0, 0]
    table += np.outer(np.arange(150) % 3, [0, 0, 0.2, 0, 1])
    np.savetxt(tmp_path / "t.csv", table, "%g", ",", header="age,pay,height,u,class", comments="")
    data = fl.load_data(tmp_path / "t.csv")
    assert data.train.rows.std(axis=0).min() > 0.2
    assert fl.finish(fl.classify(data)).accuracies[1] > 0.9
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=20)))
    assert run.settings.alpha < 1e-3
    assert run.stages[0].scores.train_error < 0.3 * data.train.rows.var(axis=0).sum()


def test_rows_that_are_no_images_train_as_profiles(tmp_path):
    data = read(tmp_path, "x,y,z\n1,5,9\n7,2,3\n4,4,4\n")
    assert (data.shape, data.classes) == ((3,), ())
    assert fl.finish(fl.train(data, fl.TrainSettings(hidden=2))).network.sizes == [2]
    assert read(tmp_path, "x,y,z\n1,5,9\n7,2,3\n", label="Z").classes == ("3", "9")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b,c\n1,2,3\n4,,6\n", "Line 3 of t.csv: column b is empty"),
        ("a,b,c\n1,2,3\n4,n/a,6\n7,8,9\n", "Line 3 of t.csv: column b is 'n/a'"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "Line 3 of t.csv has 2 values"),
        ("a;b\n1,234;5\n2,500;6\n", "--decimal"),
        ("u,v,a,b\nx,p,1,2\nx,p,3,4\n", "--label: u, v, none"),
        ("label,a,b\ncat,1,2\n,3,4\n", "Sample 2 of t.csv has no label"),
        ("label,a,b\n#DIV/0!,1,2\n1,3,4\n", "Sample 1 of t.csv has no label"),
        ("just some words\n", "no picture, array or table"),
        ("a,b\n1,2\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_faults_name_the_line_or_the_flag(tmp_path, content, words):
    with pytest.raises(fl.FieldlabError, match=words):
        read(tmp_path, content)
