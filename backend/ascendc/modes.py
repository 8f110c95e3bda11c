"""Sets the control modes of a core that its program relies on, and restores them at the end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import Operation

from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.ub import CoreKind
from bcast.shapes.elements import BF16, F16

LOCALS = ("saturation", "saturates")


class _Mode(NamedTuple):
    """Describes one setting of a core: how to read and write it, and the value that is needed."""

    variable: str
    """This C++ variable saves the earlier value."""
    type: str
    getter: str
    setter: str
    wanted: str
    why: str


def _control_bit(bit: int, wanted: int, why: str) -> _Mode:
    getter, setter = f"GetCtrlSpr<{bit}, {bit}>", f"SetCtrlSpr<{bit}, {bit}>"
    return _Mode("saturation", "int64_t", getter, setter, str(wanted), why)


_CUBE = _control_bit(48, 1, "keeps inf and NaN")
_REGISTER_CASTS = _control_bit(60, 0, "lets each cast choose whether it saturates")
_NARROW_RESULTS = _Mode(
    "saturates",
    "bool",
    "GetSaturationFlag<SaturationMode::FLOAT>",
    "SetSaturationFlag<SaturationMode::FLOAT>",
    "false",
    "keeps inf and NaN",
)


@contextmanager
def modes_for(out: Writer, kind: CoreKind, ops: Sequence[Operation]) -> Iterator[None]:
    """Sets the modes that `ops` need before the code printed within, and restore them after it."""
    modes = []
    if kind is CoreKind.CUBE:
        modes.append(_CUBE)
    elif any(map(_is_register_cast, ops)):
        modes.append(_REGISTER_CASTS)
    if any(map(_has_narrow_result, ops)):
        modes.append(_NARROW_RESULTS)
    for mode in modes:
        out.line(f"const {mode.type} {mode.variable} = {mode.getter}();")
        out.line(f"{mode.setter}({mode.wanted});", mode.why)
    yield
    for mode in modes:
        out.line(f"{mode.setter}({mode.variable});")


def _is_register_cast(op: Operation) -> bool:
    if isinstance(op, ub.OffsetsOp):
        return True
    is_cast = isinstance(op, PrimitiveOp) and op.primitive.name in ("cast", "cast_nearest")
    return is_cast and not is_scalar(op.results[0].type)


def _has_narrow_result(op: Operation) -> bool:
    return isinstance(op, ub.InstructionOp) and op.elements[1] in (F16, BF16)
