"""The sizes of buffers, and the error for those that do not fit."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from bcast.dialects.locations import error_at
from bcast.support.errors import InputError
from bcast.support.numbers import round_down, round_up
from bcast.targets.model import Target

_MOST_LISTED = 40


class BufferRow(NamedTuple):
    name: str
    bytes: int
    holds: Sequence[str]


def slot_bytes(buffers: int, target: Target) -> int:
    """An equal share of UB."""
    return round_down(target.ub_bytes // buffers, target.block_bytes)


def fitted_bytes(content: int, target: Target) -> int:
    """Whole registers, so that the last load of a tile stays inside its own buffer."""
    return round_up(content, target.register_bytes)


def overflow_error(op: Operation, memory: str, capacity: int, rows: list[BufferRow]) -> InputError:
    lines = [
        f"the plan needs {sum(row.bytes for row in rows)} bytes of {memory} "
        f"for {len(rows)} buffers, but there are {capacity}:",
        *(f"  {name}: {size} bytes, for {', '.join(holds)}" for name, size, holds in rows),
    ]
    if len(rows) > _MOST_LISTED:
        lines[1 + _MOST_LISTED :] = [f"  and {len(rows) - _MOST_LISTED} more"]
    return error_at(op, "\n".join(lines), "raise --ub-bytes, or lower the peak with --max-buffers")
