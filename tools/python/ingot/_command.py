"""The `ingot` command."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    program = Path(__file__).with_name("bin") / "ingot"
    if sys.platform == "win32":
        # Windows cannot replace a process. The program gets each interrupt too, and decides what to do about it.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([program.with_suffix(".exe"), *sys.argv[1:]]))
    # Python ignores these, and a program that it starts would too.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
