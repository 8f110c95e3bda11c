"""The element types of tensors."""

from dataclasses import dataclass

from xdsl.dialects import builtin
from xdsl.ir import Attribute


@dataclass(frozen=True)
class Element:
    name: str
    type: Attribute
    bytes: int
    cpp: str
    numpy: str


F32 = Element("f32", builtin.f32, 4, "float", "float32")
F64 = Element("f64", builtin.f64, 8, "double", "float64")
"""Only the host computes in f64."""

ELEMENTS = {element.name: element for element in (F32,)}
"""The types that a tensor may have, by their names in the language."""

_BY_TYPE = {element.type: element for element in (*ELEMENTS.values(), F64)}


def element_type(of: Attribute) -> Attribute:
    """A scalar type is its own element type."""
    return of.get_element_type() if isinstance(of, builtin.ContainerType) else of


def find_element(of: Attribute) -> Element | None:
    return _BY_TYPE.get(element_type(of))


def element_of(of: Attribute) -> Element:
    return _BY_TYPE[element_type(of)]
