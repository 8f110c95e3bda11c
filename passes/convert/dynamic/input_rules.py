"""Emits the host's rules that choose an input's layout in UB, from its strides at launch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.broadcast import MOST_ROW_STRIDE, SHORTEST_PACKED_ROW
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.dynamic.groups import Leader, along, better_leader, product
from bcast.passes.convert.tiling_data import (
    TilingFunction,
    finish_function,
    map_values,
    named_values,
    start_function,
)
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes
from bcast.targets.model import Target

_Record = TypeVar("_Record")
_Arguments = TypeVar("_Arguments")

_BY_NDDMA = 2
"""This and the next are the time to make one element in UB, in the units of `groups`."""
_BY_GATHER = 6
_COMMENTS = {
    "operand": "Chooses how an input with these strides lies in UB, and how it is broadcast.",
    "fits_rows": "Tells whether a plain copy can move the rows of an input with these strides.",
    "reuse": "Tells whether an input is the same in all the tiles of a group.",
}


class LayoutData(NamedTuple):
    """Holds the layout in UB of an input that is broadcast as it is loaded into registers."""

    pitch: SSAValue
    """It is 0 if all rows of a tile are the same, so that one is loaded."""
    repeats: SSAValue
    """This is true if a row is constant, so that one register's worth of it is loaded."""


class PatternData(NamedTuple):
    """Says how an input that is broadcast in UB varies: `down` the rows, and `across` each."""

    down: SSAValue
    across: SSAValue
    is_repeated: SSAValue
    """If this is false, the input is gathered."""
    is_compact: SSAValue
    """This is true if an instruction can repeat the input by strides."""


class Contest(NamedTuple):
    """Holds what an input needs in order to compete with the `best` leader so far."""

    best: Leader
    grid: SSAValue
    cores: SSAValue
    arithmetic: SSAValue
    """This is the time of the work that reads only this input, for each of its elements."""


class InputQuery(NamedTuple):
    """Holds what the rules need to know about one input."""

    strides: SSAValue
    tile_shape: SSAValue
    pitch: SSAValue
    by_rows: SSAValue
    contest: Contest | None


class InputChoice(NamedTuple):
    """Holds the results of the rules for one input. It has either a layout or a pattern."""

    layout: LayoutData | None
    pattern: PatternData | None
    best: Leader | None


class _Rows(NamedTuple):
    fits_rows: SSAValue


class _Reuse(NamedTuple):
    is_invariant: SSAValue


class _Walk(NamedTuple):
    strides: SSAValue
    walked: SSAValue | None = None


