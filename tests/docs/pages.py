"""Reads the manual's Markdown into blocks, commands and links. docs/testing.md describes the convention."""

import math
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCE = re.compile(r"^([ >]*)(```+|~~~+) *(\w*)[^`\n]*\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
SAVE_AS = re.compile(r"\b[Ss]ave\s+(?:this|it)\s+as\s+`([^`]+)`:\s*\Z")
CODE_SPAN = re.compile(r"(`+)(.+?)\1(?!`)", re.DOTALL)
ASSIGNMENTS = re.compile(r"^(?:\w+=\S+ +)+")
DECIMAL = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# `ingot 1` is the first line of a text graph.
PROGRAM = re.compile(
    r"(?:ingot(?! \d)|cc|c\+\+|gcc|g\+\+|clang\S*|nvcc|cmake|ctest|cpack|make|meson|ninja|python3?|pip|pytest|git|cd"
    r"|sudo|apt-get|apt)(?= )|(?:\./|\.ci/|tools/|build[\w-]*/|out/|samples/)\S+"
)
SOURCE_LANGUAGES = {"c", "cpp", "cmake", "ingot", "json", "make", "python"}


@dataclass(frozen=True)
class File:
    line: int
    name: str
    text: str


@dataclass(frozen=True)
class Command:
    line: int
    text: str
    output: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def line_at(text, position):
    return text.count("\n", 0, position) + 1


def prose(text):
    """The page with its fenced blocks blanked, so that lines keep their numbers."""
    return FENCE.sub(lambda block: "\n" * block[0].count("\n"), text)


def blocks(text):
    """Each fenced block's first line number, language, lines, and the name to save it as."""
    for block in FENCE.finditer(text):
        name = SAVE_AS.search(text, max(0, block.start() - 200), block.start())
        lines = [line[len(block[1]) :] for line in block[4].splitlines()]
        yield line_at(text, block.start(4)), block[3], lines, name and name[1]


def steps(text):
    """The files to write and the commands to run, in order."""
    for first, language, lines, name in blocks(text):
        body = "\n".join(lines) + "\n"
        if name:
            yield File(first, name, body)
        elif language == "console":
            for found in re.finditer(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                yield Command(first + line_at(body, found.start()) - 1, found[1], found[2])


def commands(text):
    return [step for step in steps(text) if isinstance(step, Command)]


def looks_like_command(line, is_source=False):
    line = ASSIGNMENTS.sub("", line.strip())
    if line.startswith("$ ") or PROGRAM.match(line):
        return True
    # In source code, words such as `import` and `install` would be mistaken for programs.
    return not is_source and bool(re.match(r"[a-z][\w.+-]*( |$)", line) and shutil.which(line.split()[0]))


def hidden_commands(text):
    """The numbers of the lines that have a command which `steps` would miss."""
    found = []
    for first, language, lines, name in blocks(text):
        if name:
            continue
        if language == "console":
            found += [] if lines and lines[0].startswith("$ ") else [first]
        elif language in ("sh", "bash", "zsh", "shell"):
            found.append(first)
        else:
            found += [
                n for n, line in enumerate(lines, first) if looks_like_command(line, language in SOURCE_LANGUAGES)
            ]
    in_indented_block, previous = False, ""
    for number, line in enumerate(prose(text).splitlines(), 1):
        line = re.sub(r"^(> ?)+", "", line)
        in_indented_block = line.startswith(("    ", "\t")) and (in_indented_block or not previous.strip())
        if (in_indented_block and looks_like_command(line)) or re.match(r"\s*(\$ |<pre|```|~~~)", line):
            found.append(number)
        previous = line
    return sorted(found)


def commands_in_prose(text):
    """The code spans that are a program with arguments."""
    spans = (" ".join(span[2].split()) for span in CODE_SPAN.finditer(prose(text)))
    return [span for span in spans if " " in span and PROGRAM.match(ASSIGNMENTS.sub("", span))]


def matches(shown, printed):
    """Whether a command printed what the page shows. Instruction sets differ in the last digits of a float."""
    pattern, numbers = "", []
    for part in re.split(rf"(^\.\.\.\n|\.\.\.|(?<![\w.])(?=-?\d+(?:\.\d|e-)){DECIMAL}(?!\w|\.\d))", shown, flags=re.M):
        if part == "...\n":
            pattern += r"(?:.*\n)*?"
        elif part == "...":
            pattern += ".*?"
        elif re.fullmatch(DECIMAL, part):
            pattern += f"({DECIMAL})"
            numbers.append(float(part))
        else:
            pattern += re.escape(part)
    found = re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in printed.splitlines()))
    return found is not None and all(
        math.isclose(float(got), wanted, rel_tol=1e-4, abs_tol=1e-9)
        for got, wanted in zip(found.groups(), numbers, strict=True)
    )


def links(text):
    """The targets of the page's relative links."""
    text = CODE_SPAN.sub("code", prose(text))
    targets = re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[[^\]]+\]: +(\S+)", text, re.MULTILINE)
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(text):
    """As GitHub makes them from headings."""
    found = []
    for heading in re.findall(r"^#+ +(.*)", prose(text), re.MULTILINE):
        first = anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.append(anchor)
    return found
