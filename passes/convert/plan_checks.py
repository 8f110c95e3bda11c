"""Checks that a plan suits its formula and its target, since it may have been written by hand."""

from xdsl.dialects.func import FuncOp

from bcast.analysis.formula import Formula
from bcast.analysis.matmul.problem import MatmulProblem
from bcast.analysis.steps import is_fused_instruction
from bcast.analysis.tiles.dynamic_rows import may_take_rows, takes_every_call
from bcast.analysis.tiles.imaged_layout import layout_for
from bcast.analysis.tiles.reducing import GRANULE, LONGEST_TILE, may_transpose, reads_in_registers
from bcast.analysis.tiles.shortening import planning_frame
from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.cube.attributes import CubePlan
from bcast.dialects.elements import element_of
from bcast.dialects.utils.locations import error_at
from bcast.passes.formula.spread.reduced import full_readers
from bcast.shapes.elements import F32, I32
from bcast.targets.model import VECTOR_CORES_PER_CUBE


def check_plan(formula: Formula, plan: Plan) -> None:
    """Raises an error at the function unless the conversion can follow its element-wise plan."""
    if formula.reduced_frame is not None:
        return _check_reductions(formula, plan)
    if need := _missing_requirement(formula, plan):
        raise error_at(formula.func, f"'{Plan.KEY}' needs {need}")
    if not (plan.images or target_of(formula.func).broadcast_in_transfer):
        _check_spreads(formula)
    if formula.frame != DYNAMIC_FRAME:
        _check_tiling(formula, plan)


def _check_reductions(formula: Formula, plan: Plan) -> None:
    func, target = formula.func, target_of(formula.func)
    if any(size < GRANULE or size % GRANULE for size in (plan.tile_elems, plan.reduced_elems)):
        sizes = "'tile_elems' and 'reduced_elems'"
        raise error_at(func, f"'{Plan.KEY}' needs positive multiples of {GRANULE} for {sizes}")
    if plan.column_elems % GRANULE or plan.column_elems > LONGEST_TILE:
        need = f"a multiple of {GRANULE}, up to {LONGEST_TILE}, for 'column_elems'"
        raise error_at(func, f"'{Plan.KEY}' needs {need}")
    if plan.transposed_elems and not may_transpose(formula, plan.transposed_elems):
        raise error_at(func, f"'{Plan.KEY}' has a 'transposed_elems' that this kernel cannot use")
    if plan.images or plan.tile_elems > LONGEST_TILE:
        need = f"no 'images', and a 'tile_elems' of at most {LONGEST_TILE}, for a reduction"
        raise error_at(func, f"'{Plan.KEY}' needs {need}")
    for result, step in formula.results.items():
        if element_of(step.result.type) not in (F32, I32):
            cause = f"{target.name} has no instruction that reduces '{formula.name(result)}'"
            raise error_at(step, cause, "run bcast-expand first")
    if reads_in_registers(formula) and not _has_only_chains(formula):
        raise error_at(func, f"'{Plan.KEY}' needs steps that are all register chains, to reduce")
    unspread = [*full_readers(formula)]
    if not target.broadcast_in_transfer:
        broadcast = {value for value, load in formula.loads.items() if load.is_dynamic}
        unspread += sorted(broadcast - formula.reduced - formula.origins.keys())
    if unspread:
        cause = f"'{formula.name(unspread[0])}' must be broadcast in UB"
        raise error_at(func, cause, "run bcast-spread first")


def _missing_requirement(formula: Formula, plan: Plan) -> str | None:
    """Returns what the plan needs and lacks, as the end of a sentence, or else None."""
    target, rank = target_of(formula.func), len(formula.frame)
    is_dynamic = formula.frame == DYNAMIC_FRAME
    if plan.tile_elems <= 0:
        return "a positive 'tile_elems'"
    if is_dynamic and plan.in_registers and plan.tile_elems < target.lanes:
        return "a 'tile_elems' of a register or more, for 'in_registers' on a dynamic frame"
    if plan.row_elems and rank < 2:
        return "a static frame of two axes or more, for 'row_elems'"
    if plan.group_axes and (is_dynamic or max(plan.group_axes) >= rank):
        return "'group_axes' of a static frame"
    if not set(plan.group_axes).isdisjoint(formula.open_axes):
        return "'group_axes' whose extents are known"
    if plan.fallback is not None and not (is_dynamic and may_take_rows(formula, plan)):
        return "a dynamic frame whose rows it can take one by one, for a 'fallback'"
    if plan.images:
        is_too_small = is_dynamic and plan.tile_elems < target.lanes
        return "a 'tile_elems' of a register or more, for 'images'" if is_too_small else None
    if is_dynamic and plan.fallback is None and not takes_every_call(formula):
        return "'images' or a 'fallback', for operands with such strides"
    if target.broadcast_in_transfer:
        if _needs_chains(formula, plan) and not _has_only_chains(formula):
            return "steps that are all register chains, for 'row_elems' and 'in_registers'"
    elif plan.in_registers:
        return "copies that broadcast, for 'in_registers'"
    return None


def _needs_chains(formula: Formula, plan: Plan) -> bool:
    """Tells whether the plan requires every step to be a chain on registers.

    In a static frame, `in_registers` does not: a fused instruction's inputs are loaded in full.
    """
    can_mix = formula.frame != DYNAMIC_FRAME and target_of(formula.func).register_chains
    return bool(plan.row_elems) or (plan.in_registers and not can_mix)


def _has_only_chains(formula: Formula) -> bool:
    has_chains = target_of(formula.func).register_chains
    return has_chains and not any(map(is_fused_instruction, formula.steps))


def _check_spreads(formula: Formula) -> None:
    func, target = formula.func, target_of(formula.func)
    for value, load in formula.loads.items():
        if value not in formula.origins and (load.is_dynamic or load.is_broadcast):
            cause = (
                f"'{load.tensor.name}' is broadcast, which {target.name} cannot do in a transfer"
            )
            raise error_at(func, cause, "run bcast-spread first")


def _check_tiling(formula: Formula, plan: Plan) -> None:
    tiling = Tiling.planned(planning_frame(formula), plan)
    if layout_for(formula, tiling, plan, target_of(formula.func)).is_possible:
        return
    need = "rows on two axes at most, for 'row_elems'"
    if plan.images:
        need = "a 'row_elems' of whole blocks, and images that a table of offsets can reach"
    elif formula.is_strided:
        need = "'images', or a tile of which copies can move each operand's rows"
    raise error_at(formula.func, f"'{Plan.KEY}' needs {need}")


def checked_cube_plan(func: FuncOp, problem: MatmulProblem) -> CubePlan:
    """Returns the function's plan for the Cube. The ops' verifiers check the hardware's fields."""
    if (plan := CubePlan.of(func)) is None:
        raise error_at(func, f"'{Plan.KEY}' needs a '{CubePlan.KEY}' beside it, for the matmul")
    left, right = problem.sides
    granules = {
        "rows": left.granule,
        "columns": right.granule,
        "segment": right.granule,
        "depth": problem.depth_granule,
        "pass_depth": problem.depth_granule,
        "strip": VECTOR_CORES_PER_CUBE,
    }
    for key, granule in granules.items():
        if getattr(plan, key) % granule:
            cause = f"'{CubePlan.KEY}' needs a positive multiple of {granule} for '{key}'"
            raise error_at(func, cause)
    if plan.heads > 1 and problem.known[0] == 1:
        cause = f"'{CubePlan.KEY}' needs a batch for 'heads'"
        raise error_at(func, cause)
    return plan
