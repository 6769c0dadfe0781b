"""Sampling, resizing and region operators against ONNX Runtime.

Each group is one model with many outputs, run with its sizes fixed and with them open.
"""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

RANDOM = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return RANDOM.standard_normal(shape, np.float32) * np.float32(scale)


BOXES = np.float32(
    [[1, 2, 9, 11], [0, 0, 13, 17], [-9, -7, 5, 40], [4.3, 5.2, 4.9, 5.4], [-300, 3, 170, 8.5], [30, 30, 50, 44]]
)
# The declaration and the value of each input that a model may use.
INPUTS = {
    "x": ("float[n=2, 4, h=9, w=7]", normal(2, 4, 9, 7)),
    "volume": ("float[n=2, 2, d=3, e=4, f=5]", normal(2, 2, 3, 4, 5)),
    "bytes": ("uint8[1, 2, h=9, w=7]", RANDOM.integers(0, 256, (1, 2, 9, 7), np.uint8)),
    "grid": ("float[n=2, a=5, b=6, 2]", normal(2, 5, 6, 2, scale=1.5)),
    "cloud": ("float[n=2, 2, a=5, 3, 3]", normal(2, 2, 5, 3, 3, scale=1.5)),
    "theta": ("float[n=2, 2, 3]", normal(2, 2, 3)),
    "solid": ("float[n=2, 3, 4]", normal(2, 3, 4)),
    "boxes": ("float[r=6, 4]", BOXES),
    "images": ("int64[r=6]", np.int64([0, 1, 1, 0, 1, 0])),
    "rois": ("float[r=6, 5]", np.insert(BOXES, 0, [0, 1, 1, 0, 1, 0], axis=1)),
    "region": ("float[4]", np.float32([0.1, -0.2, 0.8, 1.1])),
    "kernel": ("float[6, 2, 3, 2]", normal(6, 2, 3, 2)),
    "offsets": ("float[n=2, 24, p=5, q=6]", normal(2, 24, 5, 6, scale=2)),
    "mask": ("float[n=2, 12, p=5, q=6]", normal(2, 12, 5, 6)),
    "bias": ("float[6]", normal(6)),
    "columns": ("float[n=2, 12, k=30]", normal(2, 12, 30)),
}
CONSTANTS = """
shape = Shape(x) space = Shape<start = 2>(x) two = Constant<value_int = 2>() doubled = Mul(space, two)
halved = Div(space, two) mixed = Constant<value_ints = [4, 11]>() single = Constant<value_ints = [1, 3]>()
factors = Constant<value_floats = [0.4, 1.7]>() window = Constant<value_ints = [3, 2]>()
"""
WINDOW = "strides = [2, 1], pads = [1, 0, 2, 1], dilations = [1, 2]"
DEFORMED = f"DeformConv<{WINDOW}, group = 2, offset_group = 2>(x, kernel, offsets, bias, mask)"


def grid_samples(modes, operands):
    for mode, padding, aligned in itertools.product(modes, ["zeros", "border", "reflection"], [0, 1]):
        yield f'GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {aligned}>({operands})'


def resizes(modes, coordinates, extra="", targets=(", , factors", ", , , mixed", ", , , doubled", ", , , halved")):
    for mode, coordinate, target in itertools.product(modes, coordinates, targets):
        settings = f'mode = "{mode}", coordinate_transformation_mode = "{coordinate}"{extra}'
        yield f"Resize<axes = [2, 3], {settings}>(x{target})"


def roundings():
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        yield from resizes(["nearest"], coordinates, f', nearest_mode = "{rounding}"')


def region_pools(extra=""):
    for mode, ratio in itertools.product(["avg", "max"], [0, 2, 3]):
        settings = f'mode = "{mode}", sampling_ratio = {ratio}, output_height = 3, output_width = 2{extra}'
        yield f"RoiAlign<{settings}, spatial_scale = 0.5>(x, boxes, images)"


