import gzip

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from pyarrow import parquet

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.runs.reload import reload
from made_up import blobs
from spreadsheets import DIALECTS, save_as

VALUES = (blobs(np.random.default_rng(2), 8, 5).reshape(8, 25) / 255).round(2)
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
    "mixed-case labels": CLEAN.replace("cat", "Cat", 1),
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
    "UTF-16": text([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "old Mac lines": text([HEADER, *ROWS], end="\r"),
    "a line of units": text([HEADER, ["", *["cm"] * 25], *ROWS]),
    "a remark": CLEAN + "Source: our own,,,,,,,,,,,,,,,,,,,,,,,,,\n",
    "dates": text([["day", *HEADER], *([f"0{i + 1}.01.2024", *r] for i, r in enumerate(ROWS))]),
    "units in cells": text([HEADER, *([r[0], *(f"{c} µg" for c in r[1:])] for r in ROWS)]),
    "percent": text([HEADER, *([r[0], *(f"{float(c):.0%}" for c in r[1:])] for r in ROWS)]),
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
        ("a,b,c\n1,2,3\n4,>5,6\n7,8,9\n", "line 3 of t.csv, column b is '>5'"),
        ("a,b,c,d\nca. 1,2,3,4\n5,6,9,7\n8,9,3,1\n2,0,5,1\n", "line 2 of t.csv, column a"),
        ("a;b\n1,5;2\n2.5;6\n3;7\n", "line 3 of t.csv, column a is '2.5'"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "Line 3 of t.csv has 2 values"),
        ("a;b\n1,234;5\n2,500;6\n", "--decimal"),
        ("a;b\n2.443;5\n900;6\n", "is 2.443 the number 2443"),
        ("u,v,a,b\nx,p,1,2\nx,p,3,4\n", "--label: u, v, b, none"),
        ("a,b,class\n" + "<0.5,7,x\n" * 9 + "1,2,y\n3,4,y\n" * 9 + "5,6,y\n", "line 2 of t.csv"),
        ("ND,7.5\n1.5,7\n2.5,6\n3,7\n", "Does line 1 of t.csv name the columns"),
        ("co,b\n" + "-200,1\n" * 4 + "0.5,2\n2.5,3\n" * 12, "--missing: -200, none"),
        ("just some words\n", "no picture, array or table"),
        ("a,b\n", "a header and no rows"),
    ],
)
def test_faults_name_the_line_or_the_flag(tmp_path, content, words):
    with pytest.raises(fl.FieldlabError, match=words):
        read(tmp_path, content)


def own_values(data):
    return data.source.preparation.restored(as_floats(data.train.rows))


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6), count=st.integers(12, 90), width=st.integers(2, 7))
def test_a_table_in_any_dialect_reads_back_as_itself(tmp_path, dialect, seed, count, width):
    random = np.random.default_rng(seed)
    values = (random.normal(size=(count, width)) * 10.0 ** random.integers(0, 6, width)).round(2)
    values[0] = values[0].round() + 0.25  # which shows the decimal mark
    gaps = random.random(values.shape) < 0.03
    gaps[:3] = gaps[:, 0] = False
    names = [f"Größe {i}, in °C" for i in range(width)]
    classes = np.array(["Zürich", "a; b", 'the "best"'])[np.arange(count) % 3].tolist()
    cells = np.where(gaps, None, values).tolist()
    rows = [[*names, "class"], *([*row, name] for row, name in zip(cells, classes, strict=True))]

    data = fl.load_data(save_as(dialect, rows, tmp_path), fl.ReadOptions(test_share=0))
    expected = np.where(gaps, np.nanmedian(np.where(gaps, np.nan, values), axis=0), values)
    assert data.source.preparation.input_names == names
    assert [data.classes[label] for label in data.train.labels] == classes
    assert np.all(np.abs(own_values(data) - expected) <= 1e-6 * np.abs(expected).max(axis=0))


