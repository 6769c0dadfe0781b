"""Fixtures for projects that use Ingot from outside the checkout, always through paths with spaces."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build/bin/ingot")).resolve().parent.parent


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.cmake = "cmake"
        self.source = folder / "my project"
        self.binary = folder / "my build"
        self.source.mkdir()

    def write(self, name, text):
        (self.source / name).write_text(text)
        return self.source / name

    def lists(self, body, languages="C"):
        # An old version, since Ingot's files must bring their own policies.
        opening = f"cmake_minimum_required(VERSION 3.14)\nproject(consumer LANGUAGES {languages})\n"
        self.write("CMakeLists.txt", opening + body)

    def copy_sample(self, name):
        for sample in (name, "digits"):
            shutil.copytree(ROOT / "samples" / sample, self.source / sample)
        self.source /= name

    def run(self, *command, fails=False, **options):
        """Gives all that the command printed, with each run of white space as one space."""
        options.setdefault("cwd", self.folder)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
        assert (done.returncode != 0) == fails, done.stdout
        return " ".join(done.stdout.split())

    def configure(self, *options, generator="Ninja", fails=False):
        said = self.run(self.cmake, "-S", self.source, "-B", self.binary, "-G", generator, *options, fails=fails)
        assert fails or "Warning" not in said
        return said

    def build(self, *options, fails=False):
        said = self.run(self.cmake, "--build", self.binary, "--parallel", "1", *options, fails=fails)
        assert fails or "warning" not in said
        return said

    def check_digits(self, *program):
        assert "10 of 10 right" in self.run(*program, ROOT / "samples/digits/held_out.txt")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def oldest_cmake():
    """The oldest version that Ingot accepts, from tests/requirements.txt."""
    path = Path(sys.executable).parent / "cmake"
    assert "version 3.22." in subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return path


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Ingot, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved prefix")
