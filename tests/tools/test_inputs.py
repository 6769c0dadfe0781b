"""Input files as NumPy saves them by default."""

import subprocess

import numpy as np
import pytest

GRAPH = "graph g(x: f32[n], k: u8[2], h: f16) -> (a, b, c) { a = x; b = k; c = h }"
GOOD = {"x": np.array([0.1, np.inf, -1e-60]), "k": np.array([0, 255]), "h": np.array(2048)}
PRINTED = "a: f32[3] = [0.1, inf, -0]\nb: u8[2] = [0, 255]\nc: f16 = 2048\n"
BAD = [("x", [1e39]), ("x", [2**24 + 1]), ("k", [0, 256]), ("k", [-1, 0]), ("k", [1.0, 2.0]), ("h", 1e5), ("h", 2049)]
QUICK = ["--engine", "interpreter"]


@pytest.mark.parametrize("runner", ["ingot", "program"])
def test_values_that_fit_are_converted(ingot, runner):
    command = [ingot.executable, "run", ingot.write("m.ingot", GRAPH), *QUICK]
    if runner == "program":
        ingot("compile", "m.ingot", "-o", "out", "--emit", "exe", "--cpu", "native")
        command = ["out/m"]

    def run(arrays):
        for name, value in arrays.items():
            np.save(ingot.folder / name, value)
        return subprocess.run([*command, "x.npy", "k.npy", "h.npy"], cwd=ingot.folder, capture_output=True, text=True)

    assert run(GOOD).stdout == PRINTED
    for name, value in BAD:
        done = run(GOOD | {name: np.array(value)})
        assert done.returncode == 1
        assert f"input '{name}'" in done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_inputs_by_name_or_in_order(ingot, save):
    model = ingot.write("m.ingot", GRAPH)
    save(ingot.folder / "named", **dict(reversed(GOOD.items())), notes=np.array(["text"]))
    save(ingot.folder / "ordered", *GOOD.values())
    save(ingot.folder / "one", anything=GOOD["x"])
    for words in [
        ["named.npz"],
        ["ordered.npz"],
        ["one.npz", "ordered.npz:arr_1", "--input", "h=named.npz"],
        ["named.npz", "--bind", "k=ordered.npz:arr_1"],
    ]:
        assert ingot("run", model, *words, *QUICK).stdout == PRINTED
    loader = ingot.write("load.ingot", 'graph g() -> (y) { y = load("named.npz", "k") }')
    assert ingot("run", loader, *QUICK).stdout == "y: i64[2] = [0, 255]\n"
    assert "no array called 'y'" in ingot("run", model, "named.npz:y", *QUICK, status=1).stderr


def test_a_damaged_archive_is_refused(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32[n]) -> (y) { y = x }")
    np.savez(ingot.folder / "x", x=np.ones(1000))
    whole = (ingot.folder / "x.npz").read_bytes()
    for damaged in (whole[:500], whole[:500] + b"?" + whole[501:]):
        (ingot.folder / "x.npz").write_bytes(damaged)
        assert "not a valid .npz" in ingot("run", model, "x.npz", *QUICK, status=1).stderr


def test_training_reads_an_archive_of_doubles(ingot):
    graph = """param w = 0.0
    graph step(x: f32[batch], y: f32[batch]) -> (loss) { loss = mean((x * w - y) ** 2); minimize(loss, sgd(rate=0.5)) }
    graph weight() -> (v) { v = w }"""
    np.savez(ingot.folder / "data", y=np.full(4, 3.0), x=np.ones(4))
    ingot("train", ingot.write("m.ingot", graph), "data.npz", "-o", "w.safetensors", *QUICK)
    assert ingot("run", "m.ingot", "--freeze", "w.safetensors", *QUICK).stdout == "v: f32 = 3\n"
