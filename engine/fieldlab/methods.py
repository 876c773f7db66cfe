"""Every kind of run, by the name that its file gives."""

import os
from pathlib import Path

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.exchange.settings import ImportSettings
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.file import read_run
from fieldlab.runs.run import AnyRun

KINDS = (TrainSettings, GrowSettings, ClassifySettings, ImportSettings)
SETTINGS_BY_METHOD = {kind().method.name: kind for kind in KINDS}


def open_run(path: str | os.PathLike[str]) -> AnyRun:
    """The run in a .fieldlab file of any released format. `with_data` finds its data."""
    return read_run(Path(path), SETTINGS_BY_METHOD)
