"""Checks and times the CUDA back end. tools/check-gpu sets up the environment and runs this package."""
