"""Lowers a function on tensors to three: the host's entry, its tiling, and the kernel.

    func.func @f.tiling(%cores) -> (used cores, main tiles, main cores)
    func.func @f.kernel(tensors, scalars, tiling data) attributes {ub.kernel}
    func.func @f(tensors, attributes) { %t = func.call @f.tiling(...); ub.launch @f.kernel ... }

The kernel loops over its core's tiles. Each value gets a tile, but no buffer yet.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from bcast.dialects.locations import error_at
from bcast.dialects.records import Plan
from bcast.passes.base import FormulaPass
from bcast.passes.convert.host import host_function, tiling_function
from bcast.passes.convert.kernel import kernel_function
from bcast.passes.convert.scalars import Scalars
from bcast.passes.formula import Formula
from bcast.passes.plan import PlanKernel
from bcast.passes.tiling import Tiling


@dataclass(frozen=True)
class ConvertBcastToUb(FormulaPass):
    name = "convert-bcast-to-ub"

    def run(self, func: FuncOp) -> None:
        PlanKernel().run(func)
        plan = Plan.of(func)
        assert plan is not None
        if plan.tile_elems < 1:
            raise error_at(func, f"'{Plan.KEY}' needs a positive 'tile_elems'")
        formula = Formula(func)
        tiling = Tiling.within(formula.frame, plan.tile_elems)
        scalars = Scalars(func)

        split = tiling_function(formula.signature.name, tiling)
        kernel = kernel_function(formula, scalars, tiling, plan)
        host = host_function(formula, scalars, split, kernel)
        for new in split, kernel, host:
            new.location = func.location
        Rewriter.replace_op(func, [split, kernel, host])
