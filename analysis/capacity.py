"""Computes the sizes of on-chip buffers, and reports buffers that do not fit their memory.

UB is the unified buffer, which is a vector core's own memory.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from bcast.analysis.formula import Formula
from bcast.analysis.steps import tensor_operands
from bcast.dialects import comm
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.signature import read_unchecked_signature
from bcast.dialects.bcast.target import target_of
from bcast.dialects.tensor_types import is_tensor
from bcast.dialects.ub import BufferOp, InstructionOp
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe
from bcast.support.errors import InputError
from bcast.support.numbers import round_down, round_up
from bcast.targets.model import Instruction, Level, Target

_MOST_LISTED = 40


class BufferRow(NamedTuple):
    """This is one line of the error message for an overflow: a buffer and the tiles in it."""

    name: str
    bytes: int
    holds: Sequence[str]


def usable_ub(func: Operation) -> int:
    """Returns the number of bytes of UB that a formula or a kernel may allocate.

    This leaves out the top of UB if one of the function's instructions overwrites it, and the
    scratch space that Hcomm will need.
    """
    target = target_of(func)
    reserved = 0
    if reserving := {row.computes for row in target.instructions if row.reserves}:
        ops = (op for op in func.walk() if _primitive_name(op) in reserving)
        rows = (row for op in ops for row in _instructions_of(op, target))
        reserved = max((row.reserves for row in rows), default=0)
    return min(target.ub_bytes, target.physical_ub_bytes - reserved) - _unallocated_scratch(func)


def _unallocated_scratch(func: Operation) -> int:
    """Returns the bytes of UB to reserve for Hcomm scratch that is not yet allocated."""
    if isinstance(func, FuncOp) and any(map(is_tensor, func.function_type.outputs)):
        return comm.SCRATCH_BYTES if read_unchecked_signature(func).links else 0
    return comm.SCRATCH_BYTES if comm.PENDING in func.attributes else 0


def usable_memories(kernel: Operation) -> dict[str, int]:
    """Returns the number of bytes that the kernel may allocate in each memory, by name."""
    return target_of(kernel).memories | {"UB": usable_ub(kernel)}


def _primitive_name(op: Operation) -> str | None:
    if isinstance(op, InstructionOp):
        return op.primitive.data
    return op.primitive.name if isinstance(op, PrimitiveOp) else None


def _instructions_of(op: Operation, target: Target) -> Sequence[Instruction]:
    """Returns the tensor-level instructions that `op` may become."""
    if isinstance(op, InstructionOp):
        return [op.instruction(target)]
    if isinstance(op, PrimitiveOp) and is_tensor(op.result.type):
        return op.rows(target, Level.TENSOR)
    return ()


def granules(formula: Formula, target: Target) -> list[int]:
    """Returns, for each value, the multiple to which its element count is rounded up.

    Some instructions process only whole groups of elements, so the tiles that they touch must be
    padded to a multiple of that group.
    """
    found = [1] * len(formula.values)
    for step in formula.steps:
        if (granule := max((row.granule for row in _instructions_of(step, target)), default=1)) > 1:
            for value in map(formula.number.__getitem__, (*tensor_operands(step), *step.results)):
                found[value] = math.lcm(found[value], granule)
    for scratch, spread in formula.spread_of_scratch.items():
        # A broadcast in UB fills whole repeats of blocks, and its source may stand for its result.
        tiles = formula.source_of(spread), formula.number[spread.results[0]], scratch
        in_a_repeat = target.register_bytes // formula.element_bytes[scratch]
        granule = math.lcm(in_a_repeat, *(found[each] for each in tiles))
        for each in tiles:
            found[each] = granule
    return found


def slot_bytes(buffers: int, ub_bytes: int, target: Target) -> int:
    """Returns the size of each buffer if `ub_bytes` is divided equally among `buffers`."""
    return round_down(ub_bytes // buffers, target.block_bytes)


def fitted_bytes(content: int, target: Target) -> int:
    """Rounds a size up to whole registers, so that a tile's last load stays in its buffer."""
    return round_up(content, target.register_bytes)


def buffers_by_memory(kernel: FuncOp) -> dict[str, list[BufferOp]]:
    """Returns the kernel's buffers, grouped by the name of the memory that they lie in."""
    buffers: dict[str, list[BufferOp]] = {}
    for op in kernel.walk():
        if isinstance(op, BufferOp):
            buffers.setdefault(op.memory.data, []).append(op)
    return buffers


def check_capacity(kernel: FuncOp) -> None:
    """Raises an error if the kernel's buffers, with all their versions, overflow a memory."""

    def row(op: BufferOp) -> BufferRow:
        holds = [describe(each.tile) for each in op.tiles]
        return BufferRow(describe(op.buffer), op.bytes * op.version_count, holds)

    capacities = usable_memories(kernel)
    for memory, buffers in buffers_by_memory(kernel).items():
        if sum(op.bytes * op.version_count for op in buffers) > capacities[memory]:
            raise overflow_error(kernel, memory, capacities[memory], list(map(row, buffers)))


def overflow_error(op: Operation, memory: str, capacity: int, rows: list[BufferRow]) -> InputError:
    """Returns the error for buffers that do not fit `memory`, with a line for each buffer."""
    lines = [
        f"the plan needs {sum(row.bytes for row in rows)} bytes of {memory} "
        f"for {len(rows)} buffers, but there are {capacity}:",
        *(f"  {name}: {size} bytes, for {', '.join(holds)}" for name, size, holds in rows),
    ]
    if len(rows) > _MOST_LISTED:
        lines[1 + _MOST_LISTED :] = [f"  and {len(rows) - _MOST_LISTED} more"]
    return error_at(op, "\n".join(lines), "raise --ub-bytes, or lower the peak with --max-buffers")
