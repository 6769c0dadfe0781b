"""Compares Ingot with ONNX Runtime. tools/bench sets up the environment and runs this package."""

import os

# Reporting home would add to ONNX Runtime's start-up time. The programs that are timed inherit this.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
