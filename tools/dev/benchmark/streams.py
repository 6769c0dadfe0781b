"""The sections on what short blocks cost a stream, and swappable weights a stream or a network."""

from dataclasses import replace

import numpy as np
import onnx

from . import models, programs
from .dynamic import compare
from .models import Model
from .settings import Rows, Settings

SHORT, LONG = 16, 256


def streamed_cases(settings: Settings) -> list[Model]:
    folders = [
        file.parent for case in settings.cases for file in case.glob("data.json") if "--stream" in file.read_text()
    ]
    return [Model(each.name, each / "model.onnx", settings.folder / each.name, {}, {}) for each in folders]


def in_blocks(case: Model, length: int, *flags: str) -> Model:
    """For a model with one input, whose outputs have time where that has it."""
    (signal,) = onnx.load(case.path).graph.input
    axes = signal.type.tensor_type.shape.dim
    (size,) = (axis.dim_param for axis in axes if axis.dim_param)
    block = np.random.default_rng(0).uniform(-1, 1, [axis.dim_value or length for axis in axes]).astype(np.float32)
    # The harness has made two calls by the time that its outputs are checked.
    axis = [bool(each.dim_param) for each in axes].index(True)
    whole = models.reference_outputs(case.path, {signal.name: np.concatenate([block, block], axis)})
    outputs = {name: np.take(array, range(length, 2 * length), axis) for name, array in whole.items()}
    folder = case.folder / "-".join(["stream", *flags])
    return replace(case, folder=folder, inputs={signal.name: block}, outputs=outputs, flags=("--stream", size, *flags))


def time_blocks(settings: Settings) -> Rows:
    pairs = [[programs.ingot(in_blocks(case, n), settings) for n in (SHORT, LONG)] for case in streamed_cases(settings)]

    def rows() -> Rows:
        for short, long in pairs:
            with (
                programs.start(replace(short, name="short"), 1) as first,
                programs.start(replace(long, name="long"), 1) as second,
            ):
                first.check()
                second.check()
                times = programs.take_turns([first, second], settings)
            each_sample = {name: [time / n for time in times[name]] for name, n in (("short", SHORT), ("long", LONG))}
            yield {"name": f"A sample of {short.model.name}", **programs.summarise(each_sample, "long")}

    return rows()


def time_swapped(settings: Settings) -> Rows:
    pairs = {
        f"{case.name}, a block of {length}": (
            replace(programs.ingot(in_blocks(case, length, "--swappable"), settings), name="swappable"),
            replace(programs.ingot(in_blocks(case, length), settings), name="constant"),
        )
        for case in streamed_cases(settings)
        for length in (SHORT, LONG)
    }
    for model in models.chosen_networks(settings):
        swappable = replace(model, folder=model.folder / "swappable", flags=("--swappable",))
        pairs[model.name] = (
            replace(programs.ingot(swappable, settings), name="swappable"),
            replace(programs.ingot(model, settings), name="constant"),
        )
    return (row for name, (subject, base) in pairs.items() for row in compare(name, subject, base, settings))
