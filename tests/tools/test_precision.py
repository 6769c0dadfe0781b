"""`--precision int8`, with and without calibration, against NumPy."""

import re

import numpy as np
import pytest

from tests.frontend.onnx.models import run_model
from tests.frontend.onnx.test_quantized import convolve

RANDOM = np.random.default_rng(0)
SHAPES = {"first": (16, 3, 3, 3), "deep": (16, 1, 3, 3), "mix": (16, 16, 3, 3), "dense": (16, 40), "last": (40, 5)}
WEIGHTS = {name: np.float32(RANDOM.normal(0, 0.2, shape)) for name, shape in SHAPES.items()}
IMAGES = np.float32(RANDOM.normal(size=(24, 3, 8, 8)))
ROWS = np.float32(RANDOM.normal(size=(9, 16)) * np.logspace(-3, 3, 9)[:, None] + 0.3)
NETWORK = """graph net(x: f32[n, 3, 8, 8]) -> (y) {
  a = relu(conv(x, first, pads=[1, 1, 1, 1]) * 0.7 + 0.1)
  b = relu(conv(a, deep, pads=[1, 1, 1, 1], groups=16))
  c = relu(a + conv(b, mix, pads=[1, 1, 1, 1]))
  h = tanh(mean(c, axis=[2, 3]) @ dense)
  y = h @ last
}"""


def write(ingot, graph, weights=WEIGHTS):
    for name, array in {**weights, "images": IMAGES, "rows": ROWS}.items():
        np.save(ingot.folder / f"{name}.npy", array)
    declared = "".join(f'const {name}: f32{list(each.shape)} = load("{name}.npy")\n' for name, each in weights.items())
    return ingot.write("m.ingot", declared + graph)


def network(x):
    a = np.maximum(convolve(x, WEIGHTS["first"], 1) * 0.7 + 0.1, 0)
    c = np.maximum(a + convolve(np.maximum(convolve(a, WEIGHTS["deep"], 16), 0), WEIGHTS["mix"], 1), 0)
    return np.tanh(c.mean((2, 3)) @ WEIGHTS["dense"]) @ WEIGHTS["last"]


def error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def products(ingot, *options):
    found = re.findall(r"products +(\d+) of (.*) \(", ingot("show", "m.ingot", *options).stdout)
    return {kind: sum(int(count) for count, each in found if each == kind) for _, kind in found}


def test_nothing_is_quantised_unasked(ingot):
    write(ingot, NETWORK)
    assert products(ingot) == products(ingot, "--precision=f32") == {"f32": 5}
    assert products(ingot, "--precision=int8") == {"u8 by i8": 4, "f32": 1}
    assert products(ingot, "--precision=int8", "--calibrate", "images.npy") == {"u8 by i8": 5}


@pytest.mark.parametrize("engine", ["interpreter", "compiled", "cuda-emulator"])
@pytest.mark.parametrize("product", ["x @ dense", "transpose(transpose(dense) @ transpose(x))"])
def test_each_row_has_a_scale_of_its_own(ingot, engine, product):
    model = write(ingot, f"graph f(x: f32[n, 16]) -> (y) {{ y = {product} }}")
    (got,) = run_model(ingot, model, [ROWS], "--precision=int8", "--engine", engine)
    low, high = np.minimum(ROWS.min(1, keepdims=True), 0), np.maximum(ROWS.max(1, keepdims=True), 0)
    step, weight_step = (high - low) / 255, np.abs(WEIGHTS["dense"]).max(0) / 127
    zero = np.rint(-low / step)
    sums = (np.clip(np.rint(ROWS / step) + zero, 0, 255) - zero) @ np.rint(WEIGHTS["dense"] / weight_step)
    np.testing.assert_allclose(got, sums * step * weight_step, rtol=1e-5)


@pytest.mark.parametrize("options", [[], ["--calibrate", "images.npy"]])
def test_a_network_stays_close_and_no_example_depends_on_the_others(ingot, options):
    model, options = write(ingot, NETWORK), ["--precision=int8", *options]
    (got,) = run_model(ingot, model, [IMAGES], *options)
    assert 1e-4 < error(got, network(IMAGES)) < 0.02
    (alone,) = run_model(ingot, model, [np.concatenate([IMAGES[:2], 100 * IMAGES[2:4]])], *options)
    np.testing.assert_array_equal(alone[:2], got[:2])


