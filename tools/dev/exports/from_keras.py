"""Keras models with seeded weights, on the TensorFlow back end."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from .export import Array, Export, Sample, noise


def export(model: Any, folder: Path, samples: list[Array]) -> Export:
    results = [Sample([x], [np.asarray(model(x))]) for x in samples]
    path = folder / "model.onnx"
    model.export(str(path), format="onnx")
    return Export(path, results)


def mobilenet_v3(folder: Path) -> Export:
    keras.utils.set_random_seed(0)
    model = keras.applications.MobileNetV3Large(weights=None, include_top=False, pooling="avg")
    # As initialised, the activations fade to nothing. Statistics from a real pass keep each layer alive, and positive
    # shifts keep rounding errors from growing with depth.
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.gamma.assign(random.uniform(0.3, 0.9, layer.gamma.shape))
            layer.beta.assign(random.uniform(0.0, 0.8, layer.beta.shape))
            layer.momentum = 0.0
    model(128 + 50 * noise(4, 128, 128, 3), training=True)
    return export(model, folder, [128 + 50 * noise(1, 224, 224, 3), 128 + 50 * noise(2, 161, 200, 3)])


def recurrent(folder: Path) -> Export:
    """A text classifier, in which the token 0 is padding."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            layers.Embedding(5000, 128, mask_zero=True, embeddings_initializer="he_normal"),
            layers.Bidirectional(layers.LSTM(128, return_sequences=True)),
            layers.GRU(128),
            layers.Dense(10),
        ]
    )
    tokens = np.random.default_rng(0).integers(1, 5000, (4, 100), dtype=np.int32)
    tokens[2, 11:] = 0
    return export(model, folder, [tokens[:1], tokens[1:, :17]])
