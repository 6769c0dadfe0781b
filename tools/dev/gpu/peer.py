"""peer.py [NETWORK MODE INGOT_MILLISECONDS]: checks and times a network in PyTorch, or prints PyTorch's version."""

import sys
from functools import partial
from os import environ
from statistics import median
from timeit import repeat

import torch

from benchmark.networks import NETWORKS, PERCEPTRON

MODES = {"compiled": "default", "compiled-with-graphs": "reduce-overhead"}
backend = torch.cuda if environ["gpu"] else torch.cpu
device = f"cuda:{environ['device']}" if environ["gpu"] else "cpu"
backend.set_device(device)
# Ingot computes in full f32, and left alone PyTorch's convolutions round their operands to TF32.
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def check_and_time(name: str, mode: str, ingot_milliseconds: str) -> str:
    (network,) = (each for each in (*NETWORKS, PERCEPTRON) if each.name == name)
    module, inputs = network.build().eval(), [torch.from_numpy(array) for array in network.inputs().values()]
    wanted = module(*inputs)
    function = torch.compile(module.to(device), mode=MODES[mode]) if mode in MODES else module.to(device)
    direct = partial(function, *(each.to(device) for each in inputs))
    # Without nvcc, Ingot's time includes the copies too.
    call = direct if environ["nvcc"] else partial(lambda: function(*(each.to(device) for each in inputs)).cpu())
    for _ in range(5):  # Enough to compile, tune and record graphs.
        torch.testing.assert_close(call().cpu(), wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())
    times: list[float] = []
    while sum(times) < float(environ["seconds"]):
        times += repeat(lambda: (call(), backend.synchronize()), repeat=20, number=1)
    return f"passed | {1e3 * median(times):.4g} | {1e3 * median(times) / float(ingot_milliseconds):.2f}"


try:
    print(torch.no_grad()(check_and_time)(*sys.argv[1:]) if sys.argv[1:] else torch.__version__)
except ModuleNotFoundError as error:
    print(f"left out: it needs {error.name}")
