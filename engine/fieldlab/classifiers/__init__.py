"""The deep classifier (merging paper, 4.2)."""
