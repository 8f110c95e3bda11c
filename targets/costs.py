"""Estimates what transfers and vector work cost, in cycles. No figure is a measurement."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bcast.support.numbers import ceil_div
from bcast.targets.model import Instruction, Pipe, Target

MOST_REPEATS = 255
BLOCKS_IN_A_REPEAT = 8
_FLAGS_OF_A_TASK = 4
"""A typical task waits for its operands and for a free buffer, and then sets a flag for each."""


class Cost(NamedTuple):
    """A cost describes the timing of one piece of work, in cycles."""

    latency: int
    """This many cycles pass from the start to the result, if no other work competes for memory."""
    hold: int
    """The work occupies its pipe for this many cycles."""
    memory: int = 0
    """The work uses this core's share of the GM bandwidth for this many cycles."""
    lead: int = 0
    """This many cycles pass from the start until the work can use that bandwidth."""

    @staticmethod
    def of_sequence(costs: Iterable["Cost"]) -> "Cost":
        """Returns the cost of several pieces of work that are issued back to back on one pipe."""
        latency = hold = memory = lead = 0
        for cost in costs:
            lead = lead or cost.lead
            hold, memory = hold + cost.hold, memory + cost.memory
            latency = max(latency, max(hold, memory) + cost.latency - max(cost.hold, cost.memory))
        return Cost(latency, hold, memory, lead)

    def longer_by(self, cycles: int) -> "Cost":
        """Returns the cost of this work if it keeps its pipe for so many further cycles."""
        latency, hold, memory, lead = self
        return Cost(latency + cycles, hold + cycles, memory, lead) if cycles else self

    def repeated(self, times: int) -> "Cost":
        """Returns the cost of issuing this work `times` times, back to back."""
        later = max(self.hold, self.memory) * (times - 1)
        return Cost(self.latency + later, self.hold * times, self.memory * times, self.lead)


class Traffic(NamedTuple):
    """The traffic of a launch is the number of bytes that it moves between GM and its cores."""

    read: int = 0
    """This counts each input byte that is used once. Further reads of it count in `reread`."""
    written: int = 0
    reread: int = 0
    bypassed: int = 0
    """This many of the bytes in `read` bypass the L2 cache, and so take no room in it."""


class Section(NamedTuple):
    """A section is straight-line code in a vector function, which runs `times` times."""

    instructions: Sequence[Instruction]
    accesses: int
    """This counts the section's register loads and stores."""
    times: int = 1
    depth: int = 0
    """This is the length of its longest chain of instructions that each need the one before."""


class _PerByte(NamedTuple):
    read: float
    written: float


def memory_us(target: Target, traffic: Traffic) -> tuple[float, float]:
    """Returns the microseconds that the chip's memory needs for the reads, and for the writes.

    The first read of a byte comes from GM, and later ones come from L2. A write goes to L2, and
    costs more if the launch moves enough data to evict it.
    """
    timing = target.timing
    cached = traffic.read - traffic.bypassed + traffic.written
    evicted = max(0.0, 1 - target.l2_bytes / max(1, cached))
    reads = traffic.read / timing.gm_tb_per_s + traffic.reread / timing.l2_tb_per_s
    per_write = (1 - evicted) / timing.l2_tb_per_s + evicted / timing.write_back_tb_per_s
    return reads / 1e6, traffic.written * per_write / 1e6


