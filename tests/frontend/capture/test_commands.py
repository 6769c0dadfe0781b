"""A .cpp file is a model for every command."""

import json

import numpy as np

POWER = """#include <ingot/ingot.h>
using ingot::Tensor;

Tensor power(const Tensor& x, const Tensor& n) {
  Tensor y = x * 0 + 1;
  for (int i = 0; i < 8 && i < n; ++i) y = y * x;
  if (n < 0) return -x;
  return y;
}
INGOT_GRAPH(power, "x: f32[k], n: i32 -> (y)");
"""


def outputs(ingot, *words):
    ingot("run", *words, "-o", "results")
    return [np.load(path) for path in sorted((ingot.folder / "results").iterdir())]


def test_convert_check_and_bench(ingot):
    model = ingot.write("m.cpp", POWER)
    ingot("convert", model, "m.json")
    np.testing.assert_array_equal(outputs(ingot, "m.json", "--input", "x=[2, 3]", "--input", "n=3")[0], [8, 27])
    assert "passed" in ingot("check", model).stdout
    assert json.loads(ingot("bench", model, "--runs", "3", "--json").stdout)["graph"] == "power"


def test_gradients_pass_through_captured_control_flow(ingot):
    model = ingot.write("m.cpp", POWER)
    ingot("convert", model, "m.ingot", "--grad", "y:x")
    for n, slopes in [(3, [12, 27]), (0, [0, 0]), (-1, [-1, -1])]:
        given = ["--input", "x=[2, 3]", "--input", f"n={n}", "--input", "y_cotangent=[1, 1]"]
        np.testing.assert_array_equal(outputs(ingot, "m.ingot", "--graph", "power_vjp", *given)[-1], slopes)


def test_the_rewritten_source_is_the_same_program(ingot, build_eager):
    main = "int main() { return power(ingot::tensor({2.0F}), ingot::scalar(5)).item<int>() - 32; }\n"
    rewritten = ingot("show", ingot.write("m.cpp", POWER), "--format", "cpp").stdout
    assert "if (n < 0) return" not in rewritten
    build_eager(ingot.write("rewritten.cpp", rewritten + main))
    ingot.shell("./eager")


def test_include_paths_definitions_and_the_depfile(ingot):
    (ingot.folder / "my headers").mkdir()
    ingot.write("my headers/limit.h", "inline Tensor limit(Tensor x) { if (x > MOST) x = x * 0 + MOST; return x; }\n")
    np.save(ingot.folder / "w.npy", np.float32(10))
    source = """#include <ingot/ingot.h>
    using ingot::Tensor;
    #include <limit.h>
    Tensor f(Tensor x) { return limit(x) * ingot::load_tensor("w.npy"); }
    INGOT_GRAPH(f, "x: f32");
    """
    flags = ["-I", "my headers", "-DMOST=4"]
    ingot("compile", ingot.write("m.cpp", source), *flags, "-o", "out", "--emit", "exe", "--depfile", "m.d")
    assert [ingot.shell("out/m", "--input", f"x={x}").split()[-1] for x in (3, 9)] == ["30", "40"]
    rule = (ingot.folder / "m.d").read_text()
    assert all(name in rule for name in ("m.cpp", "my\\ headers/limit.h", "w.npy"))
