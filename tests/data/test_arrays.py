import gzip
import http.server
import io
import pickle
import struct
import threading
import zipfile
from functools import partial

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from PIL import Image
from scipy.io import savemat
from scipy.sparse import csc_array

import fieldlab as fl
from fieldlab.core.arrays import as_floats
from fieldlab.core.errors import Ambiguous
from fieldlab.data import catalog
from fieldlab.data.load import adopt
from made_up import blobs

WHOLE = fl.ReadOptions(test_share=0)
IMAGES = blobs(np.random.default_rng(1), 30, 6)
LABELS = np.arange(30) % 3


def pixels(data):
    return as_floats(data.train.rows).reshape(-1, *data.shape)


def assert_is_the_sample(data):
    np.testing.assert_allclose(pixels(data), IMAGES / 255, atol=1e-6)
    assert data.train.labels.tolist() == LABELS.tolist()


def idx_bytes(array):
    return (
        struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
        + array.astype(np.uint8).tobytes()
    )


def norb_bytes(array):
    magic, sizes = (
        0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54,
        (*array.shape, 1, 1)[: max(3, array.ndim)],
    )
    return struct.pack(f"<{2 + len(sizes)}i", magic, array.ndim, *sizes) + array.tobytes()


@pytest.mark.parametrize(
    ("name", "train", "test", "shape", "classes"),
    [
        ("mnist", 60000, 10000, (28, 28), 10),
        ("fashion", 10000, 2000, (28, 28), 10),
        ("MFEAT", 1700, 300, (16, 15), 10),
        ("patches", 10000, 2000, (16, 16), 0),
    ],
)
def test_bundled_sets(name, train, test, shape, classes):
    data = fl.load_data(name)
    assert (len(data.train), len(data.test), data.shape, len(data.classes)) == (
        train,
        test,
        shape,
        classes,
    )
    assert (as_floats(data.test.rows).min(), as_floats(data.test.rows).max()) == (0, 1)


def test_bundled_images_are_held_once_and_cannot_be_changed():
    first, second = fl.load_data("fashion"), fl.load_data("fashion")
    assert np.shares_memory(first.train.rows, second.train.rows)
    assert not first.train.rows.flags.writeable


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x / 255,
        lambda x: x / 127.5 - 1,
        lambda x: 3.0 * x - 1e5,
        lambda x: x.astype(">u2") * 257,
        lambda x: x * 1e305,
    ],
)
def test_any_range_comes_out_the_same(tmp_path, change):
    np.savez(tmp_path / "d.npz", images=change(IMAGES), labels=LABELS)
    assert_is_the_sample(fl.load_data(tmp_path / "d.npz", WHOLE))


def test_an_npz_keeps_its_split_and_one_hot_labels(tmp_path):
    np.savez(
        tmp_path / "d.npz",
        x_train=IMAGES.reshape(30, -1),
        y_train=np.eye(3)[LABELS],
        x_test=IMAGES[:4].reshape(4, -1),
        y_test=np.eye(3)[[2, 2, 0, 1]],
    )
    data = fl.load_data(tmp_path / "d.npz")
    assert_is_the_sample(data)
    assert data.test.labels.tolist() == [2, 2, 0, 1]


def test_colour_in_every_layout(tmp_path, random):
    photos = blobs(random, 40, 6)[..., None] // 2 + random.integers(0, 20, (40, 6, 6, 3), np.uint8)
    photos[0, 0, 0] = 255
    planar = photos.transpose(0, 3, 1, 2)
    for stored in (photos, planar, photos.reshape(40, -1), planar.reshape(40, -1)):
        np.save(tmp_path / "d.npy", stored)
        data = fl.load_data(tmp_path / "d.npy", WHOLE)
        np.testing.assert_allclose(pixels(data), photos / 255, atol=1e-6)
        in_code = fl.from_arrays(stored, options=WHOLE)
        assert np.array_equal(in_code.train.rows, stored.reshape(40, -1))


