"""peer.py [NETWORK[:TYPE] MODE INGOT_MILLISECONDS]: checks and times a network in PyTorch, or prints its version."""

import sys
from functools import partial
from os import environ
from statistics import median
from timeit import repeat

import torch

from benchmark.networks import NETWORKS, PERCEPTRON

MODES = {"compiled": "default", "compiled-with-graphs": "reduce-overhead"}
# With the error that is allowed, as a share of the largest output.
TYPES = {
    "f32": (torch.float32, 1e-4),
    "tf32": (torch.float32, 0.01),
    "f16": (torch.float16, 0.02),
    "bf16": (torch.bfloat16, 0.1),
}
backend = torch.cuda if environ["gpu"] else torch.cpu
device = f"cuda:{environ['device']}" if environ["gpu"] else "cpu"
backend.set_device(device)
torch.backends.cudnn.benchmark = True


def build(name: str) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    if name == "product":  # Eagerly, this is cuBLAS alone.
        layer = torch.nn.Linear(2048, 2048, bias=False)
        torch.nn.init.normal_(layer.weight, std=2048**-0.5)
        return torch.nn.Sequential(*[layer] * 8), [torch.rand(2048, 2048) * 2 - 1]
    (network,) = (each for each in (*NETWORKS, PERCEPTRON) if each.name == name)
    return network.build().eval(), [torch.from_numpy(array) for array in network.inputs().values()]


def check_and_time(label: str, mode: str, ingot_milliseconds: str) -> str:
    name, _, precision = label.partition(":")
    precision = "f16" if name == "product" else precision or "f32"
    if precision not in TYPES:
        return f"left out: PyTorch has no {precision}"
    dtype, tolerance = TYPES[precision]
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    module, inputs = build(name)
    wanted = module(*inputs)
    layout = torch.contiguous_format if precision == "f32" else torch.channels_last  # Tensor cores need the latter.
    module = module.to(dtype=dtype, memory_format=layout)
    inputs = [each.to(dtype) if each.is_floating_point() else each for each in inputs]
    function = torch.compile(module.to(device), mode=MODES[mode]) if mode in MODES else module.to(device)
    direct = partial(function, *(each.to(device) for each in inputs))
    # Without nvcc, Ingot's time includes the copies too.
    call = direct if environ["nvcc"] else partial(lambda: function(*(each.to(device) for each in inputs)).cpu())
    for _ in range(5):  # Enough to compile, tune and record graphs.
        torch.testing.assert_close(call().cpu().float(), wanted, rtol=0, atol=tolerance * wanted.abs().max().item())
    times: list[float] = []
    while sum(times) < float(environ["seconds"]):
        times += repeat(lambda: (call(), backend.synchronize()), repeat=20, number=1)
    return f"passed | {1e3 * median(times):.4g} | {1e3 * median(times) / float(ingot_milliseconds):.2f}"


try:
    print(torch.no_grad()(check_and_time)(*sys.argv[1:]) if sys.argv[1:] else torch.__version__)
except ModuleNotFoundError as error:
    print(f"left out: it needs {error.name}")
