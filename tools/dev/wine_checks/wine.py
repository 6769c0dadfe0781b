"""A Wine of its own, which leaves the user's alone."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MINGW = "x86_64-w64-mingw32-g++"


@dataclass(frozen=True)
class Wine:
    environment: dict[str, str]

    def __call__(self, *command: object, cwd: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        words = ["wine", *map(str, command)]
        done = subprocess.run(
            words, cwd=cwd, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        if done.returncode != status:
            raise RuntimeError(f"{' '.join(words)} gave {done.returncode}: {done.stdout}{done.stderr}")
        return done


@contextmanager
def started_wine(prefix: Path) -> Iterator[Wine]:
    # Wine reads the names of files by the locale. Without the overrides, it would offer to download Mono and Gecko.
    settings = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=", "LC_ALL": "C.UTF-8"}
    environment = {**os.environ, **settings, "WINEPREFIX": str(prefix)}
    prefix.mkdir(parents=True, exist_ok=True)
    # Its services would otherwise start with each program, and hold that program's pipes open.
    for command in ["wineserver", "--persistent"], ["wineboot", "--init"]:
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    try:
        yield Wine(environment)
    finally:
        subprocess.run(["wineserver", "--kill"], env=environment, check=False)
