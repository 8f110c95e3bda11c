"""Extends xDSL's parser to MLIR as other compilers print it."""

import re
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation
from xdsl.parser import AttrParser, Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from bcast.dialects.foreign.constants import SplatAttr
from bcast.dialects.foreign.names import SYNONYMS, dialect_of
from bcast.dialects.foreign.ops import foreign_op, synonym
from bcast.dialects.foreign.syntax import unregistered_class
from bcast.dialects.shapes import is_tensor
from bcast.support.numbers import ceil_div

_VALUE_NAME = re.compile(r"%([\w$.-]+)")
_DENSE_CONSTANT = re.compile(r"\s*(\(\)\s*<?\{\s*value\s*=|\{[^}]*\})?\s*(dense|#)")
_SPLAT = re.compile(r"<\s*([\w.+-]+)\s*>")
_HEX_STRING = re.compile(r'<\s*"0x([0-9a-fA-F]+)"\s*>')
_PLAIN_LOCATION = re.compile(r'"(\\.|[^"\\])*"\s*:\s*\d+\s*:\s*\d+\s*\)')
_MOST_STORED = 4096
"""xDSL stores each element of a splat."""

_OWN_ATTRIBUTES = ("arith", "bcast", "builtin", "cube", "comm", "pipe", "ub")
"""Those of any other dialect are kept as text."""


class _Bits(Parser._TensorLiteralElement):
    """An element in hexadecimal, which for a float gives its bits."""

    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if not isinstance(type, builtin.AnyFloat):
            return super().to_type(parser, type)
        return next(
            type.iter_unpack(self.to_int(parser).to_bytes(type.compile_time_size, "little"))
        )


class ForeignParser(Parser):
    """Also reads the ops and attributes of this package, which no context needs to know."""

    is_generic = False
    """Whether the op that starts here is in generic syntax."""

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if dialect_of(name) == "arith" and not self._needs_foreign_arith(name):
            return super()._get_op_by_name(name)
        if name in SYNONYMS:
            return synonym(name, super()._get_op_by_name(SYNONYMS[name]))
        return foreign_op(name, self.is_generic) or super()._get_op_by_name(name)

    def _needs_foreign_arith(self, name: str) -> bool:
        """Our own IR holds xDSL's `arith` ops, but only on scalars and outside linalg's bodies."""
        text = self.lexer.input.content
        if name == "arith.constant":
            return _DENSE_CONSTANT.match(text, self.pos) is not None
        if {"linalg", "hfusion"} & set(self._parser_state.dialect_stack):
            return True
        operands = _VALUE_NAME.findall(text, self.pos, text.find(":", self.pos))
        return any(is_tensor(v.type) for each in operands for v in self.ssa_values.get(each, ()))

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Attribute:
        own = self.ctx
        if dialect_of(attr_name) not in _OWN_ATTRIBUTES:
            self.ctx = Context(allow_unregistered=True)
        try:
            attribute: Attribute = super()._parse_dialect_type_or_attribute_body(
                attr_name, is_type, is_opaque, starting_opaque_pos
            )
        finally:
            self.ctx = own
        if isinstance(attribute, builtin.UnregisteredAttr):
            return unregistered_class(attribute.attr_name.data, is_type).new(attribute.parameters)
        return attribute

    def _parse_builtin_dense_attr(self) -> Attribute:  # type: ignore[override]
        splat = _SPLAT.match(self.lexer.input.content, self.pos)
        if splat is None:
            return self._parse_packed_bools() or super()._parse_builtin_dense_attr()
        start = self.pos
        self._resume_from(splat.end())
        self.parse_punctuation(":")
        of = self.parse_type()
        is_large = isinstance(of, builtin.ShapedType) and of.element_count() > _MOST_STORED
        if is_large or self._parser_state.dialect_stack[-1] == "arith":
            return SplatAttr.read(splat[1], of, self, start)
        self._resume_from(start)
        return super()._parse_builtin_dense_attr()

    def _parse_packed_bools(self) -> Attribute | None:
        """In a hexadecimal string, MLIR packs eight `i1` into a byte. xDSL reads one from each."""
        start = self.pos
        if (digits := _HEX_STRING.match(self.lexer.input.content, start)) is None:
            return None
        self._resume_from(digits.end())
        of = self.parse_type() if self.parse_optional_punctuation(":") else None
        if isinstance(of, builtin.TensorType) and of.element_type == builtin.i1:
            count, data = of.element_count(), bytes.fromhex(digits[1])
            if len(data) == ceil_div(count, 8):
                bits = [data[n // 8] >> n % 8 & 1 for n in range(count)]
                return builtin.DenseIntOrFPElementsAttr.from_list(of, bits)
        self._resume_from(start)
        return None

    def _parse_tensor_literal_element(self) -> Parser._TensorLiteralElement:
        element = super()._parse_tensor_literal_element()
        return _Bits(False, element.value, element.span) if "0x" in element.span.text else element

    def _parse_location(self) -> builtin.LocationAttr:
        """Skips ranges, names, call sites, and aliases, which MLIR defines after their uses."""
        token = self._current_token
        if _PLAIN_LOCATION.match(self.lexer.input.content, self.pos) or (
            token.text in self.attribute_aliases
        ):
            return super()._parse_location()
        depth = 0
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            depth += (kind is MLIRTokenKind.L_PAREN) - (kind is MLIRTokenKind.R_PAREN)
            if depth < 0:
                break
            self._consume_token()
        return builtin.UnknownLoc()
