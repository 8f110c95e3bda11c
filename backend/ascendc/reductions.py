"""Prints the ops that reduce tiles as calls of the C++ helpers."""

from collections.abc import Iterator

from bcast.backend.ascendc.helpers import Helper
from bcast.backend.ascendc.scalars import Precedence, ScalarPrinter
from bcast.dialects import ub
from bcast.dialects.elements import element_of
from bcast.shapes.elements import F32


def print_reduce(op: ub.ReduceTileOp, scalars: ScalarPrinter) -> None:
    """Prints a `ub.reduce_rows` or a `ub.reduce_columns`."""
    scalars.out.uses.helpers.add(_helper_for(op))
    function = "ReduceRows" if isinstance(op, ub.ReduceRowsOp) else "ReduceColumns"
    source, result, *rest = _arguments(op, scalars)
    scalars.out.call(f"bcast::{function}<{_kind(op)}>", result, source, *rest)


def print_accumulate(op: ub.AccumulateOp, scalars: ScalarPrinter) -> None:
    scalars.out.uses.helpers.add(Helper.ACCUMULATE)
    tile, totals, *position = _arguments(op, scalars)
    scalars.out.call(f"bcast::Accumulate<{_kind(op)}>", tile, totals, str(op.pitch), *position)


def print_table_op(op: ub.TableOp, scalars: ScalarPrinter) -> None:
    """Prints a `ub.append` or a `ub.extrapolate`."""
    table, number = (scalars.text(each, Precedence.ATOM) for each in (op.table, op.row))
    tile, row, count = (
        scalars.text(op.tile),
        f"{table}[{number} * {op.pitch}]",
        scalars.text(op.count),
    )
    if isinstance(op, ub.ExtrapolateOp):
        scalars.out.uses.helpers.add(Helper.EXTRAPOLATE)
        terms = map(scalars.text, (op.terms, op.all_terms))
        scalars.out.call("bcast::Extrapolate", tile, row, count, *terms)
    else:
        scalars.out.uses.helpers.add(Helper.COMBINE)
        scalars.out.call("bcast::Assign", row, tile, count)


def _arguments(op: ub.ReduceTileOp | ub.AccumulateOp, scalars: ScalarPrinter) -> Iterator[str]:
    """Yields the text of each operand. A tile of another type is reinterpreted."""
    spelling = scalars.spelling
    for value in op.operands:
        if value in op.tiles and element_of(value.type) is not op.element:
            text = scalars.text(value, Precedence.ATOM)
            yield spelling.reinterpret(text, value, spelling.element(op.element))
        else:
            yield scalars.text(value)


def _kind(op: ub.ReduceTileOp | ub.AccumulateOp) -> str:
    return f"bcast::k{op.kind.data.title()}"


def _helper_for(op: ub.ReduceTileOp) -> Helper:
    if isinstance(op, ub.ReduceColumnsOp):
        return Helper.COLUMNS_IN_REGISTERS if op.scratch is None else Helper.COLUMNS_BY_HALVES
    if op.scratch is None:
        return Helper.ROWS_IN_REGISTERS
    return Helper.ROWS_BY_BLOCKS if op.element is F32 else Helper.ROWS_BY_HALVES
