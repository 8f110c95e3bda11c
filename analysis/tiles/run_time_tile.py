"""Chooses the size of a tile for a frame that is known only at launch.

The rule is written once, for numbers and for IR alike: the planner tunes it, and the host runs it.
"""

from typing import TypeVar

from bcast.analysis.tiles.numbers import Arithmetic, IndexNumber, divided_up, rounded_up
from bcast.dialects.bcast.attributes import Plan

SMALLEST_USEFUL_TILE = 1024
"""Below this, the fixed costs of a tile outweigh what a further core could gain."""

TYPICAL_ELEMENTS = (2**20, 2**22, 2**25)
"""A dynamic frame is planned for dense inputs of these sizes."""

_N = TypeVar("_N", bound=IndexNumber)
_CHOICES = 6
"""The host compares so many ways of cutting an axis."""


def least_tile(plan: Plan) -> int:
    """Returns the size below which the host leaves cores idle, rather than cut smaller tiles."""
    return min(max(plan.min_tile_elems, SMALLEST_USEFUL_TILE // 2), SMALLEST_USEFUL_TILE)


def run_time_tile(numbers: Arithmetic[_N], share: _N, plan: Plan, multiple: int) -> _N:
    """Returns the size that cuts one core's `share` of the elements into equal tiles.

    It is rounded up to a `multiple` of elements, unless the plan's largest tile is smaller.
    """
    constant, named = numbers.constant, numbers.named
    largest = constant(plan.tile_elems, "kLargestTile")
    needed = named(divided_up(share, largest), "tiles_to_fit")
    worthwhile = share // constant(max(1, plan.min_tile_elems), "kPipelinedTile")
    wanted = numbers.min(worthwhile, constant(plan.tiles_per_core, "kPipelineDepth"))
    tiles = numbers.max(numbers.max(needed, named(wanted, "tiles_to_overlap")), 1)
    even = divided_up(share, named(tiles, "tiles_per_core"))
    even = named(rounded_up(even, constant(multiple, "kTileMultiple")), "even_tile")
    return named(
        numbers.min(numbers.max(even, constant(least_tile(plan), "kSmallestTile")), largest),
        "limit",
        "Cut a core's share of the elements into equal tiles: enough that each fits in UB, and "
        "more if that lets loads, arithmetic and stores overlap. A tile aims at `limit` elements.",
    )


def balanced_pieces(
    numbers: Arithmetic[_N], pieces: _N, extent: _N, inner: _N, others: _N, cores: _N, least: int
) -> _N:
    """Returns how many pieces of an axis, at least `pieces`, give the busiest core the least work.

    A tile has `inner` elements for each index of this axis, and the other axes have `others` pieces
    in all. The choices are `pieces`, and then the most that fill each further iteration.
    """
    before = numbers.named(divided_up(pieces * others, cores) - 1, "full_rounds")

    def count(numbers: Arithmetic[_N], choice: _N) -> _N:
        return numbers.max((numbers.index(before) + choice) * cores // others, pieces)

    def work(numbers: Arithmetic[_N], choice: _N) -> _N:
        """Counts elements. A tile has at least `least`, and fixed costs of half as many."""
        named, constant, whole = numbers.named, numbers.constant, numbers.index(extent)
        size = named(divided_up(whole, named(count(numbers, choice), "pieces")), "size")
        iterations = named(divided_up(divided_up(whole, size) * others, cores), "rounds")
        elements = numbers.max(size * inner, constant(least, "kSmallestTile"))
        return iterations * named(elements + constant(least // 2, "kTileOverhead"), "tile_cost")

    best = numbers.cheapest(numbers.constant(_CHOICES, "kChoices"), work)
    return numbers.named(
        count(numbers, best),
        "best_pieces",
        "The cores take tiles in rounds. Try also the most pieces that fill each further round, "
        "and take those that leave the busiest core the least work.",
    )
