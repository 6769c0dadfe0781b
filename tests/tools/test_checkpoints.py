"""Checkpoints in the C API and on the command line, against the safetensors package and NumPy."""

import json
import os
import resource
import signal
import struct

import ml_dtypes
import numpy as np
import pytest
from safetensors import deserialize, safe_open
from safetensors.numpy import load_file, save, save_file

import ingot as package

MODEL = """
param w: f32[3, 2] = 1
param head: f32[2] = 2
var `w.velocity`: f32[3, 2] = 0
var `head.velocity`: f32[2] = 0
var calls: i64 = 0
graph train(x: f32[batch, 3]) -> (loss) {
  loss = sum(x @ w * head) + random() * 0
  `w.velocity` += 1
  `head.velocity` += 1
  w -= `w.velocity` / 4
  head -= `head.velocity` / 4
}
graph predict(x: f32[batch, 3]) -> (y) {
  calls += 1
  y = x @ w
}
"""
BARE = {"w": np.arange(6, dtype="f4").reshape(3, 2), "head": np.float32([5, 6]), "calls": np.array(7)}
WHOLE = BARE | {
    "w.velocity": np.full((3, 2), 3, "f4"),
    "head.velocity": np.float32([8, 9]),
    "random_state": np.uint64([4, 5]),
}


@pytest.fixture
def library(ingot, monkeypatch):
    monkeypatch.chdir(ingot.folder)

    def build(model, *options, name="m"):
        ingot("compile", model, "-o", name, "--name", name, "--emit=shared", "--cpu=native", *options)
        return package.load(ingot.folder / f"{name}/lib{name}.so")

    return build


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, name, strict=True)


def variables(model):
    return dict(model.variables)


def without(tensors, *names):
    return {name: array for name, array in tensors.items() if name not in names}


def with_header(content, edit):
    length = struct.unpack_from("<Q", content)[0]
    header = edit(content[8 : 8 + length].decode()).encode()
    return struct.pack("<Q", len(header)) + header + content[8 + length :]


def with_entry(name, **fields):
    def edit(text):
        table = json.loads(text)
        return json.dumps(table | {name: table[name] | fields})

    return with_header(save(WHOLE), edit)


