"""Converts the sources in each form. It runs as a process of its own, so that only it loads TensorFlow.

python -m tflite_checks.convert FOLDER FORM,FORM... [NAME...]
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from . import networks, operators
from .operators import Source

CALIBRATION_SAMPLES = 8


def samples(source: Source, seed: int) -> list[Any]:
    random = np.random.default_rng(seed)
    return [random.uniform(source.low, source.high, shape).astype(np.float32) for shape in source.shapes]


def frozen(source: Source) -> Any:
    function = tf.function(lambda *inputs: source.function(*inputs), autograph=False)
    concrete = function.get_concrete_function(*[tf.TensorSpec(shape) for shape in source.shapes])
    return convert_variables_to_constants_v2(concrete, lower_control_flow=False) if concrete.variables else concrete


def converted(source: Source, function: Any, form: str) -> bytes:
    """An operator with no integer form stays in floats, between DEQUANTIZE and QUANTIZE."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "16x8"):
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.representative_dataset = lambda: (samples(source, seed + 1) for seed in range(CALIBRATION_SAMPLES))
        converter.target_spec.supported_ops = [
            sets.TFLITE_BUILTINS_INT8 if form == "int8" else wide,
            sets.TFLITE_BUILTINS,
        ]
        converter.inference_input_type = converter.inference_output_type = tf.int8 if form == "int8" else tf.int16
    try:
        return bytes(converter.convert())
    except RuntimeError:
        # In 16x8, such an operator cannot be the first or the last unless the model takes and gives floats.
        converter.inference_input_type = converter.inference_output_type = tf.float32
        return bytes(converter.convert())


def convert_all(folder: Path, name: str, make: Callable[[], Source], forms: list[str]) -> None:
    """Writes NAME.npz with inputs, and for each form NAME.FORM.tflite, or else NAME.FORM.refused with the reason."""
    made = cache(make)
    function = cache(lambda: frozen(made()))
    for form in forms:
        if any(folder.glob(f"{name}.{form}.*")):
            continue
        np.savez(folder / f"{name}.npz", *samples(made(), 0))
        # This stays if the converter ends the process.
        refusal = folder / f"{name}.{form}.refused"
        refusal.write_text("the converter crashed")
        try:
            (folder / f"{name}.{form}.tflite").write_bytes(converted(made(), function(), form))
            refusal.unlink()
        except Exception as error:  # The converter raises many kinds.
            refusal.write_text(str(error))


def main() -> None:
    folder, forms, *prefixes = sys.argv[1:]
    small = {name: lambda source=source: source for name, source in operators.catalogue().items()}
    for name, make in {**small, **networks.catalogue()}.items():
        if name.startswith(tuple(prefixes or [""])):
            convert_all(Path(folder), name, make, forms.split(","))


if __name__ == "__main__":
    main()
