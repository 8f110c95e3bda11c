"""The type in which a primitive's operands meet.

Floats compute in f32, and an integer or a bool with a float gives f32. Integers of two types meet
in the smallest that holds both. Literals and attributes are weak: they bring only their kind.
"""

from collections.abc import Sequence

from bcast.dialects.elements import BOOL, ELEMENTS, F32, I32, ON_HOST, Element, Kind

_INTEGERS = sorted((e for e in ELEMENTS.values() if e.kind is Kind.INT), key=lambda e: e.bytes)


def common_type(tensors: Sequence[Element], weak: Sequence[Kind], on_host: bool) -> Element:
    kinds = {*(element.kind for element in tensors), *weak}
    kind = next(each for each in (Kind.FLOAT, Kind.INT, Kind.BOOL) if each in kinds)
    if on_host:
        return ON_HOST[kind]
    if kind is not Kind.INT:
        return F32 if kind is Kind.FLOAT else BOOL
    if not (ranges := [element.values for element in tensors if element.kind is Kind.INT]):
        return I32
    ends = min(each[0] for each in ranges), max(each[-1] for each in ranges)
    return next(each for each in _INTEGERS if all(end in each.values for end in ends))
