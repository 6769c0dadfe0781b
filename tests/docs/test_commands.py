"""Runs the commands of README.md and docs/, a page at a time. docs/testing.md describes how a page shows them."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.docs import pages
from tests.docs.pages import ROOT

BUILD = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build/bin/ingot")).resolve().parent.parent
TEXTS = {pages.name_of(page): page.read_text() for page in pages.PAGES}


def words_of(command):
    """Without its comment and its environment variables."""
    return shlex.split(pages.ASSIGNMENTS.sub("", command.replace("\\\n", " ")), comments=True)


def options_of(words):
    return {word.partition("=")[0] for word in words if word.startswith("-")}


def check_script(words):
    """For a shell script, whose arguments are numbers or words that its text names."""
    script = ROOT / words[0]
    assert os.access(script, os.X_OK), f"there is no script {words[0]}"
    assert [word for word in words[1:] if not word.isdigit() and word not in script.read_text()] == []


def check_python_script(words):
    """Gives the arguments to the parser of the module that the script runs."""
    if words[1:2] == ["--report"]:
        module, arguments = "benchmark.report", words[2:]
    else:
        module, arguments = re.findall(r' -m (\w+) "\$@"', (ROOT / words[0]).read_text())[-1], words[1:]
    check_script(words[:1])
    check_arguments(ROOT / "tools/dev", module, arguments)


def check_arguments(folder, module, arguments):
    command = [sys.executable, Path(__file__).with_name("parse_only.py"), module, *arguments]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True, text=True)
    assert done.returncode == 0 and ("--help" in arguments or done.stdout == "parsed\n"), done.stderr


def check_extras(words):
    extras = re.findall(r"^optional-dependencies\.(\w+)", (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert words[2:] in [["."], *([f".[{extra}]"] for extra in extras)]


def check_pytorch_script(words):
    check_script(words[:2])
    assert all(f'"{word}' in (ROOT / "tools/dev/pytorch_checks/architectures.py").read_text() for word in words[2:])


def check_tidy(words):
    assert all((ROOT / path).exists() for path in words[3:])
    check_arguments(ROOT / ".ci", "tidy", words[2:])


@functools.cache
def options_in_help(*program):
    return set(re.findall(r"-[\w-]+", subprocess.check_output([*program, "--help"], cwd=ROOT, text=True)))


def check_gpu_script(words):
    assert options_of(words) <= options_in_help("tools/check-gpu")


def check_pytest(words):
    assert all((ROOT / word).exists() for word in words if word.startswith("tests/"))
    assert options_of(words[3:]) <= options_in_help(sys.executable, "-m", "pytest", "tests")


def check_test_program(words):
    folders = re.findall(r"^ingot_test\(([\w/]+)", (ROOT / "tests/CMakeLists.txt").read_text(), re.MULTILINE)
    assert words in [[f"build/bin/test_{folder.replace('/', '_')}"] for folder in folders]


def check_cpack(words):
    assert options_of(words) <= options_in_help("cpack")


def check_on_emulator(words):
    twin = ["cuda-emulator" if word == "cuda" else word for word in words]
    assert twin in map(words_of, COMMANDS), "show the same command with --engine cuda-emulator too"


class NotRun(NamedTuple):
    pattern: str
    reason: str
    covered_by: str
    check: Callable


# A pattern matches the start of a command.
NOT_RUN = [
    NotRun(
        r"(tools/(quickstart|build|test)|\.ci/run)( |$)",
        "it installs packages as root and builds Ingot, and two of these run this test",
        ".ci/run, which builds every target and runs tools/test. The README runs the rest of tools/quickstart",
        check_script,
    ),
    NotRun(r"tools/wheel$", "it builds Ingot again", ".ci/run", check_script),
    NotRun(r"pip install ", "it builds Ingot again", "tools/wheel", check_extras),
    NotRun(r"tools/check-pytorch( |$)", "it needs PyTorch, and takes minutes", "runs by hand", check_pytorch_script),
    NotRun(r"tools/fuzz( |$)", "it builds Ingot again, and takes minutes", "tests/fuzz/test_findings.py", check_script),
    NotRun(
        r"tools/(bench|check-exports|check-gradients)( |$)",
        "it needs the network and PyTorch, and takes minutes",
        "runs by hand",
        check_python_script,
    ),
    NotRun(r"tools/cross-build ", "it builds Ingot again", "runs by hand", check_script),
    NotRun(r"tools/check-windows ", "it takes minutes", "tests/platforms/test_windows.py", check_python_script),
    NotRun(
        r"(tools/check-gpu|gpu-bundle/run)( |$)",
        "it builds Ingot, or needs a GPU or minutes",
        "tests/cuda/test_gpu_script.py",
        check_gpu_script,
    ),
    NotRun(r"build/bin/test_", "it is part of the test suite", "tools/test", check_test_program),
    NotRun(r"build/venv/bin/python -m pytest ", "it is part of the test suite", "tools/test", check_pytest),
    NotRun(r"build/venv/bin/python \.ci/tidy\.py ", "it is part of the lint", ".ci/run", check_tidy),
    NotRun(r"cpack ", "it is slow, and needs the build tree", "tests/tools/cmake/test_packages.py", check_cpack),
    NotRun(r"ingot .*--engine cuda( |$)", "it needs a GPU", "its twin on the emulator", check_on_emulator),
]

# A command that matches a pattern runs only where those programs and paths exist. .ci/run installs all but CUDA.
NEEDS = {
    r"--target cuda": ["nvcc"],
    r"-lcudart": ["nvcc", "/usr/local/cuda/lib64"],
    r"aarch64": ["aarch64-linux-gnu-g++"],
    r"arm-none-eabi": ["arm-none-eabi-g++"],
    r"mingw32": ["x86_64-w64-mingw32-g++"],
    r"windows-msvc": ["clang++-19", "llvm-ar-19"],
    r"wasm32": ["clang++-19", "/usr/lib/wasm32-wasi"],
    r"ingot \w+ \S+\.cpp|out/collatz": [str(BUILD / "bin/ingot-capture")],
}


def exemption(command):
    return next((row for row in NOT_RUN if re.match(row.pattern, " ".join(words_of(command)))), None)


def missing_tools(command):
    tools = [tool for pattern, needed in NEEDS.items() if re.search(pattern, command) for tool in needed]
    return {tool for tool in tools if not (Path(tool).exists() if tool.startswith("/") else shutil.which(tool))}


COMMANDS = [command.text for text in TEXTS.values() for command in pages.commands(text)]
EXEMPT = {" ".join(words_of(command)): command for command in COMMANDS if exemption(command)}


class Shell:
    """A reader's shell, in a folder that looks like the top of a built repository."""

    def __init__(self, scratch, cache):
        self.state = scratch / "state"
        self.folder = top = scratch / "ingot"
        # These are copies, so that no command can change the repository.
        for part in ("docs", "samples", "tests/cases/programs", "tests/cases/pytorch", "tools/dev/gpu/graphs"):
            shutil.copytree(ROOT / part, top / part)
        (top / "build").mkdir()
        for part in ("bin", "include", "lib"):
            (top / "build" / part).symlink_to(BUILD / part)
        install = f'include("{BUILD}/cmake_install.cmake")'
        if not (BUILD / "cmake_install.cmake").exists():  # INGOT_EXECUTABLE is in a prefix that is already installed.
            install = f'file(COPY "{BUILD}/" DESTINATION "${{CMAKE_INSTALL_PREFIX}}")'
        (top / "build/cmake_install.cmake").write_text(install + "\n")

        python = scratch / "python3"  # It has NumPy.
        python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o755)
        path = os.pathsep.join([str(top / "build/bin"), str(scratch), os.environ["PATH"]])
        self.environment = os.environ | {"PATH": path, "INGOT_CACHE_DIR": str(cache), "LC_ALL": "C"}

    def run(self, command):
        """Keeps the working directory and the environment for the next command."""
        script = f"set -o pipefail\n{command}\nstatus=$?\nenv -0 > {shlex.quote(str(self.state))}\nexit $status"
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.folder, env=self.environment, text=True, timeout=300, **streams
        )
        if self.state.exists():
            self.environment = dict(entry.split("=", 1) for entry in self.state.read_text().split("\0") if entry)
            self.folder = Path(self.environment["PWD"])
        return done


