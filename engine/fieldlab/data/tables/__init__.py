"""From a table's cells to samples: its header, its rows, and what each column is for."""
