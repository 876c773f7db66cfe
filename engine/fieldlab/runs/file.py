"""The .fieldlab file. docs/format.md describes it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.core import archive
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.exchange.settings import ImportSettings
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.run import AnyRun, Run

SUFFIX = ".fieldlab"
FORMAT_VERSION = 1
METHODS: dict[str, Any] = {
    "train": TrainSettings,
    "grow": GrowSettings,
    "classify": ClassifySettings,
    "import": ImportSettings,
}
_KIND = "a Fieldlab run"


def method_of(run: AnyRun) -> str:
    return next(name for name, kind in METHODS.items() if isinstance(run.settings, kind))


def save_run(run: AnyRun, path: str | os.PathLike[str]) -> None:
    if run.growth:
        run = replace(run, growth=run.growth.without_spares())
    archive.write(Path(path), {"version": FORMAT_VERSION, "method": method_of(run), "run": run})


def open_run(path: str | os.PathLike[str]) -> AnyRun:
    path = Path(path)
    document = archive.read_document(path, _KIND)
    with reading(path, _KIND):
        if document["version"] > FORMAT_VERSION:
            raise FieldlabError(
                f"{path.name} was saved by a newer Fieldlab (format {document['version']}; this "
                f"one reads up to {FORMAT_VERSION}). Update Fieldlab to open it."
            )
        shape: Any = Run
        run: AnyRun = archive.rebuild(
            path, _KIND, document["run"], shape[METHODS[document["method"]]]
        )
        inputs = {stage.network.layers[0].inputs for stage in run.stages}
        if (
            not (run.stages or run.growth)
            or len(inputs | ({run.data.inputs} if run.data else set())) > 1
        ):
            raise ValueError("its networks are missing, or do not fit its data")
    return run
