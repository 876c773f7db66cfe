"""Other people's networks, as ONNX graphs: running them, and making them smaller.

Start with `graph.py` for what a model tells, and `shrinking.py` for the method.
"""