MODES = ["nearest", "linear", "cubic"]
GROUPS = {
    "grids": (20, [*grid_samples(MODES, "x, grid"), *grid_samples(MODES[:2], "volume, cloud")]),
    "old grids": (16, ["GridSample(x, grid)", 'GridSample<mode = "bicubic">(x, grid)']),
    "affine": (
        20,
        [
            "AffineGrid(theta, shape)",
            "AffineGrid<align_corners = 1>(theta, shape)",
            "s = Shape(volume) ? = AffineGrid(solid, s)",
        ],
    ),
    "roundings": (18, [*roundings()]),
    "symmetric": (
        19,
        [
            *resizes(MODES, ["half_pixel_symmetric"]),
            *resizes(["cubic"], ["half_pixel"], ", exclude_outside = 1, cubic_coeff_a = -0.5"),
        ],
    ),
    "antialias": (
        18,
        [
            line
            for exclude in (0, 1)
            for line in resizes(
                MODES[1:], ["half_pixel", "asymmetric"], f", antialias = 1, exclude_outside = {exclude}"
            )
        ],
    ),
    "crops": (
        18,
        [
            *resizes(
                MODES,
                ["tf_crop_and_resize"],
                ", extrapolation_value = 7.0",
                [", region, , mixed", ", region, , single"],
            )
        ],
    ),
    "aspects": (
        18,
        [
            line
            for policy in ("not_larger", "not_smaller")
            for antialias in (0, 1)
            for line in resizes(
                ["linear"],
                ["half_pixel"],
                f', keep_aspect_ratio_policy = "{policy}", antialias = {antialias}',
                [", , , mixed"],
            )
        ],
    ),
    "computed scales": (
        10,
        [
            "s = Shape(x) g = Constant<value = int64[4] {1, 1, 2, 3}>() t = Mul(s, g) "
            "u = Cast<to = 1>(t) v = Cast<to = 1>(s) ratio = Div(u, v) ? = Resize(x, ratio)",
            '? = Resize<mode = "linear">(x, ratio)',
            *region_pools(),
        ],
    ),
    "regions": (
        16,
        [
            *region_pools(),
            *region_pools(', coordinate_transformation_mode = "output_half_pixel"'),
            "MaxRoiPool<pooled_shape = [3, 2], spatial_scale = 0.5>(x, rois)",
        ],
    ),
    "windows": (
        19,
        [
            DEFORMED,
            f"Col2Im<{WINDOW}>(columns, space, window)",
            "CenterCropPad<axes = [-2, 3]>(x, mixed)",
            "CenterCropPad<axes = [2, 3]>(x, halved)",
            f"a, ? = MaxPool<kernel_shape = [3, 2], {WINDOW}>(x)",
            "b, ? = MaxPool<kernel_shape = [2, 2, 2], strides = [2, 2, 2], ceil_mode = 1, storage_order = 1>(volume)",
            'c, ? = MaxPool<kernel_shape = [3, 3], auto_pad = "SAME_LOWER">(bytes)',
            "d, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) "
            "? = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(d, i, shape)",
        ],
    ),
}


def model_of(opset, lines, fixed):
    """A model with an output for each line, in place of its `?`, and the inputs that it uses."""
    lines = [line if "?" in line else f"? = {line}" for line in lines]
    body = (CONSTANTS if opset > 15 else "") + "\n".join(line.replace("?", f"y{i}") for i, line in enumerate(lines))
    used = [name for name in INPUTS if re.search(rf"\b{name}\b", body)]
    inputs = re.sub(r"\w+=" if fixed else r"=\d+", "", ", ".join(f"{INPUTS[name][0]} {name}" for name in used))
    return parse(inputs, body, [f"y{i}" for i in range(len(lines))], opset), {name: INPUTS[name][1] for name in used}


