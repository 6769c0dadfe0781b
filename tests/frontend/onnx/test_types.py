"""Casts to and from the storage types against ml_dtypes, the files that hold them, and the rarer ordinary types."""

import json
import subprocess

import ml_dtypes
import numpy as np
import onnx
import onnx.numpy_helper
import onnxruntime
import pytest
import safetensors
from onnx import helper

from tests.frontend.onnx.models import parse, run_model

FLOATS = {
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
}
INTEGERS = {"i4": ml_dtypes.int4, "u4": ml_dtypes.uint4, "i2": ml_dtypes.int2, "u2": ml_dtypes.uint2}
POWERS = ml_dtypes.float8_e8m0fnu
STORAGE = FLOATS | {"f8e8m0": POWERS} | INTEGERS
ENGINES = ["interpreter", "compiled"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS.values() else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def hard_floats():
    """Every f32 with 7 bits of fraction, which holds all the ties, and the neighbours of each."""
    bits = np.arange(2**16, dtype=np.uint32) << 16
    return np.concatenate([bits, bits + 1, bits - 1, bits[:3]]).view(np.float32)


def same(got, expected):
    """The same values and signs of zero. One NaN is as good as another."""
    a, b = got.astype(np.float64), expected.astype(np.float64)
    equal = (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)
    return got.dtype == expected.dtype and got.shape == expected.shape and equal.all()


def power_of_two(x, mode, saturate):
    """Cast's table for f8e8m0, on magnitudes."""
    x = np.abs(x.astype(np.float64))
    inside = np.clip(x, 2.0**-127, 2.0**127)
    below = np.ldexp(0.5, np.frexp(inside)[1])
    upwards = {"up": inside > below, "down": False, "nearest": inside >= 1.5 * below}[mode]
    result = np.where(upwards, 2 * below, below)
    return np.where(np.isnan(x) | ((x != inside) & (not saturate)), np.nan, result).astype(POWERS)


def check(ingot, engine, inputs, cases, opset=26):
    """Each case is an ONNX expression, whose output is called y, and what it must give."""
    body = " ".join(text.replace("y =", f"y{i} =") for i, (text, _) in enumerate(cases))
    model = parse("", body, [f"y{i}" for i in range(len(cases))], opset)
    model.graph.input.extend(helper.make_tensor_value_info(k, code(v.dtype), v.shape) for k, v in inputs.items())
    outputs = run_model(ingot, model, inputs.values(), "--engine", engine)
    assert [text for (text, expected), got in zip(cases, outputs, strict=True) if not same(got, expected)] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_casts(ingot, engine):
    x, k = hard_floats(), np.arange(-500, 501, dtype=np.int64)
    small = np.arange(-40, 41, dtype=np.float32) / 4
    halves = np.arange(2**16, dtype=np.uint16)
    inputs = {"x": x, "k": k, "small": small, "one": np.array(-0.3), "halves": halves}
    cases = []
    for name, dtype in STORAGE.items():
        values = inputs[f"all_{name}"] = every_value(dtype)
        cases.append((f"y = Cast<to = 1>(all_{name})", values.astype(np.float32)))
        cases.append((f"y = Concat<axis = 0>(all_{name}, all_{name})", np.tile(values, 2)))
    for name, dtype in FLOATS.items():
        cases.append((f"y = Cast<to = {code(dtype)}, saturate = 0>(x)", x.astype(dtype)))
        cases.append((f"y = CastLike(x, all_{name})", onnx.numpy_helper.saturate_cast(x, dtype)))
        cases.append((f"y = CastLike(one, all_{name})", inputs["one"].astype(dtype)))
    for name, dtype in INTEGERS.items():
        cases.append((f"y = CastLike(k, all_{name})", k.astype(dtype)))
        cases.append((f"y = CastLike(small, all_{name})", np.rint(small).astype(np.int64).astype(dtype)))
    for mode in "up", "down", "nearest":
        for saturate in 0, 1:
            text = f'y = Cast<to = 24, round_mode = "{mode}", saturate = {saturate}>(x)'
            cases.append((text, power_of_two(x, mode, saturate)))
    for dtype in np.float16, ml_dtypes.bfloat16:
        name = np.dtype(dtype).name + "_bits"
        cases.append((f"{name} = BitCast<to = {code(dtype)}>(halves) y = BitCast<to = 4>({name})", halves))
    cases += [
        ("y = Cast<to = 17, saturate = 0>(k)", k.astype(np.float32).astype(FLOATS["f8e4m3fn"])),
        ("y = Cast<to = 7>(all_i4)", np.r_[0:8, -8:0]),
        ("y = Cast<to = 21>(all_i2)", np.array([0, 1, 14, 15]).astype(ml_dtypes.uint4)),
        ("y = Cast<to = 9>(all_f4e2m1)", np.arange(16) % 8 != 0),
        ("wide = Cast<to = 6>(all_f4e2m1) y = Cast<to = 1>(wide)", np.trunc(np.float32(inputs["all_f4e2m1"])) + 0),
        ("y = BitCast<to = 22>(all_f4e2m1)", every_value(ml_dtypes.int4)),
        ("y = BitCast<to = 10>(halves)", halves.view(np.float16)),
        ("y = BitCast<to = 6>(x)", x.view(np.int32)),
        ("y = IsNaN(all_f8e4m3fnuz)", np.arange(256) == 128),
        ("y = IsInf(all_f8e5m2)", np.arange(256) % 128 == 124),
    ]
    check(ingot, engine, inputs, cases)


def test_infinity_did_not_saturate_before_opset_24(ingot):
    x = np.float32([np.inf, -np.inf, 1e9])
    expected = np.float32([np.nan, np.nan, 240]).astype(ml_dtypes.float8_e4m3fnuz)
    check(ingot, "interpreter", {"x": x}, [("y = Cast<to = 18>(x)", expected)], opset=23)


def test_text_graphs_and_their_program(ingot):
    names = list(STORAGE)
    outputs = ", ".join(["power", "whole", *(f"b_{name}" for name in names)])
    ingot.write(
        "m.ingot",
        f"""graph g(x: f32[n], {", ".join(f"a_{name}: {name}[?]" for name in names)}) -> ({outputs}) {{
          power = f8e8m0(x)
          i2 = i4(x)  # A type's name is still free for a value.
          whole = i2
          {"; ".join(f"b_{name} = a_{name}[::-1]" for name in names)}
          print("{{}} {{}}", a_i2, a_f4e2m1[9:11])
        }}""",
    )
    x = hard_floats()
    arrays = [x, *map(every_value, STORAGE.values())]
    files = [f"{i}.npy" for i in range(len(arrays))]
    for file, array in zip(files, arrays, strict=True):
        np.save(ingot.folder / file, array)
    whole = np.clip(np.nan_to_num(x), -8, 7).astype(ml_dtypes.int4)
    expected = [x.astype(POWERS), whole, *(array[::-1] for array in arrays[1:])]
    ingot("compile", "m.ingot", "-o", "out", "--emit", "exe", "--cpu", "native")
    assert "const uint8_t* a_i4" in (ingot.folder / "out/m.h").read_text()
    interpreter = [ingot.executable, "run", "m.ingot", "--engine", "interpreter"]
    for folder, command in {"one": interpreter, "two": ["out/m"]}.items():
        assert ingot.shell(*command, *files, "-o", folder) == "[0, 1, -2, -1] [-0.5, -1]\n"
        for i, array in enumerate(expected):
            assert same(np.load(ingot.folder / folder / f"output_{i}.npy").view(array.dtype), array), (folder, i)
        refused = subprocess.run([*command, files[1], *files[1:]], cwd=ingot.folder, capture_output=True, check=False)
        assert refused.returncode == 1
    literals = ["--input=x=[3]", "--input=a_f8e5m2=[0.3, inf]", "--input=a_f8e8m0=[0.25]", "--input=a_i4=[-8, 7]"]
    rest = [file for file, name in zip(files[1:], names, strict=True) if name not in ("f8e5m2", "f8e8m0", "i4")]
    shown = ingot.shell("out/m", *literals, *rest)
    assert "b_f8e5m2: f8e5m2[2] = [inf, 0.3125]\n" in shown
    assert "b_i4: i4[2] = [7, -8]\n" in shown
    assert shown == ingot.shell(*interpreter, *literals, *rest)


@pytest.mark.parametrize("converted", ["c.ingot", "c.json"])
def test_weights_survive_conversion(ingot, converted):
    """The short ones become literals and the long ones go to a .safetensors file."""
    arrays = [np.resize(every_value(dtype), size) for dtype in STORAGE.values() for size in (5, 3000, 3001)]
    model = parse("", "", [f"w{i}" for i in range(len(arrays))], 25)
    for i, array in enumerate(arrays):
        tensor = onnx.numpy_helper.from_array(array, f"w{i}")
        if i % 3 == 0:
            tensor.int32_data.extend(tensor.raw_data)
            tensor.ClearField("raw_data")
        model.graph.initializer.append(tensor)
    onnx.save(model, ingot.folder / "m.onnx")
    ingot("convert", "m.onnx", converted)
    outputs = run_model(ingot, converted, [], "--engine", "interpreter")
    assert all(same(got, array) for got, array in zip(outputs, arrays, strict=True))
    stored = safetensors.deserialize((ingot.folder / "c.safetensors").read_bytes())
    kinds = {"F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "F8_E8M0", "F4", "I8", "U8"}
    assert {entry["dtype"] for _, entry in stored} == kinds


def test_the_schema_has_every_type(ingot, root):
    message = ingot("show", ingot.write("m.ingot", "graph g(x: f9) -> (y) { y = x }"), status=1).stderr
    schema = json.loads((root / "frontend/language/json/graph.schema.json").read_text())
    assert "the types are " + " ".join(schema["$defs"]["dtype"]["enum"]) + "\n" in message


@pytest.mark.parametrize("work", ["x + x", "x @ x", "sum(x)", "argsort(x)", "x == x", "exp(x)", "bitcast(x, dtype=u8)"])
def test_arithmetic_is_refused(ingot, work):
    model = ingot.write("m.ingot", f"graph g(x: i4[2, 2]) -> (y) {{ y = {work} }}")
    assert "cast" in ingot("show", model, status=1).stderr


def test_half_precision_takes_the_tuned_kernels(ingot):
    random = np.random.default_rng(0)
    x, w, d, m = (random.normal(size=shape) / 4 for shape in [(1, 16, 9, 9), (24, 16, 3, 3), (24, 1, 3, 3), (49, 20)])
    body = """c = Conv<pads = [1, 1, 1, 1]>(x, w) r = Relu(c) e = Conv<group = 24>(r, d) f = Flatten<axis = 2>(e)
              p = MatMul(f, m) t = Transpose(p) y = MatMul(p, t)"""

    def network(dtype, narrow):
        model = parse("", body, opset=22)
        model.graph.input.append(helper.make_tensor_value_info("x", code(dtype), x.shape))
        for name, array in {"w": w, "d": d, "m": m}.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype(narrow).astype(dtype), name))
        return model

    for dtype, unit in (np.float16, 2**-11), (ml_dtypes.bfloat16, 2**-8):
        session = onnxruntime.InferenceSession(network(np.float32, dtype).SerializeToString())
        (expected,) = session.run(None, {"x": x.astype(dtype).astype(np.float32)})
        (got,) = run_model(ingot, network(dtype, dtype), [x.astype(dtype)])
        assert np.linalg.norm(got.astype(np.float32) - expected) < 4 * unit * np.linalg.norm(expected)
        ingot("compile", "m.onnx", "-o", "source", "--emit", "source")
        source = (ingot.folder / "source/m.cpp").read_text()
        assert [source.count(f"{name}<") for name in ("contract_narrow", "contract_unpacked", "depthwise")] == [2, 1, 1]
