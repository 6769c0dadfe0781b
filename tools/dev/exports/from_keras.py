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


def save(model: Any, folder: Path, samples: list[Array]) -> Export:
    model.export(str(folder / "model"), verbose=False)
    return Export(folder / "model", [Sample([x], [np.asarray(model(x))]) for x in samples])


def enliven(model: Any, images: Array) -> None:
    """As initialised, the activations fade to nothing. Statistics from a real pass keep each layer alive, and positive
    shifts keep rounding errors from growing with depth."""
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            if layer.scale:
                layer.gamma.assign(random.uniform(0.3, 0.9, layer.gamma.shape))
            layer.beta.assign(random.uniform(0.0, 0.8, layer.beta.shape))
            layer.momentum = 0.0
    model(images, training=True)


def application(folder: Path, name: str) -> Export:
    keras.utils.set_random_seed(0)
    # A softmax of small scores is nearly constant, which would hide errors.
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    shape = [size or 224 for size in model.input_shape[1:]]
    enliven(model, 128 + 50 * noise(4, *shape))
    return save(model, folder, [128 + 50 * noise(batch, *shape) for batch in (1, 3)])


def saved_lstm(folder: Path, name: str) -> Export:
    keras.utils.set_random_seed(0)
    layers = [keras.layers.LSTM(256, return_sequences=True), keras.layers.LSTM(256), keras.layers.Dense(10)]
    return save(
        keras.Sequential([keras.Input((None, 128)), *layers], name=name),
        folder,
        [noise(1, 100, 128), noise(3, 17, 128)],
    )


def mobilenet_v3(folder: Path) -> Export:
    keras.utils.set_random_seed(0)
    model = keras.applications.MobileNetV3Large(weights=None, include_top=False, pooling="avg")
    enliven(model, 128 + 50 * noise(4, 128, 128, 3))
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