def test_every_type_and_name_survives(ingot, library):
    plain = {f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "fiu" for bits in (16, 32, 64)}
    dtypes = plain | {"i8": np.int8, "u8": np.uint8, "bool": bool, "bf16": ml_dtypes.bfloat16}
    dtypes |= {f"f8{form}": getattr(ml_dtypes, f"float8_{form}") for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")}
    cases = {name: (name, [1, 0], np.array([1, 0], dtype).tobytes()) for name, dtype in dtypes.items()}
    cases |= {
        "f8e8m0": ("f8e8m0", [1, 4], bytes([127, 129])),
        "i4": ("i4", [-8, 7, -1], np.int8([-8, 7, -1]).tobytes()),
        "u4": ("u4", [15], bytes([15])),
        "i2": ("i2", [-2, 1], np.int8([-2, 1]).tobytes()),
        "u2": ("u2", [3, 0], bytes([3, 0])),
        "even": ("f4e2m1", [0.5, -6, 1, 2], bytes([0xF1, 0x42])),
        "odd": ("f4e2m1", [-1.5], np.array([-1.5], ml_dtypes.float8_e4m3fn).tobytes()),
        "empty": ("f32", [], b""),
    }
    unfit = ["__metadata__", "nul\0a", "nul\0b", "ingot.hex.00"]
    names = ['"\\/\n\t\x1b ??/', "é€😀", "x" * 5000, *unfit]
    cases |= {name: ("u8", [i + 1], bytes([i + 1])) for i, name in enumerate(names)}
    expected = {f"ingot.hex.{n.encode().hex()}" if n in unfit else n: case[2] for n, case in cases.items()}

    declared = [{"name": n, "dtype": t, "shape": [len(v)], "value": v} for n, (t, v, _) in cases.items()]
    declared[list(cases).index("bool")]["value"] = [True, False]
    graph = {"name": "g", "inputs": [{"name": "x", "dtype": "f32", "shape": []}], "nodes": [], "outputs": ["x"]}
    model = library(ingot.write("m.json", json.dumps({"ingot": 1, "variables": declared, "graphs": [graph]})))
    model.save("c.safetensors")
    content = (ingot.folder / "c.safetensors").read_bytes()
    assert {name: bytes(tensor["data"]) for name, tensor in deserialize(content)} == expected
    with safe_open("c.safetensors", "numpy") as file:
        assert file.metadata()["ingot.checkpoint_version"] == "1"

    # Python's own JSON has spaces, and writes all but ASCII as escapes.
    first = variables(model)
    for name, array in first.items():
        model.variables[name] = np.zeros_like(array)
    model.save("zeros.safetensors")
    (ingot.folder / "p.safetensors").write_bytes(with_header(content, lambda t: json.dumps(json.loads(t), indent=1)))
    model.restore("zeros.safetensors")
    assert not any(array.any() for array in variables(model).values())
    model.restore("p.safetensors")
    assert_same(variables(model), first)

    for start, same in ("p", "c"), ("zeros", "zeros"):
        words = ["--checkpoint", f"{start}.safetensors", "--save", "new/d.safetensors", "--input=x=1"]
        ingot("run", "m.json", *words, "--engine", "compiled" if start == "p" else "interpreter")
        assert (ingot.folder / "new/d.safetensors").read_bytes() == (ingot.folder / f"{same}.safetensors").read_bytes()

    (ingot.folder / "wide.safetensors").write_bytes(content.replace(cases["i4"][2], bytes([8, 7, 0])))
    with pytest.raises(package.Error, match="'i4' has a value outside"):
        model.restore("wide.safetensors")


def test_a_file_that_does_not_fit_changes_nothing(ingot, library):
    model = library(ingot.write("m.ingot", MODEL))
    model.graphs["train"](x=np.ones((1, 3), "f4"))
    before, good = variables(model), save(WHOLE)
    invalid = "not a valid .safetensors file"
    for content, text in [
        (save(without(WHOLE, "head")), "no tensor 'head'"),
        (save(without(WHOLE, "calls")), "no tensor 'calls'"),
        (save(without(WHOLE, "w.velocity")), "no tensor 'w.velocity'"),
        (save(WHOLE | {"stray": BARE["w"]}), "a tensor 'stray'"),
        (save(WHOLE | {"stray.steps": BARE["w"]}), "a tensor 'stray.steps'"),
        (save(WHOLE | {"w": BARE["w"].reshape(2, 3)}), "tensor 'w' is "),
        (save(WHOLE | {"w": np.int32(BARE["w"])}), "tensor 'w' is "),
        (save({"other": BARE["w"]}, {"ingot.checkpoint_version": "2"}), "version 2 of its format"),
        (b"", invalid),
        (good[:-1], invalid),
        (good + b"\0", invalid),
        (b"\xff" * 8 + good[8:], invalid),
        (with_header(good, lambda text: "[" * 100_000), invalid),
        (with_header(good, lambda text: text.replace('"w"', '"\\ud800"')), invalid),
        (with_entry("w", data_offsets=[0, 24]), invalid),
        (with_entry("w", data_offsets=[2**64 - 24, 2**64]), invalid),
        (with_entry("w", data_offsets=[24, 0]), invalid),
    ]:
        (ingot.folder / "bad").write_bytes(content)
        with pytest.raises(package.Error, match=text):
            model.restore("bad")
        assert text in ingot("show", "m.ingot", "--checkpoint=bad", "--format=text", status=1).stderr
    for path in "absent", ".":
        with pytest.raises(package.Error, match="cannot read the checkpoint"):
            model.restore(path)
    assert_same(variables(model), before)

    # Every cut is refused, and no change to a byte of the header loads anything but the good values.
    header_end = 8 + struct.unpack_from("<Q", good)[0]
    damaged = [good[:end] for end in range(len(good))]
    damaged += [good[:i] + bytes([byte]) + good[i + 1 :] for i in range(header_end) for byte in b'\0"\\9],']
    for content in damaged:
        (ingot.folder / "bad").write_bytes(content)
        try:
            model.restore("bad")
        except package.Error:
            continue
        assert len(content) == len(good)
        assert_same(variables(model), WHOLE)


def test_a_failed_save_leaves_the_old_file(ingot, library):
    model = library(ingot.write("m.ingot", MODEL))
    path = ingot.folder / "kept/c.safetensors"
    with pytest.raises(package.Error, match="No such file"):
        model.save(path)
    path.parent.mkdir()
    path.write_text("old")
    path.chmod(0o640)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(package.Error, match="too large"):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "old")
    model.save(path)
    assert (os.listdir(path.parent), path.stat().st_mode & 0o777) == ([path.name], 0o640)
    assert "would replace this input" in ingot("run", "m.ingot", "--save=m.ingot", status=1).stderr


