"""The papers' data sets in their original files, where those are at hand."""

import numpy as np
import pytest
from PIL import Image

import fieldlab as fl
from fieldlab.core.arrays import as_floats


def class_means(data, names):
    means = [
        as_floats(data.train.rows[data.train.labels == data.classes.index(n)]).mean(0)
        for n in names
    ]
    return [mean.reshape(data.shape) for mean in means]


def likeness(images, templates):
    """Correlations between two sets of class means, each less its own average."""
    flat = [
        [np.ravel(Image.fromarray(x).resize((12, 12))) for x in xs] for xs in (images, templates)
    ]
    centred = [group - np.mean(group, axis=0) for group in flat]
    return np.corrcoef(*centred)[: len(images), len(images) :]


@pytest.mark.parametrize(("file", "name"), [("mnist", "mnist"), ("mfeat/mfeat-pix", "mfeat")])
def test_bundled_sets_equal_the_originals(shared, file, name):
    assert fl.load_data(shared / file).source.fingerprint == fl.load_data(name).source.fingerprint


def test_fashion(shared):
    whole, ours = fl.load_data(shared / "fashion_mnist"), fl.load_data("fashion")
    assert (len(whole.train), len(whole.test)) == (60000, 10000)
    named = class_means(ours, ["trouser", "sneaker", "bag"])
    assert likeness(named, class_means(whole, "178")).diagonal().min() > 0.99


@pytest.mark.parametrize(
    ("name", "train", "test"), [("usps", 2500, 500), ("alphadigits", 1188, 216)]
)
def test_digits_are_upright_with_the_right_labels(shared, monkeypatch, name, train, test):
    monkeypatch.setenv("FIELDLAB_DATA", str(shared))
    data, chosen = fl.load_for_growth(name), "0123456789"
    assert (len(data.train), len(data.test)) == (train, test)
    means, known = np.array(class_means(data, chosen)), class_means(fl.load_data("mfeat"), chosen)
    turned = [means[:, ::-1], means[:, :, ::-1], means.swapaxes(1, 2)]
    relabelled = [np.roll(means, shift, axis=0) for shift in range(1, 10)]
    wrong = max(likeness(other, known).trace() for other in (*turned, *relabelled))
    assert likeness(means, known).trace() > wrong + 1


def test_faces_are_upright(shared):
    cropped = fl.load_data(shared / "yale/Yale_32x32.mat")
    whole = fl.load_data(shared / "yale/yalefaces", fl.ReadOptions(test_share=0))
    for data in (cropped, whole):
        assert (len(data.train) + len(data.test), len(data.classes)) == (165, 15)
    face = as_floats(cropped.train.rows).mean(axis=0).reshape(32, 32)
    assert np.abs(face - face[:, ::-1]).mean() < np.abs(face - face[::-1]).mean()
    with Image.open(shared / "yale/yalefaces/subject01.centerlight") as first:
        expected = np.ravel(first.convert("L").resize((32, 24)))
    assert np.corrcoef(whole.train.rows[0], expected)[0, 1] > 0.98


def test_the_norb_subset_says_what_it_is_and_photos_become_patches(shared):
    norb, photos = (
        fl.load_data(shared / "norb"),
        fl.load_data(shared / "photos", fl.ReadOptions(colour=True)),
    )
    assert (len(norb.train), len(norb.test), norb.shape, len(norb.classes)) == (
        1800,
        1800,
        (24, 24),
        2,
    )
    assert "subset" in norb.notes[0]
    assert (photos.shape, photos.skipped) == ((16, 16, 3), ())
