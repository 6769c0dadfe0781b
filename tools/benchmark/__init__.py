"""Compares Ingot with ONNX Runtime. tools/bench sets up the environment and runs this package."""
