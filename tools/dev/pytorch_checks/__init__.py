"""Checks of Ingot against PyTorch itself, which is too large for CI."""
