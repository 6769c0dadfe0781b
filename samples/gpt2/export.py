"""Download DistilGPT2 and write it into a folder as distilgpt2.onnx, with its key-value cache going in and out."""

import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache

MODEL = "distilbert/distilgpt2"


class Step(torch.nn.Module):  # type: ignore[misc]
    """From some more tokens and the cache of those before them, the next token's logits and the longer cache."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, past: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(past):
            cache.update(keys[None], values[None], layer)
        logits = self.model(tokens[None], past_key_values=cache, use_cache=True, logits_to_keep=1).logits
        return logits[0, 0], torch.stack([torch.cat([layer.keys, layer.values]) for layer in cache.layers])


def main(folder: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    config = model.config
    past = torch.zeros(config.n_layer, 2, config.n_head, 5, config.n_embd // config.n_head)
    torch.onnx.export(
        Step(model).eval(),
        (torch.arange(3), past),
        folder / "distilgpt2.onnx",
        input_names=["tokens", "past"],
        output_names=["logits", "present"],
        dynamic_shapes=({0: "count"}, {3: "before"}),
        dynamo=True,
        verbose=False,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
