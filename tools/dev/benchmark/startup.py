"""The section on start-up time and memory."""

import re
import statistics

from . import builds, models, networks, programs
from .models import Model
from .programs import Contender
from .settings import Row, Rows, Settings

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
MOST_ROUNDS = 3


def arena_of(model: Model, settings: Settings) -> Row:
    """As `ingot show` rounds them. Where sizes are open, it gives a formula and no bound."""
    folder = model.folder / "summary"

    def make() -> None:
        summary = builds.run(settings.ingot, "show", model.path, *model.flags, cwd=model.path.parent)
        (folder / "summary.txt").write_text(summary)

    summary = (builds.keep(folder, builds.recipe_of(model, settings), make) / "summary.txt").read_text()
    found = re.search(r"^ *arena +([\d.]+) (\w+) \(lower bound ([\d.]+) (\w+)\)", summary, re.MULTILINE)
    if not found:
        return {}
    return {
        "arena_bytes": round(float(found[1]) * UNITS[found[2]]),
        "lower_bound_bytes": round(float(found[3]) * UNITS[found[4]]),
    }


def time_starts(contenders: list[Contender], settings: Settings) -> Row:
    times: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    peaks: dict[str, list[int]] = {contender.name: [] for contender in contenders}
    for number in range(min(settings.rounds, MOST_ROUNDS)):
        for contender in contenders[:: -1 if number % 2 else 1]:
            with programs.start(contender, 1) as program:
                program.check()
                times[contender.name].append(program.seconds_to_first_result)
                peaks[contender.name].append(program.peak_bytes())
    peak_bytes = {name: statistics.median_low(each) for name, each in peaks.items()}
    return {**programs.summarise(times, "ingot"), "peak_bytes": peak_bytes}


def time_startup(settings: Settings) -> Rows:
    chosen = models.chosen_networks(settings) + models.chosen_cases(settings)
    if not settings.networks:
        chosen.append(models.from_network(networks.PERCEPTRON, settings))
    ours = builds.in_parallel(lambda model: programs.ingot(model, settings), chosen)
    arenas = builds.in_parallel(lambda model: arena_of(model, settings), chosen)
    theirs = [programs.onnx_runtime(model, settings) for model in chosen]
    return (
        {"name": model.name, **time_starts(contenders, settings), **arena}
        for model, arena, *contenders in zip(chosen, arenas, ours, theirs, strict=True)
    )
