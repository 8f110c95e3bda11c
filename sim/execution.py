"""What the engines have in common: the result of a call."""

from collections.abc import Sequence
from dataclasses import dataclass

from bcast.sim.arrays import Array
from bcast.sim.trace import Finding, Trace


@dataclass(frozen=True)
class Execution:
    """What an engine returns from one call of an operator."""

    outputs: dict[str, Array]
    trace: Trace
    findings: list[Finding]
    """Faults that only the engine can see, such as undefined data reaching GM."""
    failures: Sequence[int] = ()
    """On a ring, where outputs have a leading axis of ranks: each host's `comm.Failure`, or 0."""
    calls: Sequence[int] = ()
    """How many calls of Hcomm each rank has made."""
