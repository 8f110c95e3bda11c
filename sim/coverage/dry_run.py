"""Follows the control flow of a call through the host and its kernel, and touches no data.

That is quick at any size, since it follows only a few cores and the ends of a long loop. So a call
reaches at least what its dry run does. A branch that depends on data counts as not reached.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count, product, repeat
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.dialects import comm, cube, pipe, ub
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.runs import RunsOp
from bcast.dialects.utils.indices import constant_index
from bcast.shapes import Shape, is_static
from bcast.shapes.binding import ShapeError
from bcast.shapes.signature import Signature
from bcast.sim.call import output_elements
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.goals import (
    Boundary,
    Goal,
    GoalKind,
    Goals,
    ListGoal,
    Mode,
    choices_of,
    is_control,
)
from bcast.sim.coverage.loops import Iterations, LoopOp, loop_around
from bcast.sim.coverage.settings import has_threshold
from bcast.sim.engine.boxes import compute_box, span_of
from bcast.sim.engine.host import Host, Launch, bad_launch
from bcast.sim.engine.interpreter import Action, Interpreter, iterations_of
from bcast.support.errors import InputError, UsageError
from bcast.targets.model import VECTOR_CORES_PER_CUBE

_ITERATIONS_AT_EACH_END = 3
_COST_OF_A_LAUNCH = 25
_ELEMENTS_PER_ITERATION = 10_000
"""Costs are in loop iterations. Drawing and comparing this many elements takes as long as one."""
_GAPS_PER_ITERATION = 20
"""A trace has an access for each run of a copy, and this many take as long as an iteration."""
_ALIGNED = 32
"""This many elements of any type fill whole blocks."""
_MOST_REPEATS = 255
_MANY = 3

_Copy: TypeAlias = ub.CopyInOp | ub.CopyOutOp | RunsOp


@dataclass
class Reach:
    """Records what one call reaches, and what it would cost to run."""

    goals: set[Goal]
    features: set[Hashable]
    """Features are finer than goals, and no verdict lists them: an unaligned count is one, and so
    is the side of a `min`. They tell apart the paths that the printed C++ has inside one op."""
    cost: float
    """This estimates an engine's time, in loop iterations."""
    kernels: dict[Goal, int] = field(default_factory=dict)
    """Each kernel that is launched has the number of elements in its frame."""
    in_long_loop: set[Hashable] = field(default_factory=set)
    """These are the kernel's branches and bool arguments, if its outer loop is long enough to
    reuse every buffer. An arm that picks the wrong version does no harm until then."""
    fills: dict[Operation, float] = field(default_factory=dict)
    """For each copy, this is the largest share of its tile that it reaches."""
    default_attributes: int = 0
    """This counts the attributes that have their default values."""
    tiling_bounds: set[Hashable] = field(default_factory=set)
    """For each `min` and `max` of indices in the host code, this has the side that was taken."""
    choices: set[Hashable] = field(default_factory=set)
    """These are the arms that each `select` has taken. An arm is listed a second time if it has
    given work another value than the other arm would have."""
    divisions: set[Hashable] = field(default_factory=set)
    """For each division in the host code, this tells whether a dividend of one more or less would
    change the quotient, and whether that is small."""
    at_thresholds: set[Hashable] = field(default_factory=set)
    """These are the host's ops that have a threshold, each with the operands that it was given."""
    empty_parts: set[str] = field(default_factory=set)
    """These views and virtual tensors have no elements, although some output has."""
    batch_tile: int = 0
    """This is the size of the tiles into which the host has cut a batch of members."""
    has_work: bool = False
    """Some core has done work in a loop, or has run a kernel that has no loop."""
    is_faulty: bool = False
    """The host or the kernel could not go on, so an engine will find a fault."""


class CandidateCase(NamedTuple):
    """A candidate is a case that has had its dry run."""

    case: Case
    reach: Reach


