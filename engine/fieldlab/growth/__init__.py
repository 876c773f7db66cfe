"""Growing layers by the correlation of their weights (Ma, Lu and Zhang, 2016)."""
