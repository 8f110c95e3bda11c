"""Emits the loops of a kernel that reduces, and finds where each iteration stands.

A core takes its groups in turn, and sweeps the pieces of each as often as the formula needs, all in
one pipelined loop. Its iterations for a group, the *visits*, go round and round the pieces. Each
sweep is a run of one visit to each piece. It starts at the last visit of the sweep before it, whose
piece is still in UB when the results are complete. With three pieces:

    visit     0  1  2  3  4
    piece     0  1  2  0  1
    sweep 0   x  x  x
    sweep 1         x  x  x

So a group of one piece takes one visit for all its sweeps. Merged sweeps have the same visits. The
next starts only after them, since their last visit has used the results of its own piece.

The cores of a team must meet between two sweeps, so those share no visit. The pipelined loop then
holds one sweep, and a loop over rounds goes around it, which takes the team through its groups too.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.sweeps import Sweeps
from bcast.dialects import pipe
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.core_split import build_loop
from bcast.passes.convert.reducing.tile_rule import MOST_TURNS, ReductionTiling, TileGrid
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes
from bcast.shapes.frame.reduced import Direction


class SweepPosition(ABC):
    """Tells where an iteration stands. The core has so many `pieces` of the current group.

    `build` inserts into the loop's body, and `before` ahead of all the loops. The loop-invariant
    work is due if the iteration `is_first`.
    """

    def __init__(
        self,
        build: IndexBuilder,
        before: IndexBuilder,
        is_first: SSAValue,
        is_whole: SSAValue,
        pieces: Index,
    ):
        self.build, self.before, self.is_first, self.is_whole = build, before, is_first, is_whole
        self.pieces = pieces
        self._guards: dict[tuple[frozenset[int], bool], SSAValue] = {}

    def guard(self, sweeps: Iterable[int], once: bool = False) -> SSAValue | None:
        """Returns the test that the iteration does one of these sweeps, or None if all do.

        Work that is done `once` may skip the pieces at which no reduction has a new result.
        """
        if (key := (frozenset(sweeps), once)) not in self._guards:
            self._guards[key] = self._test(*key)
        return None if constant_index(self._guards[key]) else self._guards[key]

    def ends(self, sweep: int) -> SSAValue:
        """Emits the test that the iteration has the core's last piece in that sweep."""
        return named(self.build.compare(self.nth(sweep), "eq", self.pieces - 1), "is_last_piece")

    @abstractmethod
    def nth(self, sweep: int) -> Index:
        """Returns how many pieces of the group the core has had in that sweep, if it is in it."""

    @abstractmethod
    def _test(self, sweeps: frozenset[int], once: bool) -> SSAValue:
        """Emits a guard."""