@pytest.fixture
def shell(tmp_path, tmp_path_factory):
    run = tmp_path_factory.getbasetemp()
    return Shell(tmp_path, (run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "docs-cache")


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if pages.commands(text)])
def test_commands_do_what_the_page_shows(page, shell):
    top, problems, missing = shell.folder, [], set()
    for step in pages.steps(TEXTS[page]):
        if isinstance(step, pages.File):
            path = shell.folder / step.name
            assert not (shell.folder == top and (ROOT / step.name).exists()), f"{step.name} would replace a real file"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step.text)
        elif exemption(step.text):
            continue
        elif tools := missing_tools(step.text):
            missing |= tools
        else:
            done = shell.run(step.text)
            report = f"{page}:{step.line}: $ {step.text}\nexited with {done.returncode}, and printed:\n{done.stdout}"
            if (done.returncode != 0) != ("error:" in step.output):
                pytest.fail("\n".join([*problems, report]), pytrace=False)
            if step.output and not pages.matches(step.output, done.stdout):
                problems.append(f"{report}but the page shows:\n{step.output}")
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    if missing:
        pytest.skip(f"{page} passed, except for the commands that need {', '.join(sorted(missing))}")


@pytest.mark.parametrize("command", EXEMPT)
def test_a_command_that_is_not_run_has_valid_arguments(command):
    exemption(command).check(words_of(EXEMPT[command]))


def test_every_exemption_is_used():
    used = {exemption(command) for command in EXEMPT}
    assert [row.pattern for row in NOT_RUN if row not in used] == []
    assert [pattern for pattern in NEEDS if not any(re.search(pattern, command) for command in COMMANDS)] == []


@pytest.mark.parametrize("page", TEXTS)
def test_no_command_is_hidden(page):
    assert pages.hidden_commands(TEXTS[page]) == [], "put the commands of these lines in a console block"

    def program(words):
        name = Path(words[0]).name
        return (name, words[1]) if name == "ingot" else name

    shown = [words_of(command) for command in COMMANDS]
    for span in pages.commands_in_prose(TEXTS[page]):
        words = words_of(span)
        same = [each for each in shown if program(each) == program(words)]
        assert any(options_of(words) <= options_of(each) for each in same), f"no console block runs `{span}`"