def test_the_decimal_mark_comes_from_the_whole_column(tmp_path):
    late = read(tmp_path, "a;b\n" + "3;900\n1;800\n" * 300 + "0,5;2.443\n")
    np.testing.assert_allclose(own_values(late)[-1], [0.5, 2443])
    asked = read(tmp_path, "a;b\n2.443;5\n900;6\n", decimal="comma")
    np.testing.assert_allclose(own_values(asked)[:, 0], [2443, 900])


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("NO", np.linspace(0.1, 0.9, 20), True),
        ("NO", np.arange(20) * 7 % 20 * 13, True),
        ("No.", np.arange(20) * 3 + 4, False),
        ("patient_id", np.arange(20) // 2 + 1001, False),
        ("age", np.arange(20) + 31, True),
        ("acid", np.arange(20) % 5, True),
    ],
)
def test_an_index_is_told_from_its_values(tmp_path, name, values, is_used):
    content = text([[name, "a"], *([f"{v:g}", f"{v % 3:.0f}.5"] for v in values)])
    data = read(tmp_path, content)
    assert (name in data.source.preparation.input_names) == is_used
    assert any("--use" in note for note in data.notes) != is_used
    assert read(tmp_path, content, use=name).inputs == 2


def test_gaps_categories_and_missing_labels_each_get_a_note(tmp_path):
    data = read(tmp_path, "a,sex,label\n1,m,x\n,F,y\nn/a,f,x\n5,,y\n9,m,#DIV/0!\n7,m,\n")
    assert data.source.preparation.input_names == ["a", "sex = F", "sex = m"]
    assert own_values(data).tolist() == [[1, 0, 1], [3, 1, 0], [3, 1, 0], [5, 0, 0]]
    for words in ("2 empty cells filled with 3", "sex holds categories", "line 7: it has no class"):
        assert words in " ".join(data.notes)


def test_statistics_come_from_the_training_rows(tmp_path, random):
    values = random.normal(size=(40, 30)).round(2) * 10.0 ** (np.arange(30) % 4)
    header = ",".join(f"{'abc'[i % 3]}{i}" for i in range(30))
    np.savetxt(tmp_path / "t.csv", values, "%g", ",", header=header, comments="")
    data = fl.load_data(tmp_path / "t.csv", fl.ReadOptions(test_share=0.5))
    assert set(data.train.rows.min(axis=0)) == {0}
    assert set(data.train.rows.max(axis=0)) == {1}
    assert data.test.rows.max() > 1


def test_small_whole_numbers_are_no_pixels_and_wavelengths_are_no_sample(tmp_path, random):
    small = random.integers([20, 90, 0], [80, 200, 2], (30, 3)).astype(str).tolist()
    assert read(tmp_path, text(small)).train.rows.max(axis=0).tolist() == [1, 1, 1]
    spectra = random.random((9, 300)).round(2).astype(str).tolist()
    content = text([list(map(str, range(1100, 1700, 2))), *spectra])
    with pytest.raises(fl.FieldlabError, match="name the columns"):
        read(tmp_path, content)
    assert len(read(tmp_path, content, header="no").train) == 10
    data = read(tmp_path, content, header="yes")
    assert (len(data.train), data.shape) == (9, (300,))


def test_a_line_break_inside_a_cell(tmp_path):
    data = read(tmp_path, 'label,a,b\n"two\nlines",1,2\none,3,4\none,5,7\n')
    assert data.classes == ("one", "two lines")


def test_several_sheets_ask(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, 3), (book.create_sheet("May"), 4)):
        for row in (["a", "b"], *([i * i, 0.5] for i in range(rows))):
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(fl.FieldlabError, match="--sheet: Sheet, May"):
        fl.load_data(tmp_path / "t.xlsx")
    assert (
        len(fl.load_data(tmp_path / "t.xlsx", fl.ReadOptions(sheet="May", test_share=0)).train) == 4
    )


def test_a_target_of_measurements_is_neither_classes_nor_an_input(tmp_path, random):
    values = np.column_stack([random.random((300, 2)), random.integers(25, 350, 300)])
    np.savetxt(tmp_path / "a.csv", values, "%g", ",", header="a,b,target", comments="")
    data = fl.load_data(tmp_path / "a.csv")
    assert (data.classes, data.inputs, len(data.test)) == ((), 2, 45)
    assert "holds measurements" in data.notes[0]
    assert reload(data.source).source == data.source
    assert len(fl.load_data(tmp_path / "a.csv", fl.ReadOptions(label="target")).classes) > 100


