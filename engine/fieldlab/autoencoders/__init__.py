"""Sparse autoencoders (merging paper, section 2)."""
