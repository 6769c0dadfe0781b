"""What a model tells of itself: in a notebook, and through profile and compare."""

from xml.etree import ElementTree

import numpy as np
import pytest

import ingot


@pytest.fixture
def digits(root):
    return root / "samples/digits/digits.onnx"


def test_a_notebook_shows_the_summary_and_the_diagram(compiled):
    page = compiled("graph f(`<b>&`: f32[4, 4]) -> (y) { y = softmax(`<b>&` @ `<b>&`) }")._repr_html_()
    summary, picture = ElementTree.fromstring(f"<body>{page}</body>")
    assert "<b>&" in summary.text and "kernels" in summary.text
    assert picture[0].tag.endswith("svg") and "<b>&" in "".join(picture.itertext())


def test_profile(digits):
    profile = ingot.compile(digits).profile(np.ones((1, 8, 8)), seconds=0.01)
    assert sum(profile.layers.values()) == pytest.approx(sum(kernel.seconds for kernel in profile.kernels))
    assert any(kernel.precision == "f32" and kernel.flops > 0 for kernel in profile.kernels)
    assert all(layer in repr(profile) for layer in profile.layers)


def test_compare_with_onnx_runtime(digits):
    x = np.random.default_rng(0).uniform(size=(1, 8, 8))
    same = ingot.compile(digits).compare(x)
    assert (same.reference, same.first, same.non_finite) == ("ONNX Runtime", None, None) and len(same.layers) > 3
    coarse = ingot.compile(digits, precision="bf16")
    assert coarse.compare(x).first is None
    assert 1e-5 < coarse.compare(x, tolerance=1e-5).first.error < 0.05


def test_compare_names_the_first_nan(compiled):
    model = compiled("graph f(x: f32[2]) -> (y) {\na = x - 1\nb = sqrt(a)\ny = b + 1\n}")
    assert model.compare([2, 3]).non_finite is None
    assert model.compare([2, 0]).non_finite == "m.ingot:3"
