"""A loop to schedule, and a schedule for it.

Iteration n starts task i at `starts[i] + n * ii`. A schedule is valid when:

1. `ii` is at least every task's `hold`, and at least `least_ii`;
2. a dependence at distance d has `starts[dst] - starts[src] >= latency - d * ii`;
3. a dependence through a buffer has the buffer's versions as its distance;
4. each buffer has 1 to `max_versions` versions;
5. the versions of the buffers in a memory fit its capacity;
6. tasks that claim one resource never hold it at once, in any two iterations.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class Task:
    name: str
    latency: int
    hold: int
    resources: frozenset[str]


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
class Problem:
    tasks: tuple[Task, ...]
    dependences: tuple[Dependence, ...]
    buffers: tuple[Buffer, ...] = ()
    capacities: Mapping[str, int] = field(default_factory=dict)
    least_ii: int = 1
    """A floor from outside the model, such as shared memory bandwidth."""


@dataclass(frozen=True)
class Schedule:
    ii: int
    starts: tuple[int, ...]
    versions: tuple[int, ...]


class Status(StrEnum):
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Solution:
    status: Status
    schedule: Schedule | None
    lower_bound: int
    """No valid schedule has a smaller `ii`."""
