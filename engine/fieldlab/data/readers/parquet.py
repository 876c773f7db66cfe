"""Parquet files and data frames, which name their columns themselves."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fieldlab.core.errors import require_room
from fieldlab.data.readers.raw import Table


def read_parquet(path: Path) -> Table:
    with parquet.ParquetFile(path) as file:
        require_room(path.name, (file.metadata.num_rows, file.metadata.num_columns), 16)
        return read_frame(file.read(), path.name)


def read_frame(frame: Any, name: str) -> Table:
    table = pa.table(frame)
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    lines = np.arange(len(table)) + 1
    return Table(
        name, table.columns, lines, header=table.column_names, index=index, line_word="row"
    )
