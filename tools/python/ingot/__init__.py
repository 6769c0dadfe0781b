"""Ingot compiles tensor graphs ahead of time into libraries that need no framework.

model = ingot.compile(net, (example,))  # A torch.nn.Module, or the path of a model.
y = model(x)
model.export("out", name="net")
"""

from ._compare import Comparison, Difference
from ._compile import compile, load
from ._model import Model, Tensor
from ._native import Error, Unsupported
from ._native import version as __version__
from ._profile import Kernel, Profile

__all__ = [
    "Comparison",
    "Difference",
    "Error",
    "Kernel",
    "Model",
    "Profile",
    "Tensor",
    "Unsupported",
    "__version__",
    "compile",
    "load",
]
