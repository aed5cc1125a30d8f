"""A model as one ONNX file of standard operators."""
