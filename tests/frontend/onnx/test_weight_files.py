"""Where a model's weights may be: in other files, which must have come with it, and in sparse form."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

X = np.array([1, -2, 3], np.float32)
DATA = b"head" + X.tobytes() + b"tail"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 20\n"


def put(path, content):
    """Writes bytes, or makes a link to a string."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(content) if isinstance(content, str) else path.write_bytes(content)
    return path


def model_with(**entries):
    model = parse("float[3] x", "y = Mul(x, w)")
    weights = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[3])
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in ({"location": "w.bin", "offset": "4"} | entries).items():
        weights.external_data.add(key=key, value=value)
    return model.SerializeToString()


def check(model, refusal=None):
    done, outputs = interpret(model, [X])
    if refusal:
        assert done.returncode == 1
        assert refusal in done.stderr
    else:
        assert [output.tolist() for output in outputs] == [[1, 4, 9]], done.stderr


@pytest.mark.parametrize(
    ("entries", "refusal"),
    [
        ({}, None),
        ({"length": "12"}, None),
        ({"location": "./sub/../sub/w.bin"}, None),
        ({"location": "near.bin"}, None),
        ({"location": "../w.bin"}, "'../w.bin' lies outside the model's folder"),
        ({"location": "sub/../../w.bin"}, "outside the model's folder"),
        ({"location": "ABSOLUTE"}, "outside the model's folder"),
        ({"location": "w.bin\0.txt"}, "outside the model's folder"),
        ({"location": "far.bin"}, "outside the model's folder"),
        ({"location": "up/w.bin"}, "outside the model's folder"),
        ({"location": "alike.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "absent.bin' is missing"),
        ({"location": "broken.bin"}, "broken.bin' is missing"),
        ({"location": "sub"}, "is missing"),
        ({"location": "pointer.bin"}, "pointer.bin: error: tensor 'w': this is a Git LFS pointer"),
        ({"offset": "12"}, "which has only 20 bytes"),
        ({"offset": str(2**64 - 4)}, "which has only 20 bytes"),
        ({"offset": "-4"}, "not a byte count"),
        ({"length": "16"}, "there are 16 bytes of data"),
        ({"length": str(2**64 - 1)}, "which has only 20 bytes"),
    ],
)
def test_external_weights_come_only_from_the_models_folder(entries, refusal, tmp_path):
    files = {"w.bin": DATA, "sub/w.bin": DATA, "pointer.bin": POINTER, "../w.bin": DATA, "../net2/w.bin": DATA}
    links = {
        "near.bin": "sub/w.bin",
        "far.bin": "../w.bin",
        "up": "..",
        "alike.bin": "../net2/w.bin",
        "broken.bin": "z",
    }
    for name, content in (files | links).items():
        put(tmp_path / "net" / name, content)
    if entries.get("location") == "ABSOLUTE":
        entries = {"location": str(tmp_path / "net/w.bin")}
    check(put(tmp_path / "net/model.onnx", model_with(**entries)), refusal)


@pytest.mark.parametrize(
    ("blob", "refusal"), [(DATA, None), ("../../blobs/ab/ab12", None), ("../../token", "outside the model's folder")]
)
def test_the_hugging_face_cache(blob, refusal, tmp_path):
    repository = tmp_path / "hub/models--owner--net"
    put(tmp_path / "hub/blobs/ab/ab12", DATA)
    put(tmp_path / "hub/token", DATA)
    put(repository / "blobs/1", model_with())
    put(repository / "blobs/2", blob)
    put(repository / "snapshots/f00/onnx/w.bin", "../../../blobs/2")
    model = put(repository / "snapshots/f00/onnx/model.onnx", "../../../blobs/1")
    check(model, refusal)
    check(put(tmp_path / "project/net.onnx", str(model)), refusal)


def test_a_folder_that_only_looks_like_that_cache(tmp_path):
    put(tmp_path / "private/w.bin", DATA)
    put(tmp_path / "unpacked/blobs", "../private")
    put(tmp_path / "unpacked/snapshots/f00/w.bin", "../../blobs/w.bin")
    check(put(tmp_path / "unpacked/snapshots/f00/model.onnx", model_with()), "outside the model's folder")


def sparse(indices, shape=(2, 3)):
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices, np.int64)), shape)


def test_sparse_weights_and_constants(tmp_path):
    model = parse("float[3] x", "y = Mul(x, w)", ["y", "c"])
    model.graph.sparse_initializer.append(sparse([1, 5]))
    model.graph.node.append(helper.make_node("Constant", [], ["c"], sparse_value=sparse([[0, 2], [1, 0]])))
    _, outputs = interpret(put(tmp_path / "model.onnx", model.SerializeToString()), [X])
    assert [output.tolist() for output in outputs] == [[[0, -10, 0], [0, 0, 21]], [[0, 0, 5], [7, 0, 0]]]


@pytest.mark.parametrize(
    ("tensor", "refusal"),
    [
        (sparse([1, 6]), "the index 6, outside its shape"),
        (sparse([[0, 1], [0, -1]]), "the index -1, outside its shape"),
        (sparse([1, 2, 3]), "has 2 values, but its indices are i64[3]"),
        (sparse([1, 2], (2**40, 3)), "more than 1 GiB"),
    ],
)
def test_faulty_sparse_weights(tensor, refusal, tmp_path):
    model = parse("float[3] x", "y = Mul(x, w)")
    model.graph.sparse_initializer.append(tensor)
    check(put(tmp_path / "model.onnx", model.SerializeToString()), refusal)