def test_calibrated_images_are_bytes_between_layers(ingot):
    fused = ingot("show", write(ingot, NETWORK), "--precision=int8", "--calibrate=images.npy", "--after=fuse").stdout
    assert re.findall(r": (\w+)\[n, 8, 8, 16\] = kernel", fused)[:2] == ["u8", "u8"]


def test_the_report_gives_the_error_and_finds_the_layer_to_keep(ingot):
    # One large input of the last layer, which its weights ignore, leaves few steps for the others.
    weights = {"dense": WEIGHTS["dense"].copy(), "last": WEIGHTS["last"].copy()}
    weights["dense"][:, 0] *= 60
    weights["last"][0] = 0
    model = write(
        ingot, "graph f(x: f32[16]) -> (y, best) {\nh = x @ dense\ny = h @ last\nbest = argmax(y)\n}", weights
    )
    np.save(ingot.folder / "data.npy", data := RANDOM.normal(size=(50, 16)))
    options = ["--precision=int8", "--calibrate", "data.npy"]
    report = ingot("convert", model, "q.ingot", *options).stderr
    assert re.findall(r"% +(m.ingot:\d)", report) == ["m.ingot:5", "m.ingot:4"]
    assert "of the elements differ" in report

    got = [run_model(ingot, "q.ingot", [np.float32(row)], "--engine=interpreter")[0] for row in data]
    reported = float(re.search(r"output 'y': ([\d.]+)%", report)[1]) / 100
    assert reported == pytest.approx(error(got, data @ weights["dense"] @ weights["last"]), abs=1e-4)
    for name in ("m.ingot:5", "la*"):
        better = ingot("show", model, *options, "--keep", name).stderr
        assert float(re.search(r"output 'y': ([\d.]+)%", better)[1]) / 100 < reported / 5


def test_layers_in_loops_are_calibrated_and_those_that_data_never_reaches_are_scaled_as_they_run(ingot):
    graph = """graph f(x: f32[1, 16]) -> (y) {
      y = x
      for i in range(0, 3) { y = tanh(y @ dense)[:, :16] }
      if sum(x) > 1e6 { y = (x @ dense)[:, :16] }
    }"""
    model = write(ingot, graph)
    np.save(ingot.folder / "data.npy", data := np.float32(RANDOM.normal(size=(40, 16))))
    options = ["--precision=int8", "--engine=interpreter", "--calibrate", "data.npy"]
    y = data[:1]
    for _ in range(3):
        y = np.tanh(y @ WEIGHTS["dense"])[:, :16]
    assert error(run_model(ingot, model, [data[:1]], *options)[0], y) < 0.1
    large = np.abs(data[:1]) * 1e7
    assert error(run_model(ingot, model, [large], *options)[0], (large @ WEIGHTS["dense"])[:, :16]) < 0.02


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--calibrate", "images.npy"], 2, "--calibrate needs --precision int8"),
        (["--keep", "first"], 2, "--keep needs --precision int8"),
        (["--precision=int8", "--keep", "nothing*"], 1, "nothing*"),
        (["--precision=int8", "--calibrate", "rows.npy"], 1, "cannot calibrate: input 'x'"),
        (["--precision=int8", "--calibrate", "holes.npy"], 1, "NaN or infinity"),
    ],
)
def test_what_cannot_work_is_refused(ingot, options, status, message):
    np.save(ingot.folder / "holes.npy", np.where(IMAGES > 3, np.nan, IMAGES))
    assert message in ingot("show", write(ingot, NETWORK), *options, status=status).stderr


def test_params_must_be_frozen_first(ingot):
    model = ingot.write("m.ingot", "param w: f32[4, 4] = 1\ngraph f(x: f32[2, 4]) -> (y) { y = x @ w }")
    assert "--freeze" in ingot("show", model, "--precision=int8").stderr


