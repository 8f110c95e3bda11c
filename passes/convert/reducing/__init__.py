"""Builds the loop nest of a kernel that reduces.

A tile has rows and columns, on two axes of the frame that the host chooses. The loop has one body
for every call. Each step in it runs if the current sweep needs it, and if a tile holds the reduced
axes whole, one iteration does all the sweeps. docs/reductions.md describes the scheme.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from xdsl.dialects.func import CallOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import (
    MOST_SWEPT_RESULTS,
    pitch_multiple,
    reducing_shortcuts,
    transposed_plan,
)
from bcast.analysis.tiles.run_time_tile import TYPICAL_ELEMENTS
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.signature import add_derived_ops, read_unchecked_signature
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.attributes import SWEEP_FIELDS, LaunchSummary
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.host import LaunchTest
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest
from bcast.passes.convert.reducing.axes import CallFrame, FrameAxes, Role, full_bytes, roles_of
from bcast.passes.convert.reducing.position import ReducedBox, ReductionData, SweepLoops
from bcast.passes.convert.reducing.results import ResultEmitter, partials_name
from bcast.passes.convert.reducing.tile_rule import ReductionTiling, TileRule
from bcast.passes.convert.reducing.transposing import Transposer
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.passes.convert.tiling_data import call_rule
from bcast.passes.utils.index_builder import Index, IndexBuilder
from bcast.shapes import views
from bcast.shapes.frame.reduced import SHORT_AXIS, Direction
from bcast.shapes.signature import Input
from bcast.support.numbers import ceil_div

_SHORT_WITHOUT_REGISTERS = 15
"""Longer rows may be whole blocks, which such a chip takes as they are."""


class _Arguments(NamedTuple):
    frame: CallFrame
    cores: SSAValue


class _Choice(NamedTuple):
    suits: SSAValue


def reducing_nests(
    formula: Formula, plan: Plan, frame: HostFrame
) -> tuple[list[LoopNest[Any]], list[LaunchTest]]:
    """Returns a nest for each kernel, and emits the host's test for each but the last."""
    known, target = formula.reduced_frame, target_of(formula.func)
    assert known is not None
    nests, tests = list[LoopNest[Any]](), list[LaunchTest]()

    def add(nest: ReducingNest, test: Callable[[FrameAxes], SSAValue]) -> bool:
        """Adds the nest if some call may pass the test. Returns whether all do."""
        func, choice = call_rule(
            frame.build,
            f"{nest.name}.suits",
            _call_frame(formula, frame),
            lambda build, given: _Choice(test(FrameAxes(formula, given, build))),
            _Choice._fields,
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
    *others, last = (ReducingNest(formula, plan, each) for each in known.directions)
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


class ReducingNest(LoopNest[ReductionData]):
    """This nest reduces the rows or the columns of each tile, as `direction` says."""

    def __init__(
        self, formula: Formula, plan: Plan, direction: Direction, transposes: bool = False
    ):
        super().__init__(formula, plan)
        assert formula.reduced_frame is not None
        self.name = f"{self.name}.{'transposed' if transposes else direction}"
        self.direction, self.transposes = direction, transposes
        self.host_functions = []
        self.shortcuts = reducing_shortcuts(formula, direction, transposes)
        elements = TYPICAL_ELEMENTS[-1]
        read, written = (elements * each for each in full_bytes(formula))
        self.launch_summary = LaunchSummary(
            DYNAMIC_FRAME * formula.reduced_frame.rank,
            (plan.tile_elems,),
            ceil_div(elements, plan.tile_elems),
            read,
            written,
            sweeps=formula.sweeps.count,
        )

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, ReductionData]:
        def rule(build: IndexBuilder, given: _Arguments) -> ReductionTiling:
            own = TileRule(
                self.formula, self.plan, self.direction, given.frame, build, self.transposes
            )
            return own.tiling(given.cores)

        frame = _call_frame(self.formula, site.frame)
        arguments = _Arguments(frame, site.cores)
        func, tiling = call_rule(site.build, f"{self.name}.tiling", arguments, rule, SWEEP_FIELDS)
        self.host_functions = [*self.host_functions, func]
        partials = {} if constant_index(tiling.shares) == 1 else self._workspace(site)
        return site._replace(cores=tiling.used_cores), ReductionData(
            tiling, frame.strides, partials
        )

    def _workspace(self, site: LaunchSite) -> dict[str, SSAValue]:
        """Adds a tensor for each reduction to the host's workspace, with a slot for each core."""
        host = function_of(site.build.holder)
        assert host is not None
        signature, shape = read_unchecked_signature(host), (self.target.cores * MOST_SWEPT_RESULTS,)
        own = {p.name for p in signature.parameters if not _is_for_partials(p, shape)}
        added, names = list[Input](), dict[str, str]()
        for number, value in enumerate(self.formula.results):
            of = self.formula.tile_element(value)
            key = name = partials_name(number, of)
            while not own.isdisjoint([name, f"{name}_shape"]):
                name += "_"
            like = Input(f"{name}_shape", of, shape, is_viewed=True, virtual=views.Empty(shape))
            added += like, replace(like, name=name, virtual=views.Temporary(like.name))
            names[key] = name
        extended = replace(signature, parameters=(*signature.parameters, *added))
        values = add_derived_ops(host, extended, ub.GmType)
        return {key: values[name] for key, name in names.items()}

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
        box = ReducedBox(data, self.direction, loops.group, loops.piece)
        values = ReductionValues(
            formula, self.plan, self.direction, data.tiling, loops, box, self.transposes
        )
        tiles = values.tiles(self.shortcuts)
        stores = {
            p.name: (
                values.reduced_region if formula.signature.is_reduced(p) else values.full_region
            )(p.name)
            for p in formula.signature.outputs
        }
        iteration = Iteration(
            loops.build,
            loops.is_first,
            tiles,
            stores,
            box.full_columns,
            is_stored={name: loops.guard([sweep]) for name, sweep in sweeps.stored_in.items()},
            reduce=ResultEmitter(values, data, declare).emit,
        )
        if not self.transposes:
            return iteration
        transposer = Transposer(values, declare, lambda: iteration.builder_for(True))
        full = (name for name, role in roles_of(formula).items() if role is Role.FULL)
        return iteration._replace(copiers={n: transposer.copier(n, n in stores) for n in full})


def _is_for_partials(parameter: object, shape: tuple[int]) -> bool:
    """Tells whether an earlier kernel has added the tensor, so that this one can use it too."""
    return (
        isinstance(parameter, Input)
        and parameter.shape == shape
        and parameter.name.startswith("partials")
        and isinstance(parameter.virtual, views.Empty | views.Temporary)
    )
