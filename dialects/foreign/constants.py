"""Constants that hold one number, whether they are scalars or tensors."""

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType
from xdsl.ir import Attribute, BuiltinAttribute, Operation, ParametrizedAttribute, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from bcast.dialects.elements import constant_value
from bcast.dialects.foreign.names import op_name


@irdl_attr_definition
class SplatAttr(ParametrizedAttribute, BuiltinAttribute):
    """`dense<1.0> : tensor<...>`

    xDSL would store every element, and take the bits in `dense<0x7F800000>` for an integer.
    """

    name = "splat"

    element: Attribute
    type: Attribute

    @staticmethod
    def read(literal: str, of: Attribute, parser: Parser, start: int) -> "SplatAttr":
        if not isinstance(of, TensorType):
            parser.raise_error(f"expected a constant of a tensor type, found {of}", start)
        try:
            element = Parser(parser.ctx, f"{literal} : {of.element_type}").parse_attribute()
        except (ParseError, OverflowError):
            parser.raise_error(f"{literal} is not a value of {of.element_type}", start)
        return SplatAttr(element, of)

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(f"dense<{str(self.element).partition(' : ')[0]}> : {self.type}")


def constant_of(value: SSAValue) -> float | None:
    """The one number that every element is, if `value` comes from an `arith.constant`."""
    op = value.owner
    if not isinstance(op, Operation) or op_name(op) != "arith.constant":
        return None
    stored = op.get_attr_or_prop("value")
    if isinstance(stored, SplatAttr):
        return constant_value(stored.element)
    if isinstance(stored, DenseIntOrFPElementsAttr) and (count := len(stored)):
        # By their bytes, since 0 equals -0, and a NaN nothing.
        data = stored.data.data
        is_splat = data == data[: len(data) // count] * count
        return constant_value(next(stored.iter_attrs())) if is_splat else None
    return None if stored is None else constant_value(stored)
