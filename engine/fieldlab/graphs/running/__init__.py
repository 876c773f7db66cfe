"""Running a model: what goes to its inputs, and what its outputs mean."""
