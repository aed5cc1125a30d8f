"""A model as one ONNX file of standard operators. Each module mirrors the code that it names."""
