"""Write scikit-learn's handwritten digits to a folder: 1,437 to train on, and 360 held out."""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def main(folder: Path) -> None:
    pixels, labels = load_digits(return_X_y=True)
    train_pixels, test_pixels, train_labels, test_labels = train_test_split(
        pixels, labels, test_size=0.2, stratify=labels, random_state=0
    )
    np.save(folder / "pixels.npy", train_pixels.astype(np.float32))
    np.save(folder / "labels.npy", train_labels.astype(np.int64))
    np.savetxt(folder / "held_out.txt", np.column_stack([test_labels, test_pixels]), fmt="%d")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
