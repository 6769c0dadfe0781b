"""Takes PyTorch's training steps, as peer_program.py makes a peer's calls. The outputs are the loss and the weights.

usage: python -m benchmark.training_program THREADS TASK eager|whole|parts
"""

import sys

import torch

from .learners import TASKS
from .peer_program import Engine, read_inputs, serve


def start(threads: str, name: str, mode: str) -> Engine:
    torch.set_num_threads(int(threads))
    learner = TASKS[name].build()
    optimiser = torch.optim.SGD(learner.parameters(), lr=TASKS[name].rate)
    forward = learner
    if mode != "eager":
        # Processes that compile in the background would not be stopped between turns.
        forward = torch.compile(learner, fullgraph=mode == "whole", options={"compile_threads": 1})
    x, y = map(torch.from_numpy, read_inputs().values())
    loss = torch.zeros(())

    def step() -> None:
        nonlocal loss
        optimiser.zero_grad()
        loss = forward(x, y)
        loss.backward()
        optimiser.step()

    return step, lambda: [loss.detach().numpy(), *learner.weights().values()]


if __name__ == "__main__":
    try:
        serve(lambda: start(*sys.argv[1:]))
    except torch._dynamo.exc.TorchDynamoException as error:
        sys.exit(f"note: torch.compile cannot take {sys.argv[2]} ({sys.argv[3]}): {str(error).splitlines()[0]}")
