"""Moves and computes the data of several cores at once.

A NumPy call on one tile costs more to make than to run. Nothing orders two cores, so each may queue
its work on data, and neighbours that queue the same work can then do it in one call.
"""

from collections.abc import Callable, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from bcast.sim.engine.memory import UnifiedBuffers

Effect: TypeAlias = Callable[[UnifiedBuffers, Sequence[Any]], None]
"""Work on the UBs of some cores, with an argument from each."""

MOST_CORES = 16
_IDLE = None, None


class Lockstep:
    def __init__(self, ub_bytes: int, most_cores: int = MOST_CORES):
        self.planes = np.zeros((2, most_cores, ub_bytes), np.uint8)
        self._data, self._defined = self.planes
        self.queues: dict[int, list[tuple[Effect, Any]]] = {}

    def start(self, cores: Sequence[int]) -> None:
        # Until it has been used, it is zeros that take no memory.
        if self.queues:
            self._data[: len(cores)] = self._defined[: len(cores)] = 0
        self.queues = {core: [] for core in cores}

    def catch_up(self) -> None:
        """Empty each core's queue, in order."""
        cores = list(self.queues)
        for steps in zip_longest(*self.queues.values(), fillvalue=_IDLE):
            some = slice(0, 0)
            for effect, alike in groupby(steps, itemgetter(0)):
                arguments = [argument for _, argument in alike]
                some = slice(some.stop, some.stop + len(arguments))
                if effect is not None:
                    ubs = UnifiedBuffers(cores[some], self._data[some], self._defined[some])
                    effect(ubs, arguments)
        for queue in self.queues.values():
            queue.clear()
