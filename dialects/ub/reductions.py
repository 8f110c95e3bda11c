"""Defines the ops that reduce a tile in UB, and that combine the results of successive tiles.

Each has a kind, which is "sum", "max" or "min", and takes its tiles as the type after `as`, which
is f32 or i32. A sum of i32 wraps, and a NaN spreads through all three kinds. The order of a sum's
terms depends only on the op's sizes.
"""

from abc import ABC
from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, prop_def
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import find_element
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.copies import full_count, verify_count, verify_pitch
from bcast.dialects.ub.storage import TileType, capacity_of, tile_of
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.shapes.elements import F32, I32, Element
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe
from bcast.targets.reduction_costs import LEVELS, ReducedTile, accumulation_cost, extrapolation_cost

COMBINERS = {"sum": "add", "max": "maximum", "min": "minimum"}
"""This gives the primitive by which each kind of reduction combines two elements."""


class _Combining(PipeWork, ABC):
    kind = prop_def(StringAttr)
    taken_as = prop_def(Attribute)

    def __init__(self, kind: str, of: Element, operands: Sequence[SSAValue | Sequence[SSAValue]]):
        properties = {"kind": StringAttr(kind), "taken_as": of.type}
        super().__init__(operands=operands, properties=properties)

    @property
    def element(self) -> Element:
        """Returns the type as which the op takes the elements of its tiles."""
        return F32 if self.taken_as == F32.type else I32

    @property
    def tiles(self) -> list[SSAValue]:
        return [each for each in self.operands if isinstance(each.type, TileType)]

    def pipe(self) -> Pipe:
        return Pipe.V

    def _verify_kind(self) -> None:
        if self.kind.data not in COMBINERS:
            raise VerifyException(f"expected the kind sum, max or min, found {self.kind}")
        if find_element(self.taken_as) not in (F32, I32):
            raise VerifyException(f"reduces f32 or i32, and not {self.taken_as}")
        for of in self.operand_types:
            if isinstance(of, TileType) and of.element_bits != self.element.bits:
                raise VerifyException(f"cannot take {of} as {self.taken_as}")


class ReduceTileOp(_Combining, ABC):
    """This is the base of the ops that reduce `rows` rows of `columns` elements along one axis."""

    source = operand_def(TileType)
    result = operand_def(TileType)
    scratch = opt_operand_def(TileType)
    rows = operand_def(IndexType())
    columns = operand_def(IndexType())
    pitch = operand_def(IndexType())

    def __init__(self, kind: str, of: Element, tiles: Sequence[SSAValue], *layout: SSAValue):
        """`tiles` are the source, the result and any scratch. `layout` is rows, columns, pitch."""
        super().__init__(kind, of, [*tiles[:2], tiles[2:], *layout])

    def reads(self) -> Sequence[SSAValue]:
        return (self.source,)

    def writes(self) -> Sequence[SSAValue]:
        return self.result, *filter(None, [self.scratch])

    @property
    def full_tile(self) -> ReducedTile:
        """Returns the sizes of a full tile. Those that are unknown fill the source."""
        rows = largest_size(self.rows) or 1
        columns = largest_size(self.columns) or capacity_of(self.source) // rows
        pitch = constant_index(self.pitch) or columns
        return ReducedTile(rows, columns, pitch, self.element is F32)

    def _verify(self, results: SSAValue) -> None:
        self._verify_kind()
        rows, pitch = largest_size(self.rows), constant_index(self.pitch)
        verify_count(columns := largest_size(self.columns), self.source, rows, pitch)
        verify_count(largest_size(results), self.result)
        verify_pitch(pitch, self.source, self)
        if pitch is not None and (columns or 0) > pitch:
            raise VerifyException(f"its rows of {columns} elements overlap at a pitch of {pitch}")
        if (target := target_of(self)).register_chains != (self.scratch is None):
            need = "no" if target.register_chains else "a"
            raise VerifyException(f"on {target.name} it takes {need} scratch tile")
        tiles = map(tile_of, dict.fromkeys((self.source, *self.writes())))
        if len(buffers := [each.buffer for each in tiles if each and each.buffer]) > len(
            {*buffers}
        ):
            raise VerifyException("the source, the result and the scratch each need a buffer")
        if self.scratch in (self.source, self.result):
            raise VerifyException("the scratch must be a tile of its own")


_REDUCE_FORMAT = (
    "$kind $source `to` $result (`using` $scratch^ `:` type($scratch))? `rows` $rows "
    "`columns` $columns `pitch` $pitch `as` $taken_as attr-dict `:` type($source) `,` type($result)"
)


@irdl_op_definition
class ReduceRowsOp(ReduceTileOp):
    """Reduces each row of a tile to one element, and packs those into another tile.

        ub.reduce_rows "sum" %x to %sums rows %n columns %c101 pitch %c104 as f32
            : !ub.tile<4160xf32>, !ub.tile<64xf32>

    What lies between the rows takes no part. A single row may be reduced in place. A chip without
    registers needs a scratch tile, `using %scratch`, with room for all the rows. For i32 it needs
    two more elements for each row, in whole blocks.
    """

    name = "ub.reduce_rows"

    assembly_format = _REDUCE_FORMAT

    def cost(self, model: CostModel) -> Cost:
        return self.full_tile.cost_of_rows(model)

    def verify_(self) -> None:
        self._verify(self.rows)
        if self.source is self.result and constant_index(self.rows) != 1:
            raise VerifyException("only a single row can be reduced in place")


