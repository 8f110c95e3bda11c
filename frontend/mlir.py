"""Parses `.mlir` text, giving every op the position at which it stands."""

import re
import struct

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from bcast.dialects.foreign.names import ATTRIBUTE_DIALECTS, VENDOR_DIALECTS, dialect_of
from bcast.dialects.foreign.ops import foreign_op
from bcast.dialects.foreign.refusals import refusal
from bcast.dialects.locations import location_attr
from bcast.dialects.shapes import is_tensor
from bcast.dialects.verification import verify
from bcast.support.errors import InputError
from bcast.support.source import Source

# What xDSL raises, beside ParseError, when a well-formed text describes an impossible thing.
_REJECTIONS = (DiagnosticException, ValueError, OverflowError, AssertionError, struct.error)

_OP_NAME = re.compile(r'(?:%[^=]*=\s*)?("?)([\w.]*)')
_VALUE_NAME = re.compile(r"%([\w$.-]+)")

# An op of these that cannot be read is one that would be refused anyway, so the error says why.
_OTHER_COMPILERS = ("chlo", "linalg", "stablehlo", "torch", "tosa", *VENDOR_DIALECTS)


class _ForeignParser(Parser):
    """Also reads the ops and attributes of `dialects/foreign`, which no context needs to know."""

    is_generic = False
    """Whether the op that starts here is in generic syntax."""

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if dialect_of(name) == "arith" and not self._needs_foreign_arith(name):
            return super()._get_op_by_name(name)
        return foreign_op(name, self.is_generic) or super()._get_op_by_name(name)

    def _needs_foreign_arith(self, name: str) -> bool:
        """Our own IR holds xDSL's `arith` ops, but only on scalars and outside linalg's bodies."""
        if name == "arith.constant":
            return False
        if {"linalg", "hfusion"} & set(self._parser_state.dialect_stack):
            return True
        text = self.lexer.input.content
        operands = _VALUE_NAME.findall(text, self.pos, text.find(":", self.pos))
        return any(is_tensor(v.type) for each in operands for v in self.ssa_values.get(each, ()))

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Attribute:
        own = self.ctx
        if dialect_of(attr_name) in ATTRIBUTE_DIALECTS:
            self.ctx = Context(allow_unregistered=True)
        try:
            attribute: Attribute = super()._parse_dialect_type_or_attribute_body(
                attr_name, is_type, is_opaque, starting_opaque_pos
            )
        finally:
            self.ctx = own
        return attribute

    def _parse_location(self) -> LocationAttr:
        # MLIR defines the aliases of locations after their uses.
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            self._consume_token()
            return UnknownLoc()
        return super()._parse_location()


class _LocatingParser(_ForeignParser):
    def __init__(self, ctx: Context, source: Source):
        super().__init__(ctx, source.text, source.name)
        self.source = source

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        if self.pos < len(self.source.text):
            return super().parse_module(allow_implicit_module)
        # As in MLIR, a text of comments alone is an empty module.
        module = ModuleOp([])
        module.location = location_attr(self.source.location(0))
        return module

    def parse_operation(self) -> Operation:
        start = self.source.location(self.pos)
        head = _OP_NAME.match(self.source.text, self.pos)
        assert head is not None
        self.is_generic, name = bool(head[1]), head[2]
        is_refused = dialect_of(name) in _OTHER_COMPILERS and not foreign_op(name, self.is_generic)
        try:
            op = super().parse_operation()
            if is_refused:
                op.verify()
        except (ParseError, *_REJECTIONS) as error:
            if is_refused:
                raise refusal(name, start) from None
            if isinstance(error, ParseError):
                raise
            raise InputError(str(error) or "malformed operation", start) from None
        if isinstance(op.location, UnknownLoc):
            op.location = location_attr(start)
        return op


def parse_mlir(ctx: Context, source: Source) -> ModuleOp:
    try:
        module = _LocatingParser(ctx, source).parse_module()
    except ParseError as error:
        raise InputError(error.msg, source.location(error.span.start)) from None
    except _REJECTIONS as error:
        raise InputError(str(error), source.location(0)) from None
    except RecursionError:
        raise InputError("the IR is nested too deeply", source.location(0)) from None
    verify(module)
    return module
