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
    def __init__(self, ub_bytes: int):
        self.planes = np.zeros((2, 0, ub_bytes), np.uint8)
        """The data and its marks, by core."""
        self.queues: dict[int, list[tuple[Effect, Any]]] = {}

    def start(self, cores: Sequence[int]) -> None:
        _, room, ub_bytes = self.planes.shape
        if len(cores) > room:
            self.planes = np.zeros((2, len(cores), ub_bytes), np.uint8)
        else:
            self.planes[:, : len(cores)] = 0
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
                    ubs = UnifiedBuffers(cores[some], *self.planes[:, some])
                    effect(ubs, arguments)
        for queue in self.queues.values():
            queue.clear()
