"""Print the results that `tools/bench --json` stored as Markdown tables, and draw them as a chart."""

import argparse
import json
import sys
from pathlib import Path

from . import chart, tables
from .settings import Row

FORMAT_VERSION = 2


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a later one's sections replace earlier")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG chart here")
    arguments = parser.parse_args()

    setups: dict[str, str] = {}
    sections: dict[str, list[Row]] = {}
    try:
        for file in arguments.files:
            results = json.loads(file.read_text())
            if not isinstance(results, dict) or results.get("version") != FORMAT_VERSION:
                sys.exit(f"error: {file} is not in version {FORMAT_VERSION} of the format; run tools/bench --json")
            sections |= results["sections"]
            setups |= dict.fromkeys(results["sections"], tables.format_setup(results["setup"]))
        if arguments.chart:
            arguments.chart.write_text(chart.draw(sections), encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")

    shown = ""
    for section, rows in sections.items():
        if setups[section] != shown:
            print(shown := setups[section])
        print(tables.format_section(section, rows))


if __name__ == "__main__":
    main()
