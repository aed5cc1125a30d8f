"""A trained model: its file, its answers, out-of-distribution images, drift, and ONNX."""
