"""Encoders, vectorisers and ONNX Runtime's operators on strings, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from tests.frontend.onnx.models import run_model

WORDS = np.array([["b", "é"], ["", "a"], ["zz", "b"]], object)
TEXTS = np.array(["a b a  b c", "", "c, é a b", "b"], object)
INTEGERS, REALS = np.array([[7, -1], [0, 3]]), np.float32([[0.5, np.nan], [-0.0, 1e-7 / 3], [np.inf, 123456789]])
TOKENS = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
GRAMS = {
    "pool_strings": ["a", "é", "c", "a", "b", "b", "b", "a", "c"],
    "ngram_counts": [0, 3],
    "ngram_indexes": [5, 0, 1, 2, 3, 4],
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 1,
    "mode": "TF",
}


def ml(name, **attributes):
    return ("ai.onnx.ml", name, attributes)


def microsoft(name, **attributes):
    return ("com.microsoft", name, attributes)


CASES = [
    (WORDS, ml("LabelEncoder", keys_strings=["a", "b", "é"], values_floats=[1.5, 2.5, 3.5])),
    (WORDS, ml("LabelEncoder", keys_strings=["a", ""], values_strings=["A", "gap"])),
    (INTEGERS, ml("LabelEncoder", keys_int64s=[7, -1, 2], values_strings=["x", "y", "z"], default_string="?")),
    (REALS, ml("LabelEncoder", keys_floats=[np.nan, 0.0, 0.5], values_int64s=[4, 5, 6])),
    (WORDS, ml("CategoryMapper", cats_strings=["a", "b"], cats_int64s=[7, 3], default_int64=9)),
    (INTEGERS, ml("CategoryMapper", cats_strings=["a", "b"], cats_int64s=[7, 3])),
    (WORDS, ml("OneHotEncoder", cats_strings=["b", "a", ""])),
    (np.float32(INTEGERS), ml("OneHotEncoder", cats_int64s=[3, 7])),
    (INTEGERS, ml("FeatureVectorizer", inputdimensions=[3])),
    (REALS, ("", "Cast", {"to": onnx.TensorProto.STRING})),
    (INTEGERS, ("", "Cast", {"to": onnx.TensorProto.STRING}), ("", "Cast", {"to": onnx.TensorProto.DOUBLE})),
    (WORDS, microsoft("MurmurHash3", seed=3, positive=0)),
    (TEXTS, microsoft("Tokenizer", **TOKENS | {"mark": 1}, separators=[" ", ","])),
    (TEXTS, microsoft("Tokenizer", **TOKENS, separators=[""])),
    (TEXTS, microsoft("Tokenizer", **TOKENS, tokenexp="[a-zé]+"), ("", "TfIdfVectorizer", GRAMS)),
    (TEXTS, microsoft("Tokenizer", **TOKENS, tokenexp="[a-zé]+"), ("", "Flatten", {}), ("", "TfIdfVectorizer", GRAMS)),
    (WORDS, microsoft("Tokenizer", **TOKENS, tokenexp="[a-zé]"), ("", "Flatten", {}), ("", "TfIdfVectorizer", GRAMS)),
]


def chain(declared, *steps):
    names = ["x", *(f"y{i}" for i in range(len(steps)))]
    nodes = [
        helper.make_node(name, [names[i]], [names[i + 1]], domain=domain, **attributes)
        for i, (domain, name, attributes) in enumerate(steps)
    ]
    graph = helper.make_graph(
        nodes, "g", [helper.make_value_info("x", declared)], [onnx.ValueInfoProto(name=names[-1])]
    )
    opsets = [helper.make_opsetid(*each) for each in (("", 20), ("ai.onnx.ml", 4), ("com.microsoft", 1))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def type_of(x):
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), ["n", *x.shape[1:]])


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_onnx_runtime(ingot, case):
    x, *steps = case
    model = chain(type_of(x), *steps)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(run_model(ingot, model, [x], "--engine", "interpreter")[0], wanted[0], strict=True)


@pytest.mark.parametrize(
    ("entries", "step"),
    [
        ({"c": 1.5, "a": 2.5, "other": 9.0}, ml("DictVectorizer", string_vocabulary=["a", "b", "c"])),
        ({4: 1.5, 1: 2.5, 2: 3.5}, ml("CastMap")),
        ({4: 1.5, 1: 2.5, 2: 3.5}, ml("CastMap", map_form="SPARSE", max_map=4, cast_to="TO_INT64")),
    ],
)
def test_a_map_is_its_keys_and_its_values(ingot, entries, step):
    keys = np.array(list(entries), object if "a" in entries else np.int64)
    values = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    model = chain(helper.make_map_type_proto(helper.np_dtype_to_tensor_dtype(keys.dtype), values), step)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": entries})
    got = run_model(ingot, model, [keys, np.float32(list(entries.values()))], "--engine", "interpreter")
    np.testing.assert_array_equal(got[0], wanted[0], strict=True)


def test_an_unknown_category_fails_the_call_where_the_encoder_says_so(ingot):
    onnx.save(chain(type_of(TEXTS), ml("OneHotEncoder", cats_strings=["a"], zeros=0)), ingot.folder / "m.onnx")
    assert "fitted on" in ingot("run", "m.onnx", '--input=x=["a", "b"]', "--engine", "interpreter", status=1).stderr
