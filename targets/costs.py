"""What a piece of work costs on a chip, in cycles. Every figure is an estimate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bcast.support.numbers import ceil_div
from bcast.targets.model import CopyPath, Instruction, Target

_INSTRUCTIONS_IN_A_64_BIT_OP = 4
"""A guess: the library composes each from 32-bit instructions on a pair of registers."""


def _issue_cycles(instruction: Instruction) -> int:
    return instruction.issue * (_INSTRUCTIONS_IN_A_64_BIT_OP if instruction.type == "i64" else 1)


class Cost(NamedTuple):
    latency: int
    """From the start to the result."""
    hold: int
    """For how long the work keeps its pipe."""
    memory: int = 0
    """For how long it uses this core's share of GM bandwidth."""

    @staticmethod
    def of_sequence(costs: Iterable["Cost"]) -> "Cost":
        """The cost of several pieces of work, issued back to back on one pipe."""
        latency = hold = memory = 0
        for cost in costs:
            latency = max(latency, hold + cost.latency)
            hold += cost.hold
            memory += cost.memory
        return Cost(latency, hold, memory)

    def repeated(self, times: int) -> "Cost":
        return Cost(self.latency + self.hold * (times - 1), self.hold * times, self.memory * times)


@dataclass(frozen=True)
class CostModel:
    """Prices work in a launch that keeps `cores` busy and touches `footprint` bytes of GM."""

    target: Target
    cores: int
    footprint: int

    @staticmethod
    def for_launch(target: Target, tiles: int, footprint: int) -> "CostModel":
        return CostModel(target, max(1, min(tiles, target.cores)), footprint)

    @property
    def bytes_per_us(self) -> float:
        """The chip's bandwidth: higher while the footprint fits its cache."""
        timing = self.target.timing
        span = timing.streaming_footprint_bytes - timing.cached_footprint_bytes
        streaming = min(1.0, max(0.0, (self.footprint - timing.cached_footprint_bytes) / span))
        tb_per_s = timing.cached_tb_per_s * (1 - streaming) + timing.streaming_tb_per_s * streaming
        return tb_per_s * 1e6

    @property
    def bound_us(self) -> float:
        return self.target.timing.launch_us + self.footprint / self.bytes_per_us

    def microseconds(self, cycles: float) -> float:
        return cycles / (self.target.timing.clock_ghz * 1e3)

    def launch_us(self, cycles: float) -> float:
        """The time of a launch whose busiest core runs for `cycles`."""
        return self.target.timing.launch_us + self.microseconds(cycles)

    def copy(self, path: CopyPath, ub_bytes: int, gm_bytes: int) -> Cost:
        """One transfer. A broadcasting load fills more of UB than it reads of GM."""
        share = self.bytes_per_us * self.microseconds(1) / self.cores
        memory = math.ceil(gm_bytes / share)
        own_pace = math.ceil(ub_bytes / path.bytes_per_cycle)
        hold = max(self.target.timing.copy_issue_cycles, own_pace, memory)
        return Cost(path.latency + hold, hold, memory)

    def box(self, axes: Sequence[tuple[int, int]], width: int) -> Cost:
        """NDDMA of these sizes and strides, outermost first, looping over what one cannot take."""
        dims = self.target.transfer_max_dims
        written = math.prod(size for size, _ in axes[-dims:])
        read = math.prod(size for size, stride in axes[-dims:] if stride)
        transfer = self.copy(self.target.timing.nddma, written * width, read * width)
        return transfer.repeated(math.prod(size for size, _ in axes[:-dims]))

    def vector(self, instructions: Iterable[Instruction], accesses: int, elements: int) -> Cost:
        """A sweep over `elements`, with `accesses` register loads and stores in each trip."""
        # Loads and stores have ports of their own, and issue beside the arithmetic.
        per_trip = max(sum(map(_issue_cycles, instructions)), accesses / 2, 1)
        trips = ceil_div(elements, self.target.lanes)
        cycles = self.target.timing.vector_start_cycles + math.ceil(trips * per_trip)
        return Cost(cycles, cycles)
