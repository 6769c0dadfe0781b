"""These tests install the wheel that INGOT_WHEEL names, so tools/wheel runs them."""

import os

collect_ignore_glob = [] if "INGOT_WHEEL" in os.environ else ["*.py"]