class InputRules:
    """Applies the rules to the strides of inputs.

    A rule is a function of the host, whose name starts with `name`. If strides may be constants, it
    is inlined instead, so that they fold.
    """

    def __init__(self, name: str, formula: Formula):
        self._name, self._is_inlined = name, formula.declared is not None
        target, widths = target_of(formula.func), formula.element_bytes
        block = max((target.block_bytes // widths[each] for each in formula.spread_uses), default=1)
        self._choose = partial(_choose, target, block)
        self._functions: dict[str, TilingFunction[Any]] = {}

    @property
    def functions(self) -> list[FuncOp]:
        return [each.func for each in self._functions.values()]

    def choose(self, host: IndexBuilder, operand: str, query: InputQuery) -> InputChoice:
        """Emits an input's layout or pattern."""
        return self._apply(host, operand, "operand", self._choose, query)

    def fits_rows(self, host: IndexBuilder, operand: str, strides: SSAValue) -> SSAValue:
        """Emits the test that an input's strides allow a tile of padded rows."""

        def rule(build: IndexBuilder, given: _Walk) -> _Rows:
            return _Rows(fits_rows(build, given.strides))

        return self._apply(host, operand, "fits_rows", rule, _Walk(strides)).fits_rows

    def is_invariant(
        self, host: IndexBuilder, operand: str, strides: SSAValue, walked: SSAValue
    ) -> SSAValue:
        """Emits the test that an input is the same in all tiles of the grid `walked`."""

        def rule(build: IndexBuilder, given: _Walk) -> _Reuse:
            own, pieces = (unpack_axes(build, each) for _, each in named_values(given))
            return _Reuse(build.compare(_reach(own, pieces, "between"), "eq", 0))

        return self._apply(host, operand, "reuse", rule, _Walk(strides, walked)).is_invariant

    def _apply(
        self,
        host: IndexBuilder,
        operand: str,
        role: str,
        rule: Callable[[IndexBuilder, _Arguments], _Record],
        arguments: _Arguments,
    ) -> _Record:
        if self._is_inlined:
            return map_values(rule(host, arguments), partial(_named, f"{operand}_"))
        values = dict(named_values(arguments))
        if role not in self._functions:
            types = {name: value.type for name, value in values.items()}
            func, build = start_function(f"{self._name}.{role}", types, _COMMENTS[role])
            own = dict(zip(values, func.args, strict=True))
            results = rule(build, map_values(arguments, lambda name, _: own[name]))
            self._functions[role] = finish_function(func, map_values(results, partial(_named, "")))
        result: _Record = self._functions[role].call(host, [*values.values()], f"{operand}_")
        return result


def _named(prefix: str, field: str, value: SSAValue) -> SSAValue:
    return value if value.name_hint else named(value, prefix + field)


def _choose(target: Target, block: int, build: IndexBuilder, query: InputQuery) -> InputChoice:
    strides, tile = unpack_axes(build, query.strides), unpack_axes(build, query.tile_shape)
    elements, distinct = (
        product(tile, "elements"),
        product(along(strides, tile, "size"), "distinct"),
    )
    layout = pattern = None
    if target.broadcast_in_transfer:
        layout, in_ub = _layout(target, query, strides, tile)
        time = in_ub + build.min(in_ub - distinct, 1) * in_ub * (_BY_NDDMA - 1)
    else:
        is_aligned = named(
            build.compare(
                build.index(query.pitch) % build.constant(block, "kBlockElements"), "eq", 0
            ),
            "is_aligned",
        )
        pattern, in_ub = _pattern(strides, tile, query.by_rows, is_aligned), distinct
        filling = elements * build.select(is_aligned, 1, build.constant(_BY_GATHER, "kGatherCost"))
        time = distinct + build.select(pattern.is_compact, 0, filling)
    if query.contest is None:
        return InputChoice(layout, pattern, None)
    best, grid, cores, arithmetic = query.contest
    own = time.named("copying") + in_ub * arithmetic
    leader = better_leader(best, query.strides, grid, cores, own)
    return InputChoice(layout, pattern, leader)


def _reach(strides: Sequence[Index], sizes: Sequence[Index], name: str) -> Index:
    """Returns the distance in GM from the first to the last element of a box."""
    terms = (step * (size - 1) for step, size in zip(strides, sizes, strict=True))
    return sum(terms, strides[0].builder.index(0)).named(name)


def _layout(
    target: Target, query: InputQuery, strides: Sequence[Index], tile: Sequence[Index]
) -> tuple[LayoutData, Index]:
    """Emits an input's layout, and the number of elements that it then has in UB."""
    build, by_rows = tile[0].builder, query.by_rows
    lanes = build.constant(target.lanes, "kLanes")
    # `across` is the stride and not the reach, so a row of one element does not count as constant.
    # A constant row is loaded a whole register wide, which stays in bounds only with a stride of 0.
    is_constant_row = build.compare(strides[-1].named("across"), "eq", 0)
    are_rows_equal = build.compare(_reach(strides[:-1], tile[:-1], "down"), "eq", 0)
    build.name_condition(is_constant_row, "is_constant_row")
    build.name_condition(are_rows_equal, "are_rows_equal")
    repeats = named(
        build.all_of([is_constant_row, build.any_of([by_rows, are_rows_equal])]), "repeats"
    )
    is_one_row = build.all_of([are_rows_equal, build.any_of([by_rows, is_constant_row])])
    build.name_condition(is_one_row, "is_one_row")
    pitch = build.select(is_one_row, 0, build.select(repeats, lanes, query.pitch)).named(
        "own_pitch", "Equal rows are loaded once, and a constant row only one register wide."
    )
    last_row = build.select(repeats, lanes, tile[-1]).named("last_row")
    in_ub = (product(tile[:-1], "rows") - 1) * build.min(pitch, last_row) + last_row
    return LayoutData(pitch.value, repeats), in_ub.named("in_ub")


def fits_rows(build: IndexBuilder, strides: SSAValue) -> SSAValue:
    """Emits the test that a plain copy can move an operand's rows, or its column."""
    *_, down, across = unpack_axes(build, strides)
    widest = build.constant(MOST_ROW_STRIDE, "kMostRowStride")
    most = build.select(build.compare(across, "eq", 0), 1, widest).named("most")
    return build.all_of([build.compare(across, "sle", 1), build.compare(down, "sle", most)])


def _pattern(
    strides: Sequence[Index], tile: Sequence[Index], by_rows: SSAValue, is_aligned: SSAValue
) -> PatternData:
    """Emits an input's broadcast pattern.

    In a tile of padded rows every input is repeated. In a flat tile, so is one that is dense, one
    row, one column or one element.
    """
    build, rank = tile[0].builder, len(tile)
    reach = [
        (step * (size - 1).named(f"last{n}")).named(f"reach{n}")
        for n, (step, size) in enumerate(zip(strides, tile, strict=True))
    ]

    def is_contiguous(outer_axes: int, name: str, stride: str) -> SSAValue:
        inner, follows = build.index(1), []
        for axis in reversed(range(outer_axes)):
            follows.append(build.compare(reach[axis], "eq", inner * (tile[axis] - 1)))
            inner *= tile[axis]
            if axis < outer_axes - 1:
                inner.named(f"{stride}{axis - 1}")
        return named(build.all_of(follows), name)

    down = named(build.compare(sum(reach[:-1], build.index(0)), "ne", 0), "rows_differ")
    is_dense, is_constant_row = (
        is_contiguous(rank, "is_dense", "dense_stride"),
        build.compare(reach[-1], "eq", 0),
    )
    build.name_condition(is_constant_row, "is_constant_row")
    is_row = build.all_of([build.negation(down), build.compare(strides[-1], "sle", 1)])
    is_long = build.compare(
        tile[-1], "sge", build.constant(SHORTEST_PACKED_ROW, "kShortestPackedRow")
    )
    is_column = build.all_of(
        [is_constant_row, is_long, is_contiguous(rank - 1, "rows_follow", "row_stride")]
    )
    is_repeated = build.any_of(
        [by_rows, is_dense, named(is_row, "is_row"), named(is_column, "is_column")]
    )
    build.name_condition(
        is_repeated,
        "is_repeated",
        "Whole instructions repeat an input that is dense, one row or one column, or that lies in "
        "padded rows. Any other is gathered.",
    )
    is_element = build.all_of([is_constant_row, build.negation(down)])
    is_compact = build.all_of([is_repeated, build.any_of([is_aligned, is_dense, is_element])])
    across = build.any_of([is_dense, build.negation(is_constant_row)])
    return PatternData(build.any_of([is_dense, down]), across, is_repeated, is_compact)
