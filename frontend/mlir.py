"""Parses `.mlir` text, giving every op the position at which it stands."""

import struct

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError

from bcast.dialects.locations import location_attr
from bcast.dialects.verification import verify
from bcast.support.errors import InputError
from bcast.support.source import Source

# What xDSL raises, beside ParseError, when a well-formed text describes an impossible thing.
_REJECTIONS = (DiagnosticException, ValueError, OverflowError, AssertionError, struct.error)


class _LocatingParser(Parser):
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
        try:
            op = super().parse_operation()
        except _REJECTIONS as error:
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
