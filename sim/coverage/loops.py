"""Reads off a kernel's IR the lengths at which each of its loops must run."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.utils.indices import constant_index

LoopOp: TypeAlias = pipe.ForOp | scf.ForOp

_LONGEST_PERIOD = 64
"""No buffer has more versions. Without a limit, edited IR could ask for any number of lengths."""


class Iterations(NamedTuple):
    """A loop runs `number` iterations. The largest number also stands for all longer runs."""

    number: int
    has_tail: bool = False


class LastSlot(NamedTuple):
    """A loop ends on this iteration of its period, on which the waits that follow it may depend."""

    slot: int


Length: TypeAlias = Iterations | LastSlot


class Clamp(NamedTuple):
    """A clamp is a `size` that equals `full` in every iteration but a tail."""

    size: SSAValue
    full: SSAValue


class Loop:
    """Describes one loop of a kernel: its period, its tails and its lengths."""

    def __init__(self, op: LoopOp):
        own = [each for each in op.body.walk() if loop_around(each) is op]
        self.is_outermost = loop_around(op) is None
        self.period = _period(own)
        """After this many iterations, every buffer version and flag id repeats."""
        stages = (pipe.int_of(each.stage) or 0 for each in own if isinstance(each, pipe.TaskOp))
        self.skew = max(stages, default=0)
        """This many iterations only fill a software pipeline, and do not count in a length."""
        self.clamps = _clamps(op, own)
        self.counter = op.counter if isinstance(op, pipe.ForOp) else None
        self.longest = 2 * self.period + 1
        """At this length, each version and id is reused by an iteration that is not the last."""
        most = pipe.int_of(op.max_trip_count) if isinstance(op, pipe.ForOp) else None
        if most is not None and self.counter is None:
            self.longest = max(1, min(self.longest, most - self.skew))

    def lengths(self) -> list[Length]:
        """Returns every length at which the loop should run."""
        tails = (False, True) if self.clamps else (False,)
        counts = dict.fromkeys((1, self.longest))
        slots = range(min(self.period, self.longest) if self.period > 1 else 0)
        return [
            Iterations(0),
            *(Iterations(n, tail) for n in counts for tail in tails),
            *map(LastSlot, slots),
        ]

    def lengths_of(self, trip_count: int, counted: int | None, has_tail: bool) -> Iterator[Length]:
        """Yields the lengths that one execution of the loop covers.

        `counted` is the loop's counter afterwards, if it has one that runs on across executions.
        """
        if (iterations := trip_count - self.skew) <= 0:
            yield Iterations(0)
            return
        total = iterations if counted is None else counted
        if iterations == 1:
            yield Iterations(1, has_tail)
        if total >= self.longest:
            yield Iterations(self.longest, has_tail)
        yield LastSlot((total - 1) % self.period)


def loop_around(op: Operation) -> Operation | None:
    """Returns the innermost loop that holds `op`, if there is one."""
    holder = op.parent_op()
    return holder if holder is None or isinstance(holder, LoopOp) else loop_around(holder)


def _period(ops: list[Operation]) -> int:
    selectors = [op.slot for op in ops if isinstance(op, ub.VersionOp)]
    selectors += [op.id for op in ops if isinstance(op, pipe.FlagUse)]
    within = set(ops)
    sources = _sources(selectors, lambda op: op in within and not isinstance(op, arith.RemSIOp))
    moduli = (constant_index(op.rhs) for op in sources if isinstance(op, arith.RemSIOp))
    return min(math.lcm(*filter(None, moduli)), _LONGEST_PERIOD)


def _clamps(loop: LoopOp, ops: list[Operation]) -> list[Clamp]:
    """Returns the clamps that give some work its size, alone or as a factor."""
    sizes = [
        operand
        for work in loop.walk()
        if isinstance(work, PipeWork)
        for op in work.walk()
        for operand in op.operands
    ]
    within, clamps = set(ops), []
    for op in _sources(sizes, lambda op: isinstance(op, arith.MuliOp | arith.SelectOp)):
        if op in within and isinstance(op, ub.TileBoxOp):
            clamps.append(Clamp(op.sizes, op.shape))
        elif op in within and isinstance(op, arith.MinSIOp):
            bounds = [
                each
                for each in op.operands
                if constant_index(each) is not None or not loop.is_ancestor(each.owner)
            ]
            if len(bounds) == 1:
                clamps.append(Clamp(op.result, bounds[0]))
    return clamps


def _sources(values: Iterable[SSAValue], passes_on: Callable[[Operation], bool]) -> list[Operation]:
    """Returns the nearest producers of `values`, looking through the ops that `passes_on`."""
    visited, pending = dict[Operation, bool](), list(values)
    while pending:
        if isinstance(op := pending.pop().owner, Operation) and op not in visited:
            visited[op] = passes_on(op)
            pending += op.operands if visited[op] else ()
    return [op for op, has_passed in visited.items() if not has_passed]