def save_matlab_73(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def test_matlabs_sparse_samples_and_cells_of_labels(tmp_path):
    sparse = csc_array(IMAGES.transpose(0, 2, 1).reshape(30, -1).astype(float))

    def fill(file):
        group = file.create_group("X")
        group.attrs["MATLAB_sparse"] = 30
        group.update({"data": sparse.data, "ir": sparse.indices, "jc": sparse.indptr})
        words = [
            file.create_dataset(f"#refs#/{i}", data=np.uint16([[233], [48 + label]])).ref
            for i, label in enumerate(LABELS)
        ]
        cells = file.create_dataset("labels", data=[words], dtype=h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")

    save_matlab_73(tmp_path / "d.mat", fill)
    data = fl.load_data(tmp_path / "d.mat", WHOLE)
    assert_is_the_sample(data)
    assert data.classes == ("é0", "é1", "é2")


def test_a_matlab_matrix_that_fits_both_ways_asks(tmp_path, random):
    savemat(tmp_path / "d.mat", {"pictures": blobs(random, 25, 8).reshape(25, 64).T})
    with pytest.raises(Ambiguous, match="--sample-axis"):
        fl.load_data(tmp_path / "d.mat")
    assert fl.load_data(tmp_path / "d.mat", fl.ReadOptions(sample_axis="last")).shape == (8, 8)


def test_labels_stored_as_bytes(tmp_path):
    names = np.array([word.encode() for word in ("café", "thé", "été")])
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.update({"x": IMAGES, "labels": names[LABELS]})
    assert fl.load_data(tmp_path / "d.h5").classes == ("café", "thé", "été")


def test_what_macos_adds_is_ignored(tmp_path):
    junk = b"\0\5\26\7" + bytes(40)
    (tmp_path / "a.zip").write_bytes(zipped({"x.npy": npy(IMAGES), "__MACOSX/._x.npy": junk}))
    assert len(fl.load_data(tmp_path / "a.zip", WHOLE).train) == 30
    files = {
        "set/train-images-idx3-ubyte": idx_bytes(IMAGES),
        "set/._train-images-idx3-ubyte": junk,
        "set/train-labels-idx1-ubyte": idx_bytes(LABELS),
    }
    (tmp_path / "b.zip").write_bytes(zipped(files))
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        archive.extractall(tmp_path)
    for place in ("b.zip", "set", "set/train-images-idx3-ubyte"):
        assert_is_the_sample(fl.load_data(tmp_path / place, WHOLE))


@pytest.mark.parametrize("layout", ["rows", "columns", "stack"])
@pytest.mark.parametrize("version", ["5", "7.3"])
def test_matlab_images_stand_upright(tmp_path, layout, version):
    flat = IMAGES.transpose(0, 2, 1).reshape(30, -1)  # img(:)
    arrays = {
        "X": {"rows": flat, "columns": flat.T, "stack": IMAGES.transpose(1, 2, 0)}[layout],
        "y": LABELS[:, None],
    }
    path = tmp_path / "d.mat"
    if version == "5":
        savemat(path, arrays)
    else:
        save_matlab_73(path, lambda file: file.update({k: a.T for k, a in arrays.items()}))
    data = fl.load_data(path, WHOLE)
    assert_is_the_sample(data)
    assert ("--orientation" in " ".join(data.notes)) == (layout != "stack")


def test_hdf5_groups_and_the_flags_that_correct_a_reading(tmp_path):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.update(
            {
                "a/pixels": 255 - IMAGES.transpose(0, 2, 1).reshape(30, -1),
                "b/pixels": IMAGES,
                "a/label": LABELS.astype("S"),
            }
        )
    with pytest.raises(Ambiguous, match="--variable: a/pixels, b/pixels"):
        fl.load_data(tmp_path / "d.h5")
    assert_is_the_sample(
        fl.load_data(
            tmp_path / "d.h5",
            fl.ReadOptions(test_share=0, variable="a/pixels", invert=True, orientation="columns"),
        )
    )
    assert fl.load_data(
        tmp_path / "d.h5", fl.ReadOptions(variable="a/pixels", shape=(4, 9), label="none")
    ).shape == (4, 9)


@pytest.mark.parametrize("opened", ["train-images-idx3-ubyte.gz", "t10k-labels.idx1-ubyte", ""])
def test_idx_finds_its_siblings(tmp_path, opened):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(IMAGES)))
    for name, array in {
        "train-labels-idx1-ubyte": LABELS,
        "t10k-images.idx3-ubyte": IMAGES[:2],
        "t10k-labels.idx1-ubyte": LABELS[1:3],
    }.items():
        (tmp_path / name).write_bytes(idx_bytes(array))
    data = fl.load_data(tmp_path / opened)
    assert_is_the_sample(data)
    assert data.test.labels.tolist() == [1, 2]


