import io
import shutil
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, features

import fieldlab as fl
from fieldlab.data.readers import heic

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def forget_the_reader():
    heic.load_reader.cache_clear()
    yield
    heic.load_reader.cache_clear()


@pytest.fixture
def folder(tmp_path, random):
    """Return a folder of PNG pictures with one HEIC among them."""
    folder = tmp_path / "pictures"
    folder.mkdir()
    for number in range(11):
        Image.fromarray(random.integers(0, 256, (16, 16), np.uint8)).save(folder / f"{number}.png")
    shutil.copy(ROOT / ".ci/gradient.heic", folder / "phone.heic")
    return folder


@pytest.mark.parametrize("reader", [None, types.SimpleNamespace(__version__="1.5.0")])
def test_without_a_safe_reader_a_heic_is_refused_and_never_skipped(reader, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", reader)
    zipped = shutil.make_archive(str(folder), "zip", folder)
    misnamed = shutil.copy(folder / "phone.heic", folder.with_name("phone.jpg"))
    for place in (folder, zipped, misnamed):
        with pytest.raises(fl.FieldlabError, match=r"^phone\.\w+ is a HEIC.*Convert.*pip install"):
            fl.load_data(place)


def test_a_bundle_offers_no_pip(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "Convert" in heic.advice("a.heic")
    assert "pip" not in heic.advice("a.heic")


@pytest.mark.skipif(not features.check("avif"), reason="this Pillow has no AVIF")
def test_avif_and_films_need_no_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (folder / "phone.heic").unlink()
    avif = io.BytesIO()
    Image.new("L", (16, 16)).save(avif, "AVIF")
    content = avif.getvalue()
    (folder / "a.avif").write_bytes(content)
    (folder / "b.avif").write_bytes(content[:8] + b"mif1" + content[12:])
    (folder / "film.mov").write_bytes(b"\0\0\0\x14ftypqt  \0\0\0\0qt  ")
    data = fl.load_data(folder)
    assert len(data.train) + len(data.test) == 13
    assert list(data.skipped) == ["film.mov: not a picture"]


def test_with_the_extra_the_picture_is_read_and_not_its_thumbnail(folder, random):
    pillow_heif = pytest.importorskip("pillow_heif", minversion="1.9")
    data = fl.load_data(folder)
    assert (len(data.train) + len(data.test), list(data.skipped)) == (12, [])

    photo = Image.fromarray(random.integers(0, 256, (256, 256, 3), np.uint8))
    rows = []
    for thumbnails in ([], [64]):
        file = pillow_heif.from_pillow(photo)
        file.info["thumbnails"] = thumbnails
        pillow_heif.options.THUMBNAILS = True
        file.save(folder / "phone.heic")
        heic.load_reader.cache_clear()
        data = fl.load_data(folder)
        rows.append(np.vstack([data.train.rows, data.test.rows]))
    assert np.array_equal(*rows)


def test_the_extra_asks_for_the_reader_that_the_code_accepts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (requirement,) = project["optional-dependencies"]["heic"]
    assert requirement.startswith("pillow-heif>={}.{},".format(*heic.OLDEST_READER))
