"""Every operator, against what TensorFlow computed."""

import pytest

from tests.support.recorded import Recorded, listed_operators

CASES = Recorded("tensorflow")
# The others are plain tensor operators, whose generated code other tests cover.
COMPILED = ["arrays", "classifier", "gradients_of_control_flow", "old_control_flow", "printing", "variables"]
COMPILED += ["functions_of_strings", "hashes", "lookups", "text_vectorisation"]


@pytest.mark.parametrize(
    ("name", "engine"), [*((n, "interpreter") for n in CASES.names), *((n, "compiled") for n in COMPILED)]
)
def test_a_case(ingot, name, engine):
    ingot("check", CASES.unpack(ingot, name), "--engine", engine)


def test_each_operator_has_a_case(ingot):
    listed = listed_operators(ingot, "[SavedModels and frozen graphs]")
    assert "Conv2D" in listed
    assert listed | {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"} <= CASES.operators
