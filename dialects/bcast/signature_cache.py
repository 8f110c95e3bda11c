"""Remembers signatures, since most passes read one and few change it."""

import threading
from collections.abc import Callable, Hashable
from functools import cache, wraps

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.dialects.bcast.derived import DerivedOp, top_level_ops
from bcast.dialects.bcast.interface import ElementwiseOperandsOp, OutputOp
from bcast.dialects.bcast.matmul import Factors, MatmulOp
from bcast.shapes.signature import Signature

_MOST_REMEMBERED = 64


def remembered(read: Callable[[FuncOp], Signature]) -> Callable[[FuncOp], Signature]:
    """Makes `read` return the same object for as long as a function declares the same.

    Attributes are immutable, so a declaration is known by the identities of its attributes. An
    entry keeps those alive, so that no other takes their identities, but it holds no op.
    """
    # A signature fills in its layouts as they are asked for, so threads do not share one.
    of_thread = threading.local()

    @wraps(read)
    def read_once(func: FuncOp) -> Signature:
        entries: dict[Hashable, tuple[Signature, object]] = vars(of_thread).setdefault("all", {})
        parts, wiring = _declaration(func)
        if (entry := entries.get(key := (wiring, *map(id, parts)))) is None:
            entry = read(func), parts
            if len(entries) >= _MOST_REMEMBERED:
                entries.clear()
            entries[key] = entry
        return entry[0]

    return read_once


def _declaration(func: FuncOp) -> tuple[list[object], Hashable]:
    """Returns the attributes from which a signature is read, and the operands of their ops."""
    arguments = func.args if func.body.blocks else ()
    parts: list[object] = [func.sym_name, func.function_type, func.arg_attrs, func.res_attrs]
    parts += func.attributes.get(Factors.KEY), *(each.type for each in arguments)
    numbers: dict[SSAValue, int] = {each: number for number, each in enumerate(arguments)}
    wiring = []
    for op in [op for op in top_level_ops(func) if _may_declare(type(op))]:
        parts += *op.properties.values(), *op.attributes.values(), *op.result_types
        wiring.append((type(op), *op.properties, *op.attributes, *map(numbers.get, op.operands)))
        numbers |= dict.fromkeys(op.results, len(numbers))
    return parts, tuple(wiring)


@cache
def _may_declare(kind: type[Operation]) -> bool:
    return issubclass(kind, DerivedOp | ElementwiseOperandsOp | OutputOp | MatmulOp)
