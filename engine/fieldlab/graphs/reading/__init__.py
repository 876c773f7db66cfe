"""What a graph is made of: its wiring, its layers, and the channels that go together."""
