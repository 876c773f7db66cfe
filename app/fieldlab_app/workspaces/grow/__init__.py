"""The Grow workspace."""
