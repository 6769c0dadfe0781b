"""Converts Keras's MobileNetV2 to int8 throughout, and writes model.tflite and input.npy.

usage: tflite_mobilenet.py FOLDER

The speed of 8-bit products depends on the activations, so the weights are trained ones, and the images photographs.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def trained_network() -> Any:
    """timm's layers come in the same order as Keras's."""
    import keras
    import timm

    network = keras.applications.MobileNetV2(weights=None)
    trained = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True)
    sources = [module for module in trained.modules() if list(module.parameters(recurse=False))]
    for layer, source in zip((layer for layer in network.layers if layer.weights), sources, strict=True):
        arrays = [tensor.numpy() for tensor in source.state_dict().values()]
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.epsilon = source.eps
        elif isinstance(layer, keras.layers.Dense):
            arrays[0] = arrays[0].T
        else:
            arrays[0] = arrays[0].transpose(2, 3, 1, 0).reshape(layer.weights[0].shape)
        layer.set_weights(arrays[: len(layer.weights)])
    return network


def photographs() -> list[NDArray[np.float32]]:
    import skimage.data
    import skimage.transform

    images = [skimage.transform.resize(getattr(skimage.data, name)(), (224, 224)) for name in PHOTOGRAPHS]
    return [((image[None] - MEAN) / DEVIATION).astype(np.float32) for image in images]


def main() -> None:
    folder, network, images = Path(sys.argv[1]), trained_network(), photographs()
    import tensorflow as tf
    from ai_edge_litert.interpreter import Interpreter

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image] for image in images)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    content = converter.convert()
    (folder / "model.tflite").write_bytes(content)
    scale, zero_point = Interpreter(model_content=content).get_input_details()[0]["quantization"]
    np.save(folder / "input.npy", np.clip(np.round(images[1] / scale) + zero_point, -128, 127).astype(np.int8))


if __name__ == "__main__":
    main()
