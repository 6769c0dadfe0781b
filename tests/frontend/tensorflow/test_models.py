"""The flags on a SavedModel, and what is said of a bad one."""

import shutil

import numpy as np
import pytest
import safetensors.numpy

from tests.frontend.tensorflow.test_recorded import CASES
from tests.support.recorded import run, stored

DATA = "variables/variables.data-00000-of-00001"


@pytest.fixture
def case(ingot):
    return CASES.unpack(ingot, "classifier")


def refusal(ingot, model):
    return ingot("show", model, status=1).stderr


def test_channels_last_gains_no_transposes(ingot, case):
    """Each of its five layers is one kernel."""
    assert "kernels    5 " in ingot("show", case / "model").stdout


def test_a_value_inside_a_function_is_an_output(ingot, case):
    [hidden] = run(ingot, case / "model", "--output", "hidden", x0=stored(case))
    assert hidden.shape == (2, 9, 8, 16)
    assert hidden.min() == 0


def test_weights_become_params_with_gradients(ingot, case):
    x, flags = stored(case), ["--trainable", "dense", "--grad", "y000:dense"]
    run(ingot, case / "model", "--trainable", "dense", "--save", "p.safetensors", x0=x)
    dense = safetensors.numpy.load_file(ingot.folder / "p.safetensors")["dense"]
    # The output is linear in these weights, so it is their product with its gradient.
    *_, gradient = run(ingot, case / "model", *flags, "--graph", "run_vjp", x0=x, y000_cotangent=np.ones((2, 2), "f"))
    np.testing.assert_allclose((gradient * dense).sum(), stored(case, "output_0").sum(), rtol=1e-4)


def test_a_lower_precision(ingot, case):
    [y], wanted = run(ingot, case / "model", "--precision", "bf16", x0=stored(case)), stored(case, "output_0")
    assert 1e-5 < np.linalg.norm(y - wanted) / np.linalg.norm(wanted) < 0.02


def test_state_and_streams(ingot):
    case = CASES.unpack(ingot, "causal")
    assert "y000 lags by 0" in ingot("show", case / "model", "--stream", "batch").stdout
    [y] = run(ingot, case / "model", "--stream", "batch", x0=stored(case))
    np.testing.assert_allclose(y, stored(case, "output_0"), atol=1e-5)
    assert "var " in ingot("show", case / "model", "--shape", "x0=4,2", "--state", "x0=y000").stdout


def test_a_graph_imports_one(ingot, case):
    text = 'import "classifier/model" as net\ngraph f(x: f32[n, 9, 8, 3]) -> (y) { y = 2 * net(x) }'
    [y] = run(ingot, ingot.write("m.ingot", text), x=stored(case))
    np.testing.assert_allclose(y, 2 * stored(case, "output_0"), rtol=1e-4)


@pytest.mark.parametrize("spelling", ["my.net", "my.net/", "my.net/.", "my.net/saved_model.pb"])
def test_the_folder_names_the_library(ingot, case, spelling):
    (case / "model").rename(ingot.folder / "my.net")
    ingot("compile", spelling, "-o", "out", "--emit", "source", "--depfile", "uses.d")
    assert (ingot.folder / "out/my_net.h").exists()
    assert DATA in (ingot.folder / "uses.d").read_text()


def test_a_missing_shard(ingot, case):
    (case / "model" / DATA).unlink()
    text = refusal(ingot, case / "model")
    assert "variables.data-00000-of-00001" in text
    assert "whole folder" in text


def test_a_wrong_checksum(ingot, case):
    path = case / "model" / DATA
    path.write_bytes(b"\xff" + path.read_bytes()[1:])
    assert "checksum" in refusal(ingot, case / "model")


def test_the_variables_of_another_model(ingot, case):
    shutil.copytree(CASES.unpack(ingot, "causal") / "model/variables", case / "model/variables", dirs_exist_ok=True)
    assert "another model" in refusal(ingot, case / "model")


@pytest.mark.parametrize(
    ("name", "words"), [("saved_model.pb", "cut short"), ("variables/variables.index", "damaged"), (DATA, "before")]
)
def test_a_file_that_is_cut_short(ingot, case, name, words):
    path = case / "model" / name
    whole = path.read_bytes()
    for length in (9, len(whole) // 4):
        path.write_bytes(whole[:length])
        assert words in refusal(ingot, case / "model")


def test_missing_operators_are_listed_at_once(ingot, case):
    path = case / "model/saved_model.pb"
    path.write_bytes(path.read_bytes().replace(b"Relu", b"Rule").replace(b"MaxPool", b"MixPool"))
    text = refusal(ingot, case / "model")
    assert "Rule (at 'hidden')" in text
    assert "MixPool" in text


def test_an_assertion_fails_the_call_before_what_follows_it(ingot):
    case = CASES.unpack(ingot, "printing")
    done = ingot(
        "run",
        case / "model",
        case / "test_data_set_0/input_0.npy",
        "--input=x1=-1",
        "--engine=interpreter",
        status=None,
    )
    assert "x must be positive" in done.stderr
    assert done.returncode != 0
    assert not done.stdout
