"""Runs the user's program in the current folder, within limits on its time, memory and trace."""

import os
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bcast.sim.cpp.watchdog import LIMIT_SCALE, limit_scale
from bcast.sim.handwritten.records import last_call, place_of_ending
from bcast.support import limits
from bcast.support.errors import InputError
from bcast.support.workspace import workspace

_TICK_SECONDS = 0.05
_SECONDS_TO_END = 1


class ProgramRun(NamedTuple):
    """A program has ended. Its status is negative if a signal ended it."""

    status: int
    records: Iterable[str]
    last_call: str | None
    """This is the latest call of a launch that did not end."""


@contextmanager
def running_program(
    program: Path, arguments: Sequence[str], output: int | None
) -> Iterator[ProgramRun]:
    """Runs the program to its end. Its records can be read until the block ends."""
    scale = limit_scale()
    sys.stdout.flush()
    with workspace() as scratch:
        (trace := scratch.folder / "trace").touch()
        with scratch.running(
            [program, *arguments],
            {**os.environ, "BCAST_CPU_TRACE": str(trace)},
            cwd=None,
            stdout=output,
            preexec_fn=partial(_limit_memory, int(limits.MOST_HANDWRITTEN_MEMORY_BYTES * scale)),
        ) as process:
            status = _wait(process, trace, scale)
        with trace.open(encoding="utf-8", errors="replace", newline="\n") as records:
            yield ProgramRun(status, records, last_call(trace.read_bytes()))


def _limit_memory(most_bytes: int) -> None:
    # The user's own limit may already be lower.
    with suppress(ValueError, OverflowError):
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))


def _wait(process: subprocess.Popen[bytes], trace: Path, scale: float) -> int:
    """Returns the status. Time is counted in ticks, so none passes while we are suspended."""
    most_seconds = limits.MOST_HANDWRITTEN_SECONDS * scale
    most_bytes = limits.MOST_HANDWRITTEN_TRACE_BYTES * scale
    seconds = 0.0
    while seconds < most_seconds:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TICK_SECONDS)
        if trace.stat().st_size > most_bytes:
            raise _stop(process, trace, f"recorded a trace of over {most_bytes / 2**20:g} MiB")
        if process.returncode is not None:
            return process.returncode
        seconds += _TICK_SECONDS
    raise _stop(process, trace, f"ran for {most_seconds:g} seconds")


def _stop(process: subprocess.Popen[bytes], trace: Path, reason: str) -> InputError:
    """Asks the program to save its trace and end, and returns the error that says where it was."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_END)
    place = place_of_ending(last_call(trace.read_bytes()))
    fix = (
        "look for a loop that does not end, or use smaller tensors, since a few iterations show "
        f"a race; {LIMIT_SCALE}=10 raises the limits"
    )
    return InputError(f"the program was stopped {place}, because it {reason}", fix=fix)
