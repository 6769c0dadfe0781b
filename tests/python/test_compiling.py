"""ingot.compile's keywords, export and load."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ingot

SCALE = "graph f(x: f32[n]) -> (y) {{ y = x * {} }}"
LAYER = 'const w = load("w.npy")\ngraph f(x: f32[n, 64]) -> (y) {\nh = x @ w\ny = relu(h)\n}'


@pytest.fixture
def weights():
    np.save("w.npy", w := np.random.default_rng(0).normal(size=(64, 32)).astype(np.float32))
    return w


def test_load_and_compile_follow_a_changed_file(compiled):
    path = compiled(SCALE.format(2)).export("out", name="net", emit="shared", cpu="native")
    assert path == Path("out/libnet.so")
    old = ingot.load(path)
    new = compiled(SCALE.format(3))
    new.export("out", name="net", emit="shared", cpu="native")
    assert [each([1]).item() for each in (old, new, ingot.load(path))] == [2, 3, 3]
    with pytest.raises(ingot.Error, match="has no graph"):
        old.profile([1])


def test_external_weights(compiled, weights):
    path, x = compiled(LAYER).export("out", "net", "shared", cpu="native", weights="external"), np.ones((2, 64))
    np.testing.assert_allclose(ingot.load(path)(x), np.maximum(x @ weights, 0), atol=1e-4)
    os.rename("out/net.weights", "moved")
    with pytest.raises(ingot.Error, match=r"net\.weights"):
        ingot.load(path)
    np.testing.assert_allclose(ingot.load(path, weights="moved", threads=2)(x), np.maximum(x @ weights, 0), atol=1e-4)


def test_load_refuses_other_files():
    Path("libtext.so").write_text("text")
    for path, text in {"libnone.so": "libnone.so", "libtext.so": "libtext.so", ingot._native.__file__: "name="}.items():
        with pytest.raises(ingot.Error, match=text):
            ingot.load(path)


def test_export_writes_what_the_command_does(compiled, weights):
    compiled(LAYER, dim={"n": (1, 8)}).export("python", name="net", emit="source")
    words = ["compile", "m.ingot", "-o", "command", "--name", "net", "--emit", "source", "--dim", "n=1..8"]
    subprocess.run([sys.executable, "-m", "ingot", *words], check=True, env=with_package())
    subprocess.run(["diff", "--recursive", "python", "command"], check=True)


def test_a_cache_in_keywords(compiled):
    text = """graph f(x: i64[n], mask: i64[total], at: i64[n], past_0: i64[past]) -> (y, next_0) {
      next_0 = concatenate(past_0, x * at, axis=0)
      y = cumsum(next_0 + mask, axis=0)
    }"""
    options = {"state": {"past_*": "next_*"}, "bind": {"mask": 1, "at": "positions"}, "output": "y[-1]"}
    model = compiled(text, dim={"past": (0, 4)}, **options)
    assert [model([5, 10]), model([100])] == [12, 213]


def test_keywords(compiled, weights):
    x = np.random.default_rng(1).normal(size=(16, 64))
    np.testing.assert_allclose(compiled(LAYER, output="h", bind={"x": np.float32(x)})(), x @ weights, atol=1e-4)
    assert compiled(LAYER, dim={"n": 3}).inputs == (ingot.Tensor("x", "f32", (3, 64)),)
    error = compiled(LAYER, precision="int8", calibrate=x)(x) - np.maximum(x @ weights, 0)
    assert 1e-3 < np.abs(error).max() < 0.5
    running = compiled("graph f(x: f32, s: f32) -> (t, y) {\nt = s + x\ny = -t\n}", state={"s": "t"})
    assert [running(2), running(3)] == [-2, -5]
    squares = compiled("graph f(x: f32[2]) -> (y) { y = sum(x * x) }", grad={"y": "x"})
    assert squares.graphs["f_vjp"]([1, 3], 1).tolist() == [2, 6]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"dim": {"m": 3}}, "dim="),
        ({"dim": {"n": (4, 2)}}, r"dim\['n'\]"),
        ({"shape": {"z": [1]}}, "shape="),
        ({"bind": {"z": 1}}, "bind="),
        ({"output": "z"}, "'z'"),
        ({"state": {"x": "z"}}, "'z'"),
        ({"graph": "g"}, "'g'"),
        ({"precision": "int3"}, "precision='int3' is not one of"),
        ({"calibrate": np.ones((2, 64))}, "precision="),
        ({"keep": "z", "precision": "bf16"}, "keep="),
        ({"threads": 0}, "threads="),
        ({"cxx": "no-such-compiler"}, "cxx="),
        ({"dynamic_shapes": [{0: "n"}]}, "not for a saved or exported model"),
    ],
)
def test_errors_name_keywords(compiled, weights, options, text):
    with pytest.raises(ingot.Error, match=text) as raised:
        compiled(LAYER, **options)
    assert " --" not in str(raised.value)


def test_what_is_no_model():
    for model, text in [("none.onnx", r"none\.onnx"), (3, "cannot compile a int"), ("a\0b", "null character")]:
        with pytest.raises(ingot.Error, match=text):
            ingot.compile(model)


def with_package():
    return os.environ | {"PYTHONPATH": str(Path(ingot.__file__).parent.parent)}


def test_a_long_compile_shows_progress_and_stops_on_ctrl_c():
    Path("m.ingot").write_text(SCALE.format(2))
    stall = f"echo $$ > '{os.path.abspath('pid')}'; exec sleep 60"
    Path("slow").write_text(f'#!/bin/sh\ncase " $* " in *" -c "*) {stall};; esac\nexec c++ "$@"\n')
    Path("slow").chmod(0o755)
    script = """import ingot
try: ingot.compile("m.ingot", cxx="./slow")
except KeyboardInterrupt: print(ingot.compile("m.ingot")([4]))"""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script], env=with_package(), stdout=subprocess.PIPE, stderr=terminal, text=True
    ) as process:
        os.close(terminal)
        shown = b""
        while b"compiling" not in shown or not Path("pid").exists():
            shown += os.read(screen, 1000)
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=300)[0] == "[8.]\n"
    os.close(screen)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)
