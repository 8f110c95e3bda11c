"""Prints a broadcast inside UB as a call of one of the C++ helpers."""

from bcast.backend.ascendc.helpers import Helper
from bcast.backend.ascendc.scalars import ScalarPrinter
from bcast.dialects import ub
from bcast.dialects.elements import element_of
from bcast.dialects.utils.indices import constant_index

_FUNCTIONS = {
    Helper.REPEAT_ROW: ("RepeatRow", 4),
    Helper.REPEAT_COLUMN: ("RepeatColumn", 4),
    Helper.PACK_ROW: ("PackRow", 2),
    Helper.PACK_COLUMN: ("PackColumn", 2),
    Helper.REPEAT: ("Repeat", 5),
    Helper.GATHER_BOX: ("GatherBox", 2),
    Helper.COPY_BOX: ("CopyBox", 2),
    Helper.SPREAD: ("Spread", 7),
    Helper.SPREAD_IN_PLACE: ("SpreadInPlace", 7),
    Helper.FILL_BLOCKS: ("FillBlocks", 1),
}
"""Each helper has a function of this name, which takes this many of the op's layout operands.

Those of a repeat are rows, columns, pitch, down and across. A gather has sizes and strides.
"""


def print_spreading(op: ub.UbBroadcastOp, scalars: ScalarPrinter) -> None:
    """Prints a `ub.repeat`, a `ub.gather` or a `ub.spread`."""
    source, result, *scratch = map(scalars.text, op.tiles)
    if element_of(op.tiles[0].type) is not element_of(op.tiles[1].type):
        to = scalars.spelling.element_of(op.tiles[1])
        source = scalars.spelling.reinterpret(source, op.tiles[0], to)
    helper = _helper_for(op)
    function, layout_operands = _FUNCTIONS[helper]
    has_scratch = helper not in (Helper.REPEAT_ROW, Helper.FILL_BLOCKS)
    tiles = [result, source, *scratch[:has_scratch]]
    if helper is Helper.SPREAD_IN_PLACE:
        tiles[:2] = source, result
    layout = op.operands[len(op.tiles) :][:layout_operands]
    scalars.out.uses.helpers.add(helper)
    scalars.out.call(f"bcast::{function}", *tiles, *map(scalars.text, layout))


def _helper_for(op: ub.UbBroadcastOp) -> Helper:
    """Returns the most specialized helper that handles every layout `op` may have at run time."""
    if isinstance(op, ub.GatherOp):
        return Helper.GATHER_BOX if op.copies_blocks is False else Helper.COPY_BOX
    if isinstance(op, ub.SpreadOp):
        return Helper.SPREAD if op.back is None else Helper.SPREAD_IN_PLACE
    assert isinstance(op, ub.RepeatOp)
    if op.fills_only_blocks:
        return Helper.FILL_BLOCKS
    down, across = map(constant_index, (op.down, op.across))
    if across is not None and not op.may_be_packed:
        return Helper.REPEAT_ROW if across else Helper.REPEAT_COLUMN
    if constant_index(op.pitch) is None or None in (down, across) or down == across:
        return Helper.REPEAT
    return Helper.PACK_ROW if across else Helper.PACK_COLUMN
