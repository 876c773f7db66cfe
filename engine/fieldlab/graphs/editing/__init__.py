"""Making a model smaller: choosing its channels, editing the graph, and refitting it."""
