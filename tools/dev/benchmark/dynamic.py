"""The sections on what open sizes, control flow and a portable library cost, and what tuning and threads gain."""

from dataclasses import replace

import numpy as np

from . import builds, models, networks, programs
from .models import Model
from .programs import Contender
from .settings import BenchmarkError, Rows, Settings


def compare(name: str, subject: Contender, base: Contender, settings: Settings) -> Rows:
    with programs.start(subject, 1) as first, programs.start(base, 1) as second:
        first.check()
        second.check()
        yield {"name": name, **programs.summarise(programs.take_turns([first, second], settings), base.name)}


def time_open_sizes(settings: Settings) -> Rows:
    model = models.from_network(networks.OPEN_MINILM, settings)
    fixed = replace(model, folder=model.folder / "fixed", flags=("--dim", "batch=1", "--dim", "length=128"))
    subject, base = builds.in_parallel(lambda each: programs.ingot(each, settings), [model, fixed])
    return compare("MiniLM at 1x128", replace(subject, name="open"), replace(base, name="fixed"), settings)


def time_portable(settings: Settings) -> Rows:
    builds_of = [replace(settings, cpu=cpu) for cpu in ("portable", "native")]
    pairs = [
        [replace(programs.ingot(model, each), name=each.cpu) for each in builds_of]
        for model in [*models.chosen_networks(settings), *models.chosen_cases(settings)]
    ]
    return (row for portable, native in pairs for row in compare(native.model.name, portable, native, settings))


def time_tuning(settings: Settings) -> Rows:
    def rows(model: Model) -> Rows:
        file = model.folder / "tuning.json"
        options = ["--cpu", settings.cpu, *model.flags]
        builds.run(settings.ingot, "bench", model.path, "--tune", "-o", file, *options, cwd=model.path.parent)
        tuned = replace(model, folder=model.folder / builds.digest(file)[:12], flags=(*model.flags, f"--tuning={file}"))
        first, second = builds.in_parallel(lambda each: programs.ingot(each, settings), [tuned, model])
        return compare(model.name, replace(first, name="tuned"), replace(second, name="usual"), settings)

    return (row for model in models.chosen_networks(settings) for row in rows(model))


def time_branches(settings: Settings) -> Rows:
    inputs = {"x": np.random.default_rng(0).standard_normal((1000, 1, 64), dtype=np.float32)}
    outputs = dict.fromkeys(("first", "second"), inputs["x"])
    model = Model("two_lstms", builds.GRAPHS / "two_lstms.ingot", settings.folder / "two_lstms", inputs, outputs)
    ingot = programs.ingot(model, settings)

    def rows() -> Rows:
        with (
            programs.start(replace(ingot, name="one"), 1) as one,
            programs.start(replace(ingot, name="two"), 2) as two,
        ):
            if not np.array_equal(one.outputs(), two.outputs()):
                raise BenchmarkError("ingot is WRONG: its outputs differ on one and two threads")
            times = programs.take_turns([one, two], settings)
            yield {"name": "Two LSTMs of 64 units, over 1,000 steps", **programs.summarise(times, "two")}

    return rows()


def time_loop(settings: Settings) -> Rows:
    inputs = {"start": np.array(27, np.int64), "steps": np.array(10_000_000, np.int64)}
    model = Model("loop", builds.GRAPHS / "loop.ingot", settings.folder / "loop", inputs, {"total": inputs["start"]})
    in_c = Contender("c", model, (builds.c_program("loop_engine.c", settings, builds.NATIVE / "harness.c"),))
    # So far the total has only its type. The C program gives the value that Ingot must equal.
    with programs.start(in_c, 1) as program:
        model = replace(model, outputs={"total": program.outputs()[0]})
    return compare("10 million scalar steps", programs.ingot(model, settings), replace(in_c, model=model), settings)