class SweepLoops(SweepPosition):
    """Emits the loops, and tells the current iteration's group, piece and sweep."""

    def __init__(
        self,
        core: Index,
        declare: IndexBuilder,
        tiling: ReductionTiling,
        sweeps: Sweeps,
        versions: int,
    ):
        build, self._tiling, self._sweeps = core.builder, tiling, sweeps
        teams, shares, groups, pieces = map(
            build.index, (tiling.teams, tiling.shares, tiling.groups, tiling.pieces)
        )
        self.core, self.team = core, (core // shares).named("team")
        share = (core % shares).named("share")
        first_group = (self.team * groups // teams).named("first_group")
        own_groups = (((self.team + 1) * groups // teams) - first_group).named("own_groups")
        first_piece = (share * pieces // shares).named("first_piece")
        own_pieces = (((share + 1) * pieces // shares) - first_piece).named("own_pieces")
        is_whole = named(declare.compare(pieces, "eq", 1), "is_whole")
        self.is_shared = named(build.compare(shares, "sgt", 1), "is_shared")
        is_leader = named(build.compare(share, "eq", 0), "is_leader")
        self.merges, self.terms = tiling.merges, tiling.terms
        *self._starts, end = self._starts_of_sweeps(own_pieces)
        # A team's epilogue has a visit of its own only if the cores must meet before it.
        shares_visit = build.all_of([self.is_shared, build.truth(not sweeps.is_epilogue_apart)])
        visits = (end + build.select(shares_visit, 0, 1)).named("visits")
        most_rounds, turns = sweeps.count + sweeps.is_epilogue_apart, build.index(tiling.turns)
        rounds = build.index(most_rounds) - build.select(self.merges, 1, 0)
        rounds = build.select(self.is_shared, rounds, 1).named("rounds")
        in_a_round = (own_groups // turns).named("round_groups")
        may_idle = sweeps.is_epilogue_apart and rounds.known != 1
        may_idle |= sweeps.merged == sweeps.count - 2 and constant_index(self.merges) != 0
        self._may_idle = may_idle
        """If this is true, the epilogue may have a visit that is in no sweep."""

        outside, number = build, build.index(0)
        self.outermost: pipe.ForOp | None = None
        if rounds.known != 1:
            most = most_rounds * (turns.known if isinstance(turns.known, int) else MOST_TURNS)
            self.outermost = build.insert(pipe.ForOp((turns * rounds).value, most))
            build = build.at(InsertPoint.at_end(self.outermost.body.block))
            number = build.index(self.outermost.iteration)
        self.turn = (build.index(0) if turns.known == 1 else number // rounds).named("turn")
        self.round = (number if turns.known == 1 else number % rounds).named("round")
        self.team_group = (self.turn + first_group).named("team_group")
        self.after = build
        """This inserts work after the pipelined loop of each round."""
        first_visit, own_visits = (
            (self.round * own_pieces).named("first_visit"),
            build.index(visits),
        )
        if self.outermost is not None:
            left = build.min(own_visits - first_visit, own_pieces)
            own_visits = build.select(self.is_shared, left, visits).named("round_visits")
        trip_count = (own_visits * in_a_round).named("tiles")
        number, is_first = build_loop(build.index(0), trip_count, None, versions)
        build = number.builder
        before = outside.at(InsertPoint.before(self.outermost or build.holder))
        super().__init__(build, before, is_first, is_whole, build.index(own_pieces))
        self._visit = (number % own_visits + first_visit).named("visit")
        self.piece = (self._visit % own_pieces + first_piece).named("piece")
        self.group = (number // own_visits + self.team_group).named("group")
        is_last = build.compare(self._visit + 1, "eq", visits)
        self._is_epilogue = named(build.all_of([is_last, is_leader]), "is_epilogue")

    def _starts_of_sweeps(self, pieces: Index) -> Iterator[Index]:
        """Yields the first visit of each sweep, and then the visit at which another would start."""
        build, merged = pieces.builder, self._sweeps.merged
        yield (start := build.index(0))
        for sweep in range(self._sweeps.count):
            is_apart = [self.is_shared, *[self.merges] * (sweep - 1 == merged)]
            distance = build.select(build.any_of(is_apart), pieces, pieces - 1)
            start += build.select(self.merges, 0, distance) if sweep == merged else distance
            yield start.named(f"sweep{sweep + 1}_start")

    def round_of(self, sweep: int) -> Index:
        """Emits, after the pipelined loop, the round in which a team does that sweep."""
        merged = self._sweeps.merged
        is_past = merged is not None and sweep > merged
        return self.after.select(self.merges, sweep - is_past, sweep)

    def nth(self, sweep: int) -> Index:
        return (self._visit - self._starts[sweep]).named(f"nth{sweep}")

    def _test(self, sweeps: frozenset[int], once: bool) -> SSAValue:
        build, epilogue, merged = self.build, self._sweeps.epilogue, self._sweeps.merged
        own, tests = sorted(sweeps - {epilogue}), list[SSAValue]()
        if once:
            tests += (build.compare(self.nth(n), "eq", 0) for n in own)
            if merged is not None and merged + 1 in own:
                tests.append(build.all_of([self.merges, self._is_in(merged, merged)]))
        else:
            firsts, lasts = ([n for n in own if n + side not in own] for side in (-1, 1))
            tests += map(self._is_in, firsts, lasts)
        in_sweeps = build.all_of([self._tiling.has_terms, build.any_of(tests)])
        guard = build.any_of([in_sweeps, *[self._is_epilogue] * (epilogue in sweeps)])
        name = "_".join("epilogue" if n == epilogue else f"sweep{n}" for n in sorted(sweeps))
        guard.name_hint = guard.name_hint or f"{'starts' if once else 'in'}_{name}"
        return guard

    def _is_in(self, first: int, last: int) -> SSAValue:
        """Emits the test that the visit belongs to one of the sweeps from `first` to `last`."""
        build, tests = self.build, []
        if first > 0:
            tests.append(build.compare(self.nth(first), "sge", 0))
        if last < self._sweeps.count - 1 or self._may_idle:
            tests.append(build.compare(self.nth(last), "slt", self.pieces))
        return build.all_of(tests)


class ReducedBox:
    """Locates the tile that is one `piece` of a `group`. It emits with the builder of `group`."""

    def __init__(
        self,
        grid: TileGrid,
        strides: Mapping[str, SSAValue],
        direction: Direction,
        group: Index,
        piece: Index,
    ):
        self.build, self._grid, self._strides = group.builder, grid, strides
        build, is_block = self.build, grid.rows_are_reduced
        self.full_rows, self.full_columns = map(build.index, (grid.tile_rows, grid.tile_columns))
        height, width = build.index(grid.height), build.index(grid.width)
        down = _count(self.full_rows, height).named("tiles_down")
        across = _count(self.full_columns, width).named("tiles_across")
        one, is_by_rows = build.index(1), direction is Direction.ROWS
        in_groups = [*unpack_axes(build, grid.outer_groups), build.select(is_block, 1, down)]
        in_pieces = [*unpack_axes(build, grid.outer_pieces), build.select(is_block, down, 1)]
        in_groups.append(one if is_by_rows else across)
        in_pieces.append(across if is_by_rows else one)
        digits = zip(_digits(group, in_groups), _digits(piece, in_pieces), strict=True)
        *self._outer, row, column = (a + b for a, b in digits)
        self._row = (row * self.full_rows).named("first_row")
        self._column = (column * self.full_columns).named("first_column")
        self.rows = _size(self._row, self.full_rows, height).named("rows")
        self.columns = _size(self._column, self.full_columns, width).named("columns")
        self.results = self._results(is_by_rows, self.rows, self.columns).named("results")
        """The tile gives this many results."""
        self.full_results = self._results(is_by_rows, self.full_rows, self.full_columns)

    def offset(self, tensor: str) -> Index:
        """Returns where the tile starts in the tensor of that name."""
        own = self._grid.operands[tensor]
        strides = unpack_axes(self.build, self._strides[tensor])
        outer = (index * stride for index, stride in zip(self._outer, strides, strict=True))
        inner = self._row * own.row_stride + self._column * own.column_stride
        return sum(outer, inner).named(f"{tensor}_offset")

    def _results(self, is_by_rows: bool, rows: Index, columns: Index) -> Index:
        is_block = self._grid.rows_are_reduced
        return self.build.select(is_block, 1, rows) if is_by_rows else columns


def _digits(number: Index, counts: Sequence[Index]) -> list[Index]:
    """Returns the index on each axis of a grid of these counts, for its row-major `number`."""
    digits, first = [], next((n for n, count in enumerate(counts) if count.known != 1), 0)
    for axis, count in reversed(list(enumerate(counts))):
        is_top = axis == first and count.known != 1
        digits.append(number if is_top else number % count)
        number = number.builder.index(0) if is_top else number // count
    return digits[::-1]


def _count(full: Index, extent: Index) -> Index:
    """Returns the number of tiles on an axis."""
    return full.builder.index(1) if full.value is extent.value else extent.ceil_div(full)


def _size(start: Index, full: Index, extent: Index) -> Index:
    """Returns the size of the tile that starts there, which is less than `full` in a tail."""
    is_even = full.value is extent.value
    is_even |= isinstance(full.known, int) and (extent % full).known == 0
    return full if is_even or full.known == 1 else start.builder.min(extent - start, full)
