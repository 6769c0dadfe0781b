"""Write 506 synthetic houses to a folder: 404 to train on, and 102 held out."""

import sys
from pathlib import Path

import numpy as np

# The mean and the deviation of each feature, and what one unit of it adds to the price. All are made up.
FEATURES = {
    "floor area": (120, 25, 1.4),
    "plot area": (500, 110, 0.08),
    "rooms": (5, 1, 6),
    "bathrooms": (2, 0.4, 9),
    "ceiling height": (2.6, 0.15, 30),
    "age": (45, 11, -0.5),
    "years since repair": (12, 3, -1.1),
    "energy use": (160, 35, -0.15),
    "distance to town": (9, 2, -4),
    "distance to school": (1.6, 0.4, -7),
    "street noise": (52, 6, -0.9),
    "tax rate": (1.2, 0.2, -25),
    "share of green": (0.3, 0.07, 60),
}
MEAN_PRICE, NOISE = 300, 10
HOUSES, TRAINING = 506, 404


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    means, deviations, effects = np.array(list(FEATURES.values())).T
    features = random.normal(means, deviations, (HOUSES, len(FEATURES)))
    prices = MEAN_PRICE + (features - means) @ effects + random.normal(0, NOISE, HOUSES)
    training = features[:TRAINING]
    arrays = {"features": training, "prices": prices[:TRAINING], "centre": training.mean(0), "spread": training.std(0)}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array.astype(np.float32))
    np.savetxt(folder / "held_out.txt", np.column_stack([prices, features])[TRAINING:], fmt="%.6g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
