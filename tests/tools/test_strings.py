"""Tensors of strings, from text graphs to the C interface. Python's own strings give the expected values."""

import itertools
import json
import re

import numpy as np
import pytest

from tests.codegen.test_embedding import COUNTED_ALLOCATOR

ENGINES = ["interpreter", "compiled"]
WORDS = ["", "a", "ab", "Straße 7", "ÉTÉ été", "東京,大阪,,", " two  words ", 'q"\\*/??/', "line\nend"]


def run(ingot, graph, engine, **inputs):
    for name, value in inputs.items():
        np.save(ingot.folder / f"{name}.npy", value)
    files = [f"{name}.npy" for name in inputs]
    ingot("run", ingot.write("m.ingot", graph), *files, "--engine", engine, "-o", "out")
    return [
        np.load(ingot.folder / f"out/output_{i}.npy").tolist() for i in range(len(list(ingot.folder.glob("out/*"))))
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_operators(ingot, engine):
    graph = """graph m(x: str[n]) -> (joined, low, before, lengths, places, picked, pieces, counts) {
      joined = x + "é" + flip(x, axis=0)
      low = lower(x)
      before = x < "ab"
      lengths = string_length(x)
      places = index_of(x, ["ab", "", "東京,大阪,,"])
      picked = concatenate([x[lengths > 2], ["end"]])
      pieces, counts = split_strings(x, separator=",")
    }"""
    split = [word.split(",") for word in WORDS]
    assert run(ingot, graph, engine, x=WORDS) == [
        [a + "é" + b for a, b in zip(WORDS, WORDS[::-1], strict=True)],
        [word.lower() for word in WORDS],
        [word < "ab" for word in WORDS],
        [len(word) for word in WORDS],
        [{"ab": 0, "": 1, "東京,大阪,,": 2}.get(word, -1) for word in WORDS],
        [word for word in WORDS if len(word) > 2] + ["end"],
        [pieces + [""] * (4 - len(pieces)) for pieces in split],
        [len(pieces) for pieces in split],
    ]


def random_pattern(random, depth=3):
    """One that cannot match the empty string inside a repeat, where engines differ."""
    kind = random.integers(5) if depth else 0
    if kind == 0:
        return random.choice(["a", "b", "é", ".", "[^a]", "[a-b]", r"\w", " "])
    first, second = random_pattern(random, depth - 1), random_pattern(random, depth - 1)
    repeat, place = random.choice(["*", "+", "?", "{1,2}", "*?", "+?"]), random.choice(["^", r"\b", ""])
    return [f"{first}{second}", f"(?:{first}|{second})", f"(?:{first}){repeat}{second}", place + first][kind - 1]


def test_random_patterns(ingot):
    random = np.random.default_rng(0)
    patterns = [str(random_pattern(random)) for _ in range(150)]
    texts = ["".join(letters) for length in range(5) for letters in itertools.product("abé ", repeat=length)]
    quoted = [json.dumps(each, ensure_ascii=False) for each in patterns]
    matches = ", ".join(f"full_match(x, pattern={each})" for each in quoted)
    replaced = ", ".join(f'replace_matches(x, pattern={each}, replacement="-")' for each in quoted)
    graph = f"graph m(x: str[n]) -> (whole, left) {{ whole = stack([{matches}])\n left = stack([{replaced}]) }}"
    whole, left = run(ingot, graph, "interpreter", x=texts)
    for pattern, got_whole, got_left in zip(patterns, whole, left, strict=True):
        assert got_whole == [bool(re.fullmatch(pattern, text, re.ASCII)) for text in texts], pattern
        assert got_left == [re.sub(pattern, "-", text, flags=re.ASCII) for text in texts], pattern


@pytest.mark.parametrize("engine", ENGINES)
def test_numbers_keep_every_bit(ingot, engine):
    bits = np.random.default_rng(0).integers(0, 0x7FF << 52, 300).view(np.float64)
    numbers = np.concatenate([bits, -bits[:5], [0.1, 5e-324, 1e23, 123456.5, np.inf]])
    texts = [*(f"{number:.25e}" for number in numbers), "9007199254740993", "2.4703282292062328e-324", "1e400", ".5"]
    graph = "graph m(x: f64[n], s: str[k]) -> (text, number) { text = str(x)\n number = f64(s) }"
    text, number = run(ingot, graph, engine, x=numbers, s=texts)
    assert text == [repr(each).removesuffix(".0") for each in numbers.tolist()]
    assert number == [float(each) for each in texts]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_string_that_is_no_number_fails_the_call(ingot, engine):
    graph = ingot.write("m.ingot", "graph m(s: str[n]) -> y { y = f32(s) }")
    assert "'1,5' is not a number" in ingot("run", graph, '--input=s=["2", "1,5"]', "--engine", engine, status=1).stderr


@pytest.mark.parametrize("form", ["ingot", "json"])
def test_strings_stay_text_in_printed_graphs_and_in_source(ingot, form):
    hostile = [*WORDS, "*/ #error", "\x1b[2J", "{} %s", "nan"]
    np.save(ingot.folder / "words.npy", hostile)
    graph = 'const words = load("words.npy")\ngraph m(i: i64[n]) -> y { y = words[i] }'
    printed = ingot("show", ingot.write("first.ingot", graph), "--format", form.replace("ingot", "text")).stdout
    assert "\x1b" not in printed
    ingot("run", ingot.write(f"again.{form}", printed), f"--input=i={list(range(len(hostile)))}", "-o", "out")
    assert np.load(ingot.folder / "out/output_0.npy").tolist() == hostile


def test_calls_from_c_allocate_only_past_their_room(ingot):
    graph = 'graph run(x: str[n <= 2]) -> y { y = upper(x) + "!" }'
    body = """
    static char long_text[100000];
    m_options options = {0};
    m_model *usual, *roomy;
    m_run_dims dims = {2};
    m_string_view x[2] = {{"abc, and no end", 3}, {NULL, 0}}, y[2], z[2];
    options.string_bytes = 3 * sizeof long_text;
    CHECK(m_create(NULL, &usual) == m_ok && m_create(&options, &roomy) == m_ok);
    allocations = 0;
    CHECK(m_run(usual, &dims, x, y) == m_ok && y[0].size == 4 && !memcmp(y[0].data, "ABC!", 4) && y[1].size == 1);
    CHECK(m_run(usual, &dims, y, z) == m_bad_argument && strstr(m_error(usual), "copied first"));
    x[1].data = memset(long_text, 'q', x[1].size = sizeof long_text);
    CHECK(m_run(roomy, &dims, x, y) == m_ok && allocations == 0);
    CHECK(m_run(usual, &dims, x, y) == m_ok && allocations > 0 && !memcmp(y[0].data, "ABC!", 4));
    CHECK(y[1].size == sizeof long_text + 1 && y[1].data[sizeof long_text - 1] == 'Q');
    m_destroy(usual), m_destroy(roomy);
    printf("done");"""
    assert ingot.run_c(graph, body, before=COUNTED_ALLOCATOR, flags=["-Wl,--wrap=pthread_mutex_lock"]) == "done"


def test_a_standalone_program(ingot):
    ingot(
        "compile", ingot.write("m.ingot", "graph m(x: str[n], end: str) -> y { y = x + end }"), "--emit=exe", "-o", "."
    )
    np.save(ingot.folder / "x.npy", WORDS)
    ingot.shell("./m", "x.npy", r'--input=end="\"é"', "-o", "out")
    assert np.load(ingot.folder / "out/output_0.npy").tolist() == [word + '"é' for word in WORDS]
    assert ingot.shell("./m", '--input=x=["a", "\x1b"]', '--input=end="!"') == 'y: str[2] = ["a!", "\\x1b!"]\n'
