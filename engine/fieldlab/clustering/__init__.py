"""Clustering filters and refitting the layer after them. This knows only arrays."""
