"""Describes how the operands of a tensor-level instruction conflict in the banks of UB.

In a cycle, the vector unit can read one block from each group of banks. Consecutive blocks lie in
consecutive groups, and one repeat covers half of the groups. So two sources are read at once only
if they start in opposite halves, one repeat apart. A result is written a cycle after its sources
are read. It then meets the next read of any source that has the same banks, unless both start in
the same group.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from bcast.targets.model import Target

_CYCLES_OF_A_WRITE_CONFLICT = 1.5

_K = TypeVar("_K", bound=Hashable)


def period(target: Target) -> int:
    """Returns the number of bytes after which addresses return to the same group of banks."""
    return 2 * target.register_bytes


def access_cycles(sources: Sequence[int], result: int | None, target: Target) -> float:
    """Returns the cycles of one repeat whose operands, all of one width, have these addresses.

    `result` is None if it has another width.
    """
    span, whole, half = target.timing.bank_span_bytes, period(target), target.register_bytes
    reads = max(sum((other - each) % whole != half for other in sources) for each in sources)
    is_met = result is not None and any(
        each // span == result // span and (each - result) % whole for each in sources
    )
    return max(reads, _CYCLES_OF_A_WRITE_CONFLICT * is_met)


def mean_access_cycles(sources: int) -> float:
    """Returns what `access_cycles` is taken to be while the addresses are unknown."""
    return (sources + 1) / 2


def upper_half(gains: Mapping[tuple[_K, _K], int]) -> set[_K]:
    """Returns the buffers to start in the second half of the groups.

    `gains` says what it is worth for two buffers to be in opposite halves. This is the maximum cut
    problem, and the result is a cut that no move of one buffer improves.
    """
    neighbours: dict[_K, Counter[_K]] = {}
    for (a, b), gain in gains.items():
        if a != b:
            neighbours.setdefault(a, Counter())[b] += gain
            neighbours.setdefault(b, Counter())[a] += gain
    upper = set[_K]()

    def gain_of_moving(buffer: _K) -> int:
        others = neighbours[buffer].items()
        return sum(g if (each in upper) == (buffer in upper) else -g for each, g in others)

    while neighbours and gain_of_moving(best := max(neighbours, key=gain_of_moving)) > 0:
        upper ^= {best}
    return upper
