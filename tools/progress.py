"""Shows the progress of a long run on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bcast.support.progress import Progress

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LINES = 5.0
_CLEAR_LINE = "\r\033[K"


@contextmanager
def progress_line() -> Iterator[Progress]:
    """A terminal gets one line, redrawn and then cleared. A log gets a line now and then."""
    is_terminal, is_shown = sys.stderr.isatty(), False
    due = time.monotonic() + _QUIET_SECONDS

    def show(stage: str, done: float) -> None:
        nonlocal due, is_shown
        if (now := time.monotonic()) >= due:
            line = f"{stage}: {done:.0%}"
            print(_CLEAR_LINE + line if is_terminal else line + "\n", end="", file=sys.stderr)
            sys.stderr.flush()
            due = now + (_SECONDS_BETWEEN_REDRAWS if is_terminal else _SECONDS_BETWEEN_LINES)
            is_shown = True

    try:
        yield show
    finally:
        if is_terminal and is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
