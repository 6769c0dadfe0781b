"""These tests need PyTorch, so tools/check-pytorch runs them. Elsewhere there is nothing to collect."""

import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["*.py"]


@pytest.fixture(autouse=True)
def seeded(monkeypatch, tmp_path):
    import torch

    torch.manual_seed(0)
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
