"""The checks on text graphs: every parameter's gradient, the loss over many steps, and each optimiser."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim import SGD, Adam, AdamW

from benchmark.learners import TASKS, Task
from benchmark.networks import Arrays

from .comparison import LARGEST_DIFFERENCE, PRECISIONS, RELATIVE_L2, Finding, Settings, compare, declare, run, tensors

MODELS = ("cnn", "lstm", "transformer")
MODEL_STEPS = 50
OPTIMISER_STEPS = 20


@dataclass(frozen=True)
class Optimiser:
    arguments: str  # Those of minimize, after the loss. They may use `rate`.
    in_pytorch: Callable[[Any], Any]
    clip: float | None = None
    rate: Callable[[int], float] | None = None  # At each step, given as an input.


OPTIMISERS = {
    "sgd-decay": Optimiser("sgd(0.2, weight_decay=0.05)", partial(SGD, lr=0.2, weight_decay=0.05)),
    "sgd-momentum": Optimiser("momentum(0.1)", partial(SGD, lr=0.1, momentum=0.9)),
    "sgd-nesterov": Optimiser(
        "sgd(0.1, momentum=0.8, weight_decay=0.05, nesterov=true)",
        partial(SGD, lr=0.1, momentum=0.8, weight_decay=0.05, nesterov=True),
    ),
    # The gradients' length lies on both sides of this limit.
    "sgd-clip": Optimiser("momentum(0.1), clip=0.4", partial(SGD, lr=0.1, momentum=0.9), clip=0.4),
    "sgd-rate": Optimiser("momentum(rate)", partial(SGD, momentum=0.9), rate=lambda step: 0.2 * 0.9**step),
    "adam": Optimiser("adam()", Adam),
    "adam-decay": Optimiser(
        "adam(0.01, beta1=0.8, beta2=0.95, epsilon=1e-3, weight_decay=0.05)",
        partial(Adam, lr=0.01, betas=(0.8, 0.95), eps=1e-3, weight_decay=0.05),
    ),
    "adamw": Optimiser("adamw(0.01)", partial(AdamW, lr=0.01)),
    "adamw-clip-rate": Optimiser(
        "adamw(rate, weight_decay=0.2), clip=0.4",
        partial(AdamW, weight_decay=0.2),
        clip=0.4,
        rate=lambda step: 0.002 * min(step + 1, 10),
    ),
}


def write_graph(task: Task, path: Path, caller: str) -> Path:
    """The graph `caller`, which gets the loss from `step`: the task's graph, less its update."""
    return task.write_graph(path, lambda step: "private " + re.sub(r" *minimize\(.*\n", "", step) + caller)


def check_gradients(task: Task, folder: Path, settings: Settings) -> Finding:
    batch = task.build().draw(np.random.default_rng(0))
    wanted = []
    for precision in PRECISIONS:
        learner = task.build().to(precision)
        learner(*tensors(batch, precision)).backward()
        wanted.append(learner.gradients())
    results = ", ".join(f"by_{name}" for name in wanted[0])
    caller = f"""
graph gradients({declare(batch)}) -> ({results}) {{
  {results} = grad(step(x, y), {", ".join(wanted[0])})
}}
"""
    got = run(write_graph(task, folder / "gradients.ingot", caller), batch, wanted[0], settings)
    return compare(f"{len(got)} gradients", RELATIVE_L2, got, *wanted)


def train_in_pytorch(task: Task, optimiser: Optimiser, batches: list[Arrays], precision: Any) -> Arrays:
    learner = task.build().to(precision)
    updater = optimiser.in_pytorch(learner.parameters())
    losses = []
    for step, batch in enumerate(batches):
        if optimiser.rate:
            updater.param_groups[0]["lr"] = optimiser.rate(step)
        updater.zero_grad()
        loss = learner(*tensors(batch, precision))
        loss.backward()
        if optimiser.clip:
            torch.nn.utils.clip_grad_norm_(learner.parameters(), optimiser.clip)
        updater.step()
        losses.append(loss.item())
    return {"losses": np.array(losses), **learner.weights()}


def train(task: Task, optimiser: Optimiser, steps: int, folder: Path, settings: Settings) -> list[Arrays]:
    """Every step's loss and the last weights: Ingot's, then PyTorch's in each precision."""
    learner, random = task.build(), np.random.default_rng(1)
    batches = [learner.draw(random) for _ in range(steps)]
    inputs = {f"{name}s": np.stack([batch[name] for batch in batches]) for name in batches[0]}
    if optimiser.rate:
        inputs["rates"] = np.array([optimiser.rate(step) for step in range(steps)], np.float32)
    outputs = ["losses", *learner.weights()]
    # `ingot run --repeat` gives each call the same inputs, so a call takes all the batches and picks its own.
    caller = f"""
var taken = 0
var losses: f32[{steps}] = 0

graph train({declare(inputs)}) -> ({", ".join(f"last_{name}" for name in outputs)}) {{
  {", ".join(name[:-1] for name in inputs)} = {", ".join(f"{name}[taken]" for name in inputs)}
  loss = step(x, y)
  minimize(loss, {optimiser.arguments})
  losses[taken] = loss
  taken += 1
  return {", ".join(outputs)}
}}
"""
    got = run(write_graph(task, folder / "train.ingot", caller), inputs, outputs, settings, steps)
    return [got, *(train_in_pytorch(task, optimiser, batches, precision) for precision in PRECISIONS)]


def compare_losses(results: list[Arrays]) -> Finding:
    losses = results[1]["losses"]
    what = f"{len(losses)} losses, {losses[0]:.2f} to {losses[-1]:.2f}"
    return compare(what, LARGEST_DIFFERENCE, *({"losses": each["losses"]} for each in results))


def check_model(name: str, settings: Settings) -> Iterator[Finding]:
    task = TASKS[name].small() if settings.small else TASKS[name]
    yield check_gradients(task, settings.folder / name, settings)
    plain = Optimiser(f"sgd({task.rate})", partial(SGD, lr=task.rate))
    yield compare_losses(train(task, plain, MODEL_STEPS, settings.folder / name, settings))


def check_optimiser(name: str, settings: Settings) -> Iterator[Finding]:
    task = TASKS["perceptron"].small()
    results = train(task, OPTIMISERS[name], OPTIMISER_STEPS, settings.folder / name, settings)
    yield compare_losses(results)
    # The weights themselves are mostly their first values, which would hide a wrong update.
    first = task.build().weights()
    changes = [{param: each[param].astype(np.float64) - first[param] for param in first} for each in results]
    yield compare(f"changes of {len(first)} params", RELATIVE_L2, *changes)
