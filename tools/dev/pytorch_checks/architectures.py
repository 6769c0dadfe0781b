"""Architectures from torchvision, timm, torchaudio and transformers, with seeded weights and sample inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

import ingot
from ingot._compare import relative_error

TOLERANCE = 1e-4  # The relative L2 error.


@dataclass(frozen=True)
class Case:
    """`calls` are keyword arguments. The first is exported, with the axes in `open` left open."""

    module: Any
    calls: list[dict[str, Any]]
    open: dict[str, dict[int, str] | None] = field(default_factory=dict)


def settled(module: Any) -> Any:
    """Gives values to what starts as zeros or ones, which would hide a wrong layer."""
    with torch.no_grad():
        for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
            is_flat = tensor.is_floating_point() and tensor.numel() > 1 and bool(tensor.min() == tensor.max())
            if is_flat and "mask" not in name:
                tensor += 0.1 * torch.rand_like(tensor)
    return module.eval()


def on_images(module: Any, size: int, name: str = "x") -> Case:
    calls = [{name: torch.randn(count, 3, size, size)} for count in (2, 1, 3)]
    # With the statistics that it starts with, a deep network's result would hardly depend on its input.
    norms = [each for each in settled(module).modules() if isinstance(each, torch.nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = 1.0
    with torch.no_grad():
        module(**{name: torch.randn(16 if norms else 1, 3, size, size)})
    return Case(module.eval(), calls, {name: {0: "batch"}})


def vision(name: str, size: int = 64, argument: str = "x", **options: Any) -> Callable[[], Case]:
    def make() -> Case:
        import torchvision

        return on_images(torchvision.models.get_model(name, weights=None, **options), size, argument)

    return make


def from_timm(name: str, size: int = 64, **options: Any) -> Callable[[], Case]:
    def make() -> Case:
        import timm

        return on_images(timm.create_model(name, **options), size)

    return make


def transformer(name: str, kind: str, **settings: Any) -> Any:
    import transformers

    return settled(getattr(transformers, kind).from_config(transformers.AutoConfig.for_model(name, **settings)))


SMALL: dict[str, Any] = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
DECODER: dict[str, Any] = {**SMALL, "num_key_value_heads": 2, "use_cache": False, "pad_token_id": 0}
PAIR: dict[str, Any] = {
    "d_model": 64,
    "use_cache": False,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 128 for side in ("encoder", "decoder")},
}


def tokens(batch: int, length: int) -> Any:
    return torch.randint(3, 500, (batch, length))


def on_text(name: str, kind: str = "AutoModel", target: bool = False, **settings: Any) -> Callable[[], Case]:
    def make() -> Case:
        calls = []
        for batch, length in (2, 12), (1, 7), (3, 20):
            mask = torch.ones(batch, length, dtype=torch.int64)
            mask[-1, -2:] = 0
            more = {"decoder_input_ids": tokens(batch, length // 2)} if target else {}
            calls.append({"input_ids": tokens(batch, length), "attention_mask": mask, **more})
        axes = {key: {0: "batch", 1: "target" if key.startswith("decoder") else "length"} for key in calls[0]}
        return Case(transformer(name, kind, vocab_size=500, **settings), calls, dict(axes))

    return make


def on_pixels(name: str, size: int = 64, **settings: Any) -> Callable[[], Case]:
    return lambda: on_images(transformer(name, "AutoModel", **settings), size, "pixel_values")


def whisper() -> Case:
    module = transformer("whisper", "AutoModel", max_source_positions=50, **PAIR)
    calls = [
        {"input_features": torch.randn(batch, 80, 100), "decoder_input_ids": tokens(batch, length)}
        for batch, length in ((2, 5), (1, 9))
    ]
    return Case(module, calls, {"input_features": {0: "batch"}, "decoder_input_ids": {0: "batch", 1: "length"}})


def on_sound(make: Callable[[Any], Any], name: str, *shape: int, time: int | None = None) -> Callable[[], Case]:
    """The first axis is the batch. With `time`, that axis is open too."""

    def case() -> Case:
        import torchaudio

        longer = [size * 3 // 2 if axis + 1 == time else size for axis, size in enumerate(shape)]
        calls = [{name: torch.randn(2, *shape)}, {name: torch.randn(1, *longer)}]
        return Case(settled(make(torchaudio)), calls, {name: {0: "batch"} | ({time: "time"} if time else {})})

    return case


def wav2vec2(audio: Any) -> Any:
    return audio.models.wav2vec2_model(
        "group_norm",
        [(32, 10, 5), (32, 3, 2), (32, 2, 2)],
        False,
        64,
        0.1,
        16,
        4,
        2,
        4,
        0.1,
        128,
        0.1,
        0.1,
        False,
        0,
        29,
    )


class Conformer(torch.nn.Module):  # type: ignore[misc]
    """Masks the padding by a length that follows from the input, since `torch.export` cannot follow one of data."""

    def __init__(self, audio: Any) -> None:
        super().__init__()
        self.layers = audio.models.Conformer(40, 4, 64, 2, 15).conformer_layers

    def forward(self, features: Any) -> Any:
        x = features.transpose(0, 1)
        for layer in self.layers:
            x = layer(x, None)
        return x.transpose(0, 1)


CAUSAL = "AutoModelForCausalLM"
ARCHITECTURES: dict[str, Callable[[], Case]] = {
    "alexnet": vision("alexnet", 96),
    "resnet18": vision("resnet18"),
    "resnext50": vision("resnext50_32x4d"),
    "squeezenet": vision("squeezenet1_1"),
    "densenet121": vision("densenet121"),
    "googlenet": vision("googlenet", aux_logits=False, init_weights=False),
    "shufflenet_v2": vision("shufflenet_v2_x0_5"),
    "mobilenet_v3": vision("mobilenet_v3_small"),
    "mnasnet": vision("mnasnet0_5"),
    "efficientnet_b0": vision("efficientnet_b0"),
    "regnet_y": vision("regnet_y_400mf"),
    "convnext": vision("convnext_tiny"),
    "swin": vision("swin_t"),
    "lraspp": vision("lraspp_mobilenet_v3_large", argument="input", weights_backbone=None),
    "deeplab_v3": vision("deeplabv3_mobilenet_v3_large", weights_backbone=None),
    "vit": from_timm("vit_tiny_patch16_224", img_size=64, depth=3),
    "mlp_mixer": from_timm("mixer_s32_224", img_size=64),
    "poolformer": from_timm("poolformer_s12"),
    "mobilevit": from_timm("mobilevit_xxs"),
    "levit": from_timm("levit_128s", 224),
    "ghostnet": from_timm("ghostnet_050"),
    "resnest": from_timm("resnest14d"),
    "nfnet": from_timm("nf_regnet_b0"),
    "edgenext": from_timm("edgenext_xx_small"),
    "pvt_v2": from_timm("pvt_v2_b0"),
    "xcit": from_timm("xcit_nano_12_p16_224"),
    "efficientnet_lite": from_timm("tf_efficientnet_lite0"),
    "wav2letter": on_sound(lambda audio: audio.models.Wav2Letter(), "x", 1, 4000, time=2),
    "deepspeech": on_sound(lambda audio: audio.models.DeepSpeech(40, 64), "x", 1, 30, 40, time=2),
    "conv_tasnet": on_sound(lambda audio: audio.models.ConvTasNet(2, 16, 64, 3, 32, 64, 3, 2), "input", 1, 800),
    "wav2vec2": on_sound(wav2vec2, "waveforms", 2000, time=1),
    "conformer": on_sound(Conformer, "features", 30, 40, time=1),
    "mfcc": on_sound(lambda audio: audio.transforms.MFCC(melkwargs={"n_mels": 64}), "waveform", 4000, time=1),
    "bert": on_text("bert", **SMALL),
    "roberta": on_text("roberta", **SMALL),
    "distilbert": on_text("distilbert", dim=64, n_layers=2, n_heads=4, hidden_dim=128),
    "albert": on_text("albert", embedding_size=32, **SMALL),
    "deberta_v2": on_text("deberta-v2", relative_attention=True, pos_att_type=["p2c", "c2p"], **SMALL),
    "mpnet": on_text("mpnet", **SMALL),
    "gpt2": on_text("gpt2", CAUSAL, n_embd=64, n_layer=2, n_head=4, use_cache=False),
    "llama": on_text("llama", CAUSAL, **DECODER),
    "qwen3": on_text("qwen3", CAUSAL, head_dim=16, **DECODER),
    "gemma2": on_text("gemma2", CAUSAL, head_dim=16, sliding_window=8, **DECODER),
    "gpt_neox": on_text("gpt_neox", CAUSAL, use_cache=False, **SMALL),
    "bloom": on_text("bloom", CAUSAL, hidden_size=64, n_layer=2, n_head=4, use_cache=False),
    "t5": on_text("t5", target=True, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4, use_cache=False),
    "bart": on_text("bart", target=True, **PAIR),
    "whisper": whisper,
    "dinov2": on_pixels("dinov2", 70, image_size=56, **SMALL),
    "segformer": on_pixels("segformer"),
    "clip_vision": on_pixels("clip_vision_model", image_size=64, **SMALL),
}


def check(name: str) -> tuple[bool, str]:
    """Whether every output of every call is within the tolerance, and a line to say so."""
    torch.manual_seed(0)
    case = ARCHITECTURES[name]()
    model = ingot.compile(case.module, kwargs=case.calls[0], dynamic_shapes=case.open)
    worst = 0.0
    for call in case.calls:
        with torch.no_grad():
            wanted, structure = pytree.tree_flatten(case.module(**call))
        got = structure.flatten_up_to(model(**call))
        pairs = [pair for pair in zip(got, wanted, strict=True) if pair[1] is not None]
        worst = max(worst, *(relative_error(mine.numpy(), theirs.numpy()) for mine, theirs in pairs))
    sizes = sorted({size for axes in case.open.values() for size in (axes or {}).values()})
    return worst <= TOLERANCE, f"{worst:.1e}, with open {' and '.join(sizes)}"
