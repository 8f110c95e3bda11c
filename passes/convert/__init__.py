"""Lowers a function on tensors to three: the host's entry, its tiling, and the kernel.

    func.func @f.tiling(%cores) -> (used cores, main tiles, main cores)
    func.func @f.kernel(tensors, scalars, tiling data) attributes {ub.kernel}
    func.func @f(tensors, attributes) { %t = func.call @f.tiling(...); ub.launch @f.kernel ... }

The kernel loops over its core's tiles. Each value gets a tile, but no buffer yet. If shapes are
open, there is a tiling and a kernel for each tier of rank, and the host picks one.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import ub
from bcast.dialects.locations import error_at
from bcast.dialects.records import OPEN_FRAME, Plan, target_of
from bcast.passes.base import FormulaPass
from bcast.passes.canonicalize_shapes.open_shapes import rank_tiers
from bcast.passes.convert.dynamic import DynamicVariant
from bcast.passes.convert.host import Host
from bcast.passes.convert.kernel import Kernel
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.static import StaticVariant
from bcast.passes.convert.variant import Variant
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
        target, scalars = target_of(func), Scalars(func)
        variants = _variants(formula, plan)
        for load in formula.loads.values():
            is_contiguous = Tiling.within(formula.nominal_frame, plan.tile_elems).is_contiguous
            if not target.broadcast_in_transfer and (
                load.is_open or not is_contiguous(load.strides)
            ):
                cause = f"'{load.tensor.name}' is broadcast"
                raise error_at(func, f"{cause}, which {target.name} cannot do in a transfer")

        host, functions = Host(formula, scalars), []
        for variant, build in zip(variants.values(), host.branches(list(variants)), strict=True):
            data = variant.tiling_data(build, host.cores, host.tensors)
            cores = data.pop("used_cores")
            types = {name: value.type for name, value in data.items()}
            kernel = Kernel(formula, scalars, variant, types).build(plan)
            build.insert(
                ub.LaunchOp(kernel, cores, [*host.tensors.values(), *host.scalars, *data.values()])
            )
            functions += [variant.tiling, kernel]
        for new in (*functions, host.func):
            new.location = func.location
            region_dce(new.body)
        Rewriter.replace_op(func, [*functions, host.func])


def _variants(formula: Formula, plan: Plan) -> dict[int, Variant]:
    """By the highest rank of frame that each takes."""
    if formula.frame != OPEN_FRAME:
        return {len(formula.frame): StaticVariant(formula, plan)}
    return {rank: DynamicVariant(formula, plan, rank) for rank in rank_tiers(formula.signature)}
