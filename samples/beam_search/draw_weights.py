"""Write seeded weights for the decoder, as weights.safetensors in a folder."""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

LAYERS = 2
WIDTH = 32
VOCABULARY = 27
CONTEXT = 32


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    unit = WIDTH**-0.5
    # Each shape, and the spread of its elements. Large ones make attention selective and predictions confident.
    layout = {
        "embedding": ((VOCABULARY, WIDTH), 1.0),
        "position": ((CONTEXT, WIDTH), 1.0),
        "project": ((LAYERS, WIDTH, 3 * WIDTH), 1.5 * unit),
        "merge": ((LAYERS, WIDTH, WIDTH), unit),
        "expand": ((LAYERS, WIDTH, 4 * WIDTH), unit),
        "contract": ((LAYERS, 4 * WIDTH, WIDTH), unit / 2),
        "readout": ((WIDTH, VOCABULARY), 3 * unit),
    }
    weights = {name: random.normal(0, spread, shape).astype(np.float32) for name, (shape, spread) in layout.items()}
    # One feature rises along the text and votes for the end token, so that texts end sooner or later.
    weights["position"][:, 0] = np.linspace(-3, 8, CONTEXT)
    weights["readout"][0, 0] = 5
    save_file(weights, folder / "weights.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
