"""Generated source is for people to read: it ships only what it uses, and its comments are true."""

import re
import shutil
import subprocess

import pytest

# Each kind of call into the runtime.
BROAD = """
const w: f32[64, 64, 3, 3] = normal(0, 0.1, [64, 64, 3, 3])
const deep: f32[64, 1, 3, 3] = normal(0, 0.1, [64, 1, 3, 3])
const point: f32[64, 64, 1, 1] = normal(0, 0.1, [64, 64, 1, 1])
const dense: f32[64, 300] = normal(0, 0.1, [64, 300])
graph images(x: f32[n, 64, 96, 96]) -> (y) {
  h = relu(conv(x, w, pads=[1, 1, 1, 1]))
  h = relu(conv(relu(conv(relu(conv(h, point)), deep, pads=[1, 1, 1, 1], groups=64)), point))
  y = softmax(mean(conv(h, w, strides=[2, 2]), axis=[2, 3]) @ dense)
}
graph rows(q: f32[2, 4, t, 64], a: f32[m, 80], b: f32[80, k]) -> (y, z, f) {
  y = attention(q, q, q)
  z = sort(a @ b)
  f = abs(rfft(a))
}
"""


def test_a_folder_holds_only_the_headers_that_its_model_includes(ingot):
    ingot("compile", ingot.write("m.ingot", "graph f(x: f32[9]) -> (y) { y = x + 1 }"), "--emit=source", "-o", "out")
    shipped = {path.resolve() for path in (ingot.folder / "out/m_runtime").rglob("*.h")}
    pending, reached = list((ingot.folder / "out").glob("*.cpp")), set()
    for path in pending:
        found = {(path.parent / name).resolve() for name in re.findall(r'#\s*include "(.*)"', path.read_text())}
        pending += found - reached
        reached |= found
    assert shipped <= reached
    assert not {"cuda", "kernels"} & {path.parent.name for path in shipped}


@pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="needs clang-tidy-19")
@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_named_arguments_have_the_names_of_the_parameters(ingot, root, target):
    ingot("compile", ingot.write("m.ingot", BROAD), "--emit=source", "--target", target, "-o", "out")
    sources = [name for name in ("out/m.cpp", "out/m.kernels.cu") if (ingot.folder / name).exists()]
    assert any("=*/" in (ingot.folder / name).read_text() for name in sources)
    emulator = root / "tools/emulator/include"
    for name in sources:
        checks = ["--config={Checks: '-*,bugprone-argument-comment', WarningsAsErrors: '*'}", "--quiet"]
        command = ["clang-tidy-19", *checks, name, "--", "-xc++", "-std=c++17", "-w", f"-I{emulator}"]
        done = subprocess.run(command, cwd=ingot.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("rows", "team"), [(512, "Team<32, true>"), (65536, "Team<1>")])
def test_gpu_threads_share_a_sum_only_if_there_are_few_sums(ingot, rows, team):
    graph = ingot.write("m.ingot", f"graph f(x: f32[256, {rows}]) -> (y) {{ y = sum(x, axis=0) }}")
    ingot("compile", graph, "--emit=source", "--target=cuda", "-o", "out")
    assert team in (ingot.folder / "out/m.kernels.cu").read_text()
