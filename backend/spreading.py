"""Prints broadcasting inside UB, as a call of one of the functions in `helpers.spreading`."""

from bcast.backend.scalars import ScalarPrinter
from bcast.dialects import ub
from bcast.dialects.elements import element_of
from bcast.dialects.indices import constant_index

_LAYOUT_ARGUMENTS = {"RepeatRow": 4, "RepeatColumn": 4, "PackRow": 2, "PackColumn": 2}
"""How many of rows, columns, pitch, down and across each takes. The others take all."""


def print_spreading(op: ub.Spreading, scalars: ScalarPrinter) -> None:
    source, result, *scratch = map(scalars.text, op.tiles)
    if element_of(op.tiles[0].type) is not (element := element_of(op.tiles[1].type)):
        source += f".template ReinterpretCast<{element.cpp}>()"
    function = spreading_function(op)
    tiles = [result, source] if function == "RepeatRow" else [result, source, *scratch]
    layout = op.operands[len(op.tiles) :][: _LAYOUT_ARGUMENTS.get(function)]
    scalars.out.call(f"bcast::{function}", *tiles, *map(scalars.text, layout))


def spreading_function(op: ub.Spreading) -> str:
    """The narrowest that serves every layout which `op` may have at run time."""
    if not isinstance(op, ub.RepeatOp):
        return "GatherBox"
    down, across = map(constant_index, (op.down, op.across))
    if across is not None and not op.may_be_packed:
        return "RepeatRow" if across else "RepeatColumn"
    if constant_index(op.pitch) is None or None in (down, across) or down == across:
        return "Repeat"
    return "PackRow" if across else "PackColumn"
