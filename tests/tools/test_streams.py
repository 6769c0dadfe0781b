"""--stream and --swappable through generated libraries, against ONNX Runtime on whole signals."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file


def save_network(path, seed, limit=4.0, batch=1):
    """Dilated, depthwise and strided convolutions, a batch norm and an LSTM. It looks ahead by one of its own steps."""
    random = np.random.default_rng(seed)
    shapes = {"w0": (16, 1, 3), "b0": (16,), "w1": (16, 1, 5), "w2": (16, 16, 3), "w3": (8, 16, 4), "w4": (8, 8, 3)}
    shapes |= {"scale": (16,), "shift": (16,), "mean": (16,), "w": (1, 20, 8), "r": (1, 20, 5), "gain": ()}
    stored = {name: random.uniform(-0.5, 0.5, shape) for name, shape in shapes.items()}
    stored |= {"variance": random.uniform(1, 2, 16), "limit": np.array(limit)}
    node = helper.make_node
    nodes = [
        node("Conv", ["x", "w0", "b0"], ["a"], pads=[2, 0]),
        node("Conv", ["a", "w1"], ["b"], pads=[12, 0], dilations=[3], group=16),
        node("BatchNormalization", ["b", "scale", "shift", "mean", "variance"], ["c"]),
        node("Conv", ["c", "w2"], ["d"], pads=[200, 0], dilations=[100]),
        node("Clip", ["d", "", "limit"], ["e"]),
        node("Conv", ["e", "w3"], ["f"], pads=[2, 0], strides=[2]),
        node("Conv", ["f", "w4"], ["g"], pads=[1, 1]),
        node("Transpose", ["g"], ["h"], perm=[2, 0, 1]),
        node("LSTM", ["h", "w", "r"], ["i"], hidden_size=5),
        node("Mul", ["i", "gain"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 1, "time"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(array, np.float32), name) for name, array in stored.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path


def whole_result(path, signal):
    """As a stream gives it: one step late."""
    y = onnxruntime.InferenceSession(path).run(None, {"x": signal})[0]
    return np.concatenate([np.zeros_like(y[:1]), y[:-1]])


# Plays the signal in blocks of many lengths, some of them empty, and counts what that allocates.
PLAYER = """
enum { kLength = 6000 };
static float signal[kLength], result[kLength / 2 * 5];
static int allocations;
void* __real_malloc(size_t bytes);
void* __wrap_malloc(size_t bytes) { return ++allocations, __real_malloc(bytes); }
static void play(m_model* m, const char* path) {
  const int before = allocations;
  CHECK(m_reset(m) == 0);
  for (int done = 0, i = 0; done < kLength; ++i) {
    const int wanted = (i == 9 ? 2000 : i * 7 % 23) * m_run_BLOCK_MULTIPLE;
    m_run_dims dims = {.time = wanted < kLength - done ? wanted : kLength - done};
    CHECK(m_run(m, &dims, signal + done, result + done / 2 * 5) == 0);
    done += (int)dims.time;
  }
  CHECK(allocations == before);
  FILE* file = fopen(path, "wb");
  CHECK(fwrite(result, sizeof result, 1, file) == 1 && fclose(file) == 0);
}
static size_t read_file(const char* path, void* data, size_t room) {
  FILE* file = fopen(path, "rb");
  const size_t bytes = fread(data, 1, room, file);
  return fclose(file), bytes;
}
"""
OPENING = """m_model* m;
  const m_options options = {.threads = 2};
  CHECK(read_file("signal", signal, sizeof signal) == sizeof signal && m_create(&options, &m) == 0);
  CHECK(m_run_BLOCK_MULTIPLE == 2 && m_run_OUTPUT_0_DELAY == 1);
