"""Parquet tables."""

from pathlib import Path

from pyarrow import parquet

from fieldlab.core.errors import require_room
from fieldlab.data.readers.raw import Table


def read_parquet(path: Path) -> Table:
    with parquet.ParquetFile(path) as file:
        require_room(path.name, (file.metadata.num_rows, file.metadata.num_columns), 16)
        table = file.read()
    return Table(path.name, table.column_names, table.columns)
