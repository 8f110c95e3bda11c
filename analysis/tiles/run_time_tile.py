"""Chooses the size of a tile for a frame that is known only at launch.

The rule is written once, for numbers and for IR alike: the planner tunes it, and the host runs it.
"""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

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


def run_time_tile(
    share: _N,
    plan: Plan,
    multiple: int,
    minimum: Callable[[_N, _N | int], _N],
    maximum: Callable[[_N, _N | int], _N],
) -> _N:
    """Returns the size that cuts one core's `share` of the elements into equal tiles.

    It is rounded up to a `multiple` of elements, unless the plan's largest tile is smaller.
    """
    needed = (share + (plan.tile_elems - 1)) // plan.tile_elems
    wanted = minimum(share // max(1, plan.min_tile_elems), plan.tiles_per_core)
    tiles = maximum(maximum(needed, wanted), 1)
    even = ((share + tiles - 1) // tiles + (multiple - 1)) // multiple * multiple
    return minimum(maximum(even, SMALLEST_USEFUL_TILE), plan.tile_elems)
