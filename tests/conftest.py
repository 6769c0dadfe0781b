"""Fixtures for tests that run the `ingot` program. INGOT_EXECUTABLE names one other than build/bin/ingot."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


class Ingot:
    """Runs the program in a test's own folder, with its own cache."""

    def __init__(self, folder):
        self.executable = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build/bin/ingot")).resolve()
        self.folder = folder
        self.cache = folder / "cache"
        self.environment = {**os.environ, "INGOT_CACHE_DIR": str(self.cache)}

    def __call__(self, *words, status=0):
        command = [self.executable, *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def script(self, name, body):
        path = self.folder / self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path


@pytest.fixture
def ingot(tmp_path):
    return Ingot(tmp_path)


@pytest.fixture
def root():
    return ROOT
