"""Chooses the size of a tile for a frame that is known only at launch.

The rule is written once, for numbers and for IR alike: the planner tunes it, and the host runs it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from bcast.dialects.bcast.attributes import Plan

SMALLEST_USEFUL_TILE = 1024
"""Below this, the fixed costs of a tile outweigh what a further core could gain."""

TYPICAL_ELEMENTS = (2**20, 2**22, 2**25)
"""A dynamic frame is planned for dense inputs of these sizes."""


class IndexNumber(Protocol):
    """A number is an `int` in the planner, and an `Index` in the host's tiling function."""

    def __add__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __mod__(self, other: Any, /) -> Self: ...
    def __floordiv__(self, other: Any, /) -> Self: ...


_N = TypeVar("_N", bound=IndexNumber)
Extreme: TypeAlias = Callable[[_N, _N | int], _N]
"""This is the minimum or the maximum of two numbers."""
_CHOICES = 6
"""The host compares so many ways of cutting an axis."""


def least_tile(plan: Plan) -> int:
    """Returns the size below which the host leaves cores idle, rather than cut smaller tiles."""
    return min(max(plan.min_tile_elems, SMALLEST_USEFUL_TILE // 2), SMALLEST_USEFUL_TILE)


def run_time_tile(
    share: _N,
    plan: Plan,
    multiple: int,
    minimum: Extreme[_N],
    maximum: Extreme[_N],
) -> _N:
    """Returns the size that cuts one core's `share` of the elements into equal tiles.

    It is rounded up to a `multiple` of elements, unless the plan's largest tile is smaller.
    """
    needed = (share + (plan.tile_elems - 1)) // plan.tile_elems
    wanted = minimum(share // max(1, plan.min_tile_elems), plan.tiles_per_core)
    tiles = maximum(maximum(needed, wanted), 1)
    even = ((share + tiles - 1) // tiles + (multiple - 1)) // multiple * multiple
    return minimum(maximum(even, least_tile(plan)), plan.tile_elems)


def balanced_pieces(
    pieces: _N,
    extent: _N,
    inner: _N | int,
    others: _N,
    cores: _N,
    least: int,
    minimum: Extreme[_N],
    maximum: Extreme[_N],
) -> _N:
    """Returns how many pieces of an axis, at least `pieces`, give the busiest core the least work.

    A tile has `inner` elements for each index of this axis, and the other axes have `others` pieces
    in all. The choices are `pieces`, and then the most that fill each further iteration.
    """
    before = divided_up(pieces * others, cores) - 1

    def count(choice: _N | int) -> _N:
        return maximum((before + choice) * cores // others, pieces)

    def work(choice: int) -> _N:
        """Counts elements. A tile has at least `least`, and fixed costs of half as many."""
        size = divided_up(extent, count(choice) if choice else pieces)
        iterations = divided_up(divided_up(extent, size) * others, cores)
        return iterations * (maximum(size * inner, least) + least // 2)

    # Each choice is the last digit of its work, so the minimum carries it along.
    return count(reduce(minimum, (work(n) * _CHOICES + n for n in range(_CHOICES))) % _CHOICES)


def divided_up(a: _N, b: _N | int) -> _N:
    """Returns the quotient of two positive numbers, rounded up."""
    return (a + (b - 1)) // b