def expected_of(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def run(model, feed, folder):
    onnx.save(model, folder / "model.onnx")
    return interpret(folder / "model.onnx", list(feed.values()))


def assert_agree(lines, results, expected):
    wrong = [
        line
        for line, result, wanted in zip(lines, results, expected, strict=True)
        if (result.shape, result.dtype) != (wanted.shape, wanted.dtype) or not np.allclose(result, wanted, 1e-4, 2e-5)
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("group", GROUPS)
def test_agrees_with_onnx_runtime(group, fixed, tmp_path):
    model, feed = model_of(*GROUPS[group], fixed)
    done, results = run(model, feed, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert_agree(GROUPS[group][1], results, expected_of(model, feed))


def test_compiled_code_agrees_and_survives_wild_coordinates(ingot):
    lines = [
        "GridSample(x, grid)",
        'GridSample<mode = "nearest", padding_mode = "reflection">(x, grid)',
        "RoiAlign<output_height = 3, output_width = 2>(x, boxes, images)",
        "MaxRoiPool<pooled_shape = [3, 2]>(x, rois)",
        DEFORMED,
        "Resize<axes = [2, 3]>(x, , , doubled)",
        'Resize<axes = [2, 3], mode = "linear", antialias = 1>(x, , , mixed)',
        *GROUPS["windows"][1][-2:],
    ]
    model, feed = model_of(20, lines, fixed=False)
    onnx.save(model, ingot.folder / "m.onnx")

    def call(arrays):
        for name, array in arrays.items():
            np.save(ingot.folder / f"{name}.npy", array)
        assert ingot("run", "m.onnx", *(f"{name}.npy" for name in arrays), "-o", "r").stderr == ""
        return [np.load(ingot.folder / f"r/output_{i}.npy") for i in range(len(lines))]

    assert_agree(lines, call(feed), expected_of(model, feed))
    empty = feed | {name: feed[name][:0] for name in ("boxes", "images", "rois")}
    assert [result.shape for result in call(empty)[2:4]] == [(0, 4, 3, 2)] * 2
    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -1e19, 1e10])
    feed |= {name: RANDOM.choice(wild, feed[name].shape) for name in ("grid", "boxes", "rois", "offsets")}
    feed["rois"][:, 0] = 0
    results = call(feed)
    assert not results[0].any()
    assert np.isin(results[1], feed["x"]).all()


def test_interpolated_integers_round_and_saturate(tmp_path):
    settings = 'axes = [2, 3], mode = "cubic"'
    lines = [
        f"Resize<{settings}>(bytes, , , doubled)",
        f"f = Cast<to = 1>(bytes) ? = Resize<{settings}>(f, , , doubled)",
    ]
    _, (integers, reals) = run(*model_of(18, lines, fixed=False), tmp_path)
    assert reals.min() < 0
    np.testing.assert_array_equal(integers, reals.round().clip(0, 255).astype(np.uint8), strict=True)


def test_aligned_corner_of_a_fractional_size_is_the_frameworks_or_refused(tmp_path):
    body = """s = Constant<value_floats = [0.6]>()
        y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s)"""
    model = parse("float[n] x", body, opset=19)
    done, _ = run(model, {"x": np.arange(7, dtype=np.float32)}, tmp_path)
    assert done.returncode == 1
    assert "fractional size" in done.stderr
    model.producer_name = "pytorch"
    _, (result,) = run(model, {"x": np.arange(7, dtype=np.float32)}, tmp_path)
    np.testing.assert_allclose(result, np.linspace(0, 6, 4), 1e-5)


@pytest.mark.parametrize("image", [-1, 2])
def test_a_box_of_no_image_fails_the_call(image, tmp_path):
    model, feed = model_of(16, ["RoiAlign(x, boxes, images)"], fixed=False)
    done, _ = run(model, feed | {"images": np.full(6, image)}, tmp_path)
    assert done.returncode == 1
    assert "out of range" in done.stderr
