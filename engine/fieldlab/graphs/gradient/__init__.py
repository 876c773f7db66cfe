"""The backward pass of a model, written as more ONNX nodes so that onnxruntime can run it."""
