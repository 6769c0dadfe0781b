"""Convolutions by variables that no graph writes take the routines that constants do, whatever they are set to."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support.convolution import convolve


def swapped(ingot, model, x, *options, **weights):
    save_file(weights, ingot.folder / "set.safetensors")
    np.save(ingot.folder / "x.npy", x)
    ingot("run", model, "x.npy", "-o", "out", "--checkpoint", "set.safetensors", *options)
    return np.load(ingot.folder / "out/output_0.npy")


def source_of(ingot, model):
    ingot("compile", model, "-o", "source", "--emit", "source")
    return ingot.source("source/m.cpp")


@pytest.mark.parametrize(("shape", "outputs", "tile"), [((2, 67, 31, 22), 45, 4), ((1, 80, 9, 7), 270, 2)])
def test_winograd_judges_each_filter_when_it_is_set(ingot, shape, outputs, tile):
    sizes = [outputs, shape[1], 3, 3]
    graph = f"var w: f32{sizes} = 0\ngraph g(x: f32{list(shape)}) -> (y) {{\n y = conv(x, w, pads=1)\n}}\n"
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, shape).astype(np.float32)
    filters = {"real": random.standard_normal(sizes), "whole": random.integers(-9, 9, sizes)}
    filters["broken"] = filters["real"].copy()
    filters["broken"][3, 0, 1, 1] = np.nan
    x.tofile(ingot.folder / "x")
    body = f"""static float x[{x.size}], w[{np.prod(sizes)}], y[{x.size // shape[1] * outputs}];
      m_model* m = NULL;
      CHECK(m_create(NULL, &m) == 0);
      FILE* file = fopen("x", "rb");
      CHECK(fread(x, sizeof x, 1, file) == 1);"""
    for name, w in filters.items():
        w.astype(np.float32).tofile(ingot.folder / name)
        body += f"""file = fopen("{name}", "rb");
          CHECK(fread(w, sizeof w, 1, file) == 1 && m_set(m, "w", w, sizeof w) == 0 && m_g(m, x, y) == 0);
          file = fopen("{name}.y", "wb");
          CHECK(fwrite(y, sizeof y, 1, file) == 1 && fclose(file) == 0);"""
    ingot.run_c(graph, body)
    assert f"swappable_winograd<{tile}>" in ingot.source("out/m.cpp")
    for name, w in filters.items():
        want = convolve(x, w.astype(np.float32), (1, 1, 1, 1))
        got = np.fromfile(ingot.folder / f"{name}.y", np.float32).reshape(want.shape)
        np.testing.assert_allclose(got, want, rtol=0, atol=0 if name == "whole" else 2e-5 * np.nanmax(want))


def test_thin_layers_run_as_a_chain(ingot):
    model = ingot.write(
        "m.ingot",
        """var a: f32[32, 3, 3, 3] = 0
        var b: f32[32, 1, 3, 3] = 0
        var c: f32[8, 32, 1, 1] = 0
        graph g(x: f32[1, 3, 128, 160]) -> (y) {
          y = conv(relu(conv(relu(conv(x, a, pads=1)), b, pads=1, groups=32)), c)
        }""",
    )
    source = source_of(ingot, model)
    assert "chain(threads" in source and "thin<" in source
    random = np.random.default_rng(0)
    x, a, b, c = (
        random.standard_normal(shape, np.float32)
        for shape in [(1, 3, 128, 160), (32, 3, 3, 3), (32, 1, 3, 3), (8, 32, 1, 1)]
    )
    hidden = np.maximum(convolve(np.maximum(convolve(x, a, (1,) * 4), 0), b, (1,) * 4, 32), 0)
    got = swapped(ingot, model, x, "--threads", 2, a=a, b=b, c=c)
    np.testing.assert_allclose(got, convolve(hidden, c, (0,) * 4), atol=1e-3)


def test_a_transposed_convolution_skips_its_gaps(ingot):
    model = ingot.write(
        "m.ingot",
        """var w: f32[8, 16, 4] = 0
        graph g(x: f32[1, 8, 50]) -> (y) {
          y = conv_transpose(x, w, strides=2)
        }""",
    )
    assert "input_dilations=[2]" not in ingot("show", model, "--after", "layout").stdout
    random = np.random.default_rng(0)
    x, w = random.standard_normal((1, 8, 50), np.float32), random.standard_normal((8, 16, 4), np.float32)
    want = np.zeros((1, 16, 102))
    for tap in range(4):
        want[0, :, tap : tap + 100 : 2] += w[:, :, tap].T @ x[0]
    np.testing.assert_allclose(swapped(ingot, model, x, w=w), want, atol=1e-5)
