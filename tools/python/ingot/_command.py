"""The `ingot` command."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these, and a program that it starts would too.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "ingot"
    os.execv(program, [str(program), *sys.argv[1:]])
