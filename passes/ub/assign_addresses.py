"""Gives each buffer an address in its memory, with its versions contiguous.

    %b0 = ub.buffer 1024 bytes {versions = 2}
    %b1 = ub.buffer 500 bytes

becomes

    %b0 = ub.buffer 1024 bytes {versions = 2, address = 0}
    %b1 = ub.buffer 512 bytes {address = 2048}

This is a bump allocator, since `ub-assign-buffers` has already decided what shares memory. Sizes
are rounded up to the alignment that the target and the tiles need.

If the chip's instructions lose time to conflicts in the banks of UB, the buffers are sorted into
two classes that start in opposite halves of the groups of banks, as far as spare room allows. The
two sources of an instruction should be in different classes. `bcast.targets.banks` has the rules.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import FuncOp

from bcast.analysis.capacity import buffers_by_memory, check_capacity, usable_ub
from bcast.analysis.loops.work import is_first_iteration_only
from bcast.dialects import ub
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.storage import buffer_of
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe
from bcast.passes.base import KernelPass
from bcast.support.numbers import round_down, round_up
from bcast.targets import banks
from bcast.targets.model import Target

_GAIN_FOR_TWO_SOURCES = 4
"""A conflict of two reads costs twice as much as one with a write, and is twice as likely."""


class _Operands(NamedTuple):
    """Holds the buffers that an instruction goes through at one pace."""

    sources: list[ub.BufferOp | None]
    result: ub.BufferOp | None


@dataclass(frozen=True)
class AssignAddresses(KernelPass):
    """Places the buffers that have no address after the last one that has an address."""

    name = "ub-assign-addresses"

    def run(self, kernel: FuncOp) -> None:
        for op in kernel.walk():
            if isinstance(op, ub.TileOp) and op.buffer is None:
                cause = f"'{describe(op.tile)}' has no buffer"
                raise error_at(op, cause, "run ub-assign-buffers first")
        target = target_of(kernel)
        for buffer in (op for op in kernel.walk() if isinstance(op, ub.BufferOp)):
            size = round_up(buffer.bytes, max(target.block_bytes, _alignment(buffer)))
            buffer.size = IntegerAttr(size, i64)
        check_capacity(kernel)
        for memory, buffers in buffers_by_memory(kernel).items():
            has_banks = memory == ub.TileType.MEMORY and target.timing.bank_span_bytes > 0
            if has_banks and all(op.address is None for op in buffers):
                _place_by_banks(kernel, buffers, target)
            placed = [(op.address.value.data, op) for op in buffers if op.address is not None]
            free = max((start + op.bytes * op.version_count for start, op in placed), default=0)
            for buffer in buffers:
                if buffer.address is None:
                    free = round_up(free, _alignment(buffer))
                    buffer.address = IntegerAttr(free, i64)
                    free += buffer.bytes * buffer.version_count


def _place_by_banks(kernel: FuncOp, buffers: list[ub.BufferOp], target: Target) -> None:
    """Gives each buffer an address, unless no two gain from being in opposite halves."""
    instructions = list(_held_up_by_banks(kernel, target))
    if not (upper := banks.upper_half(_gains_of_opposite_halves(instructions))):
        return
    crossings = Counter[ub.BufferOp | None]()
    for sources, result in instructions:
        for source in (each for each in sources if result and (each in upper) != (result in upper)):
            crossings.update([source, result])
    period, span = banks.period(target), target.timing.bank_span_bytes
    free, spare = 0, usable_ub(kernel) - sum(op.bytes * op.version_count for op in buffers)
    for half in 0, 1:
        members = [op for op in buffers if (op in upper) == half]
        # A write meets a read of the other class only in the banks that both classes have. So the
        # buffers at risk go to the far ends, and the second class starts as late as is of use.
        members.sort(key=lambda op: crossings[op] if half else -crossings[op])
        padding = period * sum(op.version_count for op in members)
        if half and (gap := min(-free % span, round_down(spare - padding, period))) > 0:
            free, spare = free + gap, spare - gap
        for op in members:
            if (gap := (half * target.register_bytes - free) % period) <= spare:
                free, spare = free + gap, spare - gap
            growth = -op.bytes % period
            if op.version_count > 1 and growth * op.version_count <= spare:
                op.size = IntegerAttr(op.bytes + growth, i64)
                spare -= growth * op.version_count
            op.address = IntegerAttr(free, i64)
            free += op.bytes * op.version_count


def _held_up_by_banks(kernel: FuncOp, target: Target) -> Iterator[_Operands]:
    """Yields the operands of each instruction in the steady state that issues once a cycle."""
    for op in (each for each in kernel.walk() if isinstance(each, ub.InstructionOp)):
        if op.instruction(target).issue < 2 and not is_first_iteration_only(op):
            sources, output = op.lockstep_operands
            yield _Operands(
                list(map(buffer_of, sources)), None if output is None else buffer_of(output)
            )


def _gains_of_opposite_halves(
    instructions: list[_Operands],
) -> Counter[tuple[ub.BufferOp | None, ub.BufferOp | None]]:
    gains = Counter[tuple[ub.BufferOp | None, ub.BufferOp | None]]()
    for sources, result in instructions:
        for pair in combinations(sources, 2):
            gains[pair] += _GAIN_FOR_TWO_SOURCES
        if result is not None and len(sources) == 1:
            gains[sources[0], result] -= 1
    return gains


def _alignment(buffer: ub.BufferOp) -> int:
    users = (use.operation for use in buffer.buffer.uses)
    return max((op.tile.type.alignment for op in users if isinstance(op, ub.TileOp)), default=1)