class DryRun:
    """Makes dry runs of one operator, and prepares each of its functions once."""

    def __init__(self, goals: Goals):
        self._goals, self._signature = goals, goals.signature
        self._host = _Host(goals)
        self._kernels: dict[FuncOp, _Kernel] = {}
        self._tried: dict[str, CandidateCase | None] = {}

    def tried(self, case: Case) -> CandidateCase | None:
        """Makes a dry run of `case`, or returns None if the operator refuses it."""
        if (key := repr(case)) not in self._tried:
            self._tried[key] = None
            with suppress(ShapeError, UsageError):
                reach = self._reach(case, case.bind_members(self._signature))
                self._tried[key] = CandidateCase(case, reach)
        return self._tried[key]

    def _reach(self, case: Case, calls: Sequence[Signature]) -> Reach:
        ranks = case.world_size or 1
        reach = Reach(set(), set(), sum(_COST_OF_A_LAUNCH + ranks * _elements(e) for e in calls))
        reach.goals.add(Goal(GoalKind.WORLD_SIZE, self._goals.host, ranks))
        members = [(call, case.scalars(call)) for call in calls]
        _, values = members[0]
        for attr in self._signature.given_attrs:
            reach.features.add((attr.name, values[attr.name] == attr.default))
            reach.default_attributes += bool(values[attr.name] == attr.default)
            if choices := choices_of(attr):
                mode = Mode(attr.name, choices[int(values[attr.name])])
                reach.goals.add(Goal(GoalKind.MODE, self._goals.host, mode))
        for call in filter(output_elements, calls):
            reach.empty_parts.update(p.name for p in call.inputs if 0 in p.shape and p.derivation)
        self._host.begin(reach)
        try:
            launches = self._host.launches_of(self._goals.host, members, case.cores)
            reach.is_faulty = not launches or any(bad_launch(e, case.cores) for e in launches)
            reach.cost += _COST_OF_A_LAUNCH * max(0, len(launches) - len(calls))
            for launch in () if reach.is_faulty else launches:
                self._follow(launch, ranks, reach)
            reached = _boundaries(launches, calls, self._goals)
            reach.goals.update(Goal(GoalKind.LIST, self._goals.host, each) for each in reached)
        except ShapeError:
            raise
        except InputError:
            reach.is_faulty = True
        self._host.end(reach.has_work)
        reach.goals = {goal for goal in reach.goals if goal in self._goals.all}
        return reach

    def _follow(self, launch: Launch, ranks: int, reach: Reach) -> None:
        kernel = self._goals.kernels[launch.op]
        reach.goals.add(goal := Goal(GoalKind.KERNEL, kernel))
        reach.kernels[goal] = math.prod(launch.shape) if is_static(launch.shape) else 0
        if kernel not in self._kernels:
            self._kernels[kernel] = _Kernel(self._goals, kernel, launch.arguments)
        self._kernels[kernel].run(launch, ranks, reach)


def _boundaries(
    launches: Sequence[Launch], members: Sequence[Signature], goals: Goals
) -> Iterator[ListGoal]:
    """Yields the boundaries that follow from the way in which the host has formed its batches."""
    batches = [each for each in launches if ub.batch_around(each.op)]
    if len({each.op for each in batches}) < len(batches):
        yield ListGoal(Boundary.LAUNCH)
    for each in batches:
        if len({not output_elements(members[number]) for number in each.members}) > 1:
            yield ListGoal(Boundary.EMPTY, goals.kernels[each.op])


def _elements(call: Signature) -> float:
    shapes = [*(p.shape for p in call.given_inputs), *map(call.shape_of, call.outputs)]
    return sum(math.prod(shape) for shape in shapes if is_static(shape)) / _ELEMENTS_PER_ITERATION


