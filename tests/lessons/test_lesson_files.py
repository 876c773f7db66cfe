"""Lessons, hand-ins and marks as files, with no window."""

import csv
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fieldlab as fl
from fieldlab.runs.reload import with_data
from fieldlab_app.cli import cli
from fieldlab_app.lessons import packing, progress
from fieldlab_app.lessons.draft import Draft
from fieldlab_app.lessons.hand_in import page_of, read_hand_in, small_figure
from fieldlab_app.lessons.lesson import bundled_lessons, holds, read_lesson
from fieldlab_app.state.forward_pass import follow
from fieldlab_assets import GLOSSARY

FORMAT_1 = sorted((Path(__file__).parent / "format1").glob("*.lesson"))
ONE_STEP = 'title = "A"\n[[step]]\ntext = "Look."\n'
# A word or symbol, and the words that must come with its first use.
TAUGHT = {
    "activation": "That is the unit's activation",
    "filter": "are called its filter",
    "bias": "one more number, its bias",
    "autoencoder": "is called an autoencoder",
    "error": "That is the error",
    "iteration": "Each nudge is an iteration",
    "SAE": "sparse autoencoder, or SAE",
    "test image": "one that training never saw",
    "α": "α (alpha)",
    "decay": "This is called decay",
    "NGC": "normalised greyscale correlation, or NGC",
    "Σ": "Σ (sigma)",
    "merge": "To merge two units is",
    "τ": "τ (tau)",
    "cluster": "A cluster is",
    "centroid": "called the centroid",
    "dendrogram": "The tree on the right, a dendrogram",
    "seed": "A seed is",
    "decoder": "the decoder turns",
    "NCAE": "nonnegativity-constrained autoencoder, or NCAE",
    "layer": "A layer is",
    "node": "also called a node",
    "threshold": "a limit, the threshold",
    "accuracy": "Its accuracy is",
    "fine-tuning": "That is called fine-tuning",
    "CNN": "convolutional neural network, or CNN",
    "multiply-add": "is called a multiply-add",
    "ONNX": "Open Neural Network Exchange, or ONNX",
}


def test_no_word_comes_before_it_is_taught():
    steps = [
        " ".join([step.text, step.question, *step.choices, step.task, step.then])
        for lesson in bundled_lessons()
        for step in lesson.step
    ]
    steps = [re.sub(r"\{\w+\}", "", text) for text in steps]
    for word, teaching in TAUGHT.items():
        first = next(text for text in steps if re.search(rf"\b{word}", text, re.I))
        assert teaching in first, word
    whole = " ".join(steps)
    assert not re.search(r"\bspan|softmax|\bRBM|I∥", whole)
    glossary = GLOSSARY.read_text(encoding="utf-8")
    assert [
        word for word in re.findall(r"\b[A-Z]{3,}\b", whole) if f"**{word}" not in glossary
    ] == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("point = oops", "line 7: Invalid value"),
        ('piont = "tau"', "line 7: .*unknown field `piont`"),
        ('point = "tao"', "line 7: there is no control named 'tao'"),
        ('until = "__import__(1)"', "line 7: .* is no condition"),
        ('until = "taux < 1"', "line 7: there is no fact named 'taux'"),
        ('answer = "a"', "line 7: Expected `int`"),
        ("answer = 3", "line 7: the answer must be"),
        ('workspace = "shed"', "line 7: there is no workspace named 'shed'"),
        ('run = "gone.fieldlab"', "line 7: gone.fieldlab does not lie beside"),
    ],
)
def test_a_faulty_lesson_names_the_line(tmp_path, fault, words):
    (tmp_path / "a.lesson").write_text(
        f'title = "A"\n[[step]]\ntext = "one"\n\n[[step]]\ntext = "two"\n{fault}\n'
    )
    with pytest.raises(fl.FieldlabError, match=f"a.lesson, {words}"):
        read_lesson(tmp_path / "a.lesson")


def test_a_fact_with_no_value_meets_no_condition():
    assert not holds("tau < 1", {"tau": None})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_lesson_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.lesson").write_text(
        'title = "Größe"\r\n[[step]]\r\ntext = "é"', encoding, newline=""
    )
    assert read_lesson(tmp_path / "a.lesson").title == "Größe"


