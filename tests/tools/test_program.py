"""`ingot compile --emit exe` gives a program that reads and writes .npy files as `ingot run` does."""

import io
import shutil
import subprocess

import ml_dtypes
import numpy as np

TYPES = {f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)}
TYPES |= {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8", "bool": "?"}

MODEL = f"""
var calls = 0
graph main(x: f32[batch <= 4, 3], y: f32[batch], wide: i64[2 * batch]) -> (z, positive, count) {{
  z = x + y[:, None]
  positive = wide[wide > 0]
  calls += 1
  count = calls
  assert(wide[0] != 13, "unlucky")
  print("call {{}}", calls)
}}
graph types({", ".join(f"a_{name}: {name}[?, ?]" for name in TYPES)}) -> ({", ".join(f"b_{name}" for name in TYPES)}) {{
  {"; ".join(f"b_{name} = a_{name}.T" for name in TYPES)}
}}
graph cube(`a=b`: f64[2, 3, 4]) -> (same) {{ same = `a=b` }}
"""
X, Y, WIDE = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([0.5, 10]), np.int64([-1, 2**40, 0, 7])


class Program:
    def __init__(self, ingot, path):
        self.folder, self.path = ingot.folder, path

    def __call__(self, *words, status=0, stdin=b""):
        done = subprocess.run([self.path, *words], cwd=self.folder, input=stdin, capture_output=True)
        assert done.returncode == status, done.stderr
        assert bool(done.stderr) == (status != 0), done.stderr
        return (done.stderr if status else done.stdout).decode()

    def save(self, name, array, version=None):
        with open(self.folder / name, "wb") as file:
            np.lib.format.write_array(file, np.asarray(array), version)
        return name

    def output(self, index, folder="out"):
        return np.load(self.folder / folder / f"output_{index}.npy")


def check_calls(program):
    files = [program.save("x.npy", X), program.save("y.npy", Y), program.save("wide.npy", WIDE)]
    assert program(*files, "-o", "new folder/out", "--repeat", "3", "--threads=2") == "call 1\ncall 2\ncall 3\n"
    for i, expected in enumerate([X + Y[:, None], np.int64([2**40, 7]), np.int64(3)]):
        np.testing.assert_array_equal(program.output(i, "new folder/out"), expected, strict=True)
    assert len(list((program.folder / "new folder/out").iterdir())) == 3

    printed = "call 1\nz: f32[2, 3] =\n[[1.5, 2.5, 3.5],\n [14, 15, 16]]\npositive: i64[2] = [1099511627776, 7]\n"
    printed += "count: i64 = 1\n"
    assert program(*files) == printed
    assert program("--input", "y=y.npy", "x.npy", "--input=wide=[-1, 1099511627776, 0, 7]") == printed
    assert program("/dev/stdin", *files[1:], stdin=(program.folder / "x.npy").read_bytes()) == printed
    assert "positive: i64[0] = []\n" in program(*files[:2], "--input", "wide=[0, 0, 0, 0]")
    assert "  input  x: f32[batch, 3]\n  input  y: f32[batch]\n" in program("--help")


def check_types(program, ingot):
    random = np.random.default_rng(0)
    arrays = [random.integers(0, 256, (40, 30 * np.dtype(t).itemsize), np.uint8).view(t) for t in TYPES.values()]
    arrays[-1] = arrays[-1].view(np.uint8) > 127
    with np.errstate(invalid="ignore"):
        arrays = [np.where(array == array, array, array.dtype.type(0)) for array in arrays]
    files = [program.save(f"{name}.npy", array) for name, array in zip(TYPES, arrays, strict=True)]
    program("--graph", "types", *files, "-o", "out")
    for i, array in enumerate(arrays):
        expected = io.BytesIO()
        np.save(expected, np.ascontiguousarray(array.T))
        assert (program.folder / f"out/output_{i}.npy").read_bytes() == expected.getvalue()

    reals = "[[0.1, -0.0, 1e-5, 0.0001, 1000, 1e15, 1e16, 1.2345e10, inf, -inf, nan]]"
    values = {"f": reals, "b": reals, "i": "[[-128], [127]]", "u": "[[0, 255]]"}
    literals = [f"--input=a_{name}={'[[true, false]]' if name == 'bool' else values[name[0]]}" for name in TYPES]
    for inputs in files, literals:
        interpreted = ingot("run", "model.ingot", "--graph", "types", "--engine", "interpreter", *inputs).stdout
        assert program("--graph", "types", *inputs) == interpreted


def check_layouts(program):
    cube = np.arange(24.0).reshape(2, 3, 4) / 7
    for array, version in [(np.asfortranarray(cube), (1, 0)), (cube.astype(">f8"), (2, 0)), (cube, (3, 0))]:
        program("--graph", "cube", "--input", f"a=b={program.save('cube.npy', array, version)}", "-o", "out")
        np.testing.assert_array_equal(program.output(0), cube, strict=True)
    program("--graph", "cube", "--input", "a=b=2.5", "-o", "out")
    np.testing.assert_array_equal(program.output(0), np.full((2, 3, 4), 2.5), strict=True)


def check_refusals(program):
    def refused(x=X, y=Y, wide=WIDE):
        files = [program.save("x.npy", x), program.save("y.npy", y), program.save("wide.npy", wide)]
        return program(*files, "-o", "refused", status=1)

    assert "input 'x' must be f32[batch, 3], but 'x.npy' is bool[2, 3]" in refused(x=X > 0)
    assert "but 'x.npy' is f32[3, 2]" in refused(x=X.T)
    assert "but 'x.npy' is f32[6]" in refused(x=X.ravel())
    assert "must be f32[batch] with batch = 2, but 'y.npy' is f32[1]" in refused(y=Y[:1])
    assert "= 4, but 'wide.npy' is i64[3]" in refused(wide=WIDE[:3])
    assert "batch is 5, but must be from 0 to 4" in refused(np.zeros((5, 3), "f4"), np.zeros(5, "f4"))
    assert "'<c8', which is not supported" in refused(x=np.complex64(X))
    assert "structured" in refused(x=np.zeros(2, "f4,f4"))
    assert "unlucky" in refused(wide=np.int64([13, 0, 0, 0]))
    assert not (program.folder / "refused").exists()

    files = [program.save("x.npy", X), program.save("y.npy", Y), program.save("wide.npy", WIDE)]
    whole = (program.folder / "x.npy").read_bytes()
    damaged = [(whole[:size], "cut short") for size in (9, 40, 128, len(whole) - 1)]
    damaged += [(b"", "does not start"), (whole + b"\0", "too long"), (whole[:6] + b"\4" + whole[7:], "version")]
    damaged += [(whole.replace(b"(2, 3), }" + b" " * 20, b"(4611686018427387904, 4), }  "), "cut short")]
    damaged += [(whole.replace(b"(2, 3)", b"(2,-3)"), "shape"), (whole.replace(b"descr", b"other"), "no 'descr'")]
    for content, problem in damaged:
        (program.folder / "bad.npy").write_bytes(content)
        assert problem in program("bad.npy", *files[1:], status=1)

    for words, problem in [
        (["missing.npy"], "cannot read 'missing.npy'"),
        (files[:2], "no value is given for input 'wide'"),
        ([*files, "more.npy"], "no input left for 'more.npy'"),
        (["--input", "q=1"], "the graph takes x, y, wide"),
        (["--graph", "other"], "the model has main, types, cube"),
        ([*files, "-o", "x.npy/out"], "cannot make the folder"),
        (["--input", "x=[[1, 2, 3], [4]]"], "neither a file nor a literal"),
        ([*files[:2], "--input", "wide=[1.5, 0, 0, 0]"], "neither a file nor a literal"),
        ([*files[:2], "--input", "wide=[9223372036854775808, 0, 0, 0]"], "neither a file nor a literal"),
    ]:
        assert problem in program(*words, status=1)
    for words in ["--fast"], ["-x"], ["-o"], ["--repeat", "0"], ["--threads", "two"], ["--input", "x"]:
        assert words[0] in program(*words, status=2)


def test_program(ingot):
    flags = "-O0 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
    ingot("compile", ingot.write("model.ingot", MODEL), "-o", "bin", "--emit=exe", "--cpu=native", "--cxxflags", flags)
    program = Program(ingot, "bin/model")
    check_calls(program)
    check_types(program, ingot)
    check_layouts(program)
    check_refusals(program)


def test_program_stands_alone_with_external_weights(ingot):
    weights = np.float32(np.random.default_rng(0).integers(-9, 9, (3, 40)))
    np.save(ingot.folder / "w.npy", weights)
    ingot.write("net.ingot", 'const w = load("w.npy")\ngraph run(x: f32[2, 3]) -> (y) { y = x @ w }')
    ingot("compile", "net.ingot", "-o", "built", "--emit", "exe", "--weights", "external")
    (ingot.folder / "moved").mkdir()
    for name in "net", "net.weights":
        shutil.move(ingot.folder / "built" / name, ingot.folder / "moved")
    shutil.rmtree(ingot.folder / "built")
    needed = subprocess.run(["readelf", "-d", ingot.folder / "moved/net"], capture_output=True, text=True).stdout
    assert "libc.so" in needed
    assert "libstdc++" not in needed

    program = Program(ingot, "moved/net")
    program(program.save("x.npy", X), "-o", "out")
    np.testing.assert_array_equal(program.output(0), X @ weights)
    shutil.move(ingot.folder / "moved/net.weights", ingot.folder / "elsewhere")
    assert "--weights" in program("x.npy", status=1)
    assert "'x.npy'" in program("x.npy", "--weights", "x.npy", status=1)
    program("x.npy", "--weights", "elsewhere", "-o", "again")
    np.testing.assert_array_equal(program.output(0, "again"), X @ weights)
