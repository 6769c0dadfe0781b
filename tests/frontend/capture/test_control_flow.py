"""Captured functions against the same source run eagerly, where C++ itself takes the branches."""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"

CALL = """
for (int64_t a = -2; a <= 9; ++a) {{
  for (int64_t b = -2; b <= 9; ++b) {{
    int64_t result;
    CHECK(m_{name}(model, &a, &b, &result) == 0);
    printf("{name} %d %d %lld\\n", (int)a, (int)b, (long long)result);
  }}
}}
"""


@pytest.mark.parametrize("program", ["statements", "expressions", "calls"])
def test_both_modes_agree_on_every_path(ingot, build_eager, program):
    source = PROGRAMS / f"{program}.cpp"
    names = sorted(re.findall(r"^ON_GRID\((\w+)\)", source.read_text(), re.MULTILINE))
    build_eager(source, "--coverage")
    eager = ingot.shell("./eager").splitlines()
    assert len(eager) == 144 * len(names)

    # gcov marks a line that never ran with #####.
    report = ingot.shell(
        "gcov", "--stdout", "--source-prefix", PROGRAMS, "--relative-only", *ingot.folder.glob("*.gcda")
    )
    assert f"Source:{program}.cpp" in report
    assert not re.findall(r"^ *#####:.*(?<!= default;)$", report, re.MULTILINE)

    ingot("compile", source, "-o", "out", "--name", "m", "--cpu", "native")
    calls = "".join(CALL.format(name=name) for name in names)
    ingot.link_c(f"m_model* model;\nCHECK(m_create(NULL, &model) == 0);\n{calls}")
    assert [(a, b) for a, b in zip(ingot.shell("./a.out").splitlines(), eager, strict=True) if a != b] == []
