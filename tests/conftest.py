import os
import tempfile
from pathlib import Path

import numpy as np
import platformdirs
import pytest
from hypothesis import settings

import fieldlab as fl

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# The compiled kernels are kept; everything else that a user would keep goes to a scratch folder.
os.environ.setdefault("NUMBA_CACHE_DIR", str(platformdirs.user_cache_path("fieldlab") / "kernels"))
os.environ.setdefault("MPLCONFIGDIR", str(Path(tempfile.gettempdir()) / "fieldlab-matplotlib"))
os.environ.pop("FIELDLAB_DATA", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def user_folders(tmp_path, monkeypatch):
    for kind in ("data", "cache"):
        monkeypatch.setattr(
            platformdirs,
            f"user_{kind}_path",
            lambda name, kind=kind: tmp_path / f"user-{kind}" / name,
        )
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / f"user-{kind}"))
    monkeypatch.setattr("fieldlab.data.catalog.SECONDS_BEFORE_RETRY", 0)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the original data files are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def digits():
    return fl.load_data("mfeat", fl.ReadOptions(samples=500))


@pytest.fixture(scope="session")
def trained(digits):
    return fl.finish(fl.train(digits, fl.TrainSettings(hidden=40)))


@pytest.fixture(scope="session")
def tiny_growth():
    return fl.GrowSettings(
        epochs=8, first_layer=60, starts=(15, 5), step=5, code=4, finetune_epochs=2, threshold=0.72
    )


@pytest.fixture(scope="session")
def grown(digits, tiny_growth):
    return fl.finish(fl.grow(digits, tiny_growth))


@pytest.fixture(scope="session")
def classifier(digits):
    return fl.finish(fl.classify(digits, fl.ClassifySettings(layers=(40, 16), tau=(0.5, 1))))


@pytest.fixture
def random():
    return np.random.default_rng(0)
