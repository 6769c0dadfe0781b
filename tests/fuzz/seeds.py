"""Writes the fuzzers' seeds and dictionaries, from the tests' cases, the samples and ONNX's own operator cases."""

import argparse
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy

from tests.support.node_cases import as_tensor, node_cases

ROOT = Path(__file__).resolve().parents[2]
LARGEST_SEEDS = {"pytorch": 16384, "tensorflow": 98304, "paddle": 98304}  # The others have 4096 bytes at most.
WORDS = (
    "graph private const var param import as if else while for in range break continue switch case default return "
    "yield condition body load print assert true false none inf nan and or not -> ... <= // ** f16 bf16 f32 f64 i8 "
    "i32 i64 u8 u64 bool 2147483648 1099511627776 9223372036854775807 -9223372036854775808"
)
UNREAD = ("device", "requires_grad", "torch_fn", "from_node", "verifiers")


def with_constant_settings(case: Any) -> bytes:
    """The model with its inputs after the first as weights, which takes the reader past its demands for --bind."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for index, declared in enumerate(model.graph.input):
        if index > 0 and declared.type.HasField("tensor_type"):
            model.graph.initializer.append(as_tensor(case.data_sets[0][0][index]))
            model.graph.initializer[-1].name = declared.name
    return model.SerializeToString()


def array_seeds() -> Iterator[bytes]:
    for dtype in ("<f2", "<f4", ">f8", "i1", ">i4", "<u8", "?"):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        for version, layout in (((1, 0), array), ((3, 0), array.T)):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, layout, version)
            yield stream.getvalue()
        native = array.astype(array.dtype.newbyteorder("="))
        yield safetensors.numpy.save({"a": native, "b": native[:0]}, {"format": "pt"})
    external = onnx.TensorProto(data_type=onnx.TensorProto.UINT8, dims=[2], data_location=onnx.TensorProto.EXTERNAL)
    for key, value in (("location", "w"), ("offset", "1"), ("length", "2")):
        external.external_data.add(key=key, value=value)
    yield external.SerializeToString()
    yield from (as_tensor(case.data_sets[0][0][0]).SerializeToString() for case in node_cases() if "cast" in case.name)


def listed_members(path: Path) -> bytes:
    """An archive in the form that pytorch.cpp describes, without what the reader never opens."""

    def compact(name: str, content: bytes) -> bytes:
        if not name.endswith(".json"):
            return content
        shorter = json.loads(content, object_hook=lambda table: {k: v for k, v in table.items() if k not in UNREAD})
        return json.dumps(shorter, separators=(",", ":")).encode()

    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if "/." not in name and "sample_inputs" not in name]
        return b"".join(b"%s\n%s\n====\n" % (name.encode(), compact(name, archive.read(name))) for name in names)


def tflite_seeds(ingot: Path) -> Iterator[bytes]:
    """Every model that the reader's tests write."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"INGOT_EXECUTABLE": str(ingot.resolve()), "INGOT_TFLITE_SEEDS": folder}
        command = [sys.executable, "-m", "pytest", "tests/frontend/tflite"]
        subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, check=True)
        yield from map(Path.read_bytes, Path(folder).iterdir())


def recorded_seeds(reader: str) -> Iterator[bytes]:
    """The models that the framework saved, each as its files in the order that the fuzzer takes them."""
    endings = [".pb", ".json", ".pdmodel", ".index", ".data-00000-of-00001", ".pdiparams"]
    for path in (ROOT / "tests/frontend" / reader).glob("*.tar.xz"):
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(path, scratch, filter="data")
            for case in Path(scratch).iterdir():
                files = [file for ending in endings for file in case.rglob(f"*{ending}") if file.name != "data.json"]
                yield b"\n====\n".join(map(Path.read_bytes, files))


def printed(ingot: Path, model: Path, form: str) -> bytes:
    return subprocess.run([ingot, "show", model, "--format", form], capture_output=True, check=False).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", type=Path, help="the program, which turns each model into text and JSON")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder: Path = arguments.folder

    def add(reader: str, seed: bytes) -> None:
        if 0 < len(seed) <= LARGEST_SEEDS.get(reader, 4096):
            (folder / reader / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    for name in ("text", "json", "onnx", "pytorch", "tflite", "tensorflow", "paddle", "arrays", "files"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    cases = sorted((ROOT / "tests/cases").glob("*/*/*.*"))
    readers = {".ingot": "text", ".json": "json", ".onnx": "onnx"}
    models = [file for file in cases if file.stem == "model" and file.suffix in readers]
    for file in set(cases) - set(models):
        shutil.copy(file, folder / "files")
    models += [*ROOT.glob("samples/*/*.ingot"), *ROOT.glob("tests/platforms/*.ingot")]
    for model in models:
        add(readers[model.suffix], model.read_bytes())

    first_of_operator = {}
    for case in node_cases():
        add("onnx", case.model.SerializeToString())
        if "expanded" not in case.name:
            add("onnx", with_constant_settings(case))
            first_of_operator.setdefault(case.name.split("_")[1], case.model)
    with tempfile.TemporaryDirectory() as scratch:
        for name, proto in first_of_operator.items():
            models.append(Path(scratch) / f"{name}.onnx")
            onnx.save(proto, models[-1])
        for model in models:
            for form in ("text", "json"):
                add(form, printed(arguments.ingot, model, form))
    # The C++ tests hold graphs in raw strings.
    for source in ROOT.glob("tests/frontend/*/*.cpp"):
        for graph in re.findall(r'R"\((.*?)\)"', source.read_text(), re.DOTALL):
            add("json" if graph.lstrip().startswith("{") else "text", graph.encode())
    for seed in array_seeds():
        add("arrays", seed)
    for seed in tflite_seeds(arguments.ingot):
        add("tflite", seed)
    for reader in ("tensorflow", "paddle"):
        for seed in recorded_seeds(reader):
            add(reader, seed)
    # `tools/check-pytorch operators` leaves an archive for each operator.
    for archive in [*ROOT.glob("tests/cases/*/*/model.pt2"), *ROOT.glob("build/pytorch/seeds/*.pt2")]:
        add("pytorch", listed_members(archive))
    add("pytorch", (ROOT / "tests/cases/pytorch/torch_cond/model.pt2").read_bytes())

    # Each operator is called once, with every attribute named, as something to start from.
    listing = subprocess.run([arguments.ingot, "ops", "--json"], capture_output=True, check=True).stdout
    words = set(WORDS.split())
    values = {"text": '"a"', "dtype": '"f32"', "flag": "true", "real": "0.5", "integer": "1", "size": "2"}
    for operator in json.loads(listing)["operators"]:
        parameters = operator["parameters"]
        words |= {operator["name"], *(parameter["name"] for parameter in parameters)}
        inputs = ["x" for parameter in parameters if parameter["kind"].startswith("tensor")]
        others = {p["name"]: values.get(p["kind"], "[1]") for p in parameters if not p["kind"].startswith("tensor")}
        call = ", ".join(inputs + [f"{name}={value}" for name, value in others.items()])
        add("text", f"graph f(x: f32[n, 2, 2]) -> (y) {{ y = {operator['name']}({call}) }}".encode())
        attributes = {name: json.loads(value) for name, value in others.items()}
        node = {"op": operator["name"], "inputs": inputs, "attributes": attributes, "outputs": ["y"]}
        declared = {"name": "x", "dtype": "f32", "shape": ["n", 2, 2]}
        graph = {"name": "f", "inputs": [declared], "nodes": [node], "outputs": ["y"]}
        add("json", json.dumps({"ingot": 1, "graphs": [graph]}, separators=(",", ":")).encode())
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main()
