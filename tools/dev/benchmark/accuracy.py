"""Ingot's quantiser against ONNX Runtime's, on trained weights and real data that calibration has not seen."""

import contextlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
import onnxruntime
from numpy.typing import NDArray

from . import builds
from .networks import Arrays
from .quantized import Examples
from .settings import Row, Rows, Settings

EXAMPLES = 64  # For calibration, and as many again for measuring.
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "immunohistochemistry")
TOKENS = 48
# ONNX Runtime gets the better of its default and of quantising only what Ingot does.
SCOPES = {"default": None, "products": ["Conv", "Gemm", "MatMul"]}


def classifier(folder: Path) -> tuple[Path, Arrays, Arrays]:
    """Random crops of scikit-image's photographs."""
    import skimage.data
    import timm
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    normalise = v2.Normalize(net.pretrained_cfg["mean"], net.pretrained_cfg["std"])
    crop = v2.Compose([v2.ToImage(), v2.RandomResizedCrop(224), v2.ToDtype(torch.float32, scale=True), normalise])
    photographs = [getattr(skimage.data, name)() for name in PHOTOGRAPHS]
    images = torch.stack([crop(photographs[i % len(photographs)]) for i in range(2 * EXAMPLES)])
    sizes = [{0: torch.export.Dim("batch")}]
    torch.onnx.export(net, (images[:2],), folder / "model.onnx", input_names=["x"], dynamic_shapes=sizes, verbose=False)
    return folder / "model.onnx", {"x": images[:EXAMPLES].numpy()}, {"x": images[EXAMPLES:].numpy()}


def sentence_encoder(_: Path) -> tuple[Path, Arrays, Arrays]:
    """Sentences of Python's language reference."""
    import transformers
    from huggingface_hub import hf_hub_download

    name = "Xenova/all-MiniLM-L6-v2"
    prose = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{60,200}\.", prose)))
    chosen = np.random.default_rng(0).permutation(sentences)[: 2 * EXAMPLES].tolist()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(chosen, padding="max_length", truncation=True, max_length=TOKENS, return_token_type_ids=True)
    inputs = {key: np.array(tokens[key], np.int64) for key in ("input_ids", "attention_mask", "token_type_ids")}
    halves = [{key: np.split(array, 2)[half] for key, array in inputs.items()} for half in (0, 1)]
    return Path(hf_hub_download(name, "onnx/model.onnx")), halves[0], halves[1]


def by_runtime(path: Path, inputs: Arrays) -> NDArray[Any]:
    options = onnxruntime.SessionOptions()
    # Otherwise its products of bytes saturate on a processor without VNNI, which is no fault of its quantiser.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return np.asarray(onnxruntime.InferenceSession(path, options).run(None, inputs)[0])


def saved(arrays: Arrays, folder: Path, prefix: str) -> list[Path]:
    for name, array in arrays.items():
        np.save(folder / f"{prefix}-{name}.npy", array)
    return [folder / f"{prefix}-{name}.npy" for name in arrays]


def compare(name: str, prepare: Callable[[Path], tuple[Path, Arrays, Arrays]], settings: Settings) -> Row:
    from onnxruntime import quantization

    folder = settings.folder / "accuracy" / name
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.redirect_stdout(sys.stderr):
        path, calibration, held_out = prepare(folder)
        model = onnx.load(path)
        del model.graph.value_info[:]
        # A scale for each channel needs opset 13.
        if model.opset_import[0].version < 13:
            model = onnx.version_converter.convert_version(model, 13)
        onnx.save(model, source := folder / "plain.onnx")
        for scope, operators in SCOPES.items():
            options = {"per_channel": True, "op_types_to_quantize": operators}
            quantization.quantize_static(source, folder / f"static-{scope}.onnx", Examples(calibration), **options)
            quantization.quantize_dynamic(source, folder / f"dynamic-{scope}.onnx", **options)
    exact = by_runtime(path, held_out)

    def error(got: NDArray[Any]) -> float:
        return float(np.linalg.norm(got - exact) / np.linalg.norm(exact))

    def by_ingot(*flags: str | Path) -> float:
        files = saved(held_out, folder, "held-out")
        builds.run(settings.ingot, "run", path, *files, "-o", folder, "--precision=int8", *flags)
        return error(np.load(folder / "output_0.npy"))

    ours = {"static": by_ingot("--calibrate", *saved(calibration, folder, "calibration")), "dynamic": by_ingot()}
    theirs = {
        form: min(error(by_runtime(folder / f"{form}-{scope}.onnx", held_out)) for scope in SCOPES) for form in ours
    }
    return {"name": name, "errors": {"ingot": ours, "onnxruntime": theirs}}


def compare_quantisers(settings: Settings) -> Rows:
    models = {"resnet18": classifier, "minilm": sentence_encoder}
    return (compare(name, prepare, settings) for name, prepare in models.items())
