"""Ingot::ingot and .cpp models, from an installed Ingot. The samples agree eagerly, captured and in plain NumPy."""

import re

import numpy as np
import pytest
from safetensors.numpy import load_file


@pytest.fixture(autouse=True)
def capture_tool(prefix):
    if not (prefix / "bin/ingot-capture").exists():
        pytest.skip("needs ingot-capture, which is built only where Clang 19's libraries are installed")


def numbers(text):
    """The elements of the tensors in a program's output."""
    return [float(word) for word in re.findall(r"-?[\d.]+(?:e-?\d+)?", re.sub(r"[if]\d\d(\[.*?\])?", "", text))]


def line_in(checkpoint):
    saved = load_file(checkpoint)
    return np.float64([*saved["line.weight"][0], *saved["line.bias"]])


def fit(weights, x, y):
    x = np.column_stack([x, np.ones(len(x))])
    loss, epochs = np.mean((x @ weights - y) ** 2), 0
    while True:
        for rows, wanted in zip(x.reshape(-1, 20, 4), y.reshape(-1, 20), strict=True):
            weights -= 0.02 * 2 * rows.T @ (rows @ weights - wanted) / 20
        before, loss, epochs = loss, np.mean((x @ weights - y) ** 2), epochs + 1
        if loss > 0.95 * before:
            return weights, loss, epochs


def search(first, limit):
    def scrambled(rows, columns, rate):
        return np.sin(np.arange(rows * columns) ** 2.0 * rate).reshape(rows, columns)

    def log_probabilities(text):
        if text and text[-1] == 0:
            return [0]  # An ended text is only padded.
        state = np.zeros(8)
        for token in [first, *text]:
            state = np.tanh(scrambled(12, 8, 0.7)[token] + state @ scrambled(8, 8, 1.3))
        logits = state @ scrambled(8, 12, 2.9)
        return logits - np.log(np.exp(logits).sum())

    beams = [(0, [])]
    for _ in range(limit):
        grown = [(score + p, [*text, word]) for score, text in beams for word, p in enumerate(log_probabilities(text))]
        beams = sorted(grown, reverse=True)[:3]
        if all(text[-1] == 0 for _, text in beams):
            break
    return [token for _, text in beams for token in text] + [score for score, _ in beams]


def test_the_samples(project, prefix, ingot):
    project.copy_sample("cpp")
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    project.build()

    def both_modes(name, words, *options):
        eager = project.run(project.binary / name, *words)
        captured = project.run(
            prefix / "bin/ingot", "run", project.source / f"{name}.cpp", *options, env=ingot.environment
        )
        return eager, captured

    words = ["Fizz" * (n % 3 == 0) + "Buzz" * (n % 5 == 0) or str(n) for n in range(1, 16)]
    for said in both_modes("fizzbuzz", [], "--input", "last=15"):
        assert said.split() == words

    printed = both_modes("regression", [], "--graph", "fit", "x.npy", "y.npy", "--save", "captured.safetensors")
    project.run(
        prefix / "bin/ingot", "convert", project.source / "regression.cpp", "first.safetensors", env=ingot.environment
    )
    data = (np.float64(np.load(project.folder / name)) for name in ("x.npy", "y.npy"))
    weights, loss, epochs = fit(line_in(project.folder / "first.safetensors"), *data)
    assert 1 < epochs < 100
    for said, checkpoint in zip(printed, ["trained.safetensors", "captured.safetensors"], strict=True):
        np.testing.assert_allclose(numbers(said), [loss, epochs], rtol=1e-4)
        np.testing.assert_allclose(line_in(project.folder / checkpoint), weights, rtol=1e-5)
    np.testing.assert_allclose(numbers(project.run(project.binary / "predict")), [weights @ [1, 1, 2, 1]], rtol=1e-5)
    assert "libingot" not in project.run("ldd", project.binary / "predict")

    for first, limit in [(5, 6), (2, 32)]:
        given = ["--input", f"first={first}", "--input", f"limit={limit}"]
        for said in both_modes("beam_search", [str(first), str(limit)], *given):
            np.testing.assert_allclose(numbers(said), search(first, limit), rtol=1e-4)


def test_a_model_is_built_again_when_its_header_changes(project, prefix):
    (project.source / "my headers").mkdir()
    project.write("my headers/base.h", "constexpr float kBase = 2;\n")
    project.write(
        "m.cpp",
        '#include <ingot/ingot.h>\n#include "base.h"\n'
        'ingot::Tensor f() { return ingot::scalar(kBase * SCALE); }\nINGOT_GRAPH(f, "");\n',
    )
    project.write(
        "main.c",
        '#include <stdio.h>\n#include "m.h"\nint main(void) {\n  m_model* model;\n  float y;\n'
        '  return m_create(NULL, &model) || m_f(model, &y) || printf("%g", y) < 0;\n}\n',
    )
    project.lists(
        "find_package(Ingot REQUIRED)\n"
        'ingot_add_model(m m.cpp CPU native INCLUDE_DIRECTORIES "my headers" DEFINITIONS SCALE=3)\n'
        "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE m)\n"
    )
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    project.build()
    assert project.run(project.binary / "app") == "6"
    assert "Compiling the model" not in project.build()
    project.write("my headers/base.h", "constexpr float kBase = 5;\n")
    project.build()
    assert project.run(project.binary / "app") == "15"
