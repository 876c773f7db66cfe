"""Runs from networks that were trained elsewhere."""
