"""Converting a network to ONNX."""
