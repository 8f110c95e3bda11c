"""Builds the loop nest that reduces each member of a batch to one result, in one launch.

The members' tiles are shared among the cores as those of an element-wise batch are. The loop runs
twice. In the first round, a core sweeps its tiles, and stores a partial result for each member that
it has tiles of. The cores then meet. In the second round, they take the members in turn, combine
each one's partial results in the order of the cores, and do its epilogue.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.formula import Formula
from bcast.dialects import comm, pipe, ub
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.signature import read_unchecked_signature
from bcast.dialects.elements import element_of
from bcast.passes.convert.core_split import build_loop
from bcast.passes.convert.lists.batch import Batch, Member, can_batch, own_tiles
from bcast.passes.convert.lists.host import ListData, starting_weight
from bcast.passes.convert.loop_nest import Iteration, LaunchSite
from bcast.passes.convert.reducing.axes import Role, roles_of
from bcast.passes.convert.reducing.nest import BaseReducingNest
from bcast.passes.convert.reducing.position import ReducedBox, SweepPosition
from bcast.passes.convert.reducing.results import ResultEmitter, partials_name
from bcast.passes.convert.reducing.tile_rule import OperandAxes, TileGrid
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.passes.convert.scalars import Scalars
from bcast.passes.utils.host_function import place_of_variant
from bcast.passes.utils.index_builder import Index, IndexBuilder, named
from bcast.passes.utils.regions import IndexAxis, make_region, make_run
from bcast.shapes.frame.reduced import Direction
from bcast.shapes.views import Temporary

_ROUNDS = 2


class ReducedBatchData(NamedTuple):
    """Holds the tiling data of a kernel that reduces the members of a batch."""

    batch: ListData
    cores: SSAValue
    partials: dict[str, SSAValue]


def can_reduce_batches(formula: Formula, scalars: Scalars) -> bool:
    """Tells whether the kernel reduces all of each flat member, and needs only one sweep for that.

    A batch is launched after later members' other kernels, so its kernel must be the only one.
    """
    signature, frame = formula.signature, formula.reduced_frame
    if not can_batch(formula, scalars) or frame is None or frame.declared is None:
        return False
    if list(frame.reduced_axes or ()) != [True] or formula.sweeps.count > 1:
        return False
    if any(load.declared_strides != (1,) for load in formula.loads.values()):
        return False
    full = (name for name, role in roles_of(formula).items() if role is Role.FULL)
    if any(frame.declared.strides[name] != (1,) for name in full):
        return False
    place = place_of_variant(formula.func)
    whole = signature if place is None else read_unchecked_signature(place.host)
    is_alone = [p.name for p in signature.outputs] == [p.name for p in whole.outputs]
    return is_alone and not any(isinstance(p.virtual, Temporary) for p in signature.inputs)


class BatchReducingNest(BaseReducingNest[ReducedBatchData]):
    """This nest serves a batch of members, each of which is one row."""

    def __init__(self, formula: Formula, plan: Plan, scalars: Scalars):
        super().__init__(formula, plan, Direction.ROWS)
        self.name = f"{formula.signature.name}.list"
        self._batch = Batch(self.name, formula, plan, scalars, without_gaps=True)
        self.host_functions = [self._batch.tiling.func]

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, ReducedBatchData]:
        partials, (size,) = self.workspace(site, may_merge=False), site.frame.sizes
        weight = starting_weight(self.formula, len(self.formula.results))
        site, batch = self._batch.collect(site, size, weight)
        return site, ReducedBatchData(batch, site.cores, partials)

    def build_loops(
        self,
        core: Index,
        declare: IndexBuilder,
        tensors: Mapping[str, SSAValue],
        data: ReducedBatchData,
    ) -> Iteration:
        loops = _BatchLoops(core, data, self.formula, self.plan.versions)
        build, zero, one = loops.build, loops.build.value(0), loops.build.value(1)
        operands = {
            name: OperandAxes(zero, one if role is Role.FULL else zero)
            for name, role in roles_of(self.formula).items()
        }
        sizes = one, loops.size.value, one, data.batch.tiling.tile_shape
        grid = TileGrid(build.truth(False), *sizes, one, one, operands)
        box = ReducedBox(
            grid, dict.fromkeys(operands, zero), self.direction, build.index(0), loops.piece
        )
        values = self.values_in(grid, loops, box)
        iteration = self.iteration(values, _BatchResults(values, loops, data, declare))
        own_tensors = self._batch.tensors_of(loops.member, tensors, data.batch)
        return iteration._replace(member=loops.member.number.value, tensors=own_tensors)


class _BatchLoops(SweepPosition):
    """Emits the loops, and tells the current iteration's member and piece."""

    def __init__(self, core: Index, data: ReducedBatchData, formula: Formula, versions: int):
        outside, batch, tiling = core.builder, data.batch, data.batch.tiling
        first, end = own_tiles(core, batch)
        tiles = (end - first).named("own_tiles")
        own_members = (outside.index(batch.members) - core).ceil_div(data.cores)
        rounds = outside.insert(pipe.ForOp(outside.value(_ROUNDS), _ROUNDS))
        between = outside.at(InsertPoint.at_end(rounds.body.block))
        self.is_sweep = named(between.compare(rounds.iteration, "eq", 0), "is_sweep")
        count = between.select(self.is_sweep, tiles, own_members.named("own_members"))
        number, is_first = build_loop(between.index(0), count.named("tiles"), None, versions)
        between.only_if(self.is_sweep).insert(comm.SyncAllOp())
        build, self.core, self._epilogue = number.builder, core, formula.sweeps.epilogue
        self.is_epilogue = named(build.negation(self.is_sweep), "is_epilogue")

        tile = (number + first).named("tile")
        holder = Member.at(tile, tiling.first_tiles, batch).number
        own = build.select(self.is_sweep, holder, number * data.cores + core).named("member")
        self.member = Member(own)
        self.size = self.member.as_index(batch.sizes, "size")
        start = self.member.as_index(tiling.first_tiles, "member_tile")
        self.tiles = self.size.ceil_div(tiling.tile_shape).named("member_tiles")
        self.piece = build.select(self.is_sweep, tile - start, 0).named("piece")
        own_start = build.max(start, first).named("own_start")
        self._nth = (tile - own_start).named("nth")
        pieces = (build.min(start + self.tiles, end) - own_start).named("own_pieces")
        starts_member = build.any_of([is_first, build.compare(self.piece, "eq", 0)])
        super().__init__(
            build,
            outside.at(InsertPoint.before(rounds)),
            named(starts_member, "starts_member"),
            build.truth(False),
            pieces,
        )

    def nth(self, sweep: int) -> Index:
        return self._nth

    def _test(self, sweeps: frozenset[int], once: bool) -> SSAValue:
        if len(sweeps) != 1:
            return self.build.truth(bool(sweeps))
        return self.is_epilogue if self._epilogue in sweeps else self.is_sweep


