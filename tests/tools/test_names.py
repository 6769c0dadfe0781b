"""A name may hold any bytes, and stays text wherever it is written or typed."""

import json
import os
import re
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from tests.frontend.onnx.models import parse

CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")

NAMES = [
    *(b"a.b", b"a_b", b"a/b", b"a_b_2", b"0", b"int", b"class", b"model", b"dims", b"m_model", b"m_run_dims"),
    *(b"m_MEMORY_BYTES", b"m_h_included", b"M_PI", b"EXIT_SUCCESS", b"__LINE__", b"errno", b"t0", b"graph", b"inf"),
    *(b"*/ #error x /*", b"\n#error x\n", b"\r#error x", b"end\\", b"what??/", b'"', b"'", b"`", b"%s%n", b"{}", b"{0"),
    *(b"${HOME};$<1:x>", b"<script>&amp;]]>", b"\x1b[2J\x07", "\u009b2J\u202e".encode(), "größe😀".encode()),
    *(b"\xe9", "é".encode(), "\U0010fee9".encode(), b"\xff", b"\xffsize n", b"\xed\xa0\x80", b"\x9b"),
    *(b"nul\0a", b"nul\0b", b"\0local:#error x", b" ", b"x" * 5000),
]


def field(number, *parts):
    """Protobuf's Python classes take only UTF-8 names, so these models are encoded by hand."""
    content = b"".join(parts)
    length = [len(content) >> shift & 127 | 128 for shift in (0, 7, 14)]
    return bytes([number << 3 | 2, *length, 0]) + content


def save_sums(ingot, names):
    """Output k is input k plus input 0. Each name is that of an input, its size, a node and part of an output."""
    graph = []
    for name in names:
        graph.append(field(11, field(1, name), field(2, field(1, b"\x08\x01", field(2, field(1, field(2, name)))))))
        graph.append(
            field(1, field(1, name), field(1, names[0]), field(2, name + b"'s"), field(3, name), field(4, b"Add"))
        )
        graph.append(field(12, field(1, name + b"'s")))
    (ingot.folder / "m.onnx").write_bytes(b"\x08\x09" + field(7, *graph) + field(8, b"\x10\x11"))
    return "m.onnx"


def check_sums(ingot, model):
    files = [f"{k}.npy" for k in range(len(NAMES))]
    for k, file in enumerate(files):
        np.save(ingot.folder / file, np.full(k + 1, k + 1, np.float32))
    ingot("run", model, *files, "--engine", "interpreter", "-o", model + ".out")
    for k in range(len(NAMES)):
        assert np.load(ingot.folder / f"{model}.out/output_{k}.npy").tolist() == [k + 2] * (k + 1)


def test_names_in_c(ingot):
    ingot("compile", save_sums(ingot, NAMES), "-o", "out", "--cpu", "native", "--cxxflags", "-O0 -trigraphs -Werror")
    count = len(NAMES)
    pointers = ", ".join([f"&in[{k}]" for k in range(count)] + [f"&out[{k}]" for k in range(count)])
    body = f"""
        m_model* model;
        union {{ m_run_dims dims; int64_t sizes[sizeof(m_run_dims) / 8]; }} all;
        float in[{count}], out[{count}];
        for (size_t k = 0; k < sizeof all / 8; ++k) all.sizes[k] = 1;
        for (int k = 0; k < {count}; ++k) in[k] = (float)k + 1;
        CHECK(m_create(NULL, &model) == 0 && m_run(model, &all.dims, {pointers}) == 0);
        for (int k = 0; k < {count}; ++k) {{
          CHECK(out[k] == k + 2);
          for (const char* c = m_info()->graphs[0].inputs[k].name; *c; ++c) printf("%02x", *c & 255);
          printf("\\n");
        }}"""
    ingot.link_c(body, "-include", "math.h", "-D_GNU_SOURCE=")
    assert ingot.shell("./a.out").splitlines() == [name.split(b"\0")[0].hex() for name in NAMES]