class _Observer(Interpreter):
    """This interpreter adds to `reach` the way that each branch and comparison goes.

    A `select` only yields a value, which shows in nothing unless some work follows. So its arm
    counts as reached only then: the cores that take one tile fewer must have one left.
    """

    goals: Goals
    reach: Reach

    def begin(self, reach: Reach) -> None:
        """Begins to follow the host, or one core."""
        self.reach = reach
        self._selected: set[tuple[int, bool, bool]] = set()
        """Each `select` has its condition, and whether its two values differ."""
        self._selected_arms: set[Goal] = set()

    def end(self, has_work: bool) -> None:
        """Adds what was selected since `begin`, given whether any work depends on it."""
        self.reach.choices.update((op, holds, False) for op, holds, _ in self._selected)
        if has_work:
            self.reach.choices |= self._selected
            self.reach.goals |= self._selected_arms

    def prepare(self, op: Operation) -> Action | None:
        if (action := super().prepare(op)) is None:
            return None
        values, operands, first = self.values, tuple(op.operands), self.goals.branches.get(op)
        arms = [Goal(GoalKind.BRANCH, first or op, holds) for holds in (False, True)]

        def branch() -> None:
            self.reach.goals.add(arms[bool(values[operands[0]])])
            action()

        def select() -> None:
            holds, differ = bool(values[operands[0]]), values[operands[1]] != values[operands[2]]
            self._selected.add((id(op), holds, differ))
            self._selected_arms.add(arms[holds])
            action()

        def bound() -> None:
            action()
            self.reach.features.add((id(op), values[operands[0]] < values[operands[1]]))

        def condition() -> None:
            action()
            self.reach.features.add((id(op), bool(values[op.results[0]])))

        if first is not None:
            return select if isinstance(op, arith.SelectOp) else branch
        if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            return bound
        return condition if op.result_types == (i1,) else action


class _Host(_Observer, Host):
    def __init__(self, goals: Goals):
        # A ring's words and channels stand for themselves.
        super().__init__(cores=1, ring=lambda op: op)
        self.goals = goals

    def prepare(self, op: Operation) -> Action | None:
        if (action := super().prepare(op)) is None:
            return None
        values, operands = self.values, tuple(op.operands)

        def bound() -> None:
            action()
            a, b = values[operands[0]], values[operands[1]]
            if a != b:
                # A limit of 0 or 1 is usually overridden by a floor of one element.
                self.reach.tiling_bounds.add((op, a < b, min(a, b) > 1))

        def division() -> None:
            action()
            if (divisor := values[operands[1]]) > 2:
                quotient, remainder = divmod(values[operands[0]], divisor)
                edges = remainder == 0, remainder == divisor - 1
                self.reach.divisions.add((op, *edges, min(quotient, _MANY)))

        def threshold() -> None:
            action()
            self.reach.at_thresholds.add((op, *(str(values[each]) for each in operands)))

        def cut() -> None:
            action()
            self.reach.batch_tile = max(self.reach.batch_tile, values[operands[-1]])

        if isinstance(op, ub.PrefixSumOp):
            return cut
        if isinstance(op, arith.DivSIOp | arith.RemSIOp):
            return division
        if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            return bound
        return threshold if has_threshold(op) else action


