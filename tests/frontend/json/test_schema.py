"""The JSON Schema accepts what Ingot prints and reads, and rejects what it refuses for its form."""

import json
import re
from pathlib import Path
from typing import Any

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[3]
SCHEMA = json.loads((ROOT / "frontend/language/json/graph.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
MODELS = sorted((ROOT / "tests/cases/programs").glob("*/model.*"))


def module(node: dict[str, Any] | None = None, **keys: Any) -> dict[str, Any]:
    graph = {
        "name": "f",
        "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"]}],
        "nodes": [node or {"op": "relu", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": ["x"],
    }
    return {"ingot": 1, "graphs": [graph], **keys}


def test_schema_is_well_formed() -> None:
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    VALIDATOR.validate(module())


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.parent.name)
def test_examples_and_printed_graphs_are_valid(ingot: Any, model: Path) -> None:
    if model.suffix == ".json":
        VALIDATOR.validate(json.loads(model.read_text()))
    ingot("convert", model, "converted.json")
    VALIDATOR.validate(json.loads((ingot.folder / "converted.json").read_text()))
    VALIDATOR.validate(json.loads(ingot("show", model, "--format", "json", "--after", "fuse").stdout))


def test_manual_example_is_valid(ingot: Any) -> None:
    (example,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs/reference/json-graphs.md").read_text(), re.DOTALL)
    VALIDATOR.validate(json.loads(example))
    assert "graph scores(" in ingot("show", ingot.write("example.json", example), "--format", "text").stdout


@pytest.mark.parametrize(
    "document",
    [
        {"graphs": module()["graphs"]},
        module(ingot=2),
        module(graphs=[]),
        module(comment="text"),
        module(imports=[{"file": "net.onnx"}]),
        module(constants=[{"name": "c", "dtype": "float", "shape": [], "value": 0}]),
        module(constants=[{"name": "c", "dtype": "f32", "shape": []}]),
        module(constants=[{"name": "c", "dtype": "f32", "shape": [-1], "value": 0}]),
        module(constants=[{"name": "c", "dtype": "f32", "shape": [], "value": "zero"}]),
        module(constants=[{"name": "c", "dtype": "f32", "shape": [], "value": 0, "file": "c.npy"}]),
        module(variables=[{"name": "v", "dtype": "f32", "shape": [], "value": 0, "trainable": 1}]),
        module({"inputs": ["x"]}),
        module({"op": "relu", "input": ["x"]}),
        module({"op": "relu", "inputs": "x"}),
        module({"op": "relu", "inputs": ["x"], "outputs": [1]}),
        module({"op": "relu", "inputs": ["x"], "regions": {}}),
        module({"op": "relu", "call": "f"}),
        module({"op": "constant", "attributes": {"value": 1}, "outputs": ["c"]}),
        module({"op": "while", "regions": {"body": {}}}),
        module({"op": "if", "inputs": [True], "regions": {"then": {}, "else": {"node": []}}}),
    ],
)
def test_both_reject(ingot: Any, document: dict[str, Any]) -> None:
    assert not VALIDATOR.is_valid(document)
    assert "bad.json" in ingot("show", ingot.write("bad.json", json.dumps(document)), status=1).stderr
