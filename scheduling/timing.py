"""Estimates how long one core takes to run a loop, by a discrete-event simulation.

As in the hardware, each pipe starts its tasks in program order, a task waits for its dependences,
and transfers queue for the core's share of the memory bandwidth.

In a software-pipelined loop, a task lags behind by its stage. So a loop iteration, which is one
execution of the loop's body, may work on several iterations of the original loop.
"""

from collections.abc import Sequence
from typing import NamedTuple

from bcast.targets.costs import Cost
from bcast.targets.model import Pipe

_SIMULATED_ITERATIONS = 18
_STEADY_ITERATIONS = 12
"""This is a multiple of every usual number of versions, so that it spans whole periods."""
_SKIPPED = Cost(0, 0)
_NOT_YET = -1


class TimedTask(NamedTuple):
    """This is a task as the timing model sees it."""

    pipe: Pipe
    cost: Cost
    stage: int = 0
    """The task works on iteration n during loop iteration n + stage."""
    first_cost: Cost | None = None
    """This is the cost in iteration 0, if the task also does loop-invariant work then."""


class TimedWait(NamedTuple):
    """Task `dst` waits for task `src` of `distance` loop iterations earlier."""

    src: int
    dst: int
    distance: int


class Job(NamedTuple):
    """A job is one task's work on one iteration. Its times are cycles from the loop's start."""

    task: int
    iteration: int
    start: int
    issued: int
    """At this time, the pipe becomes free for its next job."""
    end: int


def loop_cycles(tasks: Sequence[TimedTask], waits: Sequence[TimedWait], iterations: int) -> float:
    """Returns the cycles that a loop takes. A long loop is extrapolated from its steady state."""
    if iterations <= _SIMULATED_ITERATIONS:
        return _cycles(tasks, waits, iterations)
    simulated = _cycles(tasks, waits, _SIMULATED_ITERATIONS)
    per_iteration = (
        simulated - _cycles(tasks, waits, _SIMULATED_ITERATIONS - _STEADY_ITERATIONS)
    ) / _STEADY_ITERATIONS
    per_iteration = max(per_iteration, *busy_cycles(tasks, 1, first=False).values())
    return simulated + per_iteration * (iterations - _SIMULATED_ITERATIONS)


def loop_jobs(
    tasks: Sequence[TimedTask], waits: Sequence[TimedWait], iterations: int
) -> dict[tuple[int, int], Job]:
    """Simulates the whole loop, and returns each job by its loop iteration and its task."""
    jobs = {}
    times = zip(*_simulate(tasks, waits, iterations), strict=True)
    for number, (start, issued, end) in enumerate(times):
        loop_iteration, task = divmod(number, len(tasks))
        iteration = loop_iteration - tasks[task].stage
        if 0 <= iteration < iterations and end != _NOT_YET:
            jobs[loop_iteration, task] = Job(task, iteration, start, issued, end)
    return jobs


def busy_cycles(
    tasks: Sequence[TimedTask], iterations: int, first: bool = True
) -> dict[Pipe | None, int]:
    """Returns the cycles for which each pipe is occupied, and the memory under the key None.

    Each is a lower bound on the loop's time. With `first` false, loop-invariant work is left out.
    """
    busy: dict[Pipe | None, int] = dict.fromkeys([None, *(task.pipe for task in tasks)], 0)
    for pipe, cost, _, first_cost in tasks if iterations else ():
        start = first_cost if first and first_cost else cost
        busy[pipe] += start.hold + cost.hold * (iterations - 1)
        busy[None] += start.memory + cost.memory * (iterations - 1)
    return busy


def _cycles(tasks: Sequence[TimedTask], waits: Sequence[TimedWait], iterations: int) -> int:
    return max([0, *_simulate(tasks, waits, iterations).ends])


class _Times(NamedTuple):
    """Holds three times for each job, by its number. A job that never runs ends at `_NOT_YET`."""

    starts: list[int]
    issued: list[int]
    ends: list[int]


def _simulate(tasks: Sequence[TimedTask], waits: Sequence[TimedWait], iterations: int) -> _Times:
    """Runs the jobs in the order in which they start.

    The planner calls this hundreds of times, so its loop avoids calls and temporary lists.
    """
    count = len(tasks)
    trip_count = iterations + max([0, *(task.stage for task in tasks)])
    total = trip_count * count
    # Task t of loop iteration n is job number `n * count + t`. For each task, `earlier` lists the
    # jobs that it waits for, as differences from its own job number.
    earlier: list[list[int]] = [[] for _ in tasks]
    for src, dst, distance in waits:
        earlier[dst].append(distance * count + dst - src)
    costs = [_SKIPPED] * total
    by_pipe: dict[Pipe, list[int]] = {}
    for number, (on, cost, stage, first_cost) in enumerate(tasks):
        by_pipe.setdefault(on, []).extend(range(number, total, count))
        if iterations:
            own = slice(stage * count + number, (stage + iterations) * count, count)
            costs[own] = [first_cost or cost] + [cost] * (iterations - 1)
    queues = [sorted(jobs, reverse=True) for jobs in by_pipe.values()]

    times = starts, issued, ends = _Times([0] * total, [0] * total, [_NOT_YET] * total)
    pipe_free, pipe_done, memory_free = [0] * len(queues), [0] * len(queues), 0
    ready = [_NOT_YET] * len(queues)
    while True:
        start = job = chosen = _NOT_YET
        for pipe, queue in enumerate(queues):
            if not queue:
                continue
            head, time = queue[-1], ready[pipe]
            if time == _NOT_YET:
                time = pipe_free[pipe]
                for back in earlier[head % count]:
                    end = ends[head - back] if head >= back else 0
                    if end == _NOT_YET or _NOT_YET < time < end:
                        time = end
                ready[pipe] = time
            if time != _NOT_YET and (job == _NOT_YET or (time, head) < (start, job)):
                start, job, chosen = time, head, pipe
        if job == _NOT_YET:
            return times
        latency, hold, memory, lead = costs[job]
        end = start + latency
        if memory:
            if memory_free > start + lead:
                end += max(0, memory_free + memory - start - lead - max(hold, memory))
                memory_free += memory
            else:
                memory_free = start + lead + memory
        if end > pipe_done[chosen]:
            pipe_done[chosen] = end
        starts[job], issued[job], ends[job] = start, start + hold, pipe_done[chosen]
        pipe_free[chosen], ready[chosen] = start + hold, _NOT_YET
        queues[chosen].pop()
