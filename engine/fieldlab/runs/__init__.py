"""A run, the stages that it records, and its file."""
