"""The data and the expected results of broad.ingot."""

import shutil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.platforms.tools import HERE


def convolve(x, weights, subscripts="nchwij,ocij->nohw"):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), axis=(2, 3))
    return np.einsum(subscripts, windows, weights)


class Broad:
    """Writes broad.ingot and its data to the test's folder, and checks what driver.c prints against NumPy."""

    def __init__(self, folder):
        random = np.random.default_rng(5)
        shapes = {"stem": (16, 3, 3, 3), "wide": (16, 16, 3, 3), "depthwise": (16, 1, 3, 3), "mix": (16, 24)}
        self.weights = {name: np.float32(random.normal(0, 0.2, shape)) for name, shape in shapes.items()}
        self.image = np.float32(random.normal(size=(2, 3, 8, 8)))
        self.keys = random.integers(-(2**62), 2**62, 37)
        for name, value in self.weights.items():
            np.save(folder / name, value)
        shutil.copy(HERE / "broad.ingot", folder)
        (folder / "inputs.h").write_text(
            f"enum {{ kKeys = {len(self.keys)} }};\n"
            f"static const float image[] = {{{', '.join(float(x).hex() for x in self.image.flat)}}};\n"
            f"static const int64_t keys[] = {{{', '.join(map(str, self.keys))}}};\n"
        )

    def steps(self, *sizes):
        """For each call, what it prints and its outputs."""
        total, seed = np.zeros(24), 88172645463325252
        for batch, n in sizes:
            image, keys = self.image[:batch], self.keys[:n]
            x = convolve(np.maximum(convolve(np.float64(image), self.weights["stem"]), 0), self.weights["wide"])
            x = np.tanh(convolve(x, self.weights["depthwise"][:, 0], "nchwij,cij->nchw"))
            features = x.reshape(batch, 16, 4, 2, 4, 2).max((3, 5)).mean((2, 3)) @ self.weights["mix"]
            total = total + features.sum(0)
            for key in keys[keys % 3 != 0].tolist():
                seed = (seed * 6364136223846793005 + key + 2**63) % 2**64 - 2**63
            root = np.sqrt(np.abs(np.float64(keys)))
            pixels = ", ".join(f"{x:g}" for x in image[0, 0, 0, :3])
            p = np.exp(features) / np.exp(features).sum(1, keepdims=True)
            exact = [np.float16(image[:, 0, 0]), np.sort(keys // 1000003), keys[keys > 0]]
            exact += [(np.int32(keys >> 40) * 3 - 1).max(), root]
            yield f"seed {seed}, pixels [{pixels}], root {root[0]:g}", [np.float32(p), np.float32(total), *exact]

    @staticmethod
    def compare(found, expected):
        assert found.dtype == expected.dtype
        if expected.dtype == np.float32:
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(found, expected)

    def check(self, output, instruction_set):
        lines = iter(output.splitlines())
        assert next(lines) == instruction_set
        for printed, outputs in self.steps((2, 37), (1, 5)):
            assert next(lines) == printed
            for expected in outputs:
                self.compare(np.frombuffer(bytes.fromhex(next(lines)), expected.dtype), expected.ravel())
        assert list(lines) == ["an index is out of range", "there is not enough memory", "no small block will do"]
