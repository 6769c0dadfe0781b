"""The flags on a Paddle model, and what is said of a bad one."""

import shutil

import numpy as np
import pytest
import safetensors.numpy

from tests.frontend.paddle.test_recorded import FORMATS, NEW
from tests.support.recorded import run, stored


@pytest.fixture(params=FORMATS)
def form(request):
    return request.param


@pytest.fixture
def case(ingot, form):
    return FORMATS[form].unpack(ingot, "causal")


def refusal(ingot, model):
    return ingot("show", model, status=1).stderr


def test_the_program_may_be_given_itself(ingot, case, form):
    [y] = run(ingot, case / f"model/net.{form}", x0=stored(case))
    np.testing.assert_allclose(y, stored(case, "output_0"), atol=1e-5)


def test_an_input_may_depart_from_its_declared_sizes(ingot, case):
    x, wanted = stored(case)[..., :5], stored(case, "output_0")[..., :5]
    for flags in ([], ["--shape", "x0=2,2,time"], ["--shape", "x0=2,2,time", "--stream", "time"]):
        np.testing.assert_allclose(run(ingot, case / "model", *flags, x0=x)[0], wanted, atol=1e-5)


def test_weights_become_params_under_their_names(ingot, case):
    run(ingot, case / "model", "--trainable", "all", "--save", "p.safetensors", x0=stored(case))
    params = safetensors.numpy.load_file(ingot.folder / "p.safetensors")
    assert sorted(each.shape for each in params.values()) == [(1,), (1, 3, 2), (3,), (3, 2, 3)]
    assert all(name.startswith("conv1d_") for name in params)


def test_the_parameters_of_another_model(ingot, case, form):
    shutil.copy(FORMATS[form].unpack(ingot, "cells") / "model/net.pdiparams", case / "model")
    assert "parameters of another model" in refusal(ingot, case / "model")


def test_missing_parameters(ingot, case):
    (case / "model/net.pdiparams").unlink()
    assert "put the .pdiparams file" in refusal(ingot, case / "model")


def test_a_file_that_is_cut_short(ingot, case, form):
    for path in (case / "model/net.pdiparams", case / f"model/net.{form}"):
        path.write_bytes(path.read_bytes()[:-50])
        assert "cut short" in refusal(ingot, case / "model")


def test_missing_operators_are_listed_at_once(ingot, case, form):
    path = case / f"model/net.{form}"
    path.write_bytes(path.read_bytes().replace(b"tanh", b"tinh").replace(b"pad3d", b"pod3d"))
    text = refusal(ingot, case / "model")
    assert "2 operators" in text
    assert "tinh" in text
    assert "pod3d" in text


def test_a_newer_version(ingot):
    path = NEW.unpack(ingot, "causal") / "model/net.json"
    path.write_text(path.read_text().replace('"version":', '"version":9'))
    assert "this Ingot reads up to" in refusal(ingot, path)


def test_a_program_that_an_editor_has_saved(ingot):
    case = NEW.unpack(ingot, "causal")
    path = case / "model/net.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b",", b",\r\n") + b"\r\n")
    ingot("check", case, "--engine", "interpreter")
