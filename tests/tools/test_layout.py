"""The check of the layout finds what it is there for."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("uses", "fault"),
    [
        ({"compiler/a": "compiler/b", "compiler/b": "codegen/c", "codegen/c": "compiler/a"}, "a cycle"),
        ({"frontend/one": "frontend/two"}, "table of formats"),
        ({"frontend/language/text": "frontend/two"}, "table of formats"),
        ({"frontend": "frontend/one", "frontend/one": "frontend/common"}, ""),
    ],
)
def test_the_fault_is_named(tmp_path, root, uses, fault):
    for folder in {*uses, *uses.values()}:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "x.h").write_text(f'#include "{uses[folder]}/x.h"\n' if folder in uses else "")
    done = subprocess.run([sys.executable, root / ".ci/layout.py", tmp_path], capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr


def test_a_flag_in_the_compiler_is_named(tmp_path, root):
    (tmp_path / "compiler").mkdir()
    (tmp_path / "compiler/x.cpp").write_text('// As "--bind" does.\nthrow Error("unbounded", "pass --dim n=8");\n')
    done = subprocess.run([sys.executable, root / ".ci/layout.py", tmp_path], capture_output=True, text=True)
    assert "compiler/x.cpp names the flag --dim" in done.stderr
    assert "--bind" not in done.stderr
