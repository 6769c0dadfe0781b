"""Download Whisper, and write into a folder what whisper.ingot needs: the encoder, a decoder step and tables."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

MODEL = "openai/whisper-tiny"


def heads(x: Any, attention: Any) -> Any:
    return x.view(-1, attention.num_heads, attention.head_dim).transpose(0, 1)


def attend(attention: Any, x: Any, keys: Any, values: Any) -> Any:
    query = heads(attention.q_proj(x) * attention.scaling, attention)
    return attention.out_proj((torch.softmax(query @ keys.transpose(1, 2), -1) @ values).view(1, -1))


class Part(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.whisper = whisper


class Encoder(Part):
    """From a spectrogram to the keys and the values that each layer of the decoder attends to."""

    def forward(self, spectrogram: Any) -> list[Any]:
        heard = self.whisper.encoder(spectrogram[None]).last_hidden_state
        attentions = [layer.encoder_attn for layer in self.whisper.decoder.layers]
        return [heads(project(heard), each) for each in attentions for project in (each.k_proj, each.v_proj)]


class Step(Part):
    """From a token to the scores of the next. A cache has a row for each earlier token, and gains one."""

    def forward(self, token: Any, heard: list[Any], caches: list[Any]) -> list[Any]:
        decoder, grown = self.whisper.decoder, []
        place = torch.full([1], caches[0].shape[0])
        x = decoder.embed_tokens(token) + decoder.embed_positions.weight[place]
        for i, layer in enumerate(decoder.layers):
            own, normed = layer.self_attn, layer.self_attn_layer_norm(x)
            grown += [
                torch.cat([caches[2 * i], own.k_proj(normed)]),
                torch.cat([caches[2 * i + 1], own.v_proj(normed)]),
            ]
            x = x + attend(own, normed, heads(grown[-2], own), heads(grown[-1], own))
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *heard[2 * i : 2 * i + 2])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return [decoder.layer_norm(x) @ decoder.embed_tokens.weight.T, *grown]


def allowed_tokens(model: Any) -> Any:
    """What is added to the scores: for the language, the task, "no timestamps", the first word, and all the others."""
    settings = model.generation_config
    added = np.full((5, model.config.vocab_size), -np.inf, np.float32)
    added[0, list(settings.lang_to_id.values())] = 0
    added[1, settings.task_to_id["transcribe"]] = added[2, settings.no_timestamps_token_id] = 0
    added[3:, : settings.eos_token_id + 1] = 0
    added[3:, settings.suppress_tokens] = added[3, settings.begin_suppress_tokens] = -np.inf
    return added


def main(folder: Path) -> None:
    model = WhisperForConditionalGeneration.from_pretrained(MODEL, dtype=torch.float32).eval()
    processor = WhisperProcessor.from_pretrained(MODEL)
    processor.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    filters = np.float32(processor.feature_extractor.mel_filters)
    np.savez(folder / "tables.npz", filters=filters, allowed=allowed_tokens(model))

    encoder, spectrogram = Encoder(model.model).eval(), torch.zeros(80, 3000)
    torch.onnx.export(encoder, (spectrogram,), folder / "encoder.onnx", dynamo=True, verbose=False)
    heard = [torch.zeros(6, 1500, 64) for _ in range(8)]
    caches = [torch.zeros(3, model.config.d_model) for _ in heard]
    torch.onnx.export(
        Step(model.model).eval(),
        (torch.tensor([0]), heard, caches),
        folder / "step.onnx",
        dynamic_shapes=(None, [None] * 8, [{0: torch.export.Dim("before", min=0, max=447)}] * 8),
        dynamo=True,
        verbose=False,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
