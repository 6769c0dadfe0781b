"""The reader of the manual must not let a command or a wrong output pass unseen."""

import pytest

from tests.docs import pages


def test_files_and_commands_come_in_order():
    text = "Save this as\n`a.c`:\n\n```c\nint a;\n```\n\n1. Then:\n\n"
    text += "   ```console\n   $ cc \\\n    a.c\n   $ ls\n   a.c\n   ```\n"
    assert list(pages.steps(text)) == [
        pages.File(5, "a.c", "int a;\n"),
        pages.Command(11, "cc \\\n a.c", ""),
        pages.Command(13, "ls", "a.c\n"),
    ]
    assert pages.hidden_commands(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Run:\n\n    ingot show m.onnx\n",
        "Run:\n\n    A=1 tools/test\n",
        ">     ls -l\n",
        "$ anything\n",
        "```\nls\n```\n",
        "```sh\nanything\n```\n",
        "```cmake\ncmake --build build\n```\n",
        "```console\ningot ops\n```\n",
        "```console\n$ never closed\n",
    ],
)
def test_a_hidden_command_is_found(text):
    assert pages.hidden_commands(text)


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a\n", "a\nb\n", False),
        ("a\n...\n", "a\nb\nc\n", True),
        ("...\nb\n...\n", "b\n", True),
        ("...\nb\n", "ab\n", False),
        ("a ... c\n", "a b c\n", True),
        ("a ... c\n", "a b\nb c\n", False),
        ("y = 0.73105\n", "y = 0.7310586\n", True),
        ("y = 0.73105\n", "y = 0.7320586\n", False),
        ("y = 18.0\n", "y = 18\n", True),
        ("100000 rows\n", "100001 rows\n", False),
    ],
)
def test_output_is_compared(shown, printed, expected):
    assert pages.matches(shown, printed) == expected


def test_links_and_anchors():
    text = "# C++: `a_b`\n\n[`x`](a.md#b) `[y](no)` [z](https://example.com)\n\n## C a_b\n\n```python\n# no\n```\n"
    assert pages.links(text) == ["a.md#b"]
    assert pages.anchors(text) == ["c-a_b", "c-a_b-1"]
