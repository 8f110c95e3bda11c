"""A loop to schedule, and a schedule for it.

Iteration n starts task i at `starts[i] + n * ii`. A start is `stage * ii + phase`. A schedule is
valid when:

1. `ii` is at least every task's `hold`, and at least `least_ii`;
2. a dependence at distance d has `starts[dst] - starts[src] >= latency - d * ii`;
3. a dependence through a buffer has the buffer's versions as its distance;
4. each buffer has 1 to `max_versions` versions;
5. the versions of the buffers in a memory fit its capacity;
6. tasks that share a port, or a pipe other than `SCALAR`, never hold it at once;
7. the two owners of an exclusion take turns, each leaving the other its time;
8. unless `enable_offset`, tasks that share a pipe start less than `ii` apart.

Every number is an integer, and none is negative.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

SCALAR = "Scalar"
PIPES = ("MTE1", "MTE2", "MTE3", "Cube", "Vector", "Fixpipe", SCALAR)
PORTS = ("AIC", "AIV", "STORE")

MOST_CYCLES = 10**9
"""In one latency or hold, so that every sum of them fits CP-SAT's integers."""


@dataclass(frozen=True)
class Task:
    name: str
    latency: int
    hold: int
    pipes: tuple[str, ...]
    ports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dependence:
    src: int
    dst: int
    latency: int
    distance: int = 0
    buffer: int | None = None
    """If set, the distance is this buffer's number of versions."""


@dataclass(frozen=True)
class Buffer:
    name: str
    size: int
    memory: str
    max_versions: int


@dataclass(frozen=True)
class Exclusion:
    """Whichever iterations they belong to, `b` starts `a_to_b` or more after `a`, and in turn."""

    a: int
    b: int
    a_to_b: int
    b_to_a: int


@dataclass(frozen=True)
class Problem:
    tasks: tuple[Task, ...]
    dependences: tuple[Dependence, ...]
    buffers: tuple[Buffer, ...] = ()
    capacities: Mapping[str, int] = field(default_factory=dict)
    exclusions: tuple[Exclusion, ...] = ()
    enable_offset: bool = True
    least_ii: int = 1
    """A floor from outside the model, such as shared memory bandwidth."""

    def bytes_used(self, versions: Sequence[int], memory: str | None = None) -> int:
        """In one memory, or in all."""
        return sum(
            buffer.size * count
            for buffer, count in zip(self.buffers, versions, strict=True)
            if memory in (None, buffer.memory)
        )


@dataclass(frozen=True)
class Schedule:
    ii: int
    starts: tuple[int, ...]
    versions: tuple[int, ...]


class Status(StrEnum):
    OPTIMAL = "optimal"
    """No schedule has a smaller II."""
    FEASIBLE = "feasible"
    """The budget ran out between the lower bound and this schedule."""
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"
    """The budget ran out with neither a schedule within the cap on II nor a refutation."""


@dataclass(frozen=True)
class Solution:
    status: Status
    schedule: Schedule | None = None
    lower_bound: int | None = None
    """No valid schedule has a smaller II. None if there is no schedule at any."""
    memory_proven: bool = False
    """Whether no schedule at this II takes less memory."""
    reason: str | None = None
    """Why there is no schedule."""
