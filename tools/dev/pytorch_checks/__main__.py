"""Compare the Python package with PyTorch: on whole architectures, and on PyTorch's own samples for each operator.

Set INGOT_PYTHON to use an interpreter that has the packages of requirements.txt, in this folder.
"""

import argparse
import logging
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial

import torch

import ingot

from . import architectures, operators


def attempt(check: Callable[[str], tuple[bool, str]], name: str) -> tuple[str, bool, str]:
    try:
        return name, *check(name)
    except ingot.Error as error:
        return name, False, str(error)[:1000]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check-pytorch", description=__doc__)
    parser.add_argument("part", choices=["architectures", "operators"])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only those whose names start so")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    is_whole = arguments.part == "architectures"
    known = architectures.ARCHITECTURES if is_whole else operators.catalogue()
    names = [name for name in known if name.startswith(tuple(arguments.names or [""]))]
    if not names:
        parser.error(f"choose from {', '.join(known)}")

    failed, remarked = [], 0
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for name, has_passed, line in pool.imap_unordered(
            partial(attempt, architectures.check if is_whole else operators.check), names
        ):
            if line:
                print(f"{'      ' if has_passed else 'FAILED'}  {name:20} {line}", flush=True)
            failed += [] if has_passed else [name]
            remarked += has_passed and bool(line) and not is_whole
    print(
        f"{len(names) - len(failed) - remarked} of {len(names)} passed"
        + ("" if is_whole else f", and {remarked} were refused or not exported, at least in part")
    )
    if failed:
        print(f"FAILED: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
