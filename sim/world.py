"""The ranks of a run, and how they are launched."""

from typing import NamedTuple


class Injected(NamedTuple):
    """A call of Hcomm that is made to fail. A rank's calls count from 0, as they run."""

    rank: int
    call: int


class World(NamedTuple):
    size: int
    launches: int = 1
    """On the same buffers, so that a signal left by one can mislead the next."""
    injected: Injected | None = None
