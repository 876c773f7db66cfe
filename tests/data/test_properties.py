"""What holds for all data, tried on tables, pictures and arrays that are made from a seed."""

import re
from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest
import tifffile
from PIL import Image

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.data.source import NEW_DATA_OPTIONS
from made_up import blobs
from spreadsheets import save_as

WORDS = [["good", "average", "poor"], ["A", "a", *"bcdefgh"], ["yes", "no"], ["total", "part"]]


def quick_run(data):
    return fl.finish(fl.train(data, fl.TrainSettings(hidden=3, iterations=1)))


def through_onnx(run, folder, values):
    fl.export(run, folder / "a.onnx")
    session = onnxruntime.InferenceSession(folder / "a.onnx")
    return session.run(None, {"input": np.float32(values)})[0]


@dataclass
class MadeUpTable:
    header: list  # empty if it has none
    rows: list
    values: np.ndarray  # of its inputs, with NaN for an empty cell and words as they are
    options: fl.ReadOptions


def made_up_table(random, count=40):
    """Return a table of numbers, units, codes, gaps and words, with its labels anywhere."""
    columns = []
    for place in range(random.choice([3, 5, 25])):
        kind = random.choice(["number", "bit", "unit", "code", "word"]) if place != 1 else "number"
        values = (random.normal(size=count) + 5).round(2).astype(object)
        if kind == "bit":
            values = random.integers(0, 2, count).astype(float).astype(object)
        if kind == "word":
            values = random.permutation(np.resize(WORDS[random.integers(4)], count)).astype(object)
        cells = [f"{value} mg" for value in values] if kind == "unit" else values.tolist()
        for row in random.choice(np.arange(2, count), 3) if place != 1 else ():
            cells[row] = {"code": -999.0, "word": None}.get(kind, "?")
            values[row] = -999.0 if kind == "code" else np.nan
        columns.append((cells, values))
    cells = [own for own, _ in columns]
    label = random.integers(len(cells) + 1)
    cells.insert(label, ["+", "-"] * (count // 2))
    header = [f"q{place}" for place in range(len(cells))] if random.random() < 0.5 else []
    rows = [list(row) for row in zip(*cells, strict=True)]
    values = np.column_stack([own for _, own in columns])
    return MadeUpTable(header, rows, values, fl.ReadOptions(label=str(label + 1)))


@pytest.mark.parametrize("seed", range(24))
def test_a_row_gets_one_answer_alone_in_any_batch_and_through_onnx(tmp_path, seed):
    random = np.random.default_rng(seed)
    table = made_up_table(random)
    label = int(table.options.label) - 1
    dialect = ["plain", "Unicode text", "bars"][seed % 3]

    def saved(rows, name, with_labels=True):
        rows = [table.header, *rows] if table.header else rows
        rows = rows if with_labels else [row[:label] + row[label + 1 :] for row in rows]
        return save_as(dialect, rows, tmp_path, name)

    run = quick_run(fl.load_data(saved(table.rows, "own"), table.options))
    whole = fl.apply(run, tmp_path / "own.csv")
    assert whole.samples.tolist() == list(range(1, 41))
    gappy = [i for i, row in enumerate(table.rows) if {"?", None} & {row[0], row[-1]}]
    for some in ([0], *([i] for i in gappy), random.permutation(40)[:3], random.permutation(40)):
        path = saved([table.rows[i] for i in some], "new", with_labels=random.random() < 0.5)
        np.testing.assert_allclose(fl.apply(run, path).codes, whole.codes[some], atol=1e-6)

    recipe = run.preparation
    numbers = [
        [
            c.categories.index(v) if v in c.categories else v
            for c, v in zip(recipe.columns, row, strict=True)
        ]
        for row in table.values
    ]
    expected = recipe.restored(run.network.decode(whole.codes))
    np.testing.assert_allclose(through_onnx(run, tmp_path, numbers), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_picture_gets_one_answer_whatever_lies_beside_it(tmp_path, seed):
    random = np.random.default_rng(seed)
    marks = np.pad(blobs(random, 12, 6), ((0, 0), (1, 1), (1, 1)))
    kinds = {
        "screen.png": marks[0],
        "paper.png": 255 - marks[1],
        "deep.tif": marks[2].astype(np.uint16) * 16,
        "wide.png": np.tile(marks[3], (2, 5)),
        "stack.tif": marks[4:6],
    }

    def saved(folder, pictures):
        (tmp_path / folder).mkdir()
        for name, pixels in pictures.items():
            if name.endswith(".tif"):
                tifffile.imwrite(tmp_path / folder / name, pixels, photometric="minisblack")
            else:
                Image.fromarray(pixels).save(tmp_path / folder / name)
        return tmp_path / folder

    depth = [np.uint8(1), np.uint16(16)][seed % 2]
    own = saved("own", {f"{i}.tif": picture * depth for i, picture in enumerate(marks)})
    data = fl.load_data(own, fl.ReadOptions(invert=seed % 3 == 0))
    run = quick_run(fl.from_arrays(marks / 255) if seed % 4 == 2 else data)
    together = fl.apply(run, saved("all", kinds))
    answers = dict(zip(together.samples.tolist(), together.codes, strict=True))
    left_out = {line.partition(": ")[0] for line in together.skipped}
    assert {*answers, *left_out} == {*list(kinds)[:-1], "stack.tif:1", "stack.tif:2"}
    assert bool(left_out) == run.preparation.deep
    for name in {name.partition(":")[0] for name in answers}:
        alone = fl.apply(run, saved(f"{name} alone", {name: kinds[name]}))
        np.testing.assert_allclose(alone.codes, [answers[n] for n in alone.samples], atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_an_arrays_sample_gets_one_answer_in_a_file_of_any_length(tmp_path, seed):
    random = np.random.default_rng(seed)
    shape = [(7,), (6, 6), (36,)][seed % 3]
    x = blobs(random, 30, 6).reshape(30, -1)[:, : np.prod(shape)].reshape(30, *shape)
    axis = "last" if seed % 2 else "first"

    def saved(samples):
        np.save(tmp_path / "a.npy", np.moveaxis(samples, 0, -1) if axis == "last" else samples)
        return tmp_path / "a.npy"

    run = quick_run(
        fl.load_data(saved(x), fl.ReadOptions(sample_axis=axis, invert=seed > 8 and seed % 3 > 0))
    )
    whole = fl.apply(run, saved(x))
    for count in (1, 6, 7):  # as many samples as values fit either way round
        some = random.permutation(30)[:count]
        np.testing.assert_allclose(
            fl.apply(run, saved(x[some])).codes, whole.codes[some], atol=1e-6
        )
    scale = 255 if len(run.shape) > 1 else 1  # pictures go in from 0 to 1
    rebuilt = through_onnx(run, tmp_path, x.reshape(30, -1) / scale) * scale
    np.testing.assert_allclose(
        rebuilt, run.preparation.restored(run.network.decode(whole.codes)), atol=1e-2
    )


@pytest.mark.parametrize("seed", range(16))
def test_every_line_and_column_is_used_or_named(tmp_path, seed):
    random = np.random.default_rng(seed)
    header = ["name", "a", "b", "when", "blank", "label"]
    rows = [[f"s{i}", i + 0.5, i * i + 0.25, "2024-01-05", None, "xy"[i % 2]] for i in range(20)]
    rows[7][-1] = None
    rows[11][0] = "two\nlines"
    for stray in ([None] * 6, [], ["Second batch"], ["See the notes", *[None] * 5], header):
        rows.insert(random.integers(1, len(rows)), stray)
    rows = [
        ["A title"],
        [],
        header,
        [None, "cm", "kg", None, None, None],
        *rows,
        ["Total", 1.0, 2.0, *[None] * 3],
    ]
    is_workbook = seed % 2
    path = save_as("ods" if is_workbook else "plain", rows, tmp_path)
    heights = [1 + (row[:1] == ["two\nlines"] and not is_workbook) for row in rows]
    lines = (np.cumsum(heights) - heights + 1).tolist()
    line_of = {row[1]: line for row, line in zip(rows, lines, strict=True) if row[1:]}

    def named(skipped):
        return [int(re.match(r"(line|row) (\d+): ", entry)[2]) for entry in skipped]

    data = fl.load_data(path, fl.ReadOptions(test_share=0))
    recipe = data.source.preparation
    used = [line_of[round(float(a), 1)] for a in recipe.restored(as_floats(data.train.rows))[:, 0]]
    assert len(used) == 19
    assert sorted([3, *used, *named(data.skipped)]) == lines
    noted = [name for name in header if any(f"Column {name} " in note for note in data.notes)]
    assert sorted([*recipe.input_names, recipe.label, *noted]) == sorted(header)

    answers = fl.apply(quick_run(data), path)
    assert answers.samples.tolist() == [f"s{i}" if i != 11 else "two\nlines" for i in range(20)]
    assert sorted([3, *(line_of[i + 0.5] for i in range(20)), *named(answers.skipped)]) == lines


@pytest.mark.parametrize("side", [5, 6, 8, 12])
@pytest.mark.parametrize("seed", range(4))
def test_rows_are_pictures_only_on_evidence(tmp_path, side, seed):
    random = np.random.default_rng(seed)
    noise = random.normal(size=(60, side * side))
    traits = random.normal(size=(60, side))
    others = {
        "noise": noise,
        "one trait": noise + 2 * traits[:, :1],
        "blocks of questions": noise + 2 * np.repeat(traits, side, axis=1),
        "questions in turn": noise + 2 * np.tile(traits, side),
        "curves": noise.cumsum(axis=1),
    }
    for kind, x in others.items():
        assert fl.from_arrays(x).shape == (side * side,), kind
    assert fl.from_arrays(blobs(random, 60, side).reshape(60, -1)).shape == (side, side)
    assert fl.from_arrays(noise, options=fl.ReadOptions(shape=(side, side))).shape == (side, side)
    for stem, shape in (("pixel", (side, side)), ("q", (side * side,))):
        header = [f"{stem}{i}" for i in range(side * side)]
        assert fl.load_data(save_as("plain", [header, *noise.tolist()], tmp_path)).shape == shape


# Each value differs from what Fieldlab would choose for the files below.
OTHER_VALUES = {
    "samples": 5,
    "per_class": (3, 1),
    "shape": (4, 9),
    "orientation": "columns",
    "channels": "first",
    "sample_axis": "last",
    "scale": "none",
    "invert": True,
    "variable": "other",
    "label": "other",
    "ignore": "other",
    "use": "id",
    "missing": "7",
    "sheet": "other",
    "header": "no",
    "decimal": "comma",
    "colour": True,
    "size": 4,
    "crop": 0.5,
    "fit": "letterbox",
    "patch": 2,
    "whiten": True,
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    pixels = blobs(np.random.default_rng(0), 20, 6)
    rows = [[i, i % 9 + 0.5, i % 4, i % 2] for i in range(20)]
    found = {
        d: save_as(d, [["id", "a", "other", "label"], *rows], folder)
        for d in ("plain", "xlsx", "parquet")
    }
    np.savez(folder / "a.npz", x=pixels, y=np.arange(20) % 2)
    for number, picture in enumerate(pixels):
        (place := folder / "pictures" / "ab"[number % 2]).mkdir(exist_ok=True, parents=True)
        Image.fromarray(picture[: 4 if number < 3 else 6]).save(place / f"{number}.png")
    return found | {"arrays": folder / "a.npz", "pictures": folder / "pictures", "name": "mfeat"}


def test_every_option_is_tried():
    # These two say in their help when they apply: to data without a split, and to TIFF stacks.
    assert {*OTHER_VALUES, "test_share", "pages"} == set(fl.ReadOptions.specs())


@pytest.mark.parametrize("kind", ["plain", "xlsx", "parquet", "arrays", "pictures", "name"])
def test_an_option_is_honoured_or_refused(files, kind):
    usual = fl.load_data(files[kind])
    run = quick_run(usual)
    answers = fl.apply(run, files[kind])
    for name, value in OTHER_VALUES.items():
        options = fl.ReadOptions(**{name: value})
        try:
            source = fl.load_data(files[kind], options).source
        except fl.FieldlabError:
            pass
        else:
            before = (usual.source.fingerprint, usual.source.preparation)
            assert (source.fingerprint, source.preparation) != before, name
        try:
            codes = fl.apply(run, files[kind], options).codes
        except fl.FieldlabError:
            continue
        assert name in NEW_DATA_OPTIONS
        assert name == "header" or not np.array_equal(codes, answers.codes), name
