"""Classifies handwritten digits from Python: classify.py digits.ingot held_out.txt"""

import sys

import numpy as np

import ingot

THRESHOLD = 0.99


def main(model: str, examples: str) -> None:
    rows = np.loadtxt(examples, ndmin=2)
    classify = ingot.compile(model)
    print(classify)
    probabilities, unsure = classify(images=rows[:, 1:].reshape(-1, 8, 8), threshold=THRESHOLD)

    print("digit  predicted  probability")
    for label, row in zip(rows[:, 0], probabilities, strict=True):
        print(f"{label:5.0f}  {row.argmax():9}  {row.max():11.6f}")
    print(f"rows below {THRESHOLD}: {unsure.tolist()}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