def test_a_layer_in_a_branch_does_not_clip_what_others_read(ingot):
    graph = """graph f(x: f32[n, 3, 8, 8]) -> (y) {
      t = conv(x, first, pads=[1, 1, 1, 1])
      y = -t
      if max(abs(x)) < 10 { y = conv(t, mix, pads=[1, 1, 1, 1]) }
    }"""
    model, loud = write(ingot, graph), IMAGES[:1] * 50
    np.save(ingot.folder / "both.npy", np.concatenate([IMAGES, loud]))
    (got,) = run_model(ingot, model, [loud], "--precision=int8", "--calibrate", "both.npy", "--engine=interpreter")
    assert error(got, -convolve(loud, WEIGHTS["first"], 1)) < 0.02


def test_rows_that_are_steps_of_a_sequence_are_calibrated_together(ingot):
    graph = "graph f(x: f32[t, 16]) -> (y) { y = cumsum(x, axis=0) @ dense }"
    model, steps = write(ingot, graph), np.float32(RANDOM.uniform(size=(30, 16)))
    np.save(ingot.folder / "steps.npy", steps)
    (got,) = run_model(ingot, model, [steps], "--precision=int8", "--calibrate", "steps.npy", "--engine=interpreter")
    assert error(got, steps.cumsum(0) @ WEIGHTS["dense"]) < 0.02


def test_zeros_fix_no_range(ingot):
    model = write(ingot, "graph f(x: f32[n, 16]) -> (y) { y = x @ dense }")
    np.save(ingot.folder / "zeros.npy", np.zeros((3, 16), np.float32))
    (got,) = run_model(ingot, model, [ROWS], "--precision=int8", "--calibrate", "zeros.npy", "--engine=interpreter")
    assert error(got, ROWS @ WEIGHTS["dense"]) < 0.02


def test_a_failing_example_is_named(ingot):
    model = write(ingot, "graph f(i: i64[n]) -> (y) { y = transpose(dense)[i] @ dense }")
    np.save(ingot.folder / "ids.npy", np.int64([0, 1, 2, 3, 4, 99]))
    report = ingot("show", model, "--precision=int8", "--calibrate", "ids.npy", status=1).stderr
    assert "cannot calibrate on example 5: index 99 is out of range" in report


def test_keep_takes_the_name_of_weights_that_are_folded(ingot):
    write(ingot, NETWORK)
    assert products(ingot, "--precision=int8", "--keep=first") == {"u8 by i8": 3, "f32": 2}


def test_a_quantised_layer_has_no_gradient(ingot):
    ingot("convert", write(ingot, "graph f(x: f32[n, 16]) -> (y) { y = x @ dense }"), "q.ingot", "--precision=int8")
    assert "passes through a quantised layer" in ingot("show", "q.ingot", "--grad=y:x", status=1).stderr


def test_int4_beats_plain_rounding_and_keeps_an_embedding_tied(ingot):
    table = np.random.default_rng(0).standard_normal((256, 80), np.float32)
    np.save(ingot.folder / "table.npy", table)
    text = (
        'const table = load("table.npy")\ngraph g(ids: i64[n]) -> (rows, y) {\nrows = table[ids]\ny = rows @ table.T\n}'
    )
    np.save(ingot.folder / "ids.npy", np.arange(256))
    ingot("run", ingot.write("m.ingot", text), "ids.npy", "--precision", "int4", "-o", "out")
    rows, y = (np.load(ingot.folder / f"out/output_{i}.npy") for i in range(2))
    assert np.linalg.norm(y - rows @ rows.T) < 0.01 * np.linalg.norm(y)
    assert "(13.5 KiB compiled)" in ingot("show", "m.ingot", "--precision", "int4").stdout  # 18 bytes a block.

    blocks = table[:, :64].reshape(-1, 32)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1) / -8
    plain = np.clip(np.round(blocks / scales), -8, 7) * scales
    assert np.linalg.norm(rows[:, :64].reshape(-1, 32) - blocks) < 0.96 * np.linalg.norm(plain - blocks)
