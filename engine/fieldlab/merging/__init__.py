"""Merging a run's filters by Algorithms 1 and 2."""
