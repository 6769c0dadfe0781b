"""A model that draws its own scales, zero points, weights and inputs."""

import numpy as np

from tests.frontend.tflite.models import LEFT_OUT, NONE, RELU, RELU6, RELU_N1_TO_1, Model


class Net(Model):
    """A model of one element type, with arrays for its inputs."""

    def __init__(self, dtype, seed=0):
        super().__init__()
        self.dtype, self.random, self.arrays = dtype, np.random.default_rng(seed), []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def codes(self, shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        return self.random.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)

    def units(self, span=8.0, dtype=None):
        """A scale and a zero point for real numbers that cover about that span."""
        dtype = dtype or self.dtype
        scale = float(np.float32(span * 2 ** self.random.uniform(-1, 1) / 2 ** np.iinfo(dtype).bits))
        return {"scale": scale, "zero_point": 0 if dtype == "int16" else int(self.codes((), dtype))}

    def given(self, array, units):
        self.arrays.append(array)
        return self.input(array.shape, array.dtype, **units)

    def drawn(self, shape, units):
        return self.given(self.codes(shape), units)

    def result(self, shape, units):
        return self.tensor(shape, self.dtype, **units)

    def activation(self):
        return {"fusedActivationFunction": self.pick(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)}

    def weights(self, shape, axis, form):
        """The tensor, and its scales."""
        if self.dtype == "uint8" or "int16" in form:
            units = self.units(0.5)
            return self.constant(self.codes(shape), **units), np.float32([units["scale"]])
        scales = np.float32(2 ** self.random.uniform(-10, -8, 1 if "per_tensor" in form else shape[axis]))
        codes = self.codes(shape, "int8")
        if "int4" not in form:
            return self.constant(codes, scale=scales, axis=axis), scales
        halves = np.append(codes.view(np.uint8) & 15, np.zeros(codes.size % 2, np.uint8))
        data = (halves[::2] | halves[1::2] << 4).tobytes()
        return self.tensor(shape, "int4", data=data, scale=scales * 16, axis=axis), scales * 16

    def bias(self, size, scales, form):
        if "no_bias" in form:
            return LEFT_OUT
        dtype = "int64" if self.dtype == "int16" and "narrow_bias" not in form else "int32"
        return self.constant((self.random.normal(0, 1, size) / scales).astype(dtype), scale=scales)
