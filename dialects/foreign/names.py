"""Which foreign ops there are, and how to read one whatever class holds it."""

import re

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Operation, SSAValue

LINALG_FUNCTIONS = (
    *("add", "sub", "mul", "div", "div_unsigned", "max", "min", "powf", "select"),
    *("abs", "ceil", "erf", "exp", "floor", "log", "negf", "reciprocal", "round", "rsqrt"),
    *("sqrt", "square", "tanh"),
)
"""Those that have an op of their own, such as `linalg.add`."""

NAMED_OPS = frozenset(
    (
        *(f"linalg.{name}" for name in (*LINALG_FUNCTIONS, "copy", "fill")),
        *(f"linalg.{name}" for name in ("elemwise_unary", "elemwise_binary", "elementwise")),
        *(f"hfusion.elemwise_{arity}" for arity in ("unary", "binary", "ternary")),
        *(f"hfusion.{name}" for name in ("compare", "select", "cast", "bitcast", "load", "store")),
    )
)
"""Element-wise ops with `ins` and `outs`, whose name and attributes imply their body."""

MATMULS = (
    *(
        f"linalg.{batch}matmul{transposed}"
        for batch in ("", "batch_")
        for transposed in ("", "_transpose_a", "_transpose_b")
    ),
    "linalg.contract",
)

VENDOR_DIALECTS = ("annotation", "hfusion", "symbol")

SYNONYMS = {"util.func": "func.func", "util.return": "func.return", "util.call": "func.call"}
"""IREE's own functions."""


def written_name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def op_name(op: Operation) -> str:
    return SYNONYMS.get(op.name) or written_name(op)


def producer(value: SSAValue, *names: str) -> Operation | None:
    """The op that gives `value`, if it has one of these names."""
    op = value.owner
    return op if isinstance(op, Operation) and op_name(op) in names else None


def dialect_of(name: str) -> str:
    return name.partition(".")[0]


def enum_case(attribute: Attribute) -> tuple[str, str] | None:
    """The kind and the case of `#kind<case>`."""
    match = re.fullmatch(r"#([\w.]+)<\s*(\w+)\s*>", str(attribute))
    return None if match is None else (match[1], match[2])


def enum_of(op: Operation, kind: str) -> str | None:
    """The case of the op's attribute of that kind. Its key has changed between releases."""
    cases = map(enum_case, (*op.properties.values(), *op.attributes.values()))
    return next((case[1] for case in cases if case is not None and case[0] == kind), None)
