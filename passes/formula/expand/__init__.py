"""Rewrites each primitive that the target has no instruction for into primitives that it has.

    %y = bcast.sigmoid %x

becomes a chain that fusion counts as one op, and whose intermediate values stay in registers:

    %y = bcast.fused attributes {expands = "sigmoid"} { ... bcast.exp ... bcast.div ... }

On a target without registers there is no chain: each op is one instruction, and a step of its own.

A type that is narrower than a 32-bit lane is widened for the computation. The result is then
rounded to it if it is a float, and wrapped if it is an integer.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp

from bcast.dialects.bcast.attributes import (
    EXPANDED,
    FLUSH_SUBNORMALS,
    NO_CONTRACTION,
    has_counted_buffers,
)
from bcast.passes.base import FormulaPass
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.formula.expand import (
    activations,
    conversions,
    error_functions,
    exponentials,
    gamma,
    hyperbolic,
    integers,
    inverse_trigonometry,
    logarithms,
    logic,
    powers,
    remainders,
    substitutes,
    trigonometry,
)
from bcast.passes.formula.expand.legalize import legalize_primitives
from bcast.passes.formula.expand.reductions import expand_reductions

# Importing each of these modules registers its expansions.
__all__ = [
    "Expand",
    "activations",
    "conversions",
    "error_functions",
    "exponentials",
    "gamma",
    "hyperbolic",
    "integers",
    "inverse_trigonometry",
    "logarithms",
    "logic",
    "powers",
    "remainders",
    "substitutes",
    "trigonometry",
]


@dataclass(frozen=True)
class Expand(FormulaPass):
    """Leaves only primitives for which the target has an instruction."""

    name = "bcast-expand"
    requires = (CanonicalizeShapes,)

    compounds: bool = True
    """Expand a few compositions, such as `1 + tanh(x)`, as one function."""
    flush_subnormals: bool = False
    """Let instructions flush subnormals to 0, which saves the scaling that preserves them."""

    def run(self, func: FuncOp) -> None:
        if has_counted_buffers(func) or EXPANDED in func.attributes:
            return
        if self.flush_subnormals:
            func.attributes[FLUSH_SUBNORMALS] = UnitAttr()
        expand_reductions(func)
        # A compound omits the roundings between its functions, as a contraction does.
        may_join = self.compounds and NO_CONTRACTION not in func.attributes
        legalize_primitives(func, is_as_written=True, may_join=may_join)
