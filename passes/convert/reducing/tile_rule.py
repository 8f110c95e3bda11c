"""Emits the host's rule for the tile of a kernel that reduces, and for the work of each core.

The tiles that make the same results form a *group*, and each of them is one *piece* of it. A group
of one piece stays on chip, and any other is swept. If there are few groups, each is divided into
*shares* for several cores, which form a *team*. A team may take a few groups in *turns*.
"""

import math
from functools import partial
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import (
    MOST_SWEPT_RESULTS,
    ReductionCapacities,
    is_narrow,
    may_merge,
    pitch_multiple,
    reads_in_registers,
)
from bcast.analysis.tiles.run_time_tile import run_time_tile
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.dynamic.bypass import exceeds_cache
from bcast.passes.convert.reducing.axes import (
    CallFrame,
    FrameAxes,
    Role,
    full_bytes,
    roles_of,
    without,
)
from bcast.passes.utils.index_builder import Index, IndexBuilder, IndexLike, named, pack_axes
from bcast.shapes.frame.reduced import Direction

_MOST_REDUCED_ROWS = 1024
"""This bounds the number of roundings in the sum of one column."""
_REGISTERS_IN_A_ROW = 2
"""Columns are cut to no fewer registers than this, if the tile has room."""
_FEWEST_STRIPS = 4
"""Swept columns are cut into at least so many groups, so that their teams can take every core."""
MOST_TURNS = 4
_MEETING_ELEMENTS = 16384
"""A core could sweep about so many elements in the time that its team loses by meeting."""
_FEWEST_MERGED_TERMS = 4096
"""A shorter sum is promised fewer roundings than merged sweeps take."""
_MOST_SHARING_ROWS = 4
"""A swept tile takes so many rows to share an input such as `gamma`. More save little."""
_FEWEST_GROUPS_PER_CORE = 8
"""It does so only while each core keeps this many groups, so that their work stays even."""
_CUTTING_COLUMNS = "Cut the width into even pieces, unless the tile takes it whole."


class OperandAxes(NamedTuple):
    """Holds a tensor's strides on the two axes of the tile."""

    row_stride: SSAValue
    column_stride: SSAValue
    down: SSAValue | None = None
    """This and `across` tell whether an input that may be broadcast varies along each axis."""
    across: SSAValue | None = None


class TileGrid(NamedTuple):
    """Says how a frame is cut into tiles."""

    rows_are_reduced: SSAValue
    height: SSAValue
    """This and `width` are the extents of the axes of the rows and of the columns."""
    width: SSAValue
    tile_rows: SSAValue
    tile_columns: SSAValue
    outer_groups: SSAValue
    """This has the extent of each other parallel axis, and 1 on the rest."""
    outer_pieces: SSAValue
    """This has the extent of each other reduced axis, and 1 on the rest."""
    operands: dict[str, OperandAxes]


class ReductionTiling(NamedTuple):
    """Holds the results of the rule."""

    used_cores: SSAValue
    teams: SSAValue
    shares: SSAValue
    turns: SSAValue
    """Each team takes so many groups. It is 1 if no cores share a group."""
    groups: SSAValue
    pieces: SSAValue
    merges: SSAValue
    """If this is true, one pass over the pieces does the two sweeps that can be merged."""
    terms: SSAValue
    has_terms: SSAValue
    """This is false if a reduced axis is empty."""
    grid: TileGrid
    overflows_cache: SSAValue


class _Cut(NamedTuple):
    rows: Index
    columns: Index


