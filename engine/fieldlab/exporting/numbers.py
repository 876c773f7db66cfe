"""Numbers to CSV."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fieldlab.core.arrays import Array
from fieldlab.core.files import write_bytes, written_whole
from fieldlab.runs.run import AnyRun


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    rows = [{str(_inert(key)): _inert(value) for key, value in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    # Excel needs the mark to show Λ and τ.
    write_bytes(path, text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))


def write_columns(path: Path, columns: Mapping[str, Array]) -> None:
    """Write a table that is too large to go cell by cell."""
    import pyarrow
    from pyarrow.csv import write_csv as write_table

    names = [str(_inert(name)) for name in columns]
    cells = [
        [_inert(text) for text in values.tolist()] if values.dtype.kind == "U" else values
        for values in columns.values()
    ]
    texts: list[list[Any]] = [names, *(column for column in cells if isinstance(column, list))]
    with written_whole(path) as file:
        if not all(str(text).isascii() for column in texts for text in column):
            file.write(codecs.BOM_UTF8)
        write_table(pyarrow.table(cells, names), file)


def _inert(cell: object) -> object:
    """Return the cell, quoted if a spreadsheet would run it as a formula, such as =CMD(…)."""
    if not isinstance(cell, str) or re.fullmatch(r"[-+]?[\d.]+|[-+]+", cell):
        return cell
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def layer_rows(run: AnyRun, units: Mapping[str, int]) -> list[dict[str, object]]:
    """Return a row for each layer of an ONNX model, which now has these numbers of filters."""
    first = run.graphs[0]
    return [
        {
            "layer": name,
            "filters_before": first.sizes.get(name),
            "filters": count,
            "left_whole": first.left_whole.get(name),
        }
        for name, count in units.items()
    ]


def history_rows(run: AnyRun) -> list[dict[str, object]]:
    stages = [(stage.kind, stage) for stage in run.stages] + (
        [("rival", run.rival)] if run.rival else []
    )
    rows: list[dict[str, object]] = [
        {
            "stage": number,
            "kind": kind,
            "units": "-".join(map(str, stage.network.sizes)),
            **asdict(point),
        }
        for number, (kind, stage) in enumerate(stages, 1)
        for point in stage.history
    ]
    rows += [{"kind": "scan", **asdict(point)} for point in run.scan]
    for measured in run.growth.measurements if run.growth else ():
        rows.append(
            {
                "kind": "growth",
                "units": "-".join(map(str, measured.path)),
                "coefficient": measured.coefficient,
            }
        )
    return rows
