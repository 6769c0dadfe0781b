"""Run cases as Windows programs, compare the sources that ingot.exe writes with those on Linux, or time a model."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .cases import Case, cpu_levels, find_cases
from .speed import compare_speed
from .wine import started_wine

ROOT = Path(__file__).resolve().parents[3]


def passes(name: str, check: Callable[[], None]) -> bool:
    try:
        check()
    except (AssertionError, RuntimeError) as error:
        print(f"FAILED {name}: {error}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["cases", "sources", "speed"])
    parser.add_argument("paths", nargs="+", type=Path, help="folders of cases, or for speed a model and its inputs")
    arguments = parser.parse_args()
    ingot = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build/bin/ingot")).resolve()

    with tempfile.TemporaryDirectory() as prefix, started_wine(Path(prefix)) as wine:
        if arguments.check == "speed":
            compare_speed(ingot, wine, arguments.paths[0], arguments.paths[1:])
            return 0
        checks: dict[str, Callable[[], None]] = {}
        for folder in (case for path in arguments.paths for case in find_cases(path)):
            case = Case(folder)
            if arguments.check == "sources" and case.model.endswith(".cpp"):
                continue  # Only Ingot on Linux reads these.
            if arguments.check == "sources":
                checks[str(folder)] = partial(case.check_sources, ingot, wine, ROOT / "build/windows/bin/ingot.exe")
            else:
                checks |= {f"{folder}, {cpu}": partial(case.check_program, ingot, wine, cpu) for cpu in cpu_levels()}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            passed = sum(pool.map(passes, checks, checks.values()))
    print(f"{passed} of {len(checks)} passed")
    return int(passed < len(checks) or not checks)


if __name__ == "__main__":
    sys.exit(main())
