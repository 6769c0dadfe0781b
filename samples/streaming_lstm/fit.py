"""Write the denoiser's weights.safetensors, and a noisy tone to try it on, into a folder.

The LSTM keeps its seeded weights, and only the readout is fitted, by least squares.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

FRAME = 8
UNITS = 64
NOISE = 0.5
Floats = NDArray[np.float64]


def tones(random: np.random.Generator, count: int, frames: int) -> tuple[Floats, Floats]:
    """Tones of random pitch and phase, as [frames, count, FRAME], without and with noise."""
    time = np.arange(frames * FRAME).reshape(frames, 1, FRAME)
    period, phase = random.uniform(48, 64, (count, 1)), random.uniform(0, 1, (count, 1))
    clean = np.sin(2 * np.pi * (time / period + phase))
    return clean, clean + random.normal(0, NOISE, clean.shape)


def hidden_states(frames: Floats, input_weights: Floats, recurrent_weights: Floats) -> Floats:
    hidden = cell = np.zeros((frames.shape[1], UNITS))
    states = []
    for frame in frames:
        gates = frame @ input_weights.T + hidden @ recurrent_weights.T
        enter, leave, keep = np.split(1 / (1 + np.exp(-gates[:, : 3 * UNITS])), 3, axis=1)
        cell = keep * cell + enter * np.tanh(gates[:, 3 * UNITS :])
        hidden = leave * np.tanh(cell)
        states.append(hidden)
    return np.stack(states)


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    input_weights = random.normal(0, 0.05, (4 * UNITS, FRAME))
    recurrent_weights = random.normal(0, 1.5 / np.sqrt(UNITS), (4 * UNITS, UNITS))
    clean, noisy = tones(random, count=50, frames=60)
    states = hidden_states(noisy, input_weights, recurrent_weights)
    readout = np.linalg.lstsq(states.reshape(-1, UNITS), clean.reshape(-1, FRAME), rcond=None)[0]
    weights = {"input": input_weights, "recurrent": recurrent_weights, "readout": readout}
    save_file({name: value.astype(np.float32, "C") for name, value in weights.items()}, folder / "weights.safetensors")

    clean, noisy = tones(random, count=1, frames=100)
    np.savetxt(folder / "tone.txt", np.column_stack([clean.ravel(), noisy.ravel()]), fmt="%.6f")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
