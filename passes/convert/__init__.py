"""Lowers a function on tensors to the host's entry, a tiling function and a kernel.

    func.func @f(%x: tensor<8192xf32>) -> tensor<8192xf32> {
      %y = bcast.relu %x : tensor<8192xf32>
      func.return %y : tensor<8192xf32>
    }

becomes, in outline,

    func.func @f.tiling(%cores) -> (used_cores, main_tiles, main_cores)
    func.func @f.kernel(%x, %y, %main_tiles, %main_cores) attributes {ub.kernel} {
      pipe.for %i to %tiles {
        ub.load_tile %x[%offset] sizes %sizes strides %strides to %x_tile
        ub.compute ... %x_tile to %y_tile
        ub.store_tile %y_tile to %y[%offset] sizes %sizes strides %strides
      }
    }
    func.func @f(%x, %y) { ... func.call @f.tiling ... ub.launch @f.kernel ... }

A `LoopNest` builds the loops and says where each value's tile lies. There is one for each way of
choosing a tile: by the planner, by the host at launch, by the host for many members of a list at
once, by the host for a kernel that reduces, and by a matmul's plan. `TileEmitter` fills the body of
any of them. Each value gets a tile, but no buffer yet, and `ub-legalize-transfers` later picks the
target's copies.

If the declared
shapes do not give the frame, there is a kernel for each tier, and the host picks one by the frame's
rank. If the host chooses the tile and some operand may be strided, there is instead one for long
rows, and one with images for any other call.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from bcast.analysis.formula import Formula
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.utils.indices import constant_index
from bcast.passes.base import FormulaPass
from bcast.passes.convert.dynamic import DynamicNest
from bcast.passes.convert.dynamic.choice import suits_rows
from bcast.passes.convert.dynamic.images import ImageNest
from bcast.passes.convert.host import HostBuilder, LaunchTest
from bcast.passes.convert.kernel import KernelBuilder
from bcast.passes.convert.lists import ListNest
from bcast.passes.convert.lists.batch import can_batch
from bcast.passes.convert.loop_nest import LaunchSite, LoopNest
from bcast.passes.convert.plan_checks import check_plan
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.static import StaticNest
from bcast.passes.formula.cleanup import erase_dead_ops
from bcast.passes.plan import PlanKernel
from bcast.shapes.frame.dynamic import rank_tiers


@dataclass(frozen=True)
class ConvertBcastToUb(FormulaPass):
    """Builds the loops over tiles that the plan describes, and the host code that launches them."""

    name = "convert-bcast-to-ub"
    requires = (PlanKernel,)

    def run(self, func: FuncOp) -> None:
        plan = Plan.of(func)
        assert plan is not None
        formula = Formula(func, with_images=plan.images)
        if formula.product is None:
            check_plan(formula, plan)
        scalars = Scalars(func)
        host, functions = HostBuilder(formula, scalars), []
        nests, tests = _loop_nests(formula, plan, scalars, host)
        available = host.core_count(nests[0].core_kind)
        for nest, build in zip(nests, host.branches(tests), strict=True):
            frame = host.frame(formula, len(nest.launch_summary.frame), build)
            site = LaunchSite(build, available, host.tensors, host.scalars, frame)
            kernel = KernelBuilder(nest, scalars, *nest.prepare_launch(site)).launch()
            functions += [*nest.host_functions, kernel]
        for new in (*functions, host.func):
            new.location = func.location
            erase_dead_ops(new)
        if host.place is None:
            functions.append(host.func)
        else:
            Rewriter.erase_op(host.place)
        Rewriter.replace_op(func, functions)


def _loop_nests(
    formula: Formula, plan: Plan, scalars: Scalars, host: HostBuilder
) -> tuple[list[LoopNest[Any]], list[LaunchTest]]:
    """Returns the loop nest of each kernel, and the host's test for each but the last."""
    # Most formulas need neither of these two packages, and importing them slows start-up.
    if formula.product is not None:
        from bcast.passes.convert.matmul import MatmulNest

        return [MatmulNest(formula, plan)], []
    if (known := formula.reduced_frame) is not None:
        from bcast.passes.convert.reducing import reducing_nests

        return reducing_nests(formula, plan, scalars, host.frame(formula, known.rank))
    if formula.frame != DYNAMIC_FRAME:
        return [StaticNest(formula, plan)], []
    declared = formula.declared
    # The kernel for one axis takes no strides.
    ranks = rank_tiers(formula.signature) if declared is None else [max(2, len(declared.extents))]
    *lower, most = ranks
    if plan.images:
        return [ImageNest(formula, plan, max(2, most))], []
    if plan.fallback is not None:
        rank, imaged = max(2, most), Formula(formula.func, with_images=True)
        check_plan(imaged, plan.fallback)
        rows, images = DynamicNest(formula, plan, rank), ImageNest(imaged, plan.fallback, rank)
        suits = suits_rows(formula, plan, host.frame(formula, rank))
        if (always := constant_index(suits)) is not None:
            return [rows if always else images], []
        return [rows, images], [lambda _: suits]
    nests: list[LoopNest[Any]] = [
        ListNest(formula, plan, scalars)
        if rank == 1 and not formula.signature.is_formed and can_batch(formula, scalars)
        else DynamicNest(formula, plan, rank)
        for rank in ranks
    ]
    return nests, [partial(host.fits_rank, rank) for rank in lower]
