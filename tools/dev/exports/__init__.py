"""Checks Ingot on real models, each exported the usual way, against the framework that it came from."""
