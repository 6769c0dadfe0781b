"""A text graph means the same however an editor saved it."""

import pytest

GRAPH = 'graph f() -> (y) {\r\n  print("größe 尺寸 🙂")\r\n  y = 7\r\n}\r\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_each_encoding_with_its_byte_order_mark(ingot, encoding):
    (ingot.folder / "m.ingot").write_bytes(("\ufeff" + GRAPH).encode(encoding))
    assert "größe 尺寸 🙂\n" in ingot("run", "m.ingot", "--engine=interpreter").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GRAPH.replace("🙂", "\ud83d").encode("utf-16", "surrogatepass"), "UTF-16"),
        (GRAPH.encode("utf-16")[:-1], "UTF-16"),
        (GRAPH.encode("latin-1", "ignore"), "UTF-8"),
    ],
)
def test_damaged_text_is_refused(ingot, content, cause):
    (ingot.folder / "m.ingot").write_bytes(content)
    assert cause in ingot("run", "m.ingot", "--engine=interpreter", status=1).stderr
