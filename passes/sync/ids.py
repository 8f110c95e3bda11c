"""Shares the hardware's flag ids among the loops of a nest, whose flags are all up at once."""

from collections import Counter
from collections.abc import Hashable, Sequence

from xdsl.dialects.func import FuncOp

from bcast.dialects import pipe
from bcast.dialects.locations import error_at
from bcast.dialects.records import target_of
from bcast.targets.model import CROSS_CORE_IDS, Pipe

_ACROSS = "between the cores"
_CHANNELS_ACROSS = 3
"""There is one way over, and a way back from each of two pipes."""


class FlagIds:
    """Each pair of pipes on one core has its own ids. All flags between cores share theirs."""

    def __init__(self, kernel: FuncOp, loops: Sequence[pipe.ForOp]):
        self._kernel, self._in_a_core = kernel, target_of(kernel).event_ids
        self._taken = Counter[Hashable]()
        self._sharing = Counter(
            pair
            for loop in loops
            for pair in {tuple(task.pipe.data for task in event.ends) for event in loop.events}
        )

    def most(self, src: Pipe, dst: Pipe) -> int:
        """For one loop's flags."""
        if pipe.crosses_cores(self._kernel, src, dst):
            return CROSS_CORE_IDS // _CHANNELS_ACROSS
        return max(1, self._in_a_core // max(1, self._sharing[src, dst]))

    def take(self, loop: pipe.ForOp, src: Pipe, dst: Pipe, count: int) -> int:
        """The first of `count` ids that no other loop has."""
        pool, size = f"from {src.unit} to {dst.unit}", self._in_a_core
        if pipe.crosses_cores(self._kernel, src, dst):
            pool, size = _ACROSS, CROSS_CORE_IDS
        first = self._taken[pool]
        self._taken[pool] += count
        if self._taken[pool] > size:
            cause = f"this nest needs more flags {pool} than the {size} that there are"
            raise error_at(loop, cause, "merge loops, or allow fewer versions")
        return first
