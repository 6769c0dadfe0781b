"""Inputs that once crashed a reader or kept it busy. Each must now be read, or refused with its cause."""

import pytest

FINDINGS = {
    "the lowest coefficient divided by -1": (
        "graph f(x: f32[n]) -> (y) { y = (n * (-9223372036854775807 - 1)) // (1 - n) }",
        None,
    ),
    "capacities that share their symbols": (
        "graph f(x: f32[n]) -> (x) { " + "x = concatenate([x[x > 0], x[x > 1]])[:n]; " * 30 + "}",
        None,
    ),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_text(ingot, name):
    source, refusal = FINDINGS[name]
    done = ingot("show", ingot.write("m.ingot", source), status=1 if refusal else 0)
    assert refusal in done.stderr if refusal else "output" in done.stdout
