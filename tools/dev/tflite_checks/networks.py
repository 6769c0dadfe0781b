"""Whole Keras networks, with random weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np

from .operators import Source

layers = keras.layers


def unet(x: Any) -> Any:
    skips = []
    for width in (8, 16):
        skips.append(layers.LeakyReLU(0.1)(layers.Conv2D(width, 3, padding="same")(x)))
        x = layers.MaxPooling2D()(skips[-1])
    x = layers.Concatenate()([layers.Conv2DTranspose(16, 3, 2, "same", activation="relu")(x), skips[1]])
    x = layers.Concatenate()([layers.UpSampling2D(interpolation="bilinear")(x), skips[0]])
    return layers.Conv2D(3, 1, activation="sigmoid")(layers.PReLU("ones", shared_axes=[1, 2])(x))


def transformer(x: Any) -> Any:
    for _ in range(2):
        normal = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(2, 16)(normal, normal)
        x = x + layers.Dense(32)(layers.Dense(64, "gelu")(layers.LayerNormalization()(x)))
    return layers.Dense(10)(layers.GlobalAveragePooling1D()(x))


def temporal(x: Any) -> Any:
    x = layers.Conv1D(24, 1)(x)
    for rate in (1, 2, 4):
        gate = layers.Conv1D(24, 3, padding="causal", dilation_rate=rate, activation="sigmoid")(x)
        x = x + gate * layers.SeparableConv1D(24, 3, padding="same", activation="tanh")(x)
    return layers.Dense(6, "softmax")(layers.GlobalMaxPooling1D()(x))


def recurrent(layer: Callable[[], Any], x: Any) -> Any:
    return layers.Dense(5)(layer()(x))


def application(make: Callable[..., Any], x: Any, **options: Any) -> Any:
    return make(input_shape=x.shape[1:], weights=None, classes=10, classifier_activation=None, **options)(x)


def source_of(build: Callable[[Any], Any], shape: tuple[int, ...]) -> Source:
    """Batch normalisation gets the statistics of one batch, without which a deep network's signal fades."""
    keras.utils.set_random_seed(0)
    x = keras.Input(shape)
    model = keras.Model(x, build(x))
    pending = [model]
    while pending:
        layer = pending.pop()
        pending += getattr(layer, "layers", [])
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.default_rng(0).uniform(-1, 1, (8, *shape)).astype(np.float32), training=True)
    return Source(model, ((1, *shape),), -1, 1)


def catalogue() -> dict[str, Callable[[], Source]]:
    zoo, image, sequence = keras.applications, (64, 64, 3), (6, 32)
    networks: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
        "mobilenet_v2": (partial(application, zoo.MobileNetV2, alpha=0.35), image),
        "mobilenet_v3": (partial(application, zoo.MobileNetV3Small, include_preprocessing=False), image),
        "efficientnet": (partial(application, zoo.EfficientNetV2B0, include_preprocessing=False), image),
        "unet": (unet, (16, 16, 3)),
        "transformer": (transformer, sequence),
        "temporal": (temporal, (20, 8)),
        "lstm": (partial(recurrent, lambda: layers.LSTM(32)), sequence),
        "lstm_unrolled": (partial(recurrent, lambda: layers.LSTM(32, unroll=True)), sequence),
        "gru": (partial(recurrent, lambda: layers.Bidirectional(layers.GRU(16, unroll=True))), sequence),
    }
    return {f"network_{name}": partial(source_of, *each) for name, each in networks.items()}