"""


def play(ingot, body, *flags):
    signal = np.random.default_rng(9).uniform(-1, 1, (1, 1, 6000)).astype(np.float32)
    signal.tofile(ingot.folder / "signal")
    ingot("compile", "first.onnx", "--name", "m", "-o", "out", "--cpu", "native", "--stream", "time", *flags)
    ingot.link_c(OPENING + body + "m_destroy(m);", "-Wl,--wrap=malloc", before=PLAYER)
    ingot.shell("./a.out")

    def check(result, model):
        wanted = whole_result(ingot.folder / model, signal).ravel()
        np.testing.assert_allclose(np.fromfile(ingot.folder / result, np.float32), wanted, atol=2e-6)

    return check


@pytest.mark.parametrize("flags", [(), ("--dim", "time=0..4000"), ("-O0",)])
def test_blocks_give_the_whole_signals_result_and_allocate_nothing(ingot, flags):
    save_network(ingot.folder / "first.onnx", 0)
    body = """play(m, "once");
      m_run_dims odd = {.time = 3};
      CHECK(m_run(m, &odd, signal, result) == m_bad_size && strstr(m_error(m), "multiple of 2"));
      play(m, "again");"""
    check = play(ingot, body, *flags)
    check("once", "first.onnx")
    check("again", "first.onnx")


def test_weights_are_swapped_and_a_set_that_does_not_fit_changes_nothing(ingot):
    save_network(ingot.folder / "first.onnx", 0)
    for name, seed, limit in [("second", 1, 4.0), ("third", 2, 4.0), ("clipped", 1, 0.1)]:
        save_network(ingot.folder / f"{name}.onnx", seed, limit)
        ingot("convert", f"{name}.onnx", f"{name}.safetensors", "--swappable")
    assert "exists" in ingot("convert", "second.onnx", "third.safetensors", "--swappable", status=1).stderr
    first = {
        each.name: numpy_helper.to_array(each) for each in onnx.load(ingot.folder / "first.onnx").graph.initializer
    }
    save_file(load_file(ingot.folder / "second.safetensors") | {"w2": first["w3"]}, ingot.folder / "other.safetensors")
    del first["limit"]
    sets = ""
    for name, array in first.items():
        array.tofile(ingot.folder / name)
        sets += f'CHECK(m_set(m, "{name}", file, read_file("{name}", file, sizeof file)) == 0);\n'
    body = f"""static char file[1 << 16];
      play(m, "built");
      CHECK(m_load(m, "second.safetensors") == 0);
      CHECK(m_load(m, "other.safetensors") == m_wrong_file && strstr(m_error(m), "w2"));
      CHECK(m_load(m, "clipped.safetensors") == m_wrong_file && strstr(m_error(m), "settings"));
      const size_t bytes = read_file("third.safetensors", file, sizeof file);
      for (size_t cut = 0; cut < bytes; cut += 97) CHECK(m_load_memory(m, file, cut) == m_damaged_file);
      play(m, "loaded");
      CHECK(m_load_memory(m, file, bytes) == 0);
      play(m, "from_memory");
      {sets}
      play(m, "set");"""
    check = play(ingot, body, "--swappable")
    for result, model in {"built": "first", "loaded": "second", "from_memory": "third", "set": "first"}.items():
        check(result, f"{model}.onnx")
    run_function = ingot.source("out/m.cpp").split("int graph_run_run(")[1].split("graph_run_derive")[0]
    assert "contract_unpacked" not in ingot.source("out/m.cpp") and "transpose ->" not in run_function


@pytest.mark.parametrize("engine", ["compiled", "interpreter", "cuda-emulator"])
def test_an_open_batch_is_fixed_as_the_input_has_it(ingot, engine):
    model = save_network(ingot.folder / "m.onnx", 0, batch="batch")
    block = np.random.default_rng(1).uniform(-1, 1, (3, 1, 300)).astype(np.float32)
    np.save(ingot.folder / "x.npy", block)
    done = ingot("run", model, "x.npy", "--stream", "time", "--repeat", 2, "--engine", engine, "-o", "out")
    assert "--dim batch=3" in done.stderr
    wanted = whole_result(model, np.tile(block, 2))[150:]
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), wanted, atol=2e-6)


def test_mistakes_are_named(ingot):
    model = save_network(ingot.folder / "m.onnx", 0, batch="batch")
    assert "did you mean 'time'" in ingot("show", model, "--stream", "tim", status=1).stderr
    assert "multiple of 2" in ingot("show", model, "--stream", "time", "--dim", "time=7", status=1).stderr
    assert "--dim batch=1" in ingot("show", model, "--stream", "time", "--dim", "batch=1..4", status=1).stderr
    assert "in multiples of 2; y lags by 1" in ingot("show", model, "--stream", "time").stdout
    graph = "graph f(x: f32[time]) -> (y) {\n  peak = max(abs(x))\n  y = x / peak\n}"
    assert "m.ingot:2:" in ingot("show", ingot.write("m.ingot", graph), "--stream", "time", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "limit"), [(("bf16",), 0.02), (("int8",), 0.05), (("int8", "--calibrate", "x.npy"), 0.05)]
)
def test_a_stream_takes_a_lower_precision(ingot, flags, limit):
    model = save_network(ingot.folder / "m.onnx", 0)
    block = np.random.default_rng(1).uniform(-1, 1, (1, 1, 300)).astype(np.float32)
    np.save(ingot.folder / "x.npy", block)
    ingot("run", model, "x.npy", "--stream", "time", "--repeat", 2, "-o", "out", "--precision", *flags)
    wanted = whole_result(model, np.tile(block, 2))[150:]
    assert 0 < np.linalg.norm(np.load(ingot.folder / "out/output_0.npy") - wanted) < limit * np.linalg.norm(wanted)


def test_a_scan_streams(ingot):
    def floats(names, shape):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    node = helper.make_node
    steps = [node("Add", ["s", "e"], ["t"]), node("Tanh", ["t"], ["n"]), node("Neg", ["n"], ["o"])]
    body = helper.make_graph(steps, "body", floats("se", [2]), floats("no", [2]))
    scan = node("Scan", ["first", "x"], ["last", "y"], body=body, num_scan_inputs=1)
    first = numpy_helper.from_array(np.float32([1, -1]), "first")
    graph = helper.make_graph([scan], "net", floats("x", ["time", 2]), floats("y", None), [first])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), ingot.folder / "m.onnx"
    )
    block = np.random.default_rng(1).uniform(-1, 1, (3, 2)).astype(np.float32)
    np.save(ingot.folder / "x.npy", block)
    ingot("run", "m.onnx", "x.npy", "--stream", "time", "--repeat", 2, "-o", "out")
    (wanted,) = onnxruntime.InferenceSession(ingot.folder / "m.onnx").run(None, {"x": np.tile(block, (2, 1))})
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), wanted[3:], atol=1e-6)


def test_interpolation_stays_exact_where_f32_cannot_count_the_steps(ingot):
    graph = """graph f(x: f32[time]) -> (y) {
      place = maximum((f32(arange(time * 160)) + 0.5) * 0.00625 - 0.5, 0.0)
      whole = i64(place); part = place - f32(whole)
      y = x[minimum(whole, time - 1)] * (1 - part) + x[minimum(whole + 1, time - 1)] * part
    }"""
    block = np.float32([0, 1] * 500)
    np.save(ingot.folder / "x.npy", block)
    ingot("run", ingot.write("m.ingot", graph), "x.npy", "--stream", "time", "--repeat", 120, "-o", "out")
    delay = 160  # The first step reads the second input.
    wanted = np.interp(
        (np.arange(block.size * 160) - delay + 0.5) / 160 - 0.5, np.arange(block.size), block, period=1000
    )
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), wanted, atol=1e-6)
