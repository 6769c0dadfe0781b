"""`python parse_only.py MODULE ARGUMENT...` lets a maintainer's script parse its arguments, and stops it there."""

import argparse
import runpy
import sys
from unittest.mock import MagicMock

parse_args = argparse.ArgumentParser.parse_args


def parse_and_stop(parser):
    arguments = parse_args(parser)
    # The scripts check the names of networks and checks after parsing, and list the valid ones in their help.
    for action in parser._get_positional_actions():
        if action.nargs == "*" and action.type is None:
            for name in getattr(arguments, action.dest):
                if name not in action.help:
                    parser.error(f"there is no {name}")
    print("parsed")
    sys.exit(0)


if __name__ == "__main__":
    for module in ("torch", "torch.nn", "torch.optim"):
        sys.modules[module] = MagicMock(Module=object, nn=MagicMock(Module=object))
    argparse.ArgumentParser.parse_args = parse_and_stop
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__")
