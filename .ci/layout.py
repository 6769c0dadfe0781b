"""Check the rules on what the source's folders may know of each other.

Includes between folders have no cycle. No reader of an outside format includes another. The compiler, the front ends
and the code generator name no command-line flag, since other interfaces word their errors too.
"""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path

PARTS = ("compiler", "frontend", "codegen", "runtime", "tools")
# Every other folder of frontend/ reads one outside format.
SHARED = ("arrays", "common")
OWN = ("cpp", "language")
# These give the commands of other programs, or are programs themselves.
MAY_NAME_FLAGS = ("frontend/common/foreign_formats.cpp", "frontend/cpp/capture/main.cpp", "codegen/cuda/generate.cpp")


def includes(root: Path) -> dict[str, dict[str, str]]:
    """For each folder, the others that it includes, each with a line that does."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(file for part in PARTS for file in (root / part).rglob("*") if file.suffix in (".h", ".cpp")):
        folder = path.parent.relative_to(root).as_posix()
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            for target in (path.parent / header, root / header):
                if target.is_file() and target.resolve().parent != path.parent:
                    other = target.resolve().parent.relative_to(root).as_posix()
                    found[folder].setdefault(other, f"{path.relative_to(root)} includes {header}")
    return found


def reader_of(folder: str) -> str | None:
    top, _, rest = folder.partition("/")
    return rest.split("/")[0] if top == "frontend" and rest else None


def named_flags(root: Path) -> list[str]:
    return [
        f"{path.relative_to(root)} names the flag {flag}: use option() of compiler/support/message.h"
        for part in ("compiler", "frontend", "codegen")
        for path in sorted((root / part).rglob("*"))
        if path.suffix in (".h", ".cpp") and path.relative_to(root).as_posix() not in MAY_NAME_FLAGS
        for line in path.read_text().splitlines()
        for flag in re.findall(r'"[^"]*?(--[a-z]{2,})(?![a-z]*\)")', line.partition("//")[0])
    ]


def faults(root: Path) -> list[str]:
    graph = includes(root)
    found = [
        f"a reader must come from the table of formats, but {line}"
        for folder, others in graph.items()
        for other, line in others.items()
        if reader_of(folder) and reader_of(other) not in (None, reader_of(folder), *SHARED, *OWN)
    ]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        found.append("a cycle: " + "; ".join(graph[user][used] for used, user in itertools.pairwise(cycle)))
    return found + named_flags(root)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
