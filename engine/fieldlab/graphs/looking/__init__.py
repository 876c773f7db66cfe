"""Looking at a model: what its filters respond to, and what a merge would give."""
