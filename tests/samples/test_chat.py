"""The chat sample's use of the cache, on a tiny decoder: a turn gives what the whole conversation would afresh."""

import json

import onnx
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import ingot
from tests.frontend.onnx.fused_nodes import seeded  # noqa: F401
from tests.tools.test_decoders import built_decoder, expected_logits


def test_turns(root, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(root / "samples/chat")
    from chat import Chat

    case = built_decoder()
    model = onnx.ModelProto.FromString(case[0].SerializeToString())
    for axis in (axis for each in model.graph.input for axis in each.type.tensor_type.shape.dim if axis.dim_param):
        axis.dim_param = {"batch": "batch_size", "past": "past_sequence_length"}.get(axis.dim_param, axis.dim_param)
    onnx.save(model, tmp_path / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(10)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text("{% for each in messages %}{{ each.content }} {% endfor %}")
    (tmp_path / "tokenizer_config.json").write_text("{}")
    (tmp_path / "genai_config.json").write_text(json.dumps({"model": {"eos_token_id": []}}))

    chat, tokens = Chat(tmp_path, 8, 1), []
    for question in [3, 1], [4]:
        with pytest.raises(ingot.Error):
            list(chat.answer("5 " * 9, 2))
        answer = "".join(chat.answer(" ".join(map(str, question)), 2))
        tokens += question
        for _ in range(2):
            tokens.append(int(expected_logits(case, [tokens])[0].argmax()))
        assert list(map(int, answer.split())) == tokens[-2:]
