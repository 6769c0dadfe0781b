"""The guide's Python runs as it is written."""

import re

import torch

from tests.pytorch.support import assert_same


def test_examples(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for block in re.findall(r"```python\n(.*?)```", (root / "docs/guides/pytorch.md").read_text(), re.DOTALL):
        exec(block, names)
    with torch.no_grad():
        assert_same(names["same"](names["images"]), names["net"](names["images"]), atol=1e-4)
    assert (tmp_path / "out/libnet.a").exists() and names["head"][0].weight.grad is not None
