"""The sections on whether language models are right, and on what a large one costs to compile and to run."""

import statistics
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from . import builds, compiling
from .language import FLAGS, built_model, download, ingot_library, text_tokens
from .language_program import CAPACITY
from .settings import Rows, Settings, package

# SmolLM2's sizes, and those of a model of 1.2 billion parameters with the same graph.
WIDER = {576: 1728, 960: 2880, 1536: 5376}


def empty_cache(session: Any) -> dict[str, Any]:
    return {each.name: np.zeros((1, each.shape[1], 0, 64), np.float32) for each in session.get_inputs()[2:]}


def perplexity(logits: Any, tokens: Any) -> float:
    scores = logits[0, :-1] - logits[0, :-1].max(1, keepdims=True)
    return float(np.exp(np.mean(np.log(np.exp(scores).sum(1)) - scores[np.arange(len(scores)), tokens[0, 1:]])))


def compare_perplexity(settings: Settings) -> Rows:
    """Over the text, in windows of 1,024 tokens."""
    ingot = package(settings)
    folder, library, tokens = built_model(settings), ingot_library(settings, "whole"), text_tokens(settings)

    def rows() -> Rows:
        ours, session = ingot.load(library, threads=2), onnxruntime.InferenceSession(folder / "model.onnx")
        empty = empty_cache(session)
        found: dict[str, list[float]] = {"ingot": [], "onnxruntime": []}
        for window in np.reshape(tokens[: len(tokens) // 1024 * 1024], (-1, 1, 1024)):
            ours.reset()
            found["ingot"].append(perplexity(ours(window), window))
            feed = empty | {"input_ids": window, "attention_mask": np.ones_like(window)}
            found["onnxruntime"].append(perplexity(session.run(["logits"], feed)[0], window))
        weights = library.with_name("net.weights").stat().st_size / (folder / "model.onnx.data").stat().st_size
        means = {name: statistics.geometric_mean(each) for name, each in found.items()}
        yield {"name": "SmolLM2-135M", "perplexity": means, "weights_over_file": weights}

    return rows()


def seeded_qwen3(settings: Settings) -> Path:
    folder = settings.folder / "language/qwen3-source"

    def make() -> None:
        import torch
        import transformers

        torch.manual_seed(0)
        sizes = {"hidden_size": 256, "intermediate_size": 768, "num_attention_heads": 8, "num_key_value_heads": 2}
        config = transformers.Qwen3Config(
            vocab_size=4096, num_hidden_layers=4, head_dim=64, initializer_range=0.08, eos_token_id=2, **sizes
        )
        transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(download()).save_pretrained(folder)

    return built_model(settings, "qwen3", builds.keep(folder, [], make))


def compare_greedy_tokens(settings: Settings) -> Rows:
    """Each side continues eight prompts by 32 tokens. Where activations are rounded, a tie may fall either way."""
    ingot, text = package(settings), text_tokens(settings)
    folders = {"SmolLM2-135M": built_model(settings), "Qwen3, seeded": seeded_qwen3(settings)}

    def agreement(path: Path, vocabulary: int) -> dict[str, int]:
        options = {"state": {"past_key_values.*": "present.*"}, "bind": {"attention_mask": 1}, "output": "logits[:,-1]"}
        ours = ingot.compile(path, dim={"batch_size": 1, "past_sequence_length": (0, 64)}, **options)
        session, whole, same = onnxruntime.InferenceSession(path), 0, 0
        for start in range(100, 900, 100):
            ours.reset()
            tokens, cache, matches = np.array([text[start : start + 16]]) % vocabulary, empty_cache(session), []
            for step in range(32):
                feed = cache | {"input_ids": tokens, "attention_mask": np.ones((1, 16 + step), np.int64)}
                logits, *grown = session.run(None, feed)
                matches.append(ours(tokens).argmax() == logits[0, -1].argmax())
                tokens, cache = logits[:, -1:].argmax(2), dict(zip(cache, grown, strict=True))
            whole, same = whole + all(matches), same + int(sum(matches))
        return {"prompts": whole, "tokens": same}

    def rows() -> Rows:
        for name, folder in folders.items():
            model = onnx.load(folder / "model.onnx", load_external_data=False)
            for attribute in (each for node in model.graph.node for each in node.attribute):
                if attribute.name == "accuracy_level":
                    attribute.i = 0
            (folder / "exact.onnx").write_bytes(model.SerializeToString())
            vocabulary = model.graph.output[0].type.tensor_type.shape.dim[2].dim_value
            for label, file in {"As written": "model.onnx", "`f32`": "exact.onnx"}.items():
                yield {"name": name, "activations": label, **agreement(folder / file, vocabulary)}

    return rows()


def widen(source: Path, folder: Path) -> None:
    """Writes the model with WIDER's sizes, three times the heads, and seeded weights."""
    model, random = onnx.load(source), np.random.default_rng(0)
    blocks = {size // 32: wider // 32 for size, wider in WIDER.items()}
    for tensor in model.graph.initializer:
        if tensor.name.endswith("_cache"):
            continue
        shape = [(WIDER if axis == 0 else blocks).get(size, size) for axis, size in enumerate(tensor.dims)]
        is_codes = tensor.data_type == onnx.TensorProto.UINT8
        array = random.integers(0, 256, shape, np.uint8) if is_codes else random.random(shape, np.float32) / 100
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.name in ("K", "N", "num_heads", "kv_num_heads"):
            attribute.i = 3 * attribute.i if attribute.name.endswith("heads") else WIDER.get(attribute.i, attribute.i)
        elif list(attribute.t.dims) == [2]:
            attribute.t.CopyFrom(onnx.numpy_helper.from_array(np.array([-1, WIDER[576] // 2], np.int64)))
    for cache in [*model.graph.input[2:], *model.graph.output[1:]]:
        cache.type.tensor_type.shape.dim[1].dim_value *= 3
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")


def measure_large_model(settings: Settings) -> Rows:
    source, folder = built_model(settings) / "model.onnx", settings.folder / "language/large"
    builds.keep(folder, [WIDER], lambda: widen(source, folder))
    flags = [*FLAGS, "--output", "logits[:,-1]", "--emit", "exe", "--name", "net"]
    np.save(folder / "prompt.npy", np.arange(1024)[None])

    def rows() -> Rows:
        compiled = compiling.watch([settings.ingot, "compile", folder / "model.onnx", "-o", folder / "out", *flags])
        run = compiling.watch([folder / "out/net", folder / "prompt.npy", "--threads", "2", "-o", folder / "scores"])
        caches = onnx.load(folder / "model.onnx", load_external_data=False).graph.input[2:]
        heads = sum(each.type.tensor_type.shape.dim[1].dim_value for each in caches)
        sizes = {"weight_bytes": (folder / "weights").stat().st_size, "cache_bytes": heads * CAPACITY * 64 * 4}
        yield {"name": "1.2 billion parameters", "compile": compiled, "run": run, **sizes}

    return rows()
