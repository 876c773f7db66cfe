"""The .fieldlab file. docs/format.md describes it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldlab.core import archive
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.files import require_not_input
from fieldlab.data.catalog import CATALOG
from fieldlab.data.source import DataSource
from fieldlab.runs.run import AnyRun, Run

SUFFIX = ".fieldlab"
FORMAT_VERSION = 3
_KIND = "a Fieldlab run"


def save_run(run: AnyRun, path: str | os.PathLike[str]) -> None:
    """Write a run to a .fieldlab file. A failure leaves an older file of that name whole.

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    path : str or path
        It may not be one of the files that the run was made from.
    """
    path = Path(path)
    require_not_input(path, run.inputs)
    document: dict[str, Any] = {"version": FORMAT_VERSION, "method": run.method.name}
    if run.growth:
        run = replace(run, growth=run.growth.without_spares())
    if run.data:
        document["data_path"] = _path_from(path, run.data)
        run = replace(run, data=replace(run.data, beside=""))
    archive.write(path, document | {"run": run})


def _path_from(file: Path, source: DataSource) -> str:
    """Return the way from the run's folder to its data, which holds when they move together."""
    if not Path(source.whereabouts).is_absolute():
        return ""
    try:
        way = os.path.relpath(source.whereabouts, file.resolve().parent)
    except ValueError:  # on another drive
        return ""
    return Path(way).as_posix()


def _migrate(document: dict[str, Any]) -> None:
    """Bring an older document up to the present format."""
    if document["version"] > 1:  # format 3 only adds fields, whose defaults are format 2's ways
        return
    for stage in document["run"]["stages"]:
        if stage["merging"]:
            stage["merging"]["objective"] = "paper"
        if stage["scanned"] and stage["planned"] and document["method"] == "train":
            usual = 50 if document["run"]["settings"]["optimizer"] == "paper" else 10
            given = stage["merging"]["scan_iterations"]
            stage["inherited"] = usual if given is None else given
    if data := document["run"]["data"]:
        data["format"] = 1
        if data["location"] not in ("", *CATALOG):
            document["data_path"] = data["name"]


def read_run(path: Path, settings_by_method: Mapping[str, type]) -> AnyRun:
    document = archive.read_document(path, _KIND)
    with reading(path, _KIND):
        if document["version"] > FORMAT_VERSION:
            raise FieldlabError(
                f"{path.name} was saved by a newer Fieldlab (format {document['version']}; this "
                f"one reads up to {FORMAT_VERSION}). Update Fieldlab to open it."
            )
        _migrate(document)
        shape: Any = Run
        run: AnyRun = archive.rebuild(
            path, _KIND, document["run"], shape[settings_by_method[document["method"]]]
        )
        inputs = {stage.network.inputs for stage in run.stages}
        if (
            not (run.all_stages or run.growth)
            or any(stage.content is None for stage in (*run.graphs[:1], *run.graphs[-1:]))
            or len(inputs | ({run.data.inputs} if run.data else set())) > 1
        ):
            raise ValueError("its networks are missing, or do not fit its data")
        if run.data and document.get("data_path"):
            beside = os.path.normpath(path.resolve().parent / document["data_path"])
            run = replace(run, data=replace(run.data, beside=beside))
    return run