@dataclass(frozen=True)
class CostModel:
    """A cost model prices the work of a launch that has this `traffic`.

    The launch keeps `busy_cores` cores busy on average. In a mixed kernel, that counts Cube cores,
    and `vector_cores_per_share` vector cores use each one's share of the bandwidth. With
    `shares_reads`, the bytes that are read again are those that several cores read, in step.
    """

    target: Target
    traffic: Traffic = Traffic(read=1, written=1)  # noqa: RUF009
    busy_cores: float = 1
    vector_cores_per_share: int = 1
    shares_reads: bool = False

    @cached_property
    def memory_us(self) -> float:
        return sum(self._reads_and_writes_us)

    @property
    def bound_us(self) -> float:
        """Returns the memory bound: the launch cost, plus the time to move each byte once."""
        least = self.traffic._replace(reread=0, bypassed=self.traffic.read)
        return self.target.timing.launch_us + sum(memory_us(self.target, least))

    def microseconds(self, cycles: float) -> float:
        return cycles / (self.target.timing.clock_ghz * 1e3)

    def launch_us(self, cycles: float) -> float:
        """Returns the microseconds of a launch whose busiest core runs for `cycles`."""
        timing = self.target.timing
        # The fixed launch cost is the time of the smallest kernel, so it already includes the
        # latency of one load and one store.
        on_core = self.microseconds(cycles - timing.load_latency - timing.store_latency)
        return timing.launch_us + max(on_core, self.memory_us)

    def load(self, row_bytes: int, rows: int = 1, stride_bytes: int = 0) -> Cost:
        """Prices a plain copy to UB. `stride_bytes` is the row stride in GM, or 0 if unknown."""
        pipe_cycles = self._pipe_cycles(row_bytes, rows, self.target.timing.load_bytes_per_cycle)
        return self.read(pipe_cycles, row_bytes, rows, stride_bytes, self.vector_cores_per_share)

    def store(self, row_bytes: int, rows: int = 1, stride_bytes: int = 0) -> Cost:
        """Prices a plain copy from UB, with the arguments of `load`."""
        pipe_cycles = self._pipe_cycles(row_bytes, rows, self.target.timing.store_bytes_per_cycle)
        return self.write(pipe_cycles, row_bytes, rows, stride_bytes, self.vector_cores_per_share)

    def read(
        self, pipe_cycles: float, row_bytes: int, rows: int, stride: int, cores: int = 1
    ) -> Cost:
        """Prices a read from GM that takes `pipe_cycles` on its pipe, on `cores` cores at once."""
        latency, moved = self.target.timing.load_latency, self._moved_bytes(row_bytes, rows, stride)
        memory = cores * moved * self._cycles_per_byte.read
        return self._transfer(latency, pipe_cycles, memory)._replace(lead=latency)

    def write(
        self, pipe_cycles: float, row_bytes: int, rows: int, stride: int, cores: int = 1
    ) -> Cost:
        """Prices a write to GM, with the arguments of `read`."""
        memory = cores * self._moved_bytes(row_bytes, rows, stride) * self._cycles_per_byte.written
        return self._transfer(self.target.timing.store_latency, pipe_cycles, memory)

    def link(self, size: int) -> Cost:
        """Prices moving `size` bytes between cards, at this core's share of the link."""
        rate = self.target.timing.link_tb_per_s * 1e6 * self.microseconds(1)
        cycles = math.ceil(size * self.busy_cores / rate)
        return Cost(cycles, cycles)

    def with_link_latency(self, batch: Cost) -> Cost:
        """Adds the link's latency to a batch of transfers.

        The other cores use the link while this core's transfers are in flight, so the latency is
        added to the time that the batch would take on an idle link.
        """
        alone = self.target.timing.link_latency + math.ceil(batch.hold / self.busy_cores)
        return batch._replace(latency=max(batch.latency, alone)) if batch.hold else batch

    def box(self, axes: Sequence[tuple[int, int]], width: int) -> Cost:
        """Prices an NDDMA load of these sizes and strides, which are listed outermost first.

        `width` is the element size in bytes. Axes beyond the chip's limit become a software loop.
        """
        timing, dims = self.target.timing, self.target.transfer_max_dims
        inner = axes[-dims:]
        size_bytes = math.prod(size for size, _ in inner) * width
        pipe_cycles = size_bytes / timing.nddma_bytes_per_cycle[width.bit_length() - 1]
        read, has_gaps = 1, False
        for depth, (size, stride) in enumerate(reversed(inner)):
            steps = math.prod(size for size, _ in inner[: len(inner) - depth])
            if size > 1 and stride > read:
                pipe_cycles, has_gaps = pipe_cycles + steps * timing.nddma_jump_cycles, True
            elif size > 1 and depth:
                pipe_cycles += steps * timing.nddma_row_cycles
            read *= size if stride else 1
        if has_gaps:
            pipe_cycles += size_bytes * timing.nddma_gap_cycles_per_byte
        moved = self._moved_bytes(read * width, 1, 0)
        memory = self.vector_cores_per_share * moved * self._cycles_per_byte.read
        transfer = self._transfer(timing.nddma_latency, pipe_cycles, memory)
        transfer = transfer._replace(lead=timing.nddma_latency)
        return transfer.repeated(math.prod(size for size, _ in axes[:-dims]))

    def instruction(
        self, instruction: Instruction, accesses: int, elements: int, by_banks: float = 0
    ) -> Cost:
        """Prices a tensor-level instruction, which is never issued together with another.

        The addresses of its operands make each repeat `by_banks` cycles longer than on average.
        """
        per_repeat = max(self._issue([instruction]), self._access_cycles(accesses) + by_banks)
        # A repeat is a register's worth of data. For wider types than a lane's, `issue` is longer.
        in_repeat = max(
            self.target.lanes, 8 * self.target.register_bytes // instruction.widest_bits
        )
        return self.vector_work(per_repeat * ceil_div(elements, in_repeat))

    @property
    def unaligned_row_cycles(self) -> float:
        """Returns the time that a copy wastes on a row that starts within a block."""
        return self.target.timing.copy_unaligned_waste_bytes * self._cycles_per_byte.read

    def has_barriers(self, pipe: Pipe) -> bool:
        """Returns whether dependent instructions on `pipe` pay for barriers between them."""
        return pipe is Pipe.V and pipe not in self.target.in_order_pipes

    def with_barriers(self, cost: Cost, levels: int) -> Cost:
        """Adds the idle time of `levels` barriers, at each of which the pipe drains and refills."""
        return cost.longer_by(levels * self.target.timing.vector_barrier_cycles)

    def with_flags(self, cost: Cost, pipe: Pipe) -> Cost:
        """Adds the time of the flags around a task that copies or computes on a vector core."""
        if not cost.hold or pipe not in (Pipe.MTE2, Pipe.V, Pipe.MTE3):
            return cost
        return cost.longer_by(_FLAGS_OF_A_TASK * self.target.timing.flag_cycles)

    def vector_function(self, sections: Iterable[Section]) -> Cost:
        """Prices a vector function, which is limited by either arithmetic or UB accesses."""
        timing, cycles = self.target.timing, 0.0
        for rows, accesses, times, depth in sections:
            # Successive iterations hide each other's latencies, unless their chains are long.
            stalls = max(0, depth - timing.chain_free_instructions) * timing.chain_stall_cycles
            arithmetic = self._issue(rows) / timing.issue_width + stalls
            # Loads and stores have ports of their own, and issue beside the arithmetic.
            cycles += times * max(arithmetic, self._access_cycles(accesses))
        return self.vector_work(cycles)

    def vector_work(self, cycles: float, calls: int = 1) -> Cost:
        """Prices `cycles` of work on the vector pipe, with the start-up time of so many `calls`."""
        timing = self.target.timing
        total = calls * timing.vector_start_cycles + math.ceil(cycles)
        # The scalar unit runs ahead of the pipes, so it holds up only very short calls.
        total = max(total, calls * timing.call_cycles)
        return Cost(total, total)

    def _access_cycles(self, accesses: int) -> float:
        """Returns the cycles for so many accesses to a register's worth of UB."""
        cycles = accesses / self.target.timing.ub_ports
        # No placement of a vector function's tiles has been seen to fill an odd access's cycle.
        return math.ceil(cycles) if self.target.register_chains else cycles

    @cached_property
    def _reads_and_writes_us(self) -> tuple[float, float]:
        slowdown = self.target.timing.shared_read_slowdown if self.shares_reads else 1
        read, written, reread, bypassed = self.traffic
        return memory_us(self.target, Traffic(read, written, round(reread * slowdown), bypassed))

    @cached_property
    def _cycles_per_byte(self) -> _PerByte:
        """Returns the cycles per byte read and written, at one core's share of bandwidth."""
        reads, writes = self._reads_and_writes_us
        scale = self.busy_cores / self.microseconds(1)
        read, written, reread, _ = self.traffic
        return _PerByte(reads * scale / max(1, read + reread), writes * scale / max(1, written))

    def _pipe_cycles(self, row_bytes: int, rows: int, rate: float) -> float:
        return rows * max(row_bytes / rate, self.target.timing.copy_row_cycles)

    def _moved_bytes(self, row_bytes: int, rows: int, stride_bytes: int) -> float:
        """Returns the GM bandwidth that a copy uses in bytes, with all that it wastes."""
        timing, line = self.target.timing, self.target.timing.copy_line_bytes
        wasted = timing.copy_waste_bytes + (rows - 1) * timing.copy_row_waste_bytes
        # Each tile starts where another ends, so a row starts on any multiple of this.
        alignment = math.gcd(row_bytes, stride_bytes, line)
        lines = 1 + max(0, row_bytes - alignment) / line
        further_lines = lines - max(1, row_bytes / line)
        return rows * (row_bytes + further_lines * timing.copy_unaligned_waste_bytes) + wasted

    def _transfer(self, latency: int, pipe_cycles: float, memory: float) -> Cost:
        timing = self.target.timing
        hold = max(timing.copy_issue_cycles, timing.call_cycles, math.ceil(pipe_cycles))
        return Cost(latency + max(hold, round(memory)), hold, round(memory))

    def _issue(self, instructions: Iterable[Instruction]) -> int:
        wide = self.target.timing.wide_instructions
        return sum(each.issue * (wide if each.type == "i64" else 1) for each in instructions)
