"""The Python sample agrees with ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnxruntime


def test_sample(ingot, root):
    sample, examples = root / "samples/python", root / "samples/digits/held_out.txt"
    command = [sys.executable, sample / "classify.py", sample / "digits.ingot", examples]
    environment = ingot.environment | {"PYTHONPATH": str(root / "build/python")}
    lines = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.splitlines()

    session = onnxruntime.InferenceSession(root / "samples/digits/digits.onnx")
    rows = np.loadtxt(examples, np.float32)
    expected = np.vstack([session.run(None, {"image": row[1:].reshape(1, 8, 8)})[0] for row in rows])
    table = np.column_stack([rows[:, 0], expected.argmax(1), expected.max(1)])
    np.testing.assert_allclose(np.loadtxt(lines[2:-1]), table, rtol=0, atol=2e-6)
    unsure = np.flatnonzero(expected.max(1) < 0.99).tolist()
    assert 0 < len(unsure) < len(rows)
    assert lines[-1] == f"rows below 0.99: {unsure}"
