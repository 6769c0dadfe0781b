"""One line that shows the step and the time of long work, on a terminal or in a notebook."""

import re
import sys
import threading
import time
import warnings
from types import TracebackType


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Use it in a `with`. Notes and warnings come out at its end. A `quiet` one drops them."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._step = ""
        self._reports: list[str] = []
        self._done = threading.Event()
        self._drawer = threading.Thread(target=self._draw, daemon=True) if _is_watched() else None

    def step(self, text: str) -> None:
        self._step = text

    def report(self, text: str) -> None:
        if not self._quiet and text not in self._reports:
            self._reports.append(text)

    def __enter__(self) -> "Progress":
        if self._drawer:
            self._drawer.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._done.set()
        if self._drawer:
            self._drawer.join()
        for report in self._reports:
            text, is_warning = re.subn(r"(^|: )warning: ", r"\1", report, count=1)
            if is_warning:
                warnings.warn(text, stacklevel=3)
            else:
                print(report, file=sys.stderr)

    def _draw(self) -> None:
        start, width = time.monotonic(), 0
        while not self._done.wait(0.25):
            if (seconds := int(time.monotonic() - start)) >= 1:
                line = f"{self._step}... {seconds} s".ljust(width)
                width = len(line)
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)
