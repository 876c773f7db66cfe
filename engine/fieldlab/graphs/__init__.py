"""Other people's networks, as ONNX graphs: running them, and making them smaller.

Start with `running/graph.py` for what a model tells, and `editing/shrinking.py` for the method.
"""
