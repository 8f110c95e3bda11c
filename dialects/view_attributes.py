"""Views and measures as attributes of a function's arguments."""

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute

from bcast.dialects.views import (
    MOST_PARTS,
    RING_OFFSETS,
    Along,
    Index,
    Measure,
    Remote,
    Split,
    View,
    ViewKind,
)

VIEW = "bcast.view"
MEASURE = "bcast.measure"


def view_attribute(view: View) -> DictionaryAttr:
    kind = type(view.kind).__name__.lower()
    return _encode({"source": view.source, "kind": kind, **vars(view.kind)})


def measure_attribute(measure: Measure) -> DictionaryAttr:
    return _encode(vars(measure))


def read_view(stored: DictionaryAttr) -> View | None:
    """None if it is malformed."""
    kind: ViewKind
    match fields := _decode(stored):
        case {"kind": "split", "parts": int(n), "part": int(part), "axis": int() | str() as axis}:
            if not 0 <= part < n <= MOST_PARTS:
                return None
            kind = Split(n, part, axis)
        case {"kind": "along", "axis": int() | str() as axis}:
            kind = Along(axis)
        case {"kind": "index", "items": tuple(items)} if Index.are_items(items):
            kind = Index(items)
        case {"kind": "remote", "offset": int(offset)} if offset in RING_OFFSETS:
            kind = Remote(offset)
        case _:
            return None
    return View(source, kind) if isinstance(source := fields.get("source"), str) else None


def read_measure(stored: DictionaryAttr) -> Measure | None:
    match {"axis": None} | _decode(stored):
        case {"source": str(source), "axis": int() | None as axis} if axis is None or axis < 0:
            return Measure(source, axis)
    return None


def _encode(fields: dict[str, object]) -> DictionaryAttr:
    def encode(value: object) -> Attribute:
        if isinstance(value, tuple):
            return ArrayAttr(map(encode, value))
        return IntegerAttr(value, i64) if isinstance(value, int) else StringAttr(str(value))

    return DictionaryAttr(
        {key: encode(value) for key, value in fields.items() if value is not None}
    )


def _decode(stored: DictionaryAttr) -> dict[str, object]:
    def decode(value: Attribute) -> object:
        if isinstance(value, ArrayAttr):
            return tuple(map(decode, value))
        if isinstance(value, IntegerAttr):
            return value.value.data
        return value.data if isinstance(value, StringAttr) else value

    return {key: decode(value) for key, value in stored.data.items()}
