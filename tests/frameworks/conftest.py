"""Each file here needs the framework of its name, so tools/check-frameworks runs them."""

import importlib.util

import pytest

collect_ignore = [f"test_{name}.py" for name in ("tensorflow", "paddle") if not importlib.util.find_spec(name)]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
