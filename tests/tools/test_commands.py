"""The commands that read, run and describe a model, and their exit statuses."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

MODEL = """
graph scale(x: f32[batch, 2], gain: f32) -> (y) {
  scaled = x * gain
  y = scaled + 1
}

graph negate(x: f32[batch, 2]) -> (y) {
  y = -x
}
"""
PRODUCT = "graph f(x: f32[4, 50], w: f32[50, 10]) -> (y) {\n  y = x @ w\n}\n"
INPUTS = ["--input", "x=[[1, 2]]", "--input", "gain=3"]


@pytest.fixture(autouse=True)
def model(ingot):
    ingot.write("m.ingot", MODEL)


def interpret(ingot, *words):
    return ingot("run", "m.ingot", "--engine", "interpreter", *words).stdout


@pytest.mark.parametrize("command", ["compile", "run", "train", "check", "bench", "show", "convert", "ops"])
def test_help(ingot, root, command):
    assert command in ingot("--help").stdout
    text = ingot(command, "--help").stdout
    assert f"Examples:\n  ingot {command}" in text
    manual = (root / "docs/reference/command-line.md").read_text()
    flags = {word for word in text.replace(",", " ").split() if word.startswith("--") and word[-1].isalpha()}
    assert [flag for flag in flags if flag not in manual] == []


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "no command"),
        ("compiel m.ingot", 2, "did you mean 'compile'"),
        ("compile m.ingot", 2, "required"),
        ("compile m.ingot -o out --name 3d", 2, "--name"),
        ("compile m.ingot -o out --cpu z80", 2, "z80"),
        ("run m.ingot --colour", 2, "--colour"),
        ("run m.ingot --shap x=1,2", 2, "did you mean '--shape'"),
        ("run m.ingot --repeat 0", 2, "--repeat"),
        ("show m.ingot --after polish", 2, "polish"),
        ("show m.ingot --dim batch=9..1", 2, "batch=1..64"),
        ("show m.ingot --shape x=1,,2", 2, "--shape"),
        ("show m.ingot --dim batch=1 --dim batch=2", 2, "twice"),
        ("convert m.ingot m.onnx", 2, ".ingot or .json"),
        ("show absent.onnx", 1, "absent.onnx: error: cannot read"),
        ("show m.txt", 1, ".ingot, .pdmodel, .json, .onnx, .pt2, .tflite, .pb or .cpp"),
        ("show m.ingot --dim bacth=8", 1, "did you mean 'batch'"),
        ("show m.ingot --dim rows=1..8", 1, "the model has batch"),
        ("show m.ingot --shape image=1,2", 1, "the model has x, gain"),
        ("show m.ingot --shape x=1,3", 1, "axis 1 is fixed at 2"),
        ("show m.ingot --shape x=9,2 --dim batch=1..8", 1, "batch must lie in 1..8"),
        ("show m.ingot --bind gian=2", 1, "did you mean 'gain'"),
        ("show m.ingot --output scald", 1, "did you mean 'scaled'"),
        ("show m.ingot --graph other", 1, "other"),
        ("run m.ingot --input gain=1", 1, "no value is given for input 'x'"),
        ("run m.ingot --input x=[[1,2,3]] --input gain=1", 1, "f32[1, 3]"),
        ("run m.ingot --input x=[[1,2]] --input gain=high", 1, "cannot read 'high'"),
        ("run m.ingot a.npy b.npy c.npy", 1, "no input left for 'c.npy'"),
        ("bench m.ingot --size rows=2", 1, "the model has batch"),
        ("check .", 1, "no case"),
        ("ops sofmax", 1, "did you mean 'softmax'"),
    ],
)
def test_refusal(ingot, words, status, message):
    done = ingot(*words.split(), status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_run_prints_outputs(ingot):
    assert ingot("run", "m.ingot", *INPUTS).stdout == "y: f32[1, 2] = [[4, 7]]\n"
    assert interpret(ingot, "--graph", "negate", "--input", "x=[[1, 2], [3, 4]]") == (
        "y: f32[2, 2] =\n[[-1, -2],\n [-3, -4]]\n"
    )
    assert interpret(ingot, "--dim", "batch=600", "--input", "x=1", "--input", "gain=1").count("\n") == 8


def test_files_go_to_the_inputs_that_are_left(ingot):
    np.save(ingot.folder / "gain.npy", np.float32(3))
    assert "[[4, 7]]" in interpret(ingot, "gain.npy", "--input", "x=[[1, 2]]")
    assert "[[4, 7]]" in interpret(ingot, "gain.npy", "--bind", "x=[[1, 2]]")


def test_output_picks_named_values(ingot):
    printed = interpret(ingot, *INPUTS, "--output", "scaled", "--output", "gain")
    assert printed == "scaled: f32[1, 2] = [[3, 6]]\ngain: f32 = 3\n"
    assert "add" in ingot("show", "m.ingot", "--format", "text").stdout
    assert "add" not in ingot("show", "m.ingot", "--format", "text", "--output", "scaled").stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--dim batch=8", "x: f32[8, 2]"),
        ("--dim batch=1..64", "batch, from 1 to 64"),
        ("--shape x=5,?", "y: f32[5, 2]"),
        ("--shape x=rows,2 --dim rows=2..4", "rows, from 2 to 4"),
        ("--shape x=rows,2 --dim rows=3", "y: f32[3, 2]"),
    ],
)
def test_sizes(ingot, options, expected):
    assert expected in ingot("show", "m.ingot", *options.split()).stdout


def test_run_fixes_an_input_that_the_model_needs_to_know(ingot):
    inputs = [
        helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2, 3]),
        helper.make_tensor_value_info("axes", onnx.TensorProto.INT64, [1]),
    ]
    node = helper.make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)
    graph = helper.make_graph([node], "sum", inputs, [helper.make_empty_tensor_value_info("y")])
    onnx.save(helper.make_model(graph), ingot.folder / "sum.onnx")
    assert "--bind axes=" in ingot("compile", "sum.onnx", "-o", "out", status=1).stderr
    done = ingot("run", "sum.onnx", "--engine", "interpreter", "--input", "x=2", "--input", "axes=[1]")
    assert done.stdout == "y: f32[2] = [6, 6]\n"
    assert "note: input 'axes' is fixed" in done.stderr


@pytest.mark.parametrize("engine", ["compiled", "interpreter"])
def test_failure_at_run_time(ingot, engine):
    ingot.write("guard.ingot", 'graph f(n: i64) -> (y) {\n  assert(n > 0, "n must be positive")\n  y = n\n}\n')
    done = ingot("run", "guard.ingot", "--engine", engine, "--input", "n=0", "-o", "out", status=1)
    assert "n must be positive" in done.stderr
    assert not (ingot.folder / "out").exists()


def test_summary(ingot):
    rows = [line.split() for line in ingot("show", ingot.write("p.ingot", PRODUCT)).stdout.splitlines()]
    assert ["output", "y:", "f32[4,", "10]"] in rows
    assert ["FLOPs", "4.00", "k"] in rows
    assert ["kernels", "1", "(1", "distinct)"] in rows
    assert any(row[:1] == ["arena"] and "bound" in row for row in rows)


@pytest.mark.parametrize(("form", "name"), [("text", "shown.ingot"), ("json", "shown.json")])
def test_what_is_shown_runs(ingot, form, name):
    ingot.write(name, ingot("show", "m.ingot", "--format", form, "--after", "fuse").stdout)
    assert "kernel" in (ingot.folder / name).read_text()
    assert "[[4, 7]]" in ingot("run", name, "--engine", "interpreter", *INPUTS).stdout


def test_pictures_keep_names_as_text(ingot):
    name = '<b>&"'
    ingot.write("odd.ingot", f"graph f(`{name}`: f32[2]) -> (y) {{\n  y = tanh(`{name}`) + `{name}`\n}}\n")
    picture = ElementTree.fromstring(ingot("show", "odd.ingot", "--format", "svg").stdout)
    assert {name, "tanh", "add", "y"} <= {text.text for text in picture.findall(".//{*}text")}
    assert len(picture.findall(".//{*}path[@marker-end]")) == 4
    dot = ingot("show", "odd.ingot", "--format", "dot").stdout
    assert r'label="<b>&amp;\"\nf32[2]"' in dot
    assert dot.count("->") == 4


def test_ops(ingot):
    operators = {entry["name"]: entry for entry in json.loads(ingot("ops", "--json").stdout)["operators"]}
    assert operators["softmax"]["signature"] == "softmax(x, axis=-1)"
    assert ingot("ops", "softmax").stdout.startswith("softmax(x, axis=-1)\n")
    assert all(entry["signature"] in ingot("ops").stdout for entry in list(operators.values())[:3])


def test_operator_page_is_current(ingot, root):
    page = (root / "docs/reference/operators.md").read_text()
    assert page == ingot("ops", "--markdown").stdout, "run: ingot ops --markdown > docs/reference/operators.md"


def test_check_a_case_honours_its_settings(ingot, root):
    for name in ("flow_state", "flow_fizzbuzz"):
        shutil.copytree(root / "tests/cases/programs" / name, ingot.folder / "cases" / name)
    assert ingot("check", "cases").stdout.endswith("2 of 2 passed\n")

    stored = ingot.folder / "cases/flow_state/test_data_set_0/output_0.pb"
    onnx.save_tensor(numpy_helper.from_array(numpy_helper.to_array(onnx.load_tensor(stored)) * 1.01), stored)
    ingot.write("cases/flow_fizzbuzz/data.json", '{"stdout": "Buzz"}')
    done = ingot("check", "cases", "--engine", "interpreter", status=1)
    assert done.stdout.endswith("0 of 2 passed\n")
    assert "elements differ" in done.stderr
    assert 'expected "Buzz"' in done.stderr
    ingot.write("cases/flow_state/data.json", '{"rtol": 0.02, "args": ["--repeat", "5"]}')
    ingot("check", "cases/flow_state", "--engine", "interpreter")


def test_check_a_model_names_the_first_node_that_differs(ingot):
    # Doubling and negating are exact; the vector tanh is only within a few units in the last place.
    source = "graph f(x: f32[n]) -> (y) {\n  a = -(x + x)\n  b = tanh(a)\n  y = -(b + b)\n}\n"
    words = ["check", ingot.write("f.ingot", source), "--size", "n=4000"]
    assert ingot(*words).stdout == "passed  f.ingot\n"
    assert "first node that differs is tanh at f.ingot:3" in ingot(*words, "--rtol", 0, "--atol", 0, status=1).stderr


def test_bench(ingot):
    words = ["bench", ingot.write("p.ingot", PRODUCT), "--runs", 20, "--seconds", 0, "--threads", 2, "--profile"]
    report = json.loads(ingot(*words, "--json").stdout)
    assert (report["samples"], report["threads"]) == (20, 2)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"] <= report["max_ms"]
    assert report["memory_bytes"] > 0
    assert [(kernel["flops"], kernel["sources"]) for kernel in report["kernels"]] == [(4000, ["p.ingot:2"])]
    assert all(word in ingot(*words).stdout for word in ("median", "p99", "memory", "GFLOP/s", "p.ingot:2"))
