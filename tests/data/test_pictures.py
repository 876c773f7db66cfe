import shutil
import struct
import warnings
import zipfile
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.figures.mosaic import sample_tiles
from made_up import blobs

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


def picture_zip(path, names, side=8, others=None):
    """Each picture is as bright as its place in `names`."""
    with zipfile.ZipFile(path, "w") as archive:
        for level, name in enumerate(names):
            with archive.open(name, "w") as member:
                Image.new("L", (side, side), level).save(member, "PNG")
        for name, content in (others or {}).items():
            archive.writestr(name, content)
    return path


def files(*folders, count=4):
    return [f"{folder}/{i}.png" for folder in folders for i in range(count)]


LAYOUTS = {
    "training_set": (files("d/training_set/a", "d/training_set/b", "d/test_set/b"), 8, 4, 0),
    "doubled": (
        files("seg_train/seg_train/a", "seg_train/seg_train/b", "seg_test/seg_test/a"),
        8,
        4,
        0,
    ),
    "unlabelled test": (files("train/a", "train/b", "test"), 8, 0, 4),
    "test in a folder": (files("train/a", "train/b", "test/unknown", "valid/a"), 8, 4, 4),
    "a stray": ([*files("d/images/a", "d/images/b"), "d/sample.png"], 8, 0, 1),
    "split in each class": (files("a/train", "b/train", "a/test", "b/test"), 8, 8, 0),
    "deeper folders": (files("a/monday", "a/tuesday", "b/monday"), 12, 0, 0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layouts_that_people_download(tmp_path, layout):
    names, *counts = LAYOUTS[layout]
    data = fl.load_data(picture_zip(tmp_path / "d.zip", names), WHOLE)
    assert data.classes == ("a", "b")
    assert [len(data.train), len(data.test), len(data.skipped)] == counts
    for part in (data.train, data.test):
        for row, label in zip(part.rows, part.labels, strict=True):
            assert data.classes[label] in names[row[0]].split("/")


def test_a_train_can_be_a_class_and_few_large_pictures_keep_theirs(tmp_path):
    data = fl.load_data(picture_zip(tmp_path / "d.zip", files("bus", "train"), side=100), WHOLE)
    assert (data.classes, data.shape) == (("bus", "train"), (32, 32))


@pytest.mark.parametrize(
    "table",
    [
        "filename,label\n" + "".join(f"{i}.png,{'ab'[i % 2]}\n" for i in range(6)),
        "breed;id\n" + "".join(f"{'ab'[i % 2]};{i}\n" for i in reversed(range(6))),
        "".join(f"d\\{i}.PNG,{'ab'[i % 2]}\n" for i in range(6)),
    ],
)
def test_classes_from_a_table_beside_the_pictures(tmp_path, table):
    path = picture_zip(tmp_path / "d.zip", files("d", count=6), others={"labels.csv": table})
    data = fl.load_data(path, WHOLE)
    assert [data.classes[label] for label in data.train.labels] == list("ababab")


def test_a_zip_from_a_mac_keeps_its_accents(tmp_path):
    path = picture_zip(tmp_path / "d.zip", files("cafeXY", "dog"))
    path.write_bytes(path.read_bytes().replace(b"cafeXY", "cafe\u0301".encode()))
    assert fl.load_data(path).classes == ("café", "dog")


def test_stacks_bands_and_deep_colour(tmp_path, random):
    bands = random.integers(0, 256, (5, 6, 8, 7), np.uint8)
    tifffile.imwrite(tmp_path / "stack.tif", bands[..., 0], photometric="minisblack")
    stack = fl.load_data(tmp_path / "stack.tif", WHOLE)
    assert np.array_equal(stack.train.rows, bands[..., 0].reshape(5, -1))

    deep = random.integers(0, 4096, (5, 6, 8, 3), np.uint16)
    for folder in ("bands", "pages", "deep"):
        (tmp_path / folder).mkdir()
    for i in range(5):
        options = {"photometric": "minisblack", "compression": "lzw"}
        tifffile.imwrite(tmp_path / f"bands/{i}.tif", bands[i], planarconfig="contig", **options)
        tifffile.imwrite(tmp_path / f"pages/{i}.tif", bands[i].transpose(2, 0, 1), **options)
        (tmp_path / f"deep/{i}.png").write_bytes(imagecodecs.png_encode(deep[i]))
    with pytest.raises(fl.FieldlabError, match="--pages"):
        fl.load_data(tmp_path / "pages")
    for folder in ("bands", "pages"):
        data = fl.load_data(tmp_path / folder, fl.ReadOptions(test_share=0, pages="bands"))
        assert np.array_equal(data.train.rows.reshape(-1, *data.shape), bands)
    tiles = sample_tiles(data.train.rows, data.shape)
    assert np.array_equal(tiles[:, 14:, :8, 0], bands[..., 6])

    data = fl.load_data(tmp_path / "deep", fl.ReadOptions(test_share=0, colour=True))
    expected = (deep - deep.min()) / np.ptp(deep)
    np.testing.assert_allclose(data.train.rows, expected.reshape(5, -1), atol=1e-6)


def test_a_crop_keeps_the_middle_of_these_pictures_and_of_new_ones(tmp_path, random):
    pixels = random.integers(0, 256, (30, 16, 16), np.uint8)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    data = fl.load_data(tmp_path, fl.ReadOptions(test_share=0, crop=0.5, size=8))
    middles = pixels[:, 4:12, 4:12].reshape(30, -1)
    np.testing.assert_array_equal(data.train.rows, middles)
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=3, iterations=2)))
    np.testing.assert_allclose(fl.apply(run, tmp_path).codes, run.network.encode(middles), 1e-5)


