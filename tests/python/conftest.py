import pytest

import ingot


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compiled(tmp_path):
    """Compiles a text graph."""

    def compile_text(text, **options):
        (tmp_path / "m.ingot").write_text(text)
        return ingot.compile("m.ingot", **options)

    return compile_text