def test_names_survive_conversion(ingot):
    model = save_sums(ingot, NAMES)
    interface = re.findall(r"(?:input|output) .*?: f32", ingot("show", model, "-O0").stdout)
    assert len(interface) == 2 * len(NAMES)
    check_sums(ingot, model)
    for converted in ("a.ingot", "b.json", "c.ingot"):
        ingot("convert", model, converted)
        assert re.findall(r"(?:input|output) .*?: f32", ingot("show", converted, "-O0").stdout) == interface
        check_sums(ingot, converted)
        model = converted


def test_names_on_a_terminal_and_in_pictures(ingot):
    model = save_sums(ingot, NAMES)
    shown = {form: ingot("show", model, "--format", form).stdout for form in ("summary", "text", "json", "dot", "svg")}
    for text in shown.values():
        assert not CONTROL.search(text)
    inputs = {entry["name"] for entry in json.loads(shown["json"])["graphs"][0]["inputs"]}
    assert len(inputs) == len(NAMES)
    assert "<script>&amp;]]>" in ElementTree.fromstring(shown["svg"]).itertext()
    for line in shown["dot"].splitlines()[2:-1]:
        assert re.fullmatch(r'  n\d+ (-> n\d+|\[label="([^"\\]|\\["\\n])*", fillcolor="#\w+"\]);', line)


def test_names_in_messages(ingot):
    model = save_sums(ingot, [b"\x1b[2J\r\x9b\xc2\x9b\0\nm.onnx: error: forged"])
    message = ingot("run", model, status=1).stderr
    assert not CONTROL.search(message)
    assert all(line.startswith(" ") for line in message.splitlines()[1:])
    assert "--input 'it'\\''s $(x)'=VALUE" in ingot("run", save_sums(ingot, [b"it's $(x)"]), status=1).stderr


@pytest.mark.parametrize("name", ["a=b", "=", "a=1", "a,b", "-x", "--output", "[a, b]", "a b", "{}", "%%", "\udcff"])
def test_names_on_the_command_line(ingot, name):
    model = save_sums(ingot, [os.fsencode(name)])
    (ingot.folder / "run=1").mkdir()
    np.save(ingot.folder / "run=1/x.npy", np.array([1, 2], np.float32))
    for options, result in [
        (["--input", f"{name}=[1, 2]"], "[2, 4]"),
        ([f"--input={name}=run=1/x.npy"], "[2, 4]"),
        (["--bind", f"{name}=run=1/x.npy", "--output", name], "[1, 2]"),
        (["--shape", f"{name}=3", "--input", f"{name}=1"], "[2, 2, 2]"),
        (["--dim", f"{name}=2", "--bind", f"{name}=4"], "[8, 8]"),
        (["--dim", f"{name}=1", "--state", f"{name}={name}'s", "--output", f"{name}'s"], "[0]"),
    ]:
        assert ingot("run", model, "--engine", "interpreter", *options).stdout.endswith(f" = {result}\n"), options


def test_an_unnamed_axis_is_not_taken_for_a_named_one(ingot):
    onnx.save(parse("float[?] x, float[x_0] z", "y = Concat<axis = 0>(x, z)"), ingot.folder / "m.onnx")
    done = ingot("run", "m.onnx", "--engine", "interpreter", "--input", "x=[1]", "--input", "z=[2, 3]")
    assert done.stdout == "y: f32[3] = [1, 2, 3]\n"


def test_flags_need_not_suit_a_graph_that_is_not_chosen(ingot):
    source = "graph f(x: f32[a, b]) -> (y) { y = x }\ngraph g(x: f32[b <= 1]) -> (y) { y = -x }"
    run = ("run", ingot.write("m.ingot", source), "--engine", "interpreter")
    assert "[[1, 1]]" in ingot(*run, "--graph", "f", "--shape", "x=1,2", "--input", "x=1").stdout
    assert "[[1, 1]]" in ingot(*run, "--dim", "b=2", "--bind", "x=[[1, 1]]").stdout
    assert "[-1]" in ingot(*run, "--graph", "g", "--shape", "x=1", "--input", "x=1").stdout
    assert "--shape gives it" in ingot("show", "m.ingot", "--shape", "x=1,2", status=1).stderr
