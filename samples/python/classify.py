"""Classifies handwritten digits from Python: classify.py libdigits.so held_out.txt"""

import sys

import numpy as np
from ingot_model import Model

THRESHOLD = 0.99


def main(library: str, examples: str) -> None:
    rows = np.loadtxt(examples, np.float32, ndmin=2)
    with Model(library) as digits:
        graph = digits.graphs["classify"]
        print(f"classify({', '.join(map(str, graph.inputs))}) -> ({', '.join(map(str, graph.outputs))})")
        outputs = digits.run("classify", images=rows[:, 1:].reshape(-1, 8, 8), threshold=THRESHOLD)

    print("digit  predicted  probability")
    for label, probabilities in zip(rows[:, 0], outputs["probabilities"], strict=True):
        print(f"{label:5.0f}  {probabilities.argmax():9}  {probabilities.max():11.6f}")
    print(f"rows below {THRESHOLD}: {outputs['unsure'].tolist()}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
