"""Merging a run's filters: the preview, and Algorithms 1 and 2."""