def test_small_norb_is_cropped_and_resized_as_in_the_paper(tmp_path, random):
    views = random.integers(0, 256, (5, 2, 96, 96), np.uint8)
    for name in catalog.CATALOG["norb"].files:
        (tmp_path / name).write_bytes(
            gzip.compress(norb_bytes(views if "dat" in name else np.arange(5, dtype="<i4")))
        )
    data = fl.load_data(tmp_path / name)
    expected = Image.fromarray(views[3, 0, 16:80, 16:80]).resize((32, 32), Image.Resampling.BICUBIC)
    assert (len(data.train), len(data.test), len(data.classes)) == (5, 5, 5)
    assert np.array_equal(data.test.rows[3], np.ravel(expected))


def test_duplicates_never_straddle_the_split(random):
    images = random.integers(0, 256, (60, 25), np.uint8)[random.integers(0, 60, 300)]
    for options in (fl.ReadOptions(), fl.ReadOptions(per_class=(50, 10))):
        data = fl.from_arrays(images, random.integers(0, 2, 300), options)
        assert len(data.test) >= 20
        assert not {row.tobytes() for row in data.train.rows} & {
            row.tobytes() for row in data.test.rows
        }


def npy_header(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        buffer, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


BAD_FILES = {
    "is empty": b"",
    "NaN or infinite values in 1 of its samples, first in sample 2": npy(
        np.array([[1, 2], [np.nan, 3]])
    ),
    "never loads": npy(np.array([{}, {}])),
    "is a pickle": pickle.dumps([1]),
    "must be real numbers": npy(np.ones((3, 4), complex)),
    "shape \\(5,\\)": npy(np.ones(5)),
    "the limits are": npy(np.zeros((1, 70_000), np.uint8)),
    "cut short": npy_header((1000, 1000)),
    "the limit is": zipped({"x.npy": npy_header((10**6, 10**6))}),
    "claims to hold": struct.pack(">2xBB3I", 8, 3, 2**31, 28, 28),
    "promises 50,000 samples": struct.pack(">2xBB3I", 8, 3, 50_000, 28, 28),
    "3 samples and 2 labels": zipped({"x.npy": npy(np.ones((3, 4))), "y.npy": npy(np.ones(2))}),
    "is not a table": zipped({"[Content_Types].xml": ""}),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_bad_files_name_the_cause(tmp_path, words):
    (tmp_path / "bad").write_bytes(BAD_FILES[words])
    with pytest.raises(fl.FieldlabError, match=words):
        fl.load_data(tmp_path / "bad")


SOUND_FILES = {
    "idx": idx_bytes(IMAGES[:3]),
    "gz": gzip.compress(idx_bytes(IMAGES[:3])),
    "norb": norb_bytes(IMAGES[:3]),
    "npy": npy(IMAGES[:3]),
    "npz": zipped({"x.npy": npy(IMAGES[:3])}),
    "csv": b"label,a,b,c\ncat,1,2.5,3\ndog,4,5,6\ncat,7,8,9\n",
}


@pytest.mark.parametrize("kind", SOUND_FILES)
@pytest.mark.filterwarnings("ignore:.*(escape|header|alias)")  # NumPy's own, on a mangled header
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(draw=st.data())
def test_damage_gives_a_clear_error_or_sound_data(tmp_path, kind, draw):
    content = bytearray(SOUND_FILES[kind])
    at, cut = draw.draw(st.integers(0, len(content) - 1)), draw.draw(st.booleans())
    content[at:] = b"" if cut else bytes([draw.draw(st.integers(0, 255))]) + content[at + 1 :]
    (tmp_path / "file").write_bytes(content)
    try:
        rows = as_floats(fl.load_data(tmp_path / "file").train.rows)
    except fl.FieldlabError as error:
        assert "file" in str(error) or "channels" in str(error)
    else:
        assert kind == "csv" or not cut
        assert 0 <= rows.min() <= rows.max() <= 1


@pytest.fixture
def server(tmp_path):
    (served := tmp_path / "served").mkdir()
    handler = type(
        "Quiet", (http.server.SimpleHTTPRequestHandler,), {"log_message": lambda *_: None}
    )
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(handler, directory=served)
    ) as httpd:
        thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
        thread.start()
        yield served, f"http://127.0.0.1:{httpd.server_port}/"
        httpd.shutdown()
        thread.join()


def test_a_download_happens_once_and_a_bad_one_is_not_kept(server, monkeypatch):
    served, address = server
    monkeypatch.setitem(
        catalog.CATALOG, "yale", catalog.Entry("Yale", address, {"f.npz": None}, (6, 6))
    )
    with pytest.raises(catalog.MissingData, match="the server answered 404"):
        fl.load_data("yale")
    (served / "f.npz").write_text("<html>Please log in</html>")
    with pytest.raises(catalog.MissingData, match="point at it"):
        fl.load_data("yale")
    np.savez(served / "f.npz", x=IMAGES, y=LABELS)
    assert_is_the_sample(fl.load_data("yale", WHOLE))
    (served / "f.npz").rename(served / "g.npz")
    assert_is_the_sample(fl.load_data("yale", WHOLE))

    monkeypatch.setitem(
        catalog.CATALOG, "usps", catalog.Entry("USPS", address, {"g.npz": "0" * 64}, (6, 6))
    )
    with pytest.raises(catalog.MissingData, match="checksum is wrong"):
        fl.load_data("usps")
    adopt("usps", served / "g.npz")
    assert_is_the_sample(fl.load_data("usps", WHOLE))


def test_a_download_is_tried_again_when_the_server_is_busy(server, monkeypatch):
    served, address = server
    np.savez(served / "f.npz", x=IMAGES, y=LABELS)
    entry = catalog.Entry("Yale", address, {"f.npz": None}, (6, 6))
    monkeypatch.setitem(catalog.CATALOG, "yale", entry)
    serve = http.server.SimpleHTTPRequestHandler.do_GET
    refusals = [503, 503, 503, 503]

    def busy(handler):
        return handler.send_error(refusals.pop()) if refusals else serve(handler)

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "do_GET", busy)
    with pytest.raises(catalog.MissingData, match="answered 503 Service Unavailable"):
        fl.load_data("yale")
    assert refusals == [503]
    assert_is_the_sample(fl.load_data("yale", WHOLE))


def test_the_damaged_usps_is_named(tmp_path, random):
    data = random.integers(0, 256, (256, 1100, 10), np.uint8)
    data[..., 5] = data[..., 6] = data[..., 4]
    savemat(tmp_path / "usps_all.mat", {"data": data})
    assert "damaged copy" in fl.load_data(tmp_path / "usps_all.mat").notes[0]