@pytest.mark.parametrize(
    "path", [*FORMAT_1, *(lesson.path for lesson in bundled_lessons())], ids=lambda path: path.stem
)
def test_the_editor_keeps_all_that_a_lesson_holds(tmp_path, path):
    before = read_lesson(path)
    Draft(before).save(tmp_path / "again.lesson")
    after = read_lesson(tmp_path / "again.lesson")
    assert len(after.step) == path.read_text(encoding="utf-8").count("[[step]]")
    for key in ("title", "hide", "lock", "step", "version"):
        assert getattr(after, key) == getattr(before, key)


@pytest.mark.parametrize("kind", ["pictures", "table"])
def test_a_packed_lesson_plays_without_the_teachers_files(tmp_path, random, kind):
    own = tmp_path / "teacher"
    (own / "pictures").mkdir(parents=True)
    pixels = random.integers(0, 255, (30, 8, 8), np.uint8)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(own / "pictures" / f"é {number}.png")
    np.savetxt(own / "table", pixels.reshape(30, -1), "%d", ",")
    data = fl.load_data(own / kind)
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=4, iterations=1)))
    fl.save_run(run, own / "run.fieldlab")
    (own / "old.lesson").write_text(ONE_STEP + 'run = "run.fieldlab"\n')
    Draft(read_lesson(own / "old.lesson")).save(tmp_path / "new.lesson")
    shutil.rmtree(own)

    for _ in range(2):  # and once more after it has been edited
        lesson = read_lesson(tmp_path / "new.lesson")
        opened, found = with_data(lesson.run_named(lesson.step[0].run))
        assert np.array_equal(found.train.rows, data.train.rows)
        assert np.array_equal(opened.network.vector(), run.network.vector())
        assert "teacher" not in Path(opened.data.location).parts
        draft = Draft(lesson)
        draft.title = "B"
        draft.save(tmp_path / "new.lesson")


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "name", ["../out", "/out", "a/../../out", "C:out", "NUL.txt", "LESSON.toml"]
)
def test_an_archive_with_an_unsafe_path_is_refused(tmp_path, name):
    path = zipped(tmp_path / "a.lesson", {"lesson.toml": ONE_STEP, name: "x"})
    with pytest.raises(fl.FieldlabError, match="not safe"):
        read_lesson(path)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"lesson.toml": ONE_STEP, "data/big": bytes(2_000_001)}, "The limits for a lesson"),
        ({"lesson.toml": ONE_STEP + " " * 1_000_000}, "the limit for a lesson"),
        ({"notes.txt": "x"}, "holds no lesson.toml"),
        ({"lesson.toml": ONE_STEP + 'run = "../a.fieldlab"'}, "does not lie in the lesson"),
        ({"lesson.toml": ONE_STEP, "a.fieldlab": "x"}, "a.fieldlab is damaged"),
    ],
)
def test_an_archive_that_is_too_large_or_not_whole_is_refused(tmp_path, monkeypatch, files, words):
    monkeypatch.setattr(packing, "MOST_BYTES", 2_000_000)
    with pytest.raises(fl.FieldlabError, match=words):
        read_lesson(zipped(tmp_path / "a.lesson", files))


def test_damaged_autosaved_answers_are_set_aside():
    lesson = bundled_lessons()[0]
    progress.save(progress.blank(lesson))
    path = progress.file_of(lesson.key)
    path.write_bytes(cut_short := path.read_bytes()[:50])
    with pytest.raises(fl.FieldlabError, match="damaged"):
        progress.load(lesson)
    assert path.with_suffix(".damaged").read_bytes() == cut_short
    assert progress.load(lesson) == progress.blank(lesson)


def record_of(name, choice, words):
    record = progress.blank(bundled_lessons()[1])
    record.name = name
    record.date = "2027-01-02 10:00+00:00"
    record.answers[0].choice = choice
    record.answers[1].shown = True
    record.answers[2].skipped = True
    record.answers[4].words = words
    return record


