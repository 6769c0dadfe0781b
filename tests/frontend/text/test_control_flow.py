"""Random programs of nested loops, branches and jumps print the same as their twins in Python."""

import random
from typing import Any

import pytest

NAMES = ["a", "b", "c"]
Lines = list[tuple[str, str]]  # Each line in Ingot and in Python.


def both(line: str) -> Lines:
    return [(line, line)]


def block(opening: str, python_opening: str, body: Lines) -> Lines:
    return [(opening + " {", python_opening + ":"), *[("  " + i, "  " + p) for i, p in body], ("}", "")]


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.fresh = 0

    def name(self) -> str:
        self.fresh += 1
        return f"v{self.fresh}"

    def value(self, names: list[str]) -> str:
        first, second = self.random.choices(names, k=2)
        number = self.random.randint(1, 9)
        return self.random.choice(
            [str(number), first, f"({first} * {number} - {second}) % 23 - 5", f"{first} // 2 + {number}", "len(t)"]
        )

    def condition(self, names: list[str]) -> str:
        simple = f"({self.value(names)}) % 3 {self.random.choice(['==', '!=', '<'])} 1"
        name = self.random.choice(names)
        return self.random.choice([simple, simple, f"0 <= {name} < len(t) and t[{name}] > 2", f"not {simple} or a > b"])

    def statements(self, names: list[str], depth: int, in_loop: bool) -> Lines:
        names = list(names)
        return [line for _ in range(self.random.randint(1, 4)) for line in self.statement(names, depth, in_loop)]

    def statement(self, names: list[str], depth: int, in_loop: bool) -> Lines:
        kinds = ["assign", "assign", "local", "print", "append"]
        kinds += ["if", "if", "switch", "for", "while"] * (depth < 3) + ["jump", "jump"] * in_loop
        kind = self.random.choice(kinds)
        value, test, name = self.value(names), self.condition(names), self.name()

        def inner(loop: bool = in_loop, extra: str = "a") -> Lines:
            return self.statements([*names, extra], depth + 1, loop)

        if kind == "assign":
            return both(f"{self.random.choice(NAMES)} = {value}")
        if kind == "local":
            names.append(name)
            return both(f"{name} = {value}")
        if kind == "print":
            return both(f"print({value})")
        if kind == "append":
            return [(f"t = concatenate([t, [{value}]])[-5:]", f"t = (t + [{value}])[-5:]")]
        if kind == "jump":
            jump = inner()[: 0 if depth >= 3 else None] + both(self.random.choice(["break", "continue"]))
            return block(f"if {test}", f"if {test}", jump)
        if kind == "if":
            sides = [inner() + both(f"{name} = {self.value(names)}") for _ in range(2)]
            names.append(name)
            return block(f"if {test}", f"if {test}", sides[0]) + block("else", "else", sides[1])
        if kind == "switch":
            cases = block("case 0, 2", "case 0 | 2", inner()) + block("default", "case _", inner())
            return block(f"switch ({value}) % 4", f"match ({value}) % 4", cases)
        if kind == "for":
            heading = f"for {name} in range({self.random.choice(['3', f'({value}) % 4', f'({value}) % 7, 0, -2'])})"
            return block(heading, heading, inner(True, name))
        heading = f"while {name} < 3 and ({test})"
        return both(f"{name} = 0") + block(heading, heading, both(f"{name} += 1") + inner(True, name))


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_python(ingot: Any, seed: int) -> None:
    writer = Writer(seed)
    lines = both("b, c = 1, a + 1") + both("t = [a, 3]")
    for _ in range(3):
        lines += writer.statements(NAMES, 0, False)
    lines += both(f"print({writer.random.choice(NAMES)}, sum(t))")
    source = "graph f(a: i64) {\n" + "".join(f"  {line}\n" for line, _ in lines) + "}\n"
    ingot.write("model.ingot", source)

    for start, flags in [(seed % 5, ["-O0"]), (-seed % 11, [])]:
        expected: list[str] = []
        record = {"a": start, "print": lambda *values, to=expected: to.append(" ".join(map(str, values)))}
        exec("\n".join(line for _, line in lines), record)
        done = ingot("run", "model.ingot", "--input", f"a={start}", "--engine", "interpreter", *flags)
        assert done.stdout.splitlines() == expected, source
