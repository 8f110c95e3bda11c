"""What a piece of work costs on a chip, in cycles. Every figure is an estimate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bcast.support.numbers import ceil_div
from bcast.targets.model import Instruction, Pipe, Target

_MOST_REPEATS = 255
_TYPICAL_BOX = (64, 64)
_BLOCKS_IN_A_REPEAT = 8


class Cost(NamedTuple):
    latency: int
    """From the start to the result, if memory is free."""
    hold: int
    """For how long the work keeps its pipe."""
    memory: int = 0
    """For how long it uses this core's share of GM bandwidth."""
    lead: int = 0
    """From the start until it can use that."""

    @staticmethod
    def of_sequence(costs: Iterable["Cost"]) -> "Cost":
        """The cost of several pieces of work, issued back to back on one pipe."""
        latency = hold = memory = lead = 0
        for cost in costs:
            lead = lead or cost.lead
            hold, memory = hold + cost.hold, memory + cost.memory
            latency = max(latency, max(hold, memory) + cost.latency - max(cost.hold, cost.memory))
        return Cost(latency, hold, memory, lead)

    def repeated(self, times: int) -> "Cost":
        later = max(self.hold, self.memory) * (times - 1)
        return Cost(self.latency + later, self.hold * times, self.memory * times, self.lead)


class Traffic(NamedTuple):
    """The bytes that a launch moves between GM and its cores."""

    read: int = 0
    """Each input byte that is used, once."""
    written: int = 0
    reread: int = 0
    bypassed: int = 0
    """Those of `read` that take no room in the L2 cache."""


class Section(NamedTuple):
    """Straight-line code in a vector function."""

    instructions: Sequence[Instruction]
    accesses: int
    """Its register loads and stores."""
    times: int = 1


class _PerByte(NamedTuple):
    read: float
    written: float


def memory_us(target: Target, traffic: Traffic) -> tuple[float, float]:
    """How long the chip's memory takes over the reads, and over the writes.

    A first read comes from GM, and any other from L2. A write goes to L2, and costs more if the
    launch goes on for long enough to evict it.
    """
    timing = target.timing
    cached = traffic.read - traffic.bypassed + traffic.written
    evicted = max(0.0, 1 - target.l2_bytes / max(1, cached))
    reads = traffic.read / timing.gm_tb_per_s + traffic.reread / timing.l2_tb_per_s
    per_write = (1 - evicted) / timing.l2_tb_per_s + evicted / timing.write_back_tb_per_s
    return reads / 1e6, traffic.written * per_write / 1e6


