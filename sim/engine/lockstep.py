"""Moves and computes the data of several cores at once.

For one tile, the overhead of a NumPy call exceeds its work. No order holds between two cores, so
each may queue its work on data, and neighbouring cores that queue the same work then do it in one
call.
"""

from collections.abc import Callable, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from bcast.sim.engine.memory import UnifiedBuffers

Effect: TypeAlias = Callable[[UnifiedBuffers, Sequence[Any]], None]
"""An effect does work on the UBs of some cores, and takes one argument from each core."""

MOST_CORES = 16
_IDLE = None, None


class Lockstep:
    """Holds the UBs and the queued work of cores that run together."""

    def __init__(self, ub_bytes: int):
        self.planes = np.zeros((2, 0, ub_bytes), np.uint8)
        """This holds the data and its marks of definedness, by core."""
        self.queues: dict[int, list[tuple[Effect, Any]]] = {}

    def start(self, cores: Sequence[int], clears: bool = True) -> None:
        """Gives each core an empty queue and, if it `clears`, an undefined UB."""
        _, room, ub_bytes = self.planes.shape
        if len(cores) > room:
            self.planes = np.zeros((2, len(cores), ub_bytes), np.uint8)
        elif clears:
            self.planes[:, : len(cores)] = 0
        self.queues = {core: [] for core in cores}

    def catch_up(self) -> None:
        """Performs the work in each core's queue, in order."""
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
