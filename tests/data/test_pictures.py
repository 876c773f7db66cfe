import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

import fieldlab as fl
from fieldlab.core.arrays import as_floats

WHOLE = fl.ReadOptions(test_share=0)
# Asymmetric, so that a turn or a flip shows.
LETTER = np.full((24, 16), 255, np.uint8)
LETTER[2:22, 2:6] = LETTER[2:6, 2:14] = 0


def test_every_kind_of_picture_gives_the_same_image(tmp_path):
    (root := tmp_path / "set" / "F").mkdir(parents=True)
    grey = Image.fromarray(LETTER)
    grey.save(root / "no ending", "PNG")
    grey.convert("P").save(root / "palette.gif")
    grey.convert("1").save(root / "bits.BMP")
    grey.convert("CMYK").save(root / "print.tif")
    grey.resize((32, 48), Image.Resampling.NEAREST).save(root / "large.png")
    Image.fromarray(LETTER.astype(np.uint16) * 257).save(root / "deep.png")
    Image.fromarray(np.dstack([0 * LETTER] * 3 + [255 - LETTER])).save(root / "alpha.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    for ending in ("jpg", "tiff"):
        grey.rotate(90, expand=True).save(root / f"turned.{ending}", exif=exif)
    for stray in (".DS_Store", "Thumbs.db", "README.md"):
        (root / stray).write_text("not a picture")
    (root / "broken.png").write_bytes((root / "large.png").read_bytes()[:60])
    (tmp_path / "set" / "__MACOSX").mkdir()
    grey.save(tmp_path / "set" / "__MACOSX" / "._x.png")

    folder = fl.load_data(tmp_path / "set", WHOLE)
    archive = fl.load_data(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set"), WHOLE)
    assert (len(folder.train), folder.shape, len(folder.skipped)) == (9, (24, 16), 5)
    assert np.abs(as_floats(folder.train.rows) - LETTER.ravel() / 255).mean(axis=1).max() < 0.06
    assert archive.source.fingerprint == folder.source.fingerprint


def test_folders_give_classes_and_the_split_and_colour_stays(tmp_path, random):
    for part, count in (("Train", 3), ("test", 1)):
        for name, colour in (("class 10", (255, 0, 0)), ("class 2", (0, 0, 255))):
            (tmp_path / "d" / part / name).mkdir(parents=True)
            for i in range(count):
                Image.new("RGB", (8, 8), colour).save(tmp_path / "d" / part / name / f"{i}.png")
    data = fl.load_data(tmp_path / "d", fl.ReadOptions(colour=True))
    assert (len(data.train), len(data.test), data.shape, data.classes) == (
        6,
        2,
        (8, 8, 3),
        ("class 2", "class 10"),
    )
    assert "--colour" in " ".join(fl.load_data(tmp_path / "d").notes)
    assert data.test.rows[data.test.labels == 1][0, :3].tolist() == [255, 0, 0]


def test_one_photograph_becomes_patches(tmp_path, random):
    Image.fromarray(random.integers(0, 256, (100, 160, 3), np.uint8)).save(tmp_path / "photo.jpg")
    data = fl.load_data(tmp_path / "photo.jpg", fl.ReadOptions(patch=8, colour=True))
    assert (len(data.train), data.shape) == (10_000, (8, 8, 3))
    assert fl.load_data(tmp_path / "photo.jpg").shape == (16, 16)


@pytest.mark.parametrize("side", [10_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    content = bytearray((tmp_path / "huge.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(fl.FieldlabError, match="80 million pixels"):
        fl.load_data(tmp_path / "huge.png")


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("a.png", b"")
        archive.getinfo("a.png").file_size = 10**12
    with pytest.raises(fl.FieldlabError, match=r"unpacks to 1,000\.0 GB"):
        fl.load_data(tmp_path / "bomb.zip")