class TileRule:
    """Builds the rule for one kernel. The tile suits the target's cores, however many there are."""

    def __init__(
        self,
        formula: Formula,
        plan: Plan,
        direction: Direction,
        frame: CallFrame,
        build: IndexBuilder,
        transposes: bool,
    ):
        self.formula, self.plan, self.direction, self.build = formula, plan, direction, build
        self.target = target = target_of(formula.func)
        self.room = ReductionCapacities.planned(plan, direction, target, transposes)
        self.transposes = transposes
        self.axes = axes = FrameAxes(formula, frame, build)
        self.multiple = pitch_multiple(formula, transposes)
        constant, room = build.constant, self.room
        self._multiple, self._lanes = (
            constant(self.multiple, "kRowMultiple"),
            constant(target.lanes, "kLanes"),
        )
        self._cores, self._block = (
            constant(target.cores, "kPlannedCores"),
            constant(room.block, "kBlockElements"),
        )
        self._full, self._narrow = (
            constant(room.full, "kRoomForTile"),
            constant(room.narrow, "kRoomForNarrowInput"),
        )
        self._reduced = constant(room.reduced, "kRoomForResults")
        self._swept = constant(room.swept, "kRoomForSweptResults")
        if transposes:
            rows, columns = axes.axis(-1), axes.axis(-2)
            self.rows_fit = self.columns_fit = build.truth(True)
        else:
            columns = axes.columns(direction)
            self.columns_fit = fit = columns.holds(lambda n: axes.fits_columns(n, direction), True)
            rows = axes.rows(direction, columns, fit)
            self.rows_fit = rows.holds(lambda n: axes.fits_rows(n, direction, columns, fit), True)
            build.name_condition(self.columns_fit, "columns_fit")
            build.name_condition(self.rows_fit, "rows_fit")
        self.rows, self.columns = rows, columns
        self.height = rows.select(axes.extents.__getitem__, 1).named("height")
        self.width = columns.select(axes.extents.__getitem__, 1).named("width")
        self.rows_are_reduced = build.truth(True)
        if direction is Direction.ROWS:
            self.rows_are_reduced = rows.holds(axes.is_reduced.__getitem__, default=False)
            build.name_condition(self.rows_are_reduced, "rows_are_reduced")
        outer = list(zip(axes.is_reduced, without(axes.extents, [rows, columns]), strict=True))
        self.outer_groups = [build.select(is_reduced, 1, extent) for is_reduced, extent in outer]
        self.outer_pieces = [build.select(is_reduced, extent, 1) for is_reduced, extent in outer]
        self.results = axes.total(is_reduced=False)
        self.terms = axes.total(is_reduced=True)
        self.total = (self.results * self.terms).named(
            "total", "The parallel axes count the results, and the reduced ones the terms of each."
        )
        share = self.total.ceil_div(self._cores).named("share")
        self.limit = run_time_tile(build, share, plan, target.aligned_elements)
        """A tile aims at this many elements, and has more only to hold its group whole."""
        self._operands = {
            name: self._operand(name, role) for name, role in roles_of(formula).items()
        }

    def tiling(self, cores: SSAValue) -> ReductionTiling:
        """Emits the tile, and divides its groups among at most `cores` cores."""
        build, is_by_rows = self.build, self.direction is Direction.ROWS
        cut = self._cut_rows if is_by_rows else self._cut_columns
        is_whole, (rows, columns) = self._cut_transposed() if self.transposes else cut()
        down, across = self.height.ceil_div(rows), self.width.ceil_div(columns)
        down.named("down")
        across.named("across")
        groups = self._product(self.outer_groups) * build.select(self.rows_are_reduced, 1, down)
        pieces = self._product(self.outer_pieces) * build.select(self.rows_are_reduced, down, 1)
        groups, pieces = (groups, pieces * across) if is_by_rows else (groups * across, pieces)
        has_terms = named(build.compare(self.terms, "sgt", 0), "has_terms")
        if self.transposes and not is_by_rows:
            has_terms = build.truth(True)
        is_swept = build.all_of([build.compare(self.total, "sgt", 0), build.negation(is_whole)])
        pieces = build.select(is_swept, pieces, 1).named(
            "pieces", "The tiles that make the same results form a group, and are its pieces."
        )
        groups.named("all_groups")
        in_a_tile = build.select(self.rows_are_reduced, 1, rows) if is_by_rows else columns
        shares, turns = self._teams(groups, pieces, in_a_tile, cores)
        groups = build.min(groups, self.results).named("groups")
        teams = build.max(build.min(groups // turns, cores), 1).named(
            "teams",
            "Use no more teams than there is work for, but at least one, as any launch must.",
        )
        grid = TileGrid(
            rows_are_reduced=self.rows_are_reduced,
            height=self.height.value,
            width=self.width.value,
            tile_rows=rows.value,
            tile_columns=columns.value,
            outer_groups=pack_axes(self.outer_groups, "outer_groups"),
            outer_pieces=pack_axes(self.outer_pieces, "outer_pieces"),
            operands=self._operands,
        )
        return ReductionTiling(
            used_cores=(teams * shares).named("used_cores").value,
            teams=teams.value,
            shares=shares.value,
            turns=turns.value,
            groups=groups.value,
            pieces=pieces.value,
            merges=self._merges(pieces, shares, in_a_tile),
            terms=self.terms.value,
            has_terms=has_terms,
            grid=grid,
            overflows_cache=self._overflows_cache(),
        )

    def _cut_rows(self) -> tuple[SSAValue, _Cut]:
        """Returns whether a group is one tile, and the tile. It has whole rows if they fit."""
        build, is_block = self.build, self.rows_are_reduced
        length = self.width.round_up(self._multiple).named("padded_width")
        block_rows = build.select(is_block, self.height, 1).named("block_rows")
        longest, area, most_rows = self._room_for_inputs()
        is_whole = self._is_whole(
            build.compare(length, "sle", longest),
            build.compare(length * block_rows, "sle", area),
            build.compare(block_rows, "sle", most_rows),
            build.any_of([self.rows_fit, build.negation(is_block)]),
            self.columns_fit,
        )
        # Even pieces are often well below the most, so that may exceed the aim.
        unit = math.lcm(self.target.aligned_elements, self.multiple)
        aligned = build.constant(unit, "kPieceMultiple") if unit <= self.room.narrow else None
        piece = self._shortened_to_share(build.min(self.limit * 3 // 2, longest))
        if_swept = self._even_columns(piece, aligned)
        columns = build.select(is_whole, self.width, if_swept)
        pitch = (
            columns.named("tile_columns", _CUTTING_COLUMNS).round_up(self._multiple).named("pitch")
        )
        needs_totals = build.negation(build.any_of([is_whole, is_block]))
        most = build.select(needs_totals, build.min(most_rows, self._swept), most_rows)
        wanted = self._even_rows(pitch, build.min(area // pitch, most), is_whole)
        rows = build.select(build.all_of([is_whole, is_block]), self.height, wanted)
        return is_whole, _Cut(rows.named("tile_rows"), columns)

    def _shortened_to_share(self, piece: Index) -> Index:
        """Shortens the pieces if an input is the same for all rows, since each tile loads it."""
        build, formula, frame = self.build, self.formula, self.formula.reduced_frame
        assert frame is not None
        full = (load for n, load in formula.loads.items() if n not in formula.reduced)
        if not any(frame.is_shared_by_results(load.tensor) for load in full):
            return piece
        may_share = build.all_of([self.rows_fit, build.negation(self.rows_are_reduced)])
        plenty = build.constant(_FEWEST_GROUPS_PER_CORE * self.target.cores, "kFewestGroups")
        rows = build.min(self.height // plenty, build.constant(_MOST_SHARING_ROWS, "kSharingRows"))
        # Sweeps are merged only if each piece has a row of a table, and rounding adds pieces.
        most = build.constant(self.room.table // self.room.block // 2, "kMostShortPieces")
        rows = build.min(rows, (piece * most).named("longest_merged") // self.width)
        rows = build.select(may_share, build.max(rows, 1), 1).named(
            "sharing_rows", "Let a few rows share each load of an input that is the same for all."
        )
        return piece // rows

    def _room_for_inputs(self) -> tuple[Index, Index, Index]:
        """Returns the most columns, elements and rows of a tile, given the narrow inputs' room."""
        build, formula = self.build, self.formula
        longest = area = self._full
        varies_down = []
        for load in (each for n, each in formula.loads.items() if is_narrow(formula, n)):
            *_, down, across = self._operands[load.tensor.name]
            assert down is not None and across is not None
            longest = build.select(across, self._narrow, longest)
            area = build.select(build.all_of([down, across]), self._narrow, area)
            varies_down.append(down)
        rows = self._reduced
        if reads_in_registers(formula):
            # There a row that is constant takes a register's worth, unless it is shorter.
            each_row = build.min(self.width.round_up(self._multiple), self._lanes)
            rows = build.select(
                build.any_of(varies_down),
                build.min(self._narrow // each_row, rows),
                rows,
            )
        return (
            longest.named("longest_row"),
            area.named("most_elements"),
            rows.named("room_rows", "An input that may be broadcast has less room than the tile."),
        )

    def _cut_columns(self) -> tuple[SSAValue, _Cut]:
        """Returns whether a group is one tile, and the tile. It has whole columns if they fit."""
        build, lanes = self.build, self._lanes
        tallest = build.constant(_MOST_REDUCED_ROWS, "kMostReducedRows")
        half = build.constant(self.target.lanes // 2, "kShortestRow")
        wide = build.constant(_REGISTERS_IN_A_ROW * self.target.lanes, "kGoodRow")
        narrowest = build.select(self.columns_fit, build.min(self.width, half), 1)
        if self.formula.sweeps.count == 1:
            # Whole columns would save no sweep, so they are not worth short rows.
            narrowest = build.min(self.width, self._swept)
        is_whole = self._is_whole(
            build.compare(narrowest.round_up(self._multiple) * self.height, "sle", self._full),
            build.compare(self.height, "sle", tallest),
            self.rows_fit,
        )
        roomy = build.min(self._full // self.height, wide).named("roomy")
        if_whole = build.min(build.max(self.limit // self.height, roomy), self._reduced)
        if_swept = build.min(
            build.max(self.results // build.constant(_FEWEST_STRIPS, "kFewestStrips"), 1).round_up(
                lanes
            ),
            self._swept,
        )
        most = build.select(is_whole, if_whole.named("if_whole"), if_swept.named("if_swept")).named(
            "most_columns",
            "Whole columns fill the tile. Swept ones must leave groups for all cores.",
        )
        unit = build.select(build.compare(most, "slt", lanes), self._multiple, lanes).named("unit")
        columns = self._even_columns(most, unit)
        pitch = (
            columns.named("tile_columns", _CUTTING_COLUMNS).round_up(self._multiple).named("pitch")
        )
        if_swept = self._even_rows(pitch, build.min(self._full // pitch, tallest), is_whole)
        rows = build.select(is_whole, self.height, if_swept)
        return is_whole, _Cut(rows.named("tile_rows"), columns)

    def _cut_transposed(self) -> tuple[SSAValue, _Cut]:
        """Returns whether a group is one tile, and the tile, which has all the rows."""
        build = self.build
        fitting = (self._full // self.height).named("fitting_columns")
        most = build.min(self.limit // self.height, fitting).named("most_columns")
        if self.direction is Direction.ROWS:
            is_whole = self._is_whole(
                build.compare(self.width.round_up(self._multiple), "sle", fitting)
            )
            columns = build.select(is_whole, self.width, self._even_columns(most))
        else:
            is_whole, columns = (
                build.truth(True),
                self._even_columns(build.min(most, self._reduced)),
            )
        return is_whole, _Cut(self.height, columns.named("tile_columns", _CUTTING_COLUMNS))

    def _is_whole(self, *tests: SSAValue) -> SSAValue:
        has_no_others = self.build.compare(
            self._product(self.outer_pieces).named("other_pieces"), "eq", 1
        )
        why = "A group that fits in one tile stays on chip. Any other is swept, piece by piece."
        return named(self.build.all_of([has_no_others, *tests]), "is_whole", why)

    def _even_columns(self, most: Index, unit: IndexLike | None = None) -> Index:
        """Cuts the columns into even pieces of whole units, of at most `most` or else one unit.

        By default a unit is a register.
        """
        build = self.build
        unit = build.max(self._lanes, self._multiple) if unit is None else unit
        strips = self.width.ceil_div(
            (build.max(most // unit, 1) * unit).named("widest_strip")
        ).named("strips")
        even = build.min(self.width.ceil_div(strips).ceil_div(unit) * unit, self.width)
        return build.select(self.columns_fit, even, 1)

    def _even_rows(self, pitch: Index, fitting: Index, is_whole: SSAValue) -> Index:
        """Cuts the rows into even pieces, each near the tile's aim and at most `fitting`."""
        build = self.build
        # On registers, a short row takes as long as one that fills them.
        weight = (
            build.max(pitch, self._lanes).named("row_weight")
            if self.target.register_chains
            else pitch
        )
        nearest = (self.limit + weight // 2) // weight
        room = build.select(
            self.rows_fit,
            build.max(build.min(nearest.named("wanted_rows"), fitting.named("fitting_rows")), 1),
            1,
        )
        down = self.height.ceil_div(
            room.named("most_rows", "Take the rows that come nearest to the aim, and fit.")
        )
        down.named("fewest_down")
        outer = self._product(self.outer_groups).named("outer")
        for_all = (down * outer).round_up(self._cores) // outer
        is_divided = build.all_of([is_whole, build.negation(self.rows_are_reduced)])
        why = (
            "If some cores would have a tile fewer than others, all may as well have shorter ones."
        )
        return self.height.ceil_div(
            build.select(is_divided, for_all, down).named("tiles_down", why)
        )

    def _teams(
        self, groups: Index, pieces: Index, results: Index, cores: SSAValue
    ) -> tuple[Index, Index]:
        """Returns the number of cores for each group, and the turns that leave the least to each.

        The partial results of a team must fit one tile. Successive turns use two halves of the
        workspace, since a core may store the next while another still loads the last.
        """
        build, one = self.build, self.build.index(1)
        if pieces.known == 1:
            return one, one
        slot = results.round_up(self._block).named("slot")
        gathered = build.constant(self.room.gathered, "kRoomForPartialResults")
        useful = build.min(pieces, gathered // slot).named("most_shares")
        most, meeting = self._cores, build.constant(_MEETING_ELEMENTS, "kMeetingCost")
        shares, turns = build.max(build.min(useful, most // groups), 1).named("shares_in_1"), one
        least = groups.ceil_div(most) * (self.terms // shares)
        least = (least + build.select(build.compare(shares, "sgt", 1), meeting, 0)).named(
            "work_in_1",
            "If there are few groups, a team of cores shares each one, and meets to combine its "
            "partial results. The work counts the elements of the busiest core.",
        )
        has_room = build.compare(
            slot * 2, "sle", build.constant(MOST_SWEPT_RESULTS, "kWorkspaceSlot")
        )
        build.name_condition(has_room, "has_two_slots")
        for count in range(2, MOST_TURNS + 1) if self.direction is Direction.ROWS else ():
            own = build.max(
                build.min(
                    useful,
                    build.constant(self.target.cores * count, f"kCoresTimes{count}") // groups,
                ),
                1,
            ).named(f"shares_in_{count}")
            work = ((self.terms // own + meeting) * count).named(f"work_in_{count}")
            divides = build.compare(groups % count, "eq", 0)
            tests = (
                has_room,
                divides,
                build.compare(own, "sgt", 1),
                build.compare(work, "slt", least),
            )
            is_better = named(build.all_of(tests), f"takes_{count}_turns")
            shares, turns, least = (
                build.select(is_better, *each)
                for each in ((own, shares), (count, turns), (work, least))
            )
            why = "Larger teams that take several groups in turn may leave each core less work."
            shares.named(f"best_shares{count}")
            turns.named(f"best_turns{count}", why if count == MOST_TURNS else "")
            least.named(f"least_work{count}")
        if shares.known == 1:
            return one, one
        shares = build.max(build.min(shares, build.index(cores) // (groups // turns)), 1)
        is_shared = build.compare(
            shares.named("shares", "The launch may have fewer cores than were planned."), "sgt", 1
        )
        return shares, build.select(is_shared, turns, 1).named("turns")

    def _merges(self, pieces: Index, shares: Index, results: Index) -> SSAValue:
        """Emits the test that two sweeps can be merged. Each piece needs a row of a table."""
        build, room = self.build, self.room
        if not may_merge(self.formula, self.direction, self.transposes):
            return build.truth(False)
        rows = build.max(pieces.ceil_div(shares), shares)
        # One core keeps a piece from each sweep for the next, but none from merged sweeps.
        sweeps = self.formula.sweeps
        saves = build.compare(pieces, "sgt", 1 if sweeps.merged == sweeps.count - 2 else 2)
        tests = (
            build.any_of([saves, build.compare(shares, "sgt", 1)]),
            build.compare(
                self.terms, "sge", build.constant(_FEWEST_MERGED_TERMS, "kFewestMergedTerms")
            ),
            build.compare(results, "sle", self._block),
            build.compare(rows, "sle", build.constant(room.table // room.block, "kTableRows")),
        )
        why = (
            "Merge two sweeps into one if that saves loads, and a table holds each piece's results."
        )
        return named(build.all_of(tests), "merges", why)

    def _overflows_cache(self) -> SSAValue:
        width = sum(full_bytes(self.formula))
        if not (self.plan.bypass and width):
            return self.build.truth(False)
        return exceeds_cache(self.total, width, self.target)

    def _operand(self, name: str, role: Role) -> OperandAxes:
        axes = self.axes
        stride = partial(axes.stride, name)
        strides = (
            self.rows.select(stride, 0).named(f"{name}_row_stride").value,
            self.columns.select(stride, 0).named(f"{name}_column_stride").value,
        )
        if role is not Role.ADAPTED:
            return OperandAxes(*strides)
        varies = self.rows.holds(lambda axis: axes.varies(name, axis), default=False)
        self.build.name_condition(varies, f"{name}_down")
        return OperandAxes(*strides, varies, axes.is_across(name, self.columns, self.columns_fit))

    def _product(self, factors: list[Index]) -> Index:
        return math.prod(factors, start=self.build.index(1))
