"""Files made by other programs, which lie beside the checkout."""

import pytest

import fieldlab as fl

# samples, shape, classes
CASES = {
    "tables/units-german.csv": (90, (5,), 3),
    "tables/units-windows.csv": (90, (5,), 3),
    "tables/units.xlsx": (90, (5,), 3),
    "tables/finder.zip": (120, (8, 8), 10),
    "tables/gases.csv": (30, (4,), 0),
    "tables/spectra.csv": (40, (300,), 0),
    "pictures/iphone.zip": (30, (32, 32), 2),
    "pictures/seven-bands.zip": (30, (28, 28, 7), 2),
    "arrays/with-a-string-object.mat": (120, (28, 28), 10),
    "arrays/v73-sparse.mat": (120, (28, 28), 10),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_from_elsewhere(shared, name):
    data = fl.load_data(shared.parent / "cases" / name)
    assert (len(data.train) + len(data.test), data.shape, len(data.classes)) == CASES[name]