@pytest.mark.parametrize(
    ("content", "names", "samples"),
    [
        ("class,2019,2020\nup,4.9,5.8\ndown,4.7,4.6\nup,5.1,5.6\n", ["2019", "2020"], 3),
        ("0,1,2\n0.5,1.5,0.2\n0.1,0.7,0.3\n", ["0", "1", "2"], 2),
        ("1,2,3,4\n2,2,5,1\n4,1,3,3\n", ["1", "2", "3", "4"], 3),
        ("PKT,b\n1.5,2\n3,4\n", ["PKT", "b"], 2),
        (
            "a,ticket\n" + "".join(f"{i}.5,{'PC ' * (i % 4 == 0)}{900 + i}\n" for i in range(40)),
            ["a"],
            40,
        ),
    ],
)
def test_an_ordinary_table_opens_with_no_question(tmp_path, content, names, samples):
    data = read(tmp_path, content)
    assert (data.source.preparation.input_names, len(data.train)) == (names, samples)


def test_a_second_header_of_numbers_is_a_question_and_is_then_expected(tmp_path, random):
    scales = [["class", *map(str, range(1000, 1012))], ["1/cm", *map(str, range(9012, 9000, -1))]]
    rows = [["ab"[i % 2], *map(str, row)] for i, row in enumerate(random.random((9, 12)).round(2))]
    with pytest.raises(fl.FieldlabError, match="--header: two, yes"):
        read(tmp_path, text([*scales, *rows]))
    data = read(tmp_path, text([*scales, *rows]), header="two")
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=2, iterations=1)))
    assert len(fl.apply(run, tmp_path / "t.csv").samples) == len(data.train) == 9


def test_a_stated_code_is_an_empty_cell(tmp_path):
    content = "co,b\n" + "-200,1\n" * 4 + "0.5,2\n2.5,3\n" * 12
    assert own_values(read(tmp_path, content, missing="-200"))[0, 0] == 1.5
    assert own_values(read(tmp_path, content, missing="none"))[0, 0] == -200


@pytest.mark.parametrize("dialect", ["plain", "German", "xlsx"])
def test_samples_can_be_the_columns(tmp_path, random, dialect):
    values = random.normal(size=(7, 4)).round(2)
    rows = [
        ["gene", "P1", "P2", "P3", "P4"],
        *([f"g{i}x", *row] for i, row in enumerate(values.tolist())),
    ]
    path = save_as(dialect, [*rows, ["class", "a", "b", "a", "b"]], tmp_path)
    data = fl.load_data(path, fl.ReadOptions(sample_axis="last", test_share=0))
    np.testing.assert_allclose(own_values(data), values.T, atol=1e-6)
    assert data.train.labels.tolist() == [0, 1, 0, 1]
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=2, iterations=1)))
    assert fl.with_data(run)[1].source == data.source
    assert fl.apply(run, path).samples.tolist() == rows[0][1:]


def test_an_index_a_uuid_and_formulas_without_values_are_named(tmp_path):
    keys = pa.array([bytes([200 + i]) * 16 for i in range(6)], pa.binary(16))
    if hasattr(pa, "uuid"):
        keys = pa.ExtensionArray.from_storage(pa.uuid(), keys)
    columns = {"key": keys, "a": [0.5, 1, 3] * 2, "patient": [7, 3, 9, 40, 2, 11]}
    table = pa.table(columns, metadata={"pandas": '{"index_columns": ["patient"]}'})
    parquet.write_table(table, tmp_path / "t.parquet")
    data = fl.load_data(tmp_path / "t.parquet")
    assert data.source.preparation.input_names == ["a"]
    assert [note.split()[1] for note in data.notes[:2]] == ["key", "patient"]
    rows = [["a", "ratio", "b"], *([i + 0.5, f"=A{i + 2}/2", 1.0] for i in range(5))]
    assert "ratio is empty" in fl.load_data(save_as("xlsx", rows, tmp_path)).notes[0]


def test_only_mfeat_itself_gets_mfeats_classes(tmp_path, random):
    np.savetxt(tmp_path / "t.txt", random.integers(0, 7, (2000, 240)), "%d")
    data = fl.load_data(tmp_path / "t.txt")
    assert (data.classes, data.shape) == ((), (240,))
