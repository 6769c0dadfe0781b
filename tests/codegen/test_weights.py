"""The file of weights: where it is looked for, and what is refused."""

import shutil
import sys

import ml_dtypes
import numpy as np
import pytest

MODEL = 'const w: f32[100] = load("w.npy")\ngraph g(x: f32[100]) -> (y) { y = sum(x * w) }'

# Prints the sum of the weights, or the reason why there is none.
MAIN = """
m_options options = {0};
static char content[4096];
options.weights_path = getenv("WEIGHTS");
if (getenv("IN_MEMORY")) {
  options.weights = content + 1;
  options.weights_bytes = fread(content + 1, 1, sizeof content - 1, fopen(getenv("IN_MEMORY"), "rb"));
}
m_model* model;
const int status = m_create(&options, &model);
float x[100], y = 0;
for (int i = 0; i < 100; ++i) x[i] = 1;
CHECK(status == m_ok ? m_g(model, x, &y) == m_ok : model == NULL);
if (status == m_ok) printf("%g", y); else printf("%s", m_status_text(status));
m_destroy(model);
"""


def compile_with(ingot, first, folder, *options):
    np.save(ingot.folder / "w.npy", np.arange(first, first + 100, dtype=np.float32))
    ingot("compile", ingot.write("m.ingot", MODEL), "-o", folder, "--cpu", "native", *options)
    return (ingot.folder / folder / "m.weights").read_bytes()


def test_external_weights_are_found_and_checked(ingot):
    others = compile_with(ingot, 1, "other", "--emit", "source")
    own = compile_with(ingot, 0, "out", "--weights", "external")
    assert own[64:128] not in (ingot.folder / "out/libm.a").read_bytes()
    ingot.link_c(MAIN)
    assert "missing" in ingot.shell("./a.out")
    assert ingot.shell("env", "--chdir=out", "../a.out") == "4950"
    shutil.copy(ingot.folder / "a.out", ingot.folder / "out")
    assert ingot.shell("env", "--chdir=other", "../out/a.out") == "4950"
    assert "cannot be read" in ingot.shell("env", "WEIGHTS=out", "./a.out")

    for content, expected in [
        (own, "4950"),
        (others, "not this model's"),
        (b"version https://git-lfs.github.com/spec/v1\n" * 3, "not this model's"),
        (own[:8] + b"\2" + own[9:], "another version"),
        (b"", "cut short"),
        (own[:40], "cut short"),
        (own[:-1], "cut short"),
        (own + b"\0", "damaged"),
        (own[:200] + b"\1" + own[201:], "damaged"),
    ]:
        (ingot.folder / "given").write_bytes(content)
        for variable in ("WEIGHTS", "IN_MEMORY"):
            assert expected in ingot.shell("env", f"{variable}=given", "./a.out")


def test_a_shared_library_finds_the_weights_beside_it(ingot):
    compile_with(ingot, 0, "out", "--weights", "external", "--emit", "shared")
    ingot.shell("ar", "rc", "out/libm.a")
    ingot.link_c(MAIN, "out/libm.so", "-Wl,-rpath,$ORIGIN/out")
    assert ingot.shell("./a.out") == "4950"


def test_a_plugin_finds_the_weights_beside_it_after_a_change_of_directory(ingot):
    compile_with(ingot, 0, "out", "--weights", "external")
    ingot.write("plug.c", '#include "m.h"\nint start(void) { m_model* model; return m_create(NULL, &model); }')
    ingot.shell("cc", "-shared", "-fPIC", "-Iout", "plug.c", "out/libm.a", "-o", "out/plug.so", "-lm", "-pthread")
    host = "import ctypes, os; plug = ctypes.CDLL('out/plug.so'); os.chdir('/'); print(plug.start())"
    assert ingot.shell(sys.executable, "-c", host) == "0\n"


def test_linking_another_models_weights_is_noticed(ingot):
    compile_with(ingot, 1, "other", "--emit", "source")
    compile_with(ingot, 0, "out")
    # The assembler prefers the file in its working directory.
    ingot.shell("env", "--chdir=other", "c++", "-std=c++17", "-fno-exceptions", "-I../out", "-c", "../out/m.api.cpp")
    ingot.link_c(MAIN)
    assert ingot.shell("./a.out") == "4950"
    ingot.shell("ar", "r", "out/libm.a", "other/m.api.o")
    ingot.link_c(MAIN)
    assert "not this model's" in ingot.shell("./a.out")


def test_run_takes_external_weights(ingot):
    np.save(ingot.folder / "w.npy", np.arange(100, dtype=np.float32))
    assert "328350" in ingot("run", ingot.write("m.ingot", MODEL), "w.npy", "--weights", "external").stdout


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_f32_weights_of_one_row_are_stored_narrow_if_none_changes(ingot, dtype):
    random = np.random.default_rng(0)
    w = random.standard_normal((130, 1030)).astype(dtype).astype(np.float32)
    graph = ingot.write("m.ingot", 'graph g(x: f32[n, 130]) -> (y) { y = x @ load("w.npy") }')
    np.save(ingot.folder / "w.npy", w)
    assert "(264 KiB compiled)" in ingot("show", graph).stdout
    for rows in 1, 3:
        np.save(ingot.folder / "x.npy", x := random.standard_normal((rows, 130), np.float32))
        ingot("run", graph, "x.npy", "-o", "out", "--threads", 2)
        np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), np.float64(x) @ w, atol=5e-5)
    w[-1, -1] = 0.1
    np.save(ingot.folder / "w.npy", w)
    assert "(528 KiB compiled)" in ingot("show", graph).stdout
