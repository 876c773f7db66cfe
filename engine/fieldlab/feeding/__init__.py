"""Data for a network that already exists: new samples for a run, and an imported model's data."""
