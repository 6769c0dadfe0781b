"""The convolutional and transformer networks with --precision bf16, timed against OpenVINO in bf16."""

from dataclasses import replace

from . import floors, models, speed
from .settings import Row, Rows, Settings

NAMES = ("resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "minilm", "vit_s16")
LARGEST_ERROR = 2**-5  # Against f32. Each operand is off by up to 2^-9, and that adds up over a network's layers.


def in_bf16(model: models.Model) -> models.Model:
    flags = ("--precision", "bf16")
    return replace(model, folder=model.folder / "bf16", flags=flags, largest_error=LARGEST_ERROR, precision="bf16")


def time_bf16(settings: Settings) -> Rows:
    chosen = {each.name: in_bf16(each) for each in models.chosen_networks(settings) if each.name in NAMES}
    rows = speed.time_models(list(chosen.values()), settings.threads, replace(settings, floors=False))

    def completed(row: Row) -> Row:
        return floors.with_peak(row, chosen[row["name"]], "bf16", settings)

    return map(completed, rows)
