"""What the engines have in common: the result of a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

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


def stack_ranks(outputs: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """With a leading axis of ranks. Where their shapes differ, its elements are the arrays."""

    def stack(arrays: Sequence[Array]) -> Array:
        is_ragged = len({each.shape for each in arrays}) > 1
        return np.fromiter(arrays, object) if is_ragged else np.stack(arrays)

    return {name: stack([each[name] for each in outputs]) for name in outputs[0]}
