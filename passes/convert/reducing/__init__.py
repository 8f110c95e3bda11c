"""Builds the loop nest of a kernel that reduces.

A tile has rows and columns, on two axes of the frame that the host chooses. The loop has one body
for every call. Each step in it runs if the current sweep needs it, and if a tile holds the reduced
axes whole, one iteration does all the sweeps. docs/reductions.md describes the scheme.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from xdsl.dialects.func import CallOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import column_plan, pitch_multiple, transposed_plan
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.attributes import SWEEP_FIELDS
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.host import LaunchTest
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest
from bcast.passes.convert.reducing.axes import CallFrame, FrameAxes, Role, roles_of
from bcast.passes.convert.reducing.members import BatchReducingNest, can_reduce_batches
from bcast.passes.convert.reducing.nest import BaseReducingNest
from bcast.passes.convert.reducing.position import ReducedBox, SweepLoops
from bcast.passes.convert.reducing.teams import ReductionData, TeamResults
from bcast.passes.convert.reducing.tile_rule import ReductionTiling, TileRule
from bcast.passes.convert.reducing.transposing import Transposer
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.tiling_data import call_rule
from bcast.passes.utils.index_builder import Index, IndexBuilder
from bcast.shapes.frame.reduced import SHORT_AXIS, Direction

_SHORT_WITHOUT_REGISTERS = 15
"""Longer rows may be whole blocks, which such a chip takes as they are."""


class _Arguments(NamedTuple):
    frame: CallFrame
    cores: SSAValue


class _Choice(NamedTuple):
    suits: SSAValue


def reducing_nests(
    formula: Formula, plan: Plan, scalars: Scalars, frame: HostFrame
) -> tuple[list[LoopNest[Any]], list[LaunchTest]]:
    """Returns a nest for each kernel, and emits the host's test for each but the last."""
    known, target = formula.reduced_frame, target_of(formula.func)
    assert known is not None
    if can_reduce_batches(formula, scalars):
        return [BatchReducingNest(formula, plan, scalars)], []
    nests, tests = list[LoopNest[Any]](), list[LaunchTest]()

    def add(nest: ReducingNest, test: Callable[[FrameAxes], SSAValue]) -> bool:
        """Adds the nest if some call may pass the test. Returns whether all do."""
        func, choice = call_rule(
            frame.build,
            f"{nest.name}.suits",
            _call_frame(formula, frame),
            lambda build, given: _Choice(test(FrameAxes(formula, given, build))),
            _Choice._fields,
            f"Tells whether a call suits the kernel that {nest.purpose}.",
        )
        if (always := constant_index(choice.suits)) is None:
            nest.host_functions = [func]
            tests.append(lambda _: choice.suits)
        else:
            calls = (op for op in frame.build.holder.walk() if isinstance(op, CallOp))
            Rewriter.erase_op(next(op for op in calls if op.callee.root_reference == func.sym_name))
        nests.extend([nest] * (always != 0))
        return bool(always)

    if plan.transposed_elems and (direction := known.transposed_direction):
        longest = min(
            SHORT_AXIS if target.register_chains else _SHORT_WITHOUT_REGISTERS,
            plan.transposed_elems // pitch_multiple(formula, transposes=True),
        )
        nest = ReducingNest(formula, transposed_plan(plan), direction, transposes=True)
        if add(nest, lambda axes: axes.suits_transposition(direction, longest)):
            return nests, tests
    plans = {Direction.ROWS: plan, Direction.COLUMNS: column_plan(plan)}
    *others, last = (ReducingNest(formula, plans[each], each) for each in known.directions)
    if others and add(others[0], FrameAxes.prefers_rows):
        return nests, tests
    return [*nests, last], tests


def _call_frame(formula: Formula, frame: HostFrame) -> CallFrame:
    known = formula.reduced_frame
    assert known is not None
    mask = frame.strides(known.mask.name) if known.reduced_axes is None else None
    terms = None if known.terms is None else frame.strides(known.terms.name)
    strides = {name: frame.strides(name) for name in roles_of(formula)}
    return CallFrame(frame.extents, mask, terms, strides)


class ReducingNest(BaseReducingNest[ReductionData]):
    """This nest serves one call, with tiles that the host's rule cuts."""

    @property
    def purpose(self) -> str:
        """Returns what the kernel does, for the comments of the host code."""
        return f"{'transposes each tile and ' * self.transposes}reduces {self.direction}"

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, ReductionData]:
        def rule(build: IndexBuilder, given: _Arguments) -> ReductionTiling:
            own = TileRule(
                self.formula, self.plan, self.direction, given.frame, build, self.transposes
            )
            return own.tiling(given.cores)

        frame = _call_frame(self.formula, site.frame)
        arguments = _Arguments(frame, site.cores)
        name, why = f"{self.name}.tiling", f"Tiles the frame for the kernel that {self.purpose}."
        func, tiling = call_rule(site.build, name, arguments, rule, SWEEP_FIELDS, why)
        self.host_functions = [*self.host_functions, func]
        may_merge = constant_index(tiling.merges) != 0
        partials = {} if constant_index(tiling.shares) == 1 else self.workspace(site, may_merge)
        return site._replace(cores=tiling.used_cores), ReductionData(
            tiling, frame.strides, partials
        )

    def bypass_cache(
        self, build: IndexBuilder, tensors: Mapping[str, SSAValue], data: ReductionData
    ) -> None:
        formula, tiling = self.formula, data.tiling
        is_whole = build.compare(tiling.pieces, "eq", 1)
        tests = tiling.overflows_cache, build.all_of([tiling.overflows_cache, is_whole])
        for value in formula.may_bypass:
            name, is_reread = (
                formula.loads[value].tensor.name,
                len(formula.sweeps.needed_in[value]) > 1,
            )
            if roles_of(formula)[name] is Role.FULL and constant_index(tests[is_reread]) != 0:
                is_known = constant_index(tests[is_reread]) is not None
                (build if is_known else build.only_if(tests[is_reread])).insert(
                    ub.BypassCacheOp(tensors[name])
                )

    def build_loops(
        self,
        core: Index,
        declare: IndexBuilder,
        tensors: Mapping[str, SSAValue],
        data: ReductionData,
    ) -> Iteration:
        formula, sweeps = self.formula, self.formula.sweeps
        loops = SweepLoops(core, declare, data.tiling, sweeps, self.plan.versions)
        grid = data.tiling.grid
        box = ReducedBox(grid, data.strides, self.direction, loops.group, loops.piece)
        values = self.values_in(grid, loops, box)
        iteration = self.iteration(values, TeamResults(values, loops, data, declare))
        if not self.transposes:
            return iteration
        transposer = Transposer(values, declare, lambda: iteration.builder_for(True))
        full = (name for name, role in roles_of(formula).items() if role is Role.FULL)
        return iteration._replace(
            copiers={n: transposer.copier(n, n in iteration.stores) for n in full}
        )
