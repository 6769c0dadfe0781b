"""Every operator of both formats, against what Paddle computed."""

import pytest

from tests.support.recorded import Recorded, listed_operators

NEW, OLD = Recorded("paddle"), Recorded("old-paddle")
FORMATS = {"json": NEW, "pdmodel": OLD}
INTERPRETED = [(form, name, "interpreter") for form, cases in FORMATS.items() for name in cases.names]
COMPILED = [("json", "loops", "compiled"), ("json", "suppression", "compiled"), ("pdmodel", "beams", "compiled")]


@pytest.mark.parametrize(("form", "name", "engine"), INTERPRETED + COMPILED)
def test_a_case(ingot, form, name, engine):
    ingot("check", FORMATS[form].unpack(ingot, name), "--engine", engine)


@pytest.mark.parametrize(("form", "introduction"), [("json", "[JSON programs]"), ("pdmodel", "from `.pdmodel` files")])
def test_each_operator_has_a_case(ingot, form, introduction):
    listed = listed_operators(ingot, introduction)
    assert "conv2d" in listed
    assert listed <= FORMATS[form].operators
