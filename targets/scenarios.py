"""Defines the ways in which the timing model is most likely to be wrong.

No estimate has met a chip. So the planner prices its best candidates in each of these scenarios,
and the report gives the range of times that they span. docs/estimates.md describes them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from bcast.targets.model import Target, Timing

_TYPES = {each.name: each.type for each in fields(Timing)}


@dataclass(frozen=True, eq=False)
class Scenario:
    """A scenario multiplies some of a target's timing figures, each by its factor."""

    name: str
    factors: Mapping[str, float]

    def applied_to(self, target: Target) -> Target:
        """Returns the chip as it would be if this scenario were true."""
        if not self.factors:
            return target
        figures: dict[str, Any] = {}
        for key, factor in self.factors.items():
            figure = getattr(target.timing, key)
            if _TYPES[key] is int:
                figures[key] = round(figure * factor)
            elif _TYPES[key] is float:
                figures[key] = figure * factor
            else:
                figures[key] = [each * factor for each in figure]
        return replace(target, timing=replace(target.timing, **figures))

    def combined_with(self, other: "Scenario") -> "Scenario":
        """Returns the scenario in which both hold."""
        both = {key: factor * other.factors.get(key, 1) for key, factor in self.factors.items()}
        return Scenario(f"{self.name}, {other.name}", {**other.factors, **both})

    def reversed(self) -> "Scenario":
        """Returns the scenario in which the model errs by as much in the other direction."""
        return Scenario(f"not {self.name}", {key: 1 / each for key, each in self.factors.items()})


AS_MODELLED = Scenario("as modelled", {})
LONGER_LATENCIES = Scenario(
    "longer latencies",
    {"load_latency": 6, "store_latency": 6, "nddma_latency": 6, "flag_cycles": 10},
)
SCENARIOS = (
    LONGER_LATENCIES,
    Scenario(
        "dearer copies",
        {
            "copy_issue_cycles": 6,
            "copy_waste_bytes": 6,
            "copy_row_cycles": 4,
            "copy_row_waste_bytes": 4,
            "copy_unaligned_waste_bytes": 2,
            "nddma_row_cycles": 4,
            "nddma_jump_cycles": 4,
            "shared_read_slowdown": 2,
            "load_bytes_per_cycle": 2 / 3,
            "store_bytes_per_cycle": 2 / 3,
            "nddma_bytes_per_cycle": 2 / 3,
        },
    ),
    Scenario(
        "slower cores",
        {"clock_ghz": 3 / 4, "vector_start_cycles": 2, "vector_barrier_cycles": 2},
    ),
)
"""None of these changes the memory bound, which no choice of the compiler's could make up for."""
