"""Views and measures as attributes of a function's arguments."""

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute

from bcast.dialects.records.encoding import encode, plain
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


def view_attribute(view: View) -> Attribute:
    fields = {"items": list(view.kind.items)} if isinstance(view.kind, Index) else vars(view.kind)
    return encode({"source": view.source, "kind": type(view.kind).__name__.lower(), **fields})


def measure_attribute(measure: Measure) -> Attribute:
    return encode({key: value for key, value in vars(measure).items() if value is not None})


def read_view(stored: DictionaryAttr) -> View | None:
    """None if it is malformed."""
    kind: ViewKind
    match fields := plain(stored):
        case {"kind": "split", "parts": int(n), "part": int(part), "axis": int() | str() as axis}:
            if not 0 <= part < n <= MOST_PARTS:
                return None
            kind = Split(n, part, axis)
        case {"kind": "along", "axis": int() | str() as axis}:
            kind = Along(axis)
        case {"kind": "index", "items": list(items)} if Index.are_items(items):
            kind = Index(tuple(items))
        case {"kind": "remote", "offset": int(offset)} if offset in RING_OFFSETS:
            kind = Remote(offset)
        case _:
            return None
    return View(source, kind) if isinstance(source := fields.get("source"), str) else None


def read_measure(stored: DictionaryAttr) -> Measure | None:
    match {"axis": None} | plain(stored):
        case {"source": str(source), "axis": int() | None as axis} if axis is None or axis < 0:
            return Measure(source, axis)
    return None
