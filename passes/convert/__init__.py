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
from bcast.passes.convert.dynamic_spread import DynamicSpreadVariant
from bcast.passes.convert.host import Host
from bcast.passes.convert.kernel import Kernel
from bcast.passes.convert.matmul import MatmulVariant
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.static import StaticVariant
from bcast.passes.convert.static_spread import StaticSpreadVariant
from bcast.passes.convert.variant import Variant
from bcast.passes.formula import Formula, is_fused_instruction
from bcast.passes.plan import PlanKernel
from bcast.passes.tiles.spread_layout import layout_of
from bcast.passes.tiles.tiling import Tiling


@dataclass(frozen=True)
class ConvertBcastToUb(FormulaPass):
    name = "convert-bcast-to-ub"

    def run(self, func: FuncOp) -> None:
        PlanKernel().run(func)
        plan = Plan.of(func)
        assert plan is not None
        formula = Formula(func)
        if formula.product is None:
            _check_plan(formula, plan)
        scalars, variants = Scalars(func), _variants(formula, plan)

        host, functions = Host(formula, scalars), []
        available = host.core_count(next(iter(variants.values())).kind)
        for variant, build in zip(variants.values(), host.branches(list(variants)), strict=True):
            data = variant.tiling_data(build, available, host.tensors)
            cores = data.pop("used_cores")
            types = {name: value.type for name, value in data.items()}
            kernel = Kernel(formula, scalars, variant, types).build(plan)
            build.insert(
                ub.LaunchOp(kernel, cores, [*host.tensors.values(), *host.scalars, *data.values()])
            )
            functions += [*variant.helpers, kernel]
        for new in (*functions, host.func):
            new.location = func.location
            region_dce(new.body)
        if host.place is not None:
            Rewriter.erase_op(host.place)
        Rewriter.replace_op(func, [*functions, *[host.func] * (host.place is None)])


def _check_plan(formula: Formula, plan: Plan) -> None:
    """A plan may have been written by hand."""
    func, target, rank = formula.func, target_of(formula.func), len(formula.frame)
    is_open, in_rows = formula.frame == OPEN_FRAME, bool(plan.row_elems)
    has_chains_only = target.register_chains and not any(map(is_fused_instruction, formula.steps))
    spreads = not target.broadcast_in_transfer
    needs = {
        "a positive 'tile_elems'": plan.tile_elems > 0,
        "a 'tile_elems' of a register or more, for 'in_registers' on an open frame": (
            not (is_open and plan.in_registers) or plan.tile_elems >= target.lanes
        ),
        "a 'row_elems' of 0 to 'tile_elems'": 0 <= plan.row_elems <= plan.tile_elems,
        "a known frame of two axes or more, for 'row_elems'": not in_rows or rank > 1,
        "'group_axes' of a known frame, in ascending order": not plan.group_axes
        or (not is_open and list(plan.group_axes) == sorted({*plan.group_axes} & {*range(rank)})),
        "steps that are all register chains, for 'row_elems' and 'in_registers'": has_chains_only
        or not (in_rows or (plan.in_registers and (is_open or not target.register_chains)))
        or spreads,
        "copies that broadcast, for 'in_registers'": not (plan.in_registers and spreads),
        "'versions', 'trips' and 'least_tile' of 0 or more": (
            min(plan.versions, plan.trips, plan.least_tile) >= 0
        ),
    }
    for need, is_met in needs.items():
        if not is_met:
            raise error_at(func, f"'{Plan.KEY}' needs {need}")
    if spreads:
        _check_spreads(formula, plan)


def _check_spreads(formula: Formula, plan: Plan) -> None:
    func, target = formula.func, target_of(formula.func)
    for value, load in formula.loads.items():
        if value not in formula.origins and (load.is_open or not load.is_dense_in(formula.frame)):
            cause = (
                f"'{load.tensor.name}' is broadcast, which {target.name} cannot do in a transfer"
            )
            raise error_at(func, cause, "run bcast-spread first")
    if formula.frame != OPEN_FRAME:
        tiling = Tiling.planned(formula.frame, plan)
        if not layout_of(formula, tiling, plan, target).is_possible:
            raise error_at(func, f"'{Plan.KEY}' needs rows on two axes at most, for 'row_elems'")


def _variants(formula: Formula, plan: Plan) -> dict[int, Variant]:
    """By the highest rank of frame that each takes."""
    if formula.product is not None:
        return {len(formula.frame): MatmulVariant(formula, plan)}
    in_copies = target_of(formula.func).broadcast_in_transfer
    if formula.frame != OPEN_FRAME:
        static = StaticVariant if in_copies else StaticSpreadVariant
        return {len(formula.frame): static(formula, plan)}
    dynamic = DynamicVariant if in_copies else DynamicSpreadVariant
    return {rank: dynamic(formula, plan, rank) for rank in rank_tiers(formula.signature)}
