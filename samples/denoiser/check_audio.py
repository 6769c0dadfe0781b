"""Denoise a signal with the compiled program and with NumPy and ONNX Runtime, and fail unless they agree."""

import argparse
import subprocess
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

RATE, FRAME, HOP = 16000, 512, 128
TOLERANCE = 1e-4


class Network:
    """A model whose second input and output are its state."""

    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.names = [value.name for value in self.session.get_inputs()]
        self.state = np.zeros((1, 2, 128, 2), np.float32)

    def __call__(self, x: NDArray[Any]) -> Any:
        feed = {self.names[0]: x.astype(np.float32)[None, None], self.names[1]: self.state}
        y, self.state = self.session.run(None, feed)
        return y[0, 0]


def noisy_voice(seconds: float) -> NDArray[np.float32]:
    """A moment's silence, then sung vowels in white noise."""
    t = np.arange(int(seconds * RATE)) / RATE
    pitch = 140 + 30 * np.sin(2 * np.pi * 0.7 * t)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    formants = [600 + 200 * np.sin(5 * t), 1500 + 400 * np.sin(3 * t), 2600]
    voice = sum(np.sin(k * phase) / (1 + ((k * pitch - f) / 100) ** 2) / k for k in range(1, 25) for f in formants)
    signal = 0.5 * voice * np.sin(2 * np.pi * 2 * t).clip(0) + np.random.default_rng(0).normal(0, 0.02, len(t))
    return np.asarray(signal * (t > 0.05), np.float32)


def denoise(spectral: Network, temporal: Network, noisy: NDArray[np.float32]) -> NDArray[np.float64]:
    padded = np.pad(noisy.astype(np.float64), (FRAME - HOP, HOP))
    clean = np.zeros(len(padded))
    for start in range(0, len(noisy), HOP):
        spectrum = np.fft.rfft(padded[start : start + FRAME])
        clean[start : start + FRAME] += temporal(np.fft.irfft(spectrum * spectral(np.abs(spectrum))))
    return clean[: len(noisy)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("models", nargs=2)
    parser.add_argument("--seconds", type=float, default=8)
    arguments = parser.parse_args()
    noisy = noisy_voice(arguments.seconds)
    done = subprocess.run([arguments.program], input=noisy.tobytes(), stdout=subprocess.PIPE, check=True)

    spectral, temporal = map(Network, arguments.models)
    start = time.perf_counter()
    expected = denoise(spectral, temporal, noisy)
    print(f"NumPy and ONNX Runtime took {(time.perf_counter() - start) * 1e6 * HOP / len(noisy):.1f} us")

    error = np.linalg.norm(np.frombuffer(done.stdout, np.float32) - expected) / np.linalg.norm(expected)
    print(f"The signal keeps {np.linalg.norm(expected) / np.linalg.norm(noisy):.0%} of its amplitude.")
    print(f"The relative L2 error is {error:.1e}." if error < TOLERANCE else f"error: they differ by {error:.1e}")
    return 0 if error < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
