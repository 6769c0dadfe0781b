"""Export real models, run them through Ingot's generated code, and compare with the framework that they came from.

docs/guides/exporting.md has the recipes. Each framework is installed in a virtual environment of its own under
build/exports. Set INGOT_PYTHON to use an interpreter that already has the packages for the chosen models.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from .catalogue import MODELS

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[2] / "build"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check-exports", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)}, or the start of one (default: all)")
    add("--ingot", type=Path, default=BUILD / "bin/ingot", metavar="FILE", help="the program to test")
    add("--folder", type=Path, default=BUILD / "exports", metavar="DIR", help="keeps the exports, for the next run")
    arguments = parser.parse_args()
    for start in arguments.models:
        if not any(name.startswith(start) for name in MODELS):
            parser.error(f"there is no model {start}; choose from {', '.join(MODELS)}")
    if not arguments.ingot.is_file():
        parser.error(f"there is no program {arguments.ingot}")

    failed = []
    for name, entry in MODELS.items():
        if name.startswith(tuple(arguments.models or [""])):
            paths = arguments.ingot.resolve(), arguments.folder.resolve() / name
            command: list[str | Path] = [HERE / "in-environment", entry.framework, "-m", "exports.check", name, *paths]
            if subprocess.run(command, check=False).returncode != 0:
                failed.append(name)
    if failed:
        print(f"FAILED: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