@irdl_op_definition
class ReduceColumnsOp(ReduceTileOp):
    """Reduces each column of a tile to one element, so that the result is one row.

        ub.reduce_columns "max" %x to %most rows %n columns %c101 pitch %c104 as f32
            : !ub.tile<4160xf32>, !ub.tile<104xf32>

    A chip without registers needs a scratch tile, `using %scratch`, with room for half of the rows,
    rounded up.
    """

    name = "ub.reduce_columns"

    assembly_format = _REDUCE_FORMAT

    def cost(self, model: CostModel) -> Cost:
        return self.full_tile.cost_of_columns(model)

    def verify_(self) -> None:
        self._verify(self.columns)
        if self.source is self.result:
            raise VerifyException("cannot reduce in place")


@irdl_op_definition
class AccumulateOp(_Combining):
    """Combines the results of `pieces` tiles, which arrive in order, in the first `count` elements.

        ub.accumulate "sum" %sums with %totals count %n piece %i of %pieces as f32
            : !ub.tile<64xf32>, !ub.tile<256xf32>

    `%sums` holds the results of piece `%i`. After the last piece it holds those of all, and after
    any other it is undefined. `%totals` keeps four rows between the pieces, each in a quarter of
    the tile. The first takes 16 pieces, the next takes 16 such totals, and so on, which keeps the
    error of a long sum small.
    """

    name = "ub.accumulate"

    tile = operand_def(TileType)
    totals = operand_def(TileType)
    count = operand_def(IndexType())
    piece = operand_def(IndexType())
    pieces = operand_def(IndexType())

    assembly_format = (
        "$kind $tile `with` $totals `count` $count `piece` $piece `of` $pieces `as` $taken_as "
        "attr-dict `:` type($tile) `,` type($totals)"
    )

    @property
    def pitch(self) -> int:
        """Returns the number of elements from one row of totals to the next."""
        return capacity_of(self.totals) // LEVELS

    def reads(self) -> Sequence[SSAValue]:
        return self.tile, self.totals

    def writes(self) -> Sequence[SSAValue]:
        return self.tile, self.totals

    def cost(self, model: CostModel) -> Cost:
        return accumulation_cost(min(self.pitch, full_count(self.count, self.tile)), model)

    def verify_(self) -> None:
        self._verify_kind()
        verify_pitch(self.pitch, self.totals, self)
        verify_count(count := largest_size(self.count), self.tile)
        if constant_index(self.count) is not None:
            verify_count(count, self.totals, LEVELS, max(self.pitch, count or 0))
        if self.tile is self.totals:
            raise VerifyException("the totals must be a tile of their own")
        for tile in map(tile_of, self.writes()):
            if tile is not None and tile.carried is None:
                raise VerifyException("its tiles must be 'carried'")


class TableOp(PipeWork, ABC):
    """This is the base of the ops that write `count` elements to one `row` of a table of f32.

    Each row is one block. The table keeps its other rows, so it must be `carried`.
    """

    tile = operand_def(TileType)
    table = operand_def(TileType)
    count = operand_def(IndexType())
    row = operand_def(IndexType())

    def __init__(self, operands: Sequence[SSAValue]):
        super().__init__(operands=operands)

    @property
    def pitch(self) -> int:
        """Returns the number of elements from one row of the table to the next."""
        return target_of(self).block_bytes // F32.bytes

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        return (self.tile,)

    def verify_(self) -> None:
        if any(find_element(each.type) is not F32 for each in (self.tile, self.table)):
            raise VerifyException("expected two tiles of f32")
        if (count := constant_index(self.count) or 1) > self.pitch:
            raise VerifyException(f"a row holds {self.pitch} elements, and not {count}")
        verify_count(count, self.tile)
        verify_count(count, self.table, (constant_index(self.row) or 0) + 1, self.pitch)
        if self.tile is self.table:
            raise VerifyException("the table must be a tile of its own")
        if any(tile and tile.carried is None for tile in map(tile_of, self.writes())):
            raise VerifyException("the tiles that it writes must be 'carried'")


_TABLE_TYPES = "attr-dict `:` type($tile) `,` type($table)"


@irdl_op_definition
class AppendOp(TableOp):
    """Copies the results of one piece to a row of a table.

    ub.append %most to %table count %n row %i : !ub.tile<64xf32>, !ub.tile<512xf32>
    """

    name = "ub.append"

    assembly_format = f"$tile `to` $table `count` $count `row` $row {_TABLE_TYPES}"

    def writes(self) -> Sequence[SSAValue]:
        return (self.table,)

    def cost(self, model: CostModel) -> Cost:
        return accumulation_cost(self.pitch, model)


@irdl_op_definition
class ExtrapolateOp(TableOp):
    """Scales the sums of one piece to the whole row, and writes the piece's weight to a table.

        ub.extrapolate %sums with %weights count %n row %i from %terms to %all_terms
            : !ub.tile<64xf32>, !ub.tile<512xf32>

    The weight is `%terms`, as an f32. Each sum is divided by it, and multiplied by `%all_terms`.
    """

    name = "ub.extrapolate"

    # Operands are in the order of their definitions, in which inherited ones would come last.
    tile = operand_def(TileType)
    table = operand_def(TileType)
    count = operand_def(IndexType())
    row = operand_def(IndexType())
    terms = operand_def(IndexType())
    all_terms = operand_def(IndexType())

    assembly_format = (
        "$tile `with` $table `count` $count `row` $row `from` $terms `to` $all_terms "
        + _TABLE_TYPES
    )

    def writes(self) -> Sequence[SSAValue]:
        return self.tile, self.table

    def cost(self, model: CostModel) -> Cost:
        return extrapolation_cost(model)