def test_large_pictures_are_read_in_order_and_their_faults_are_told(tmp_path):
    for level in range(40):
        Image.new("L", (200, 200), level).save(tmp_path / f"{level}.png")
    (tmp_path / "7.png").write_bytes((tmp_path / "7.png").read_bytes()[:60])
    filters = list(warnings.filters)
    data = fl.load_data(tmp_path, WHOLE)
    assert data.train.rows[:, 0].tolist() == [level for level in range(40) if level != 7]
    assert [line.split(" (")[0] for line in data.skipped] == ["7.png: damaged"]
    assert warnings.filters == filters


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_stack_of_small_pages_is_read_as_its_pages_are_one_by_one(
    tmp_path, random, dtype, compression
):
    pixels = random.integers(0, 250, (30, 20, 12)).astype(dtype)
    tifffile.imwrite(tmp_path / "stack.tif", pixels, compression=compression)
    (tmp_path / "pages").mkdir()
    for number, page in enumerate(pixels):
        tifffile.imwrite(tmp_path / "pages" / f"{number}.tif", page)
    options = fl.ReadOptions(test_share=0, size=10)
    stack, pages = (fl.load_data(tmp_path / name, options) for name in ("stack.tif", "pages"))
    assert stack.shape == (10, 6)
    np.testing.assert_array_equal(stack.train.rows, pages.train.rows)


def test_a_sample_submission_gives_no_classes(tmp_path):
    tables = {
        "train.csv": "id,label\n" + "".join(f"{i}.png,{i % 2}\n" for i in range(6)),
        "sample_submission.csv": "id,label\n" + "".join(f"t{i}.png,0\n" for i in range(4)),
    }
    names = [*files("train", count=6), *(f"test/t{i}.png" for i in range(4))]
    data = fl.load_data(picture_zip(tmp_path / "d.zip", names, others=tables), WHOLE)
    assert (len(data.train), len(data.test)) == (6, 0)
    assert sum("it has no class" in line for line in data.skipped) == 4


def test_a_linked_folder_is_a_class_and_a_loop_is_not_followed(tmp_path):
    for folder in ("set/a", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("L", (8, 8), len(folder)).save(tmp_path / folder / "0.png")
    try:
        (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
        (tmp_path / "elsewhere/back").symlink_to(tmp_path / "set", target_is_directory=True)
    except OSError:
        pytest.skip("this user may not make links")
    data = fl.load_data(tmp_path / "set", WHOLE)
    assert (data.classes, len(data.train)) == (("a", "b"), 2)


def write_with_overview(path, pixels):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, metadata=None)
        tiff.write(pixels[::2, ::2], subfiletype=1, metadata=None)


def write_see_through(path, pixels):
    black = np.zeros((*pixels.shape, 3), np.uint16)
    path.write_bytes(imagecodecs.png_encode(np.dstack([black, 257 * (255 - pixels.astype("u2"))])))


TWINS = {
    "half floats": lambda path, x: tifffile.imwrite(path, (x / 255).astype(np.float16)),
    "white is zero": lambda path, x: tifffile.imwrite(
        path, 257 * (255 - x.astype("u2")), photometric="miniswhite"
    ),
    "an overview": write_with_overview,
    "an overview of many bits": lambda path, x: write_with_overview(path, x / 255),
    "transparent, in 16 bits": write_see_through,
}


@pytest.mark.parametrize("kind", TWINS)
def test_a_picture_reads_as_its_plain_twin(tmp_path, random, kind):
    pixels = blobs(random, 3, 16)
    for number, picture in enumerate(pixels):
        TWINS[kind](tmp_path / f"{number}.picture", picture)
    data = fl.load_data(tmp_path, WHOLE)
    np.testing.assert_allclose(as_floats(data.train.rows), pixels.reshape(3, -1) / 255, atol=1e-3)
    assert len(data.skipped) == 3 * ("overview" in kind)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float64])
def test_a_tiff_that_was_written_page_by_page_gives_every_page(tmp_path, random, dtype):
    for page in blobs(random, 5, 8):
        tifffile.imwrite(tmp_path / "a.tif", page.astype(dtype), append=True)
    assert len(fl.load_data(tmp_path / "a.tif", WHOLE).train) == 5


@pytest.mark.parametrize(
    ("fit", "row"), [("trim", [90] * 4), ("stretch", [90] * 4), ("letterbox", [0, 90, 90, 0])]
)
def test_a_picture_of_other_proportions_is_made_to_fit(tmp_path, fit, row):
    tall = np.full((8, 4), 90, np.uint8)
    tall[:2] = 250
    Image.fromarray(tall).save(tmp_path / "a.png")
    data = fl.load_data(tmp_path / "a.png", fl.ReadOptions(shape=(4, 4), fit=fit))
    picture = data.train.rows.reshape(4, 4)
    assert picture[-1].tolist() == row
    assert (picture.max() > 200) == (fit != "trim")
