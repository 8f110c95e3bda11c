"""The timing model: how long one core takes over a loop.

It plays the loop as the hardware would. Each pipe starts its tasks in program order, a task waits
for its dependences, and transfers take turns on the core's share of memory bandwidth.
"""

from collections.abc import Sequence
from typing import NamedTuple

from bcast.targets.costs import Cost
from bcast.targets.model import Pipe

_PLAYED_TRIPS = 24
_STEADY_TRIPS = 12
"""A multiple of every small number of versions, so that it spans whole periods."""


class TimedTask(NamedTuple):
    pipe: Pipe
    cost: Cost
    stage: int = 0
    """The task works on iteration n in trip n + stage."""


class Wait(NamedTuple):
    """In each trip, task `dst` waits for task `src` of `distance` trips earlier."""

    src: int
    dst: int
    distance: int


def loop_cycles(tasks: Sequence[TimedTask], waits: Sequence[Wait], iterations: int) -> float:
    if iterations <= _PLAYED_TRIPS:
        return _play(tasks, waits, iterations)
    played = _play(tasks, waits, _PLAYED_TRIPS)
    per_trip = (played - _play(tasks, waits, _PLAYED_TRIPS - _STEADY_TRIPS)) / _STEADY_TRIPS
    per_trip = max(per_trip, sum(task.cost.memory for task in tasks))
    return played + per_trip * (iterations - _PLAYED_TRIPS)


def _play(tasks: Sequence[TimedTask], waits: Sequence[Wait], iterations: int) -> int:
    trips = iterations + max((task.stage for task in tasks), default=0)
    incoming: list[list[Wait]] = [[] for _ in tasks]
    for wait in waits:
        incoming[wait.dst].append(wait)
    queues: dict[Pipe, list[tuple[int, int]]] = {task.pipe: [] for task in tasks}
    for trip in reversed(range(trips)):
        for index in reversed(range(len(tasks))):
            queues[tasks[index].pipe].append((trip, index))

    done: dict[tuple[int, int], int] = {}
    pipe_free = dict.fromkeys(queues, 0)
    pipe_done = dict.fromkeys(queues, 0)
    memory_free = 0

    def ready_at(trip: int, index: int) -> int | None:
        time = pipe_free[tasks[index].pipe]
        for src, _, distance in incoming[index]:
            if trip >= distance:
                if (trip - distance, src) not in done:
                    return None
                time = max(time, done[trip - distance, src])
        return time

    while heads := [
        (time, *queue[-1])
        for queue in queues.values()
        if queue and (time := ready_at(*queue[-1])) is not None
    ]:
        start, trip, index = min(heads)
        pipe, cost, stage = tasks[index]
        queues[pipe].pop()
        if not 0 <= trip - stage < iterations:
            cost = Cost(0, 0)
        if cost.memory:
            start = max(start, memory_free)
            memory_free = start + cost.memory
        pipe_free[pipe] = start + cost.hold
        done[trip, index] = pipe_done[pipe] = max(pipe_done[pipe], start + cost.latency)
    return max(pipe_done.values(), default=0)
