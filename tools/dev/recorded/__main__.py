"""Record the cases of one framework's operators, inside its environment."""

import argparse
import importlib

from .archive import TESTS, pack


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/record-operators", description=__doc__)
    parser.add_argument("framework", choices=["tensorflow", "paddle", "old-paddle"])
    framework = parser.parse_args().framework
    folder = framework.removeprefix("old-")
    for part in ("operators", "programs", *(["strings"] if folder == "tensorflow" else [])):
        importlib.import_module(f".{folder}_{part}", __package__)
    pack(TESTS / folder / f"{framework}.tar.xz", importlib.import_module(f".{folder}_recorder", __package__).CASES)


if __name__ == "__main__":
    main()
