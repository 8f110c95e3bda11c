"""Inlines the C++ helpers that kernels call into the `.asc` file.

Each helper is a `.h` file in this folder. The printer records the ones that it uses, and only those
and their dependencies are inlined, so an `.asc` file needs no header of ours.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum, auto

from bcast.backend.templates import fill_template
from bcast.backend.writer import Writer
from bcast.dialects import comm
from bcast.targets.model import Pipe, Target
from bcast.targets.reduction_costs import GROUP, LEVELS
from bcast.targets.transfers import MOST_ROWS


class Helper(StrEnum):
    """Each member names a file in this folder, and comes after the helpers that it depends on."""

    ROWS = auto()
    AXES = auto()
    TILE_BOX = auto()
    LOAD_BOX = auto()
    FOOTPRINT = auto()
    MEMBERS = auto()
    FIND_MEMBER = auto()
    TENSOR_AT = auto()
    COPY_BLOCKS = auto()
    REPEAT_ROW = auto()
    FILL_BLOCKS = auto()
    REPEAT_COLUMN = auto()
    IOTA = auto()
    GATHER_BOX = auto()
    COPY_BOX = auto()
    PACK_ROW = auto()
    PACK_COLUMN = auto()
    REPEAT = auto()
    SPREAD = auto()
    SPREAD_IN_PLACE = auto()
    ROW_CALLS = auto()
    ON_ROWS = auto()
    DIRECTION = auto()
    COPY_RUNS = auto()
    PART_LOOPS = auto()
    FILL_OFFSETS = auto()
    PARTS_BY_OFFSETS = auto()
    MOVE_BLOCKS = auto()
    PARTS_BY_BLOCKS = auto()
    PARTS_BY_SLICES = auto()
    COMBINE = auto()
    ACCUMULATE = auto()
    EXTRAPOLATE = auto()
    FOLD_REGISTERS = auto()
    ROWS_IN_REGISTERS = auto()
    COLUMNS_IN_REGISTERS = auto()
    ROWS_BY_BLOCKS = auto()
    ROWS_BY_HALVES = auto()
    COLUMNS_BY_HALVES = auto()
    RING = auto()
    CHANNEL = auto()
    AWAIT = auto()
    TO_UB = auto()
    UB_ADDRESS = auto()


_DEPENDENCIES: dict[str, list[Helper]] = {
    Helper.TILE_BOX: [Helper.AXES],
    Helper.LOAD_BOX: [Helper.AXES, Helper.ROWS],
    Helper.FOOTPRINT: [Helper.AXES],
    Helper.FIND_MEMBER: [Helper.MEMBERS],
    Helper.REPEAT_ROW: [Helper.COPY_BLOCKS],
    Helper.REPEAT_COLUMN: [Helper.COPY_BLOCKS, Helper.FILL_BLOCKS],
    Helper.GATHER_BOX: [Helper.AXES, Helper.IOTA],
    Helper.COPY_BOX: [Helper.COPY_BLOCKS, Helper.FILL_BLOCKS, Helper.GATHER_BOX],
    Helper.PACK_ROW: [Helper.COPY_BLOCKS, Helper.GATHER_BOX],
    Helper.PACK_COLUMN: [Helper.FILL_BLOCKS],
    Helper.REPEAT: [Helper.REPEAT_ROW, Helper.REPEAT_COLUMN, Helper.PACK_ROW, Helper.PACK_COLUMN],
    Helper.SPREAD: [Helper.COPY_BOX, Helper.REPEAT],
    Helper.SPREAD_IN_PLACE: [Helper.SPREAD],
    Helper.ON_ROWS: [Helper.ROW_CALLS],
    Helper.COPY_RUNS: [Helper.AXES, Helper.ROWS, Helper.DIRECTION],
    Helper.PART_LOOPS: [Helper.AXES],
    Helper.FILL_OFFSETS: [Helper.PART_LOOPS, Helper.UB_ADDRESS],
    Helper.PARTS_BY_OFFSETS: [Helper.AXES, Helper.DIRECTION, Helper.UB_ADDRESS],
    Helper.MOVE_BLOCKS: [Helper.PART_LOOPS, Helper.DIRECTION],
    Helper.PARTS_BY_BLOCKS: [Helper.MOVE_BLOCKS],
    Helper.PARTS_BY_SLICES: [Helper.PARTS_BY_BLOCKS],
    Helper.ACCUMULATE: [Helper.COMBINE],
    Helper.FOLD_REGISTERS: [Helper.COMBINE, Helper.UB_ADDRESS],
    Helper.ROWS_IN_REGISTERS: [Helper.FOLD_REGISTERS],
    Helper.COLUMNS_IN_REGISTERS: [Helper.FOLD_REGISTERS],
    Helper.ROWS_BY_BLOCKS: [Helper.COMBINE],
    Helper.ROWS_BY_HALVES: [Helper.COMBINE, Helper.IOTA],
    Helper.COLUMNS_BY_HALVES: [Helper.COMBINE],
    Helper.CHANNEL: [Helper.RING],
    Helper.AWAIT: [Helper.RING],
}
_GLOBAL = Helper.TO_UB, Helper.UB_ADDRESS
"""These helpers are defined first, in the global namespace, and all others in `namespace bcast`."""


def print_helpers(
    out: Writer, used: Iterable[str], target: Target, on_rows: Iterable[str] = ()
) -> None:
    """Prints the definitions of the `used` helpers and of all that they depend on.

    `Helper.ON_ROWS` is defined once for each of the instructions in `on_rows`.
    """
    needed, values = set(_with_dependencies(used)), _placeholder_values(target)

    def define(helper: Helper) -> None:
        for name in sorted(on_rows) if helper is Helper.ON_ROWS else [""]:
            out.gap()
            out.lines(fill_template(f"ascendc/helpers/{helper}.h", instruction=name, **values))

    for helper in _GLOBAL:
        if helper in needed:
            define(helper)
    if in_namespace := [each for each in Helper if each in needed and each not in _GLOBAL]:
        out.gap()
        out.lines("namespace bcast {\n\n")
        for helper in in_namespace:
            define(helper)
        out.gap()
        out.line("}  // namespace bcast")


def gap_type(target: Target) -> str:
    """Returns the C++ type of the stride fields of `DataCopyExtParams`."""
    return "uint32_t" if target.copy_gap_bits <= 32 else "int64_t"


def failure_name(failure: comm.Failure) -> str:
    """Returns the name that `failure` has in the enum `bcast::Failure` of ring.h."""
    return f"k{failure.name.title()}"


def _with_dependencies(helpers: Iterable[str]) -> Iterator[str]:
    for helper in helpers:
        yield helper
        yield from _with_dependencies(_DEPENDENCIES.get(helper, ()))


def _placeholder_values(target: Target) -> dict[str, str | int]:
    first_failure, *other_failures = map(failure_name, comm.Failure)
    return {
        "block_bytes": target.block_bytes,
        "most_rows": MOST_ROWS,
        "gap_type": gap_type(target),
        "gap_bits": target.copy_gap_bits,
        "register_bytes": target.register_bytes,
        "lanes": target.lanes,
        "group": GROUP,
        "levels": LEVELS,
        "max_dims": target.transfer_max_dims,
        "vector_barrier": "" if Pipe.V in target.in_order_pipes else "PipeBarrier<PIPE_V>();",
        "failures": ", ".join([f"{first_failure} = 1", *other_failures]),
        # The host runtime includes these files, so both sides of a launch agree on the layout.
        "axes_struct": fill_template("runtime/bcast/axes.inc"),
        "members_struct": fill_template("runtime/bcast/members.inc"),
        "ring_struct": fill_template("runtime/bcast/ring/argument.inc"),
    }