@dataclass(frozen=True)
class CostModel:
    """Prices work in a launch with this `traffic`, which keeps `busy_cores` busy on average.

    In a mixed kernel those are groups, and `side_by_side` vector cores draw on each one's share.
    """

    target: Target
    traffic: Traffic = Traffic(read=1, written=1)  # noqa: RUF009
    busy_cores: float = 1
    side_by_side: int = 1

    @cached_property
    def memory_us(self) -> float:
        return sum(memory_us(self.target, self.traffic))

    @property
    def bound_us(self) -> float:
        least = self.traffic._replace(reread=0, bypassed=self.traffic.read)
        return self.target.timing.launch_us + sum(memory_us(self.target, least))

    def microseconds(self, cycles: float) -> float:
        return cycles / (self.target.timing.clock_ghz * 1e3)

    def launch_us(self, cycles: float) -> float:
        """The time of a launch whose busiest core runs for `cycles`."""
        timing = self.target.timing
        # The launch cost is that of the smallest kernel, which waits for a load and a store too.
        on_core = self.microseconds(cycles - timing.load_latency - timing.store_latency)
        return timing.launch_us + max(on_core, self.memory_us)

    def load(self, row_bytes: int, rows: int = 1, stride_bytes: int = 0) -> Cost:
        """`stride_bytes` is from one row to the next in GM, if that is known."""
        pace = self._pace(row_bytes, rows, self.target.timing.load_bytes_per_cycle)
        return self.read(pace, row_bytes, rows, stride_bytes, self.side_by_side)

    def store(self, row_bytes: int, rows: int = 1, stride_bytes: int = 0) -> Cost:
        pace = self._pace(row_bytes, rows, self.target.timing.store_bytes_per_cycle)
        return self.write(pace, row_bytes, rows, stride_bytes, self.side_by_side)

    def read(self, pace: float, row_bytes: int, rows: int, stride: int, cores: int = 1) -> Cost:
        """A transfer from GM that holds its pipe for `pace`, on so many cores at once."""
        latency, moved = self.target.timing.load_latency, self._moved_bytes(row_bytes, rows, stride)
        memory = cores * moved * self._cycles_per_byte.read
        return self._transfer(latency, pace, memory)._replace(lead=latency)

    def write(self, pace: float, row_bytes: int, rows: int, stride: int, cores: int = 1) -> Cost:
        memory = cores * self._moved_bytes(row_bytes, rows, stride) * self._cycles_per_byte.written
        return self._transfer(self.target.timing.store_latency, pace, memory)

    def link(self, size: int) -> Cost:
        """A transfer to or from another card, at this core's share of the link."""
        rate = self.target.timing.link_tb_per_s * 1e6 * self.microseconds(1)
        cycles = math.ceil(size * self.busy_cores / rate)
        return Cost(cycles, cycles)

    def with_link_latency(self, batch: Cost) -> Cost:
        """While one core's transfers are on their way, the other cores' use the link."""
        alone = self.target.timing.link_latency + math.ceil(batch.hold / self.busy_cores)
        return batch._replace(latency=max(batch.latency, alone)) if batch.hold else batch

    def box(self, axes: Sequence[tuple[int, int]], width: int) -> Cost:
        """NDDMA of these sizes and strides, outermost first, looping over what one cannot take."""
        timing, dims = self.target.timing, self.target.transfer_max_dims
        inner = axes[-dims:]
        size_bytes = math.prod(size for size, _ in inner) * width
        pace = size_bytes / timing.nddma_bytes_per_cycle[width.bit_length() - 1]
        read, has_gaps = 1, False
        for depth, (size, stride) in enumerate(reversed(inner)):
            steps = math.prod(size for size, _ in inner[: len(inner) - depth])
            if size > 1 and stride > read:
                pace, has_gaps = pace + steps * timing.nddma_jump_cycles, True
            elif size > 1 and depth:
                pace += steps * timing.nddma_row_cycles
            read *= size if stride else 1
        if has_gaps:
            pace += size_bytes * timing.nddma_gap_cycles_per_byte
        memory = self.side_by_side * read * width * self._cycles_per_byte.read
        transfer = self._transfer(timing.nddma_latency, pace, memory)
        transfer = transfer._replace(lead=timing.nddma_latency)
        return transfer.repeated(math.prod(size for size, _ in axes[:-dims]))

    def instruction(self, instruction: Instruction, accesses: int, elements: int) -> Cost:
        """A tensor-level instruction, which issues alone."""
        per_register = max(self._issue([instruction]), accesses / self.target.timing.ub_ports)
        return self._vector(per_register * ceil_div(elements, self.target.lanes))

    def repeat(
        self, rows: int, columns: int, pitch: int, width: int, down: bool, across: bool
    ) -> Cost:
        """Copies by block strides. Unless the source differs `across` a row, a fill comes first."""
        if pitch == columns and down == across:
            rows, columns = 1, rows * columns
        is_packed = rows > 1 and pitch * width % self.target.block_bytes > 0
        if is_packed and across:
            first = self.gather([min(rows, _BLOCKS_IN_A_REPEAT), columns])
            further = ceil_div(rows, _BLOCKS_IN_A_REPEAT) - 1
            rest = self._copies(further, _BLOCKS_IN_A_REPEAT * columns * width)
            return self.with_barriers(Cost.of_sequence([first, rest]), 1 if further else 0)
        if is_packed:
            # On average, a row starts in the middle of a block.
            row_bytes = columns * width + self.target.block_bytes // 2
            per_row = ceil_div(row_bytes, self.target.register_bytes)
            cost = self._vector(rows * per_row, min(rows, _BLOCKS_IN_A_REPEAT) * per_row)
        else:
            cost = self._copies(rows, columns * width)
        if across:
            return cost
        fill = self._vector(ceil_div(rows, _BLOCKS_IN_A_REPEAT) if down else 1)
        return self.with_barriers(Cost.of_sequence([fill, cost]), 1)

    def _copies(self, rows: int, row_bytes: int) -> Cost:
        per_row = ceil_div(row_bytes, self.target.register_bytes)
        calls = min(per_row * ceil_div(rows, _MOST_REPEATS), 2 * rows if per_row > 1 else rows)
        return self._vector(rows * per_row, calls)

    def gather(self, sizes: Sequence[int]) -> Cost:
        """It first counts by doubling, and works out the offsets in three passes for each axis."""
        elements, passes = math.prod(sizes), 3 * sum(size > 1 for size in sizes) + 1
        calls = passes + (elements - 1).bit_length()
        cycles = (passes + self.target.timing.gather_cycles) * ceil_div(elements, self.target.lanes)
        return self.with_barriers(self._vector(cycles, calls + 1), calls - 1)

    @property
    def gathered_for_an_unaligned_row(self) -> int:
        """The elements that a gather does in the time that a copy wastes on one such row."""
        waste = self.target.timing.copy_unaligned_waste_bytes * self._cycles_per_byte.read
        return round(waste * math.prod(_TYPICAL_BOX) / self.gather(_TYPICAL_BOX).hold)

    def has_barriers(self, pipe: Pipe) -> bool:
        return pipe is Pipe.V and pipe not in self.target.in_order_pipes

    def with_barriers(self, cost: Cost, levels: int) -> Cost:
        """The pipe fills and drains once for each group of instructions between two barriers."""
        idle = levels * self.target.timing.vector_barrier_cycles
        return cost._replace(latency=cost.latency + idle, hold=cost.hold + idle)

    def vector_function(self, sections: Iterable[Section]) -> Cost:
        timing = self.target.timing
        # Loads and stores have ports of their own, and issue beside the arithmetic.
        return self._vector(
            sum(
                times * max(self._issue(rows) / timing.issue_width, accesses / timing.ub_ports)
                for rows, accesses, times in sections
            )
        )

    @cached_property
    def _cycles_per_byte(self) -> _PerByte:
        """At one core's share of the bandwidth."""
        reads, writes = memory_us(self.target, self.traffic)
        scale = self.busy_cores / self.microseconds(1)
        read, written, reread, _ = self.traffic
        return _PerByte(reads * scale / max(1, read + reread), writes * scale / max(1, written))

    def _pace(self, row_bytes: int, rows: int, rate: float) -> float:
        return rows * max(row_bytes / rate, self.target.timing.copy_row_cycles)

    def _moved_bytes(self, row_bytes: int, rows: int, stride_bytes: int) -> int:
        timing = self.target.timing
        wasted = (rows - 1) * timing.copy_row_waste_bytes
        if rows > 1 and (stride_bytes or row_bytes) % self.target.block_bytes:
            # Such a row spills into one more cache line: always if it is long, and else by chance.
            wasted += rows * min(row_bytes, timing.copy_unaligned_waste_bytes)
        return rows * row_bytes + wasted

    def _transfer(self, latency: int, pace: float, memory: float) -> Cost:
        hold = max(self.target.timing.copy_issue_cycles, math.ceil(pace))
        return Cost(latency + max(hold, round(memory)), hold, round(memory))

    def _issue(self, instructions: Iterable[Instruction]) -> int:
        wide = self.target.timing.wide_instructions
        return sum(each.issue * (wide if each.type == "i64" else 1) for each in instructions)

    def _vector(self, cycles: float, calls: int = 1) -> Cost:
        total = calls * self.target.timing.vector_start_cycles + math.ceil(cycles)
        return Cost(total, total)
