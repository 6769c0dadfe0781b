"""torch.compile(backend="ingot"), against eager PyTorch."""

import copy

import pytest
import torch
from torch import nn, randn

from tests.pytorch.support import Function, assert_same


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()


def test_a_changed_weight_is_seen():
    net, x = nn.Linear(4, 3), randn(2, 4)
    fast = torch.compile(net, backend="ingot")
    with torch.no_grad():
        assert_same(fast(x), net(x))
        net.weight.data[0] += 1
        assert_same(fast(x), net(x))
        net.bias = nn.Parameter(randn(3))
        assert_same(fast(x), net(x))


NETWORKS = {
    "convolutional": (
        lambda: nn.Sequential(
            *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)),
            *(
                nn.ConvTranspose2d(8, 8, 2, 2),
                nn.GroupNorm(2, 8),
                nn.SiLU(),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            ),
            *(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(3), nn.AdaptiveMaxPool2d(2), nn.Flatten(), nn.Linear(32, 5)),
        ),
        lambda rows: randn(rows, 3, 8, 8),
    ),
    "transformer": (
        lambda: nn.Sequential(
            nn.Embedding(20, 16, 0),
            nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True),
            nn.Linear(16, 5),
            nn.LogSoftmax(-1),
        ),
        lambda rows: torch.randint(20, (rows, rows + 3)),
    ),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_training_follows_eager_pytorch(name, dynamic):
    make, batch = NETWORKS[name]
    net = make()
    twin = copy.deepcopy(net)
    runs = [
        (each, torch.optim.SGD(each.parameters(), 0.05))
        for each in (torch.compile(net, backend="ingot", dynamic=dynamic, fullgraph=True), twin)
    ]
    for rows in (4, 6, 3) if dynamic else (4, 4, 4):
        x, losses = batch(rows), []
        for module, optimiser in runs:
            optimiser.zero_grad()
            losses.append(module(x).square().mean())
            losses[-1].backward()
            optimiser.step()
        assert_same(*losses)
    assert_same(net.state_dict(), twin.state_dict())


def test_graph_breaks_sizes_and_constants():
    def function(_, x, count):
        y = x.t() * torch.tensor([1.0, 2.0, 3.0])[:, None]
        torch._dynamo.graph_break()
        return y.t().view(-1).sum() * x.shape[0] + count, x.new_ones(x.shape[0] // 2)

    module = Function(function)
    fast = torch.compile(module, backend="ingot", options={"threads": 1})
    for rows, count in (4, 1), (6, -2), (9, 5):
        x = randn(rows, 3, requires_grad=True)
        ours, theirs = fast(x, count), module(x, count)
        assert_same((ours, torch.autograd.grad(ours[0], x)), (theirs, torch.autograd.grad(theirs[0], x)))


def test_pytorchs_generator_decides_the_draws():
    first, second = (torch.compile(nn.Dropout(), backend="ingot", mode="reduce-overhead") for _ in range(2))
    x = torch.ones(200, requires_grad=True)
    torch.manual_seed(1)
    drawn = first(x)
    assert not torch.equal(drawn, second(x))
    torch.manual_seed(1)
    assert torch.equal(drawn, second(x))
    y = torch.utils.checkpoint.checkpoint(first, x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y)


def test_a_compiled_optimiser_step():
    ours, theirs = (nn.Parameter(torch.arange(4.0)) for _ in range(2))
    ours.grad = theirs.grad = randn(4)
    torch.compile(torch.optim.AdamW([ours], lr=0.1).step, backend="ingot")()
    torch.optim.AdamW([theirs], lr=0.1).step()
    assert_same(ours.detach(), theirs.detach())
