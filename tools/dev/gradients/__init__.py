"""Compares Ingot's gradients and optimisers with PyTorch's. tools/check-gradients runs this package."""
