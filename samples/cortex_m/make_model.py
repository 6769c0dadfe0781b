"""Train keywords.tflite on synthetic speech, and write a clip of each word by a voice that it has not heard.

It needs espeak-ng, and the Python packages tensorflow and numpy.
"""

import io
import subprocess
import wave
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

HERE = Path(__file__).parent
RATE = 8000  # A clip is one second of signed bytes.
KEYWORDS = ["yes", "no", "stop", "go"]
OTHERS = ["left", "right", "up", "down", "on", "off", "house", "tree", "seven", "happy", "bird", "wow", "six", "nine"]
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-029"]
VOICES = ["m1", "m2", "m3", "m5", "m6", "m7", "f1", "f2", "f4", "f5"]
UNHEARD = ["m4", "f3"]

random = np.random.default_rng(0)


def speak(word: str, voice: str) -> NDArray[np.float64]:
    manner = [
        "-v",
        f"{random.choice(ACCENTS)}+{voice}",
        f"-s{random.integers(120, 200)}",
        f"-p{random.integers(25, 75)}",
    ]
    sound = subprocess.run(["espeak-ng", "--stdout", *manner, word], capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(sound)) as file:
        samples = np.frombuffer(file.readframes(3 * file.getframerate()), np.int16)
        count = len(samples) * RATE // file.getframerate()
    resampled = np.fft.irfft(np.fft.rfft(samples), count)
    loud = np.flatnonzero(np.abs(resampled) > 0.01 * np.abs(resampled).max())
    return np.array(resampled[loud[0] : loud[-1]][:RATE] / np.abs(resampled).max())


def record(word: NDArray[np.float64]) -> NDArray[np.float32]:
    """At any moment and loudness, over noise."""
    clip = random.normal(0, random.uniform(0, 3), RATE)
    start = random.integers(RATE - len(word) + 1)
    clip[start : start + len(word)] += word * random.uniform(40, 130)
    return np.clip(np.round(clip), -128, 127).astype(np.float32)


def examples(voices: list[str], count: int, takes: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The classes are the keywords, any other word, and silence."""
    spoken = [(np.zeros(1), len(KEYWORDS) + 1)] * count
    for label, words in enumerate([*([word] for word in KEYWORDS), OTHERS]):
        spoken += [
            (speak(random.choice(words), random.choice(voices)), label) for _ in range(count * min(len(words), 2))
        ]
    return np.stack([record(word) for word, _ in spoken * takes]), np.array([label for _, label in spoken * takes])


def network() -> tf.keras.Model:
    """Learned filters take the place of a spectrogram, and separable convolutions follow."""
    layers = tf.keras.layers
    audio = layers.Input((RATE,), name="audio")
    x = layers.Conv2D(32, (64, 1), (16, 1), use_bias=False)(layers.Reshape((RATE, 1, 1))(audio))
    x = layers.MaxPool2D((8, 1))(layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x)))
    for stride in [1, 2, 2]:
        x = layers.DepthwiseConv2D((7, 1), stride, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(layers.Conv2D(48, 1, use_bias=False)(x)))
    x = layers.Dense(len(KEYWORDS) + 2, activation="softmax")(layers.GlobalMaxPool2D()(x))
    return tf.keras.Model(audio, x)


def main() -> None:
    tf.keras.utils.set_random_seed(0)
    clips, labels = examples(VOICES, 120, 5)
    model = network()
    model.compile(tf.keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(clips, labels, epochs=8, validation_data=examples(UNHEARD, 20, 2), verbose=2)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([clip[None]] for clip in clips[::11])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    (HERE / "keywords.tflite").write_bytes(converter.convert())
    for word in ["yes", "stop", "house"]:
        record(speak(word, UNHEARD[0])).astype(np.int8).tofile(HERE / f"{word}.raw")


if __name__ == "__main__":
    main()