def test_training_and_inference_libraries_share_files(ingot, library):
    training = library(ingot.write("m.ingot", MODEL))
    save_file(WHOLE, "whole")
    save_file(BARE, "bare")
    training.restore("whole")
    assert_same(variables(training), WHOLE)
    training.restore("bare")
    assert_same(variables(training), {name: 0 * array for name, array in WHOLE.items()} | BARE)

    inference = library("m.ingot", "--graph=predict", name="inference")
    inference.restore("whole")
    assert_same(variables(inference), without(BARE, "head"))


def test_freeze(ingot, library):
    save_file(WHOLE, "c")
    x = np.float32([[1, 2, 3]])
    frozen = library(ingot.write("m.ingot", MODEL), "--freeze=c", "--depfile=m.d")
    assert (list(frozen.graphs), list(frozen.variables)) == (["predict"], ["calls"])
    np.testing.assert_array_equal(frozen(x), x @ BARE["w"])
    assert frozen.variables["calls"] == 8
    assert os.path.basename((ingot.folder / "m.d").read_text().split()[-1].rstrip(":")) == "c"

    shown = ingot("show", "m.ingot", "--freeze=c", "--format=text")
    assert "update parameters: train" in shown.stderr
    assert not any(word in shown.stdout for word in ("param", "velocity", "random"))
    save_file(without(BARE, "calls", "head"), "bare")
    assert "var calls: i64 = 0" in ingot("show", "m.ingot", "--freeze=bare", "--format=text").stdout

    # With no variable left, the library has none of the code for files.
    stateless = library(ingot.write("n.ingot", MODEL.replace("calls += 1", "")), "--freeze=c", name="n")
    with pytest.raises(package.Error, match="no variables"):
        stateless.save("none")
    assert "fsync" not in ingot.shell("nm", "-D", "n/libn.so")
    ingot("show", "m.ingot", "--freeze=c", "--checkpoint=c", status=2)


@pytest.mark.parametrize("engine", ["compiled", "interpreter", "cuda-emulator"])
def test_run_saves_every_variable(ingot, engine):
    save_file(WHOLE, ingot.folder / "c")
    words = ["--checkpoint=c", "--save=c", "--graph=train", "--repeat=2", "--input=x=[[1, 2, 3]]", "--engine", engine]
    ingot("run", ingot.write("m.ingot", MODEL), *words)
    expected = WHOLE | {"random_state": np.uint64([4, 7])}
    for name in "w", "head":
        velocity = WHOLE[f"{name}.velocity"]
        expected |= {name: WHOLE[name] - (2 * velocity + 3) / 4, f"{name}.velocity": velocity + 2}
    assert_same(load_file(ingot.folder / "c"), expected)


def test_program_wrapper_and_a_target_without_files(ingot):
    save_file(WHOLE, ingot.folder / "c")
    ingot("compile", ingot.write("m.ingot", MODEL), "-o", "out", "--emit=exe", "--cpu=native", "--graph=predict")
    assert "[[16, 22]]" in ingot.shell("out/m", "--input=x=[[1, 2, 3]]", "--checkpoint=c", "--save=d")
    assert_same(load_file(ingot.folder / "d"), {"w": BARE["w"], "calls": np.array(8)})

    main = """#include "m.h"
    int main() { m_instance model; return model.load("c") != m_file_error || model.save("e") != m_file_error; }"""
    flags = ["-std=c++17", "-DINGOT_FILES=0", "-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-Iout", "-pthread"]
    ingot.shell("c++", *flags, ingot.write("main.cpp", main), "out/m.cpp", "out/m.api.cpp")
    ingot.shell("./a.out")
