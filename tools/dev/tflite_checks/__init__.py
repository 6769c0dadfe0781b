"""Compares Ingot with LiteRT and TensorFlow Lite Micro, on models that the converter makes."""