class _BatchResults(ResultEmitter):
    """Passes each partial result through a slot of the workspace.

    The slot's number is the member's plus the core's. No two results have the same, since neither
    of those ever falls from one tile to the next.
    """

    def __init__(
        self,
        values: ReductionValues,
        loops: _BatchLoops,
        data: ReducedBatchData,
        declare: IndexBuilder,
    ):
        super().__init__(values, declare)
        self._loops, self._partials, build = loops, data.partials, loops.build
        tiling, start = data.batch.tiling, loops.member.as_index(data.batch.tiling.starts)
        self._first_core = (start // tiling.share).named("first_core")
        last_start = start + (loops.tiles - 1) * tiling.tile_shape
        self._shares = (last_start // tiling.share - self._first_core + 1).named("shares")
        self._has_terms = named(build.compare(loops.size, "sgt", 0), "has_terms")

    def work_for(self, step: AllReduceOp, tiles: Sequence[SSAValue]) -> list[Operation]:
        loops, build, block = self._loops, self._loops.build, self.values.room.block
        value, result, one = self.formula.number[step.result], tiles[1], build.index(1)
        partials, member = self._partials[partials_name(self.formula, value)], loops.member.number
        of = element_of(result.type)
        gathered, *scratch = (
            self.tile(name, self.values.room.gathered, of, True)
            for name in self.with_scratch(f"{self.formula.name(value)}_partials")
        )
        combines = named(build.all_of([loops.is_epilogue, self._has_terms]), "combines")
        axes = IndexAxis(self._shares, build.index(block)), IndexAxis(one, one)
        start = (member + self._first_core) * block
        region = make_region(start, axes, build.index(block), is_plain=True)
        ops: list[Operation] = [
            build.only_if(combines).insert(ub.LoadTileOp(partials, region, gathered))
        ]
        ops += [*self.reduce_tile(step, tiles), *self.accumulate(step, result)]
        layout = self._shares.value, one.value, build.value(block)
        kind, taken_as = step.combiner.value, element_of(step.result.type)
        combine = ub.ReduceColumnsOp(kind, taken_as, [gathered, result, *scratch], *layout)
        ops.append(build.only_if(combines).insert(combine))
        is_empty = build.all_of([loops.is_epilogue, build.negation(self._has_terms)])
        ops.append(self.fill(step, result, build.only_if(is_empty)))
        ends = named(build.all_of([loops.is_sweep, loops.ends(0)]), "ends_member")
        store = ub.StoreTileOp(result, partials, make_run((member + loops.core) * block, one))
        return [*ops, build.only_if(ends).insert(store)]
