"""The array types of the reference and the engines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from bcast.sim.trace import Finding, Trace

Array: TypeAlias = npt.NDArray[Any]
Bytes: TypeAlias = npt.NDArray[np.uint8]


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