def test_a_hand_in_of_noisy_figures_stays_under_a_megabyte(random):
    record = record_of("Student 1", 1, "x" * 2000)
    noise = random.integers(0, 255, (1080, 1920, 3), np.uint8)
    figure = small_figure(Image.fromarray(noise), len(record.answers))
    for answer in record.answers:
        answer.figure = figure
    page = page_of(record)
    assert page.count(b"<img") == 5
    assert len(page) < 1_000_000


def test_marks_makes_one_table_in_which_students_text_stays_text(tmp_path):
    nasty = '</script><b>é\x1b[2J,"\n'
    records = [
        record_of("Student 10", 1, "=1+1"),
        record_of("Student 2", 3, nasty),
        record_of("@Student 3", 1, ""),
    ]
    (tmp_path / "class" / "late").mkdir(parents=True)
    for record, file in zip(records, ("a.html", "b.HTML", "late/a.html"), strict=True):
        (tmp_path / "class" / file).write_bytes(page_of(record))
    (tmp_path / "class" / "old.html").write_text("<h1>Sparsity</h1>")
    assert read_hand_in(tmp_path / "class" / "b.HTML") == records[1]
    assert b"<b>\xc3\xa9" not in page_of(records[1])

    arguments = ["marks", str(tmp_path / "class"), "-o", str(tmp_path / "marks.csv")]
    told = CliRunner().invoke(cli, arguments, color=True)
    assert "    2  A few (right)" in told.stdout
    assert "\x1b" not in told.output
    assert "old.html holds no answers" in told.stderr
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    columns = ("name", "score", "out_of", "show_me", "skipped", "step_1", "step_5")
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("'@Student 3", "1", "4", "1", "1", "A few", ""),
        ("Student 2", "0", "4", "1", "1", "Nearly all", nasty),
        ("Student 10", "1", "4", "1", "1", "A few", "'=1+1"),
    ]
    figures = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)
    assert figures["questions"][0]["counts"] == [2, 0, 1]
    assert figures["questions"][1]["unanswered"] == 3

    over_one = CliRunner().invoke(cli, [*arguments[:3], str(tmp_path / "class" / "a.html")])
    assert "is an input" in over_one.stderr
    assert read_hand_in(tmp_path / "class" / "a.html") == records[0]


def test_marks_names_a_folder_with_no_hand_ins(tmp_path):
    page = page_of(record_of("Student 1", 1, "")).replace(b'"choice":1', b'"choice":9')
    (tmp_path / "a.html").write_bytes(page)
    told = CliRunner().invoke(cli, ["marks", str(tmp_path)])
    assert told.exit_code == 1
    assert "holds no hand-ins. a.html is damaged" in told.stderr


@pytest.mark.parametrize("index", [0, 1])
def test_a_units_arithmetic_gives_its_activation(classifier, random, index):
    network = classifier.network
    image = random.random(network.inputs, np.float32)
    found = follow(network, index, image, 3)
    by_hand = 1 / (1 + np.exp(-(found.weighted_sum + found.bias)))
    assert by_hand == pytest.approx(network.activations(index, image[None])[0, 3], rel=1e-3)
    assert found.activation == pytest.approx(by_hand, rel=1e-3)
    assert found.outputs == pytest.approx(network.outputs(image[None])[0])


def test_answers_saved_for_the_lessons_of_0_3_0_still_belong_to_the_bundled_ones():
    released = (
        "b034cd28230ef675 1f5cd58e9c61730a 99a530487c7c7ca4 8f3fee1a1deb125f a49b0738d7856188 "
        "748fb9fdfaf246f5 f2870f06f79a42a7 2eb36229e1141834 7017ae0e554018cf"
    )
    assert [lesson.key for lesson in bundled_lessons()] == released.split()


def test_a_key_that_could_name_another_file_is_refused(tmp_path):
    (tmp_path / "a.lesson").write_text('rewords = "../x"\n' + ONE_STEP, encoding="utf-8")
    with pytest.raises(fl.FieldlabError, match="line 1"):
        read_lesson(tmp_path / "a.lesson")
