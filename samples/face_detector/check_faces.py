"""Find faces with the compiled program and with NumPy and ONNX Runtime, and fail unless they are the same faces."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

SIZES = [(320, 240), (1280, 720), (1920, 1080)]
SCORE_THRESHOLD, IOU_THRESHOLD, MOST = 0.6, 0.3, 1000
SCORE_TOLERANCE, PIXEL_TOLERANCE = 1e-4, 1e-2


def suppress(boxes: Array, scores: Array) -> list[int]:
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    left = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > SCORE_THRESHOLD)]
    kept: list[int] = []
    while left.size and len(kept) < MOST:
        best, left = left[0], left[1:]
        sides = np.minimum(boxes[left, 2:], boxes[best, 2:]) - np.maximum(boxes[left, :2], boxes[best, :2])
        shared = sides.clip(0).prod(1)
        left = left[shared / (areas[left] + areas[best] - shared) <= IOU_THRESHOLD]
        kept.append(best)
    return kept


def detect(session: onnxruntime.InferenceSession, image: Array) -> Array:
    """A row for each face: its score, its box and its landmarks."""
    padded = np.pad(image[..., ::-1], [(0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)])
    outputs = session.run(None, {session.get_inputs()[0].name: padded.transpose(2, 0, 1)[None].astype(np.float32)})
    levels = []
    for level, stride in enumerate([8, 16, 32]):
        is_face, is_object, box, points = (output[0] for output in outputs[level::3])
        cell = np.stack(np.divmod(np.arange(len(box)), padded.shape[1] // stride)[::-1], axis=1)
        centre, half = cell + box[:, :2], np.exp(box[:, 2:]) / 2
        pixels = np.hstack([centre - half, centre + half, np.tile(cell, 5) + points]) * stride
        levels.append(np.hstack([np.sqrt(is_face * is_object), pixels]))
    rows = np.vstack(levels)
    return rows[suppress(rows[:, 1:5], rows[:, 0])]


def compare(program: str, model: str, images: list[Array]) -> bool:
    """All the images go through one instance of the library."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.ppm") for i in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            path.write_bytes(f"P6 {image.shape[1]} {image.shape[0]} 255\n".encode() + image.tobytes())
        printed = subprocess.run([program, *paths], stdout=subprocess.PIPE, text=True, check=True).stdout
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    same = True
    for image, report in zip(images, printed.split(folder)[1:], strict=True):
        heading, *lines = report.splitlines()
        found = np.array([line.split() for line in lines], float).reshape(-1, 15)
        times = []
        for _ in range(3):
            start = time.perf_counter()
            expected = detect(session, image)
            times.append(time.perf_counter() - start)
        print(f"Ingot:        {heading.split(': ')[1]}")
        print(f"ONNX Runtime: {len(expected)} faces, in {min(times) * 1e3:.2f} ms with NumPy")
        if len(found) != len(expected) or len(found) == 0:
            same = False
            continue
        # Rounding may exchange two faces whose scores are nearly equal, so each is paired with the nearest.
        pairs = np.abs(found[:, None] - expected).max(2).argmin(1)
        errors = np.abs(found - expected[pairs])
        score_error, pixel_error = errors[:, 0].max(), errors[:, 1:].max()
        print(f"Scores differ by up to {score_error:.1e}, and positions by {pixel_error:.1e} pixels.")
        same &= len(set(pairs)) == len(pairs) and bool(np.all(np.diff(found[:, 0]) <= 0))
        same &= bool(score_error < SCORE_TOLERANCE and pixel_error < PIXEL_TOLERANCE)
    return same


def main() -> int:
    from skimage.data import astronaut  # Only here, so that compare() needs no more than its own packages.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("model")
    arguments = parser.parse_args()
    portraits = np.tile(astronaut()[:250, 100:350], (5, 8, 1))
    same = compare(arguments.program, arguments.model, [portraits[:height, :width] for width, height in SIZES])
    print("The faces are the same." if same else "error: the faces differ, or there are none")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