class _Kernel(_Observer):
    """Runs the ops that depend on no data. On a ring, it takes every transfer to succeed."""

    def __init__(self, goals: Goals, kernel: FuncOp, arguments: Sequence[Any]):
        super().__init__()
        self.goals, self._kernel = goals, kernel
        self.values.update(zip(kernel.args, arguments, strict=True))
        self._known: set[SSAValue] = set(filter(is_control, kernel.args))
        self._long_outer_loops = [
            Goal(GoalKind.LOOP, op, Iterations(loop.longest, has_tail))
            for op, loop in goals.loops.items()
            if loop.is_outermost and kernel.is_ancestor(op)
            for has_tail in (False, True)
        ]
        self._has_loops = any(map(kernel.is_ancestor, goals.loops))
        self._has_worked = False
        self._observed: set[Hashable] = set()
        self._members: set[int] = set()
        """The tiles that the current core has followed lie in these members of a batch."""
        self._halves = 1
        self._block = self._half = self._rank = 0
        self._ranks = 1
        self._weight = 1.0
        """The current iteration stands for this many of the whole launch."""
        self._body = self.prepare_block(kernel.body.block)

    def run(self, launch: Launch, ranks: int, reach: Reach) -> None:
        self.values.update(zip(self._kernel.args, launch.arguments, strict=True))
        self._ranks = ranks
        places = [*product({0, launch.cores - 1}, range(self._halves), {0, ranks - 1})]
        for self._block, self._half, self._rank in places:
            self._weight = launch.cores * ranks / len(places)
            self._members.clear()
            self._has_worked = not self._has_loops
            self.begin(reach)
            self._body()
            self.end(self._has_worked)
            reach.has_work |= self._has_worked
            if len(self._members) > 1:
                boundary = ListGoal(Boundary.MEMBER, self._kernel)
                reach.goals.add(Goal(GoalKind.LIST, self.goals.host, boundary))
        if any(goal in reach.goals for goal in self._long_outer_loops):
            arms = (g for g in self.goals.within(self._kernel) if g.kind is GoalKind.BRANCH)
            switches = ((id(a), bool(self.values[a])) for a in self._kernel.args if a.type == i1)
            reach.in_long_loop |= {
                Goal(GoalKind.KERNEL, self._kernel),
                *reach.goals.intersection(arms),
                *switches,
            }

    def prepare(self, op: Operation) -> Action | None:
        if (answer := self._answer(op)) is not None:
            self._known.update(op.results)
            return lambda: self.values.update({op.results[0]: answer()})
        if isinstance(op, pipe.TaskOp):
            return self.prepare_block(op.body.block)
        if isinstance(op, PipeWork):
            return self._work(op)
        if not (self._known.issuperset(op.operands) and _is_control_flow(op)):
            return None
        blocks = [block for region in op.regions for block in region.blocks]
        self._known.update(argument for block in blocks for argument in block.args)
        if isinstance(op, ub.TileBoxOp | ub.FootprintOp):
            action: Action | None = partial(compute_box, op, self.values)
        else:
            action = super().prepare(op)
        if isinstance(op, ub.FindMemberOp) and action and op.parent_op() is not self._kernel:
            action = partial(self._note_member, action, op)
        ends = (block.last_op for block in blocks if isinstance(block.last_op, scf.YieldOp))
        if not all(self._known.issuperset(end.operands) for end in ends):
            return None
        self._known.update(op.results)
        return action

    def _note_member(self, find: Action, op: ub.FindMemberOp) -> None:
        find()
        self._members.add(self.values[op.member])

    def _answer(self, op: Operation) -> Callable[[], int] | None:
        """Returns the result of an op that asks where the kernel runs, or whether it has failed."""
        match op:
            case ub.CoreIndexOp():
                return lambda: self._block
            case cube.HalfOp():
                self._halves = VECTOR_CORES_PER_CUBE
                return lambda: self._half
            case comm.RankOp():
                return lambda: self._rank
            case comm.WorldSizeOp():
                return lambda: self._ranks
            case comm.LaunchNumberOp() | comm.CheckOp():
                return lambda: 1
            case comm.LoadWordOp() if isinstance(self.values.get(op.words), comm.FailureOp):
                return lambda: 0
        return None

    def _work(self, work: PipeWork) -> Action | None:
        values = self.values
        operands = [
            value
            for value in dict.fromkeys(value for op in work.walk() for value in op.operands)
            if value in self._known and constant_index(value) is None
        ]

        sizes = (each for each in work.operands if is_control(each))
        is_copy = isinstance(work, _Copy) and self._known.issuperset(sizes)
        extent = _extent_of_copy(work, values) if is_copy else None
        is_in_loop, name, value_of = loop_around(work) is not None, work.name, values.__getitem__

        def run() -> None:
            self._has_worked |= is_in_loop
            reach, classes = self.reach, tuple(map(_class_of, map(value_of, operands)))
            # Each operand is a feature of this op, and their combination is one of its kind.
            reach.features.update(zip(repeat(id(work)), count(), classes))
            reach.features.add((name, classes))
            if extent is not None:
                share, gaps = extent()
                reach.fills[work] = max(reach.fills.get(work, 0), share)
                reach.cost += self._weight * gaps / _GAPS_PER_ITERATION

        # Hundreds of instructions may share one count, and the first of them shows all there is.
        alike = _control_block(work), work.name, *operands
        if not operands or (alike in self._observed and not is_copy):
            return None
        self._observed.add(alike)
        return run

    def iterations(self, op: LoopOp) -> Callable[[], Iterator[None]]:
        loop, values, index = self.goals.loops[op], self.values, op.body.block.args[0]

        def run() -> Iterator[None]:
            indices = iterations_of(op, values, most=None)
            followed = _ends_of(indices, _ITERATIONS_AT_EACH_END + loop.skew)
            before, outer = (values[loop.counter] if loop.counter else 0), self._weight
            self.reach.cost += outer * len(indices)
            self._weight *= len(indices) / max(1, len(followed))
            for clamp in loop.clamps:
                values.pop(clamp.size, None)
            for values[index] in followed:
                if loop.counter:
                    values[loop.counter] = before + indices.index(values[index])
                yield
            self._weight, counted = outer, None
            if loop.counter:
                counted = values[loop.counter] = before + len(indices)
            has_tail = any(
                values[size] != values[full] for size, full in loop.clamps if size in values
            )
            lengths = loop.lengths_of(len(indices), counted, has_tail)
            self.reach.goals.update(Goal(GoalKind.LOOP, op, length) for length in lengths)

        return run


