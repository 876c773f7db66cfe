"""Lessons: their files, the facts that they check, and the panel that plays them."""
