"""Emits the reductions of a kernel whose groups a team of cores may share.

The cores of a team store their partial results to the workspace, and meet. Each then loads those of
the whole team and combines them in the same order, so that all have the same result.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import comm, ub
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.elements import element_of
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.reducing.merging import PairMerger
from bcast.passes.convert.reducing.position import ReducedBox, SweepLoops
from bcast.passes.convert.reducing.results import ResultEmitter, partials_name
from bcast.passes.convert.reducing.tile_rule import ReductionTiling
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.passes.utils.index_builder import Index, IndexBuilder, named
from bcast.passes.utils.regions import IndexAxis, make_region, make_run
from bcast.shapes.elements import F32, Element


class ReductionData(NamedTuple):
    """Holds the tiling data of a kernel that reduces."""

    tiling: ReductionTiling
    strides: dict[str, SSAValue]
    partials: dict[str, SSAValue]
    """These tensors of the workspace take the partial results of each reduction, by its name."""


class TeamResults(ResultEmitter):
    """Emits each reduction into the loops, with its exchange after a round."""

    def __init__(
        self, values: ReductionValues, loops: SweepLoops, data: ReductionData, declare: IndexBuilder
    ):
        super().__init__(values, declare)
        self._loops, self._data = loops, data
        self._if_empty = loops.before.unless_never(declare.negation(data.tiling.has_terms))
        self._gathered: dict[Element, list[SSAValue]] = {}
        self._pairs = {} if constant_index(loops.merges) == 0 else self.formula.sweeps.pairs
        self._mergers: dict[int, PairMerger] = {}
        """This maps both results of each pair to its emitter, once the first is emitted."""
        self._meetings: list[Operation] = []
        """This has the meeting after each sweep, and last any that follows merged sweeps."""
        if loops.outermost is not None:
            self._add_meetings()

    def work_for(self, step: AllReduceOp, tiles: Sequence[SSAValue]) -> list[Operation]:
        value, result, loops = self.formula.number[step.result], tiles[1], self._loops
        ops, merger = self.reduce_tile(step, tiles), self._merger(value, result)
        if merger is not None and (build := self.in_sweep(step, loops.merges)) is not None:
            is_second = value in self._pairs
            ops += merger.after_second(build, result) if is_second else merger.after_first(build)
            ops += self.accumulate(step, result, loops.build.negation(loops.merges))
        else:
            ops += self.accumulate(step, result)
        if self._if_empty is not None:
            # No later iteration overwrites it.
            ops.append(self.fill(step, result, self._if_empty))
        if not self._meetings:
            return ops
        sweep = self.formula.sweeps.reduced_in[value]
        ops += self._exchange(step, value, result, self._meetings[sweep])
        if value in self._pairs:
            ops += self._exchange_pair(value)
        elif self._pairs and merger is None and sweep == self.formula.sweeps.merged:
            ops += self._exchange(step, value, result, self._meetings[-1])
        return ops

    def _merger(self, value: int, result: SSAValue) -> PairMerger | None:
        for second in (each for each, first in self._pairs.items() if first == value):
            terms, tiles = self.formula.results[second].terms, (self._carried, self._merge_scratch)
            assert terms is not None
            merger = PairMerger(self.values, self._loops, terms, result, *tiles)
            self._mergers |= {value: merger, second: merger}
        return self._mergers.get(value)

    def _add_meetings(self) -> None:
        """Emits a branch for each round after which the cores meet."""
        loops, sweeps = self._loops, self.formula.sweeps
        build = loops.after
        self._team_box = ReducedBox(
            self.values.grid,
            self._data.strides,
            self.values.direction,
            loops.team_group,
            build.index(0),
        )
        tests = [
            [loops.is_shared, build.compare(loops.round, "eq", loops.round_of(n))]
            for n in range(sweeps.count + sweeps.is_epilogue_apart - 1)
        ]
        if self._pairs and sweeps.merged is not None:
            tests.append([*tests[sweeps.merged], loops.merges])
            for own in tests[sweeps.merged : sweeps.merged + 2]:
                own.append(build.negation(loops.merges))
        *others, last = (named(build.all_of(each), f"meets{n}") for n, each in enumerate(tests))
        for test in others:
            inside, build = build.branches(test)
            self._meetings.append(inside.insert(comm.SyncAllOp()))
        self._meetings.append(build.only_if(last).insert(comm.SyncAllOp()))

    def _exchange(
        self, step: AllReduceOp, value: int, result: SSAValue, meeting: Operation
    ) -> list[Operation]:
        gathered, *scratch = self._gathered_tiles(element_of(result.type))
        copies = self._gather(partials_name(self.formula, value), result, gathered, meeting)
        after, shares = self._after(meeting), self._data.tiling.shares
        layout = shares, self._team_box.results.value, self._slot(after).value
        kind, of = step.combiner.value, element_of(step.result.type)
        return [
            *copies,
            after.insert(ub.ReduceColumnsOp(kind, of, [gathered, result, *scratch], *layout)),
        ]

    def _exchange_pair(self, second: int) -> list[Operation]:
        merger, meeting, ops = self._mergers[second], self._meetings[-1], list[Operation]()
        names = [partials_name(self.formula, each) for each in (self._pairs[second], second)]
        if len(merger.tabled) > len(names):
            names.insert(1, partials_name(self.formula, second, "terms"))
        for name, (tile, table) in zip(names, merger.tabled, strict=True):
            ops += self._gather(name, tile, table, meeting)
        after = self._after(meeting)
        shares = after.index(self._data.tiling.shares)
        return ops + merger.merge(after, shares, self._team_box.results, after.truth(False))

    def _gather(
        self, name: str, own: SSAValue, gathered: SSAValue, meeting: Operation
    ) -> list[Operation]:
        """Stores the core's results before the meeting, and then loads those of its team."""
        loops, tiling, partials = self._loops, self._data.tiling, self._data.partials[name]
        before, count = loops.after.at(InsertPoint.before(meeting)), self._team_box.results
        slot = self._slot(before)
        half = before.index(loops.turn) % 2 * (before.index(tiling.teams) * tiling.shares)
        store = ub.StoreTileOp(own, partials, make_run(slot * (half + loops.core), count))
        before.insert(store)
        after = self._after(meeting)
        shares, slot = after.index(tiling.shares), after.index(slot)
        axes = IndexAxis(shares, slot), IndexAxis(after.index(count), after.index(1))
        region = make_region(slot * (shares * loops.team + half), axes, slot, is_plain=True)
        return [store, after.insert(ub.LoadTileOp(partials, region, gathered))]

    def _slot(self, build: IndexBuilder) -> Index:
        """Returns the number of elements that each core has in the workspace."""
        return (
            build.index(self._team_box.full_results).round_up(self.values.room.block).named("slot")
        )

    def _after(self, meeting: Operation) -> IndexBuilder:
        assert meeting.parent is not None and meeting.parent.last_op is not None
        return self._loops.after.at(InsertPoint.before(meeting.parent.last_op))

    @cached_property
    def _merge_scratch(self) -> list[SSAValue]:
        names = self.with_scratch("rebased")
        return [self._carried(name, self.values.room.table) for name in names]

    def _carried(self, name: str, capacity: int) -> SSAValue:
        return self.tile(name, capacity, F32, carried=True)

    def _gathered_tiles(self, of: Element) -> list[SSAValue]:
        """Returns the tile for the partial results of a team, and any scratch for reducing it."""
        if of not in self._gathered:
            names = self.with_scratch("partials")
            self._gathered[of] = [self.tile(name, self.values.room.gathered, of) for name in names]
        return self._gathered[of]