def _control_block(op: Operation) -> Block | None:
    """Returns the body of the innermost loop or branch around `op`, or else of the kernel."""
    holder = op.parent_op()
    return _control_block(holder) if isinstance(holder, pipe.TaskOp) else op.parent


def _is_control_flow(op: Operation) -> bool:
    if isinstance(op, LoopOp | scf.IfOp | pipe.CounterOp):
        return True
    return bool(op.results) and all(map(is_control, op.results))


def _extent_of_copy(
    copy: Operation, values: Mapping[SSAValue, Any]
) -> Callable[[], tuple[float, int]]:
    """Returns a function for the share of its tile that `copy` reaches, and its gaps in GM."""
    assert isinstance(copy, _Copy) and isinstance(copy.tile.type, ub.TileType)
    capacity = max(1, copy.tile.type.capacity.data)

    def of_runs(sizes: Shape, steps: Shape, pitch: int) -> tuple[float, int]:
        runs = math.prod(size for size, step in zip(sizes, steps, strict=True) if step >= pitch)
        return span_of(sizes, steps) / capacity, max(0, runs - 1)

    def of_rows(length: int, rows: int = 1, stride: int = 0, pitch: int = 0) -> tuple[float, int]:
        further = max(0, rows - 1)
        return (further * pitch + length) / capacity, further * (stride != length)

    if isinstance(copy, RunsOp):
        box = copy.sizes, copy.steps, copy.pitch
        return lambda: of_runs(*map(values.__getitem__, box))
    layout = [*filter(None, (copy.count, copy.rows, copy.stride, copy.pitch))]
    return lambda: of_rows(*map(values.__getitem__, layout))


def _ends_of(indices: range, each: int) -> Sequence[int]:
    return indices if len(indices) <= 2 * each else [*indices[:each], *indices[-each:]]


def _class_of(value: int | tuple[int, ...]) -> Hashable:
    """Classifies `value`, so that values of one class are likely to take one path through an op."""
    if isinstance(value, tuple):
        return _class_of(value[-1]), sum(each > 1 for each in value).bit_length()
    return int(value) if value < 2 else (value % _ALIGNED == 0, value > _MOST_REPEATS)
