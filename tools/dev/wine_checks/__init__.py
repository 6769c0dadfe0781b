"""Checks of Windows programs under Wine."""
