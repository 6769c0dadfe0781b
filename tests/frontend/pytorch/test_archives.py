"""Archives that are not as torch.export.save wrote them."""

import pickle
import zipfile

import pytest

from tests.frontend.pytorch.archives import CASES, PROGRAM, WEIGHTS, members, nodes, write

WHOLE = (CASES / "torch_buffer_state/model.pt2").read_bytes()


def refusal(ingot, content, name="m.pt2"):
    if isinstance(content, bytes):
        (ingot.folder / name).write_bytes(content)
    else:
        write(ingot.folder / name, content)
    text = ingot("show", name, status=1).stderr
    assert name in text and len(text.splitlines()) > 1, "an error names the file, and then says what to do"
    return text


def test_one_that_was_zipped_again_reads_the_same(ingot):
    write(ingot.folder / "m.pt2", dict(reversed(members().items())), zipfile.ZIP_DEFLATED)
    assert ingot("show", "m.pt2", "--format=text").stdout == (
        ingot("show", CASES / "torch_buffer_state/model.pt2", "--format=text").stdout
    )


def test_empty_cut_and_damaged_files(ingot):
    assert "empty" in refusal(ingot, b"")
    for length in 4, 100, len(WHOLE) // 2, len(WHOLE) - 30:
        assert "cut short" in refusal(ingot, WHOLE[:length])
    at = WHOLE.index(members()["data/weights/weight_0"])
    assert "weight_0" in refusal(ingot, WHOLE[:at] + bytes([WHOLE[at] ^ 1]) + WHOLE[at + 1 :])


@pytest.mark.parametrize("name", ["m.pt2", "m.pt", "m.pth"])
def test_pytorchs_other_files(ingot, name):
    """The members are those that torch/serialization.py and torch/csrc/jit/serialization write."""
    saved = {"data.pkl": pickle.dumps({}), "data/0": b"", "version": b"3\n"}
    assert "torch.save" in (text := refusal(ingot, saved, name)) and "torch.export" in text
    scripted = saved | {"constants.pkl": pickle.dumps(()), "code/__torch__.py": b""}
    assert "TorchScript" in (text := refusal(ingot, scripted, name)) and "torch.export" in text
    assert "a Python pickle" in refusal(ingot, pickle.dumps(0x1950A86A20F9469CFC6C, 2), name)


def test_an_archive_under_another_extension(ingot):
    assert ".pt2" in refusal(ingot, WHOLE, "m.pt").replace("m.pt", "")


def test_other_versions(ingot):
    assert "newer" in refusal(ingot, members() | {"archive_version": b"1"})
    assert "big-endian" in refusal(ingot, members() | {"byteorder": b"big"})
    assert "2.9 or later" in refusal(ingot, members() | {"data/weights/model.pt": b""})
    files = members()
    files[PROGRAM]["schema_version"]["major"] = 9
    assert "version 9" in refusal(ingot, files)


def test_missing_and_short_members(ingot):
    for name, text in {
        PROGRAM: "holds no graph",
        WEIGHTS: "weights_config",
        "data/weights/weight_1": "weight_1",
    }.items():
        assert text in refusal(ingot, {key: data for key, data in members().items() if key != name})
    assert "does not fit" in refusal(ingot, members() | {"data/weights/weight_0": bytes(68)})
    assert "damaged" in refusal(ingot, members() | {PROGRAM: b'{"graph_module": '})
    assert "damaged" in refusal(ingot, members() | {PROGRAM: b"[" * 100000})


def test_a_pickled_tensor_is_never_opened(ingot):
    files = members()
    files[WEIGHTS]["config"]["conv.bias"] |= {"use_pickle": True, "tensor_meta": None}
    assert "only as a pickle" in refusal(ingot, files)


def test_the_limits_on_expansion(ingot):
    with zipfile.ZipFile(write(ingot.folder / "large.pt2", members()), "a") as archive:
        archive.writestr("model/extra/large", b"")
        archive.getinfo("model/extra/large").file_size = (1 << 30) + (1 << 20)
    assert "expand by more than 1024 MiB" in ingot("show", "large.pt2", status=1).stderr

    files = members()
    layout = {"sizes": [{"as_int": 1 << 30}], "strides": [{"as_int": 0}]}
    files[WEIGHTS]["config"]["conv.bias"]["tensor_meta"] |= layout
    assert "expand by more than 1024 MiB" in refusal(ingot, files)


def test_unknown_operators_are_listed_at_once(ingot):
    files = members()
    *_, convolution, tanh = nodes(files)
    convolution["target"], tanh["target"] = "torch.ops.mine.filter.default", "torch.ops.aten.digamma.default"
    convolution["metadata"]["stack_trace"] = 'File "echo.py", line 12, in forward\n    return self.conv(x)'
    text = refusal(ingot, files)
    assert "mine.filter.default in conv, at echo.py:12" in text and "aten.digamma.default" in text
