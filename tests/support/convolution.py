"""A convolution as sums written out in NumPy."""

import numpy as np


def convolve(x, w, pads, groups=1):
    (top, left, bottom, right), size = pads, w.shape[2:]
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=(2, 3))
    parts = zip(np.split(windows, groups, axis=1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", part, filters) for part, filters in parts], axis=1)
