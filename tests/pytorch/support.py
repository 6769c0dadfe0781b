import torch
from torch.utils import _pytree as pytree

import ingot


class Function(torch.nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *args):
        return self.function(self, *args)


def copies(arguments):
    return pytree.tree_map_only(torch.Tensor, torch.clone, arguments)


def assert_same(got, wanted, **tolerances):
    assert pytree.tree_structure(got) == pytree.tree_structure(wanted)
    for pair in zip(pytree.tree_leaves(got), pytree.tree_leaves(wanted), strict=True):
        if isinstance(pair[1], str):
            assert pair[0] == pair[1]
        else:
            torch.testing.assert_close(*pair, **{"rtol": 1e-4, "atol": 1e-5} | tolerances)


def check(module, *calls, **options):
    """Compiles on the first call's arguments. Each call must give the module's results, and change its inputs alike."""
    model = ingot.compile(module, calls[0], **options)
    for arguments in calls:
        ours, theirs = copies(arguments), copies(arguments)
        with torch.no_grad():
            assert_same((model(*ours), ours), (module(*theirs), theirs))
    return model
