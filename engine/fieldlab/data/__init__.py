"""Reading data: one reader for each format, and one way from there to a `Dataset`."""
