"""Estimates a launch of a kernel that reduces, whose iterations differ from sweep to sweep.

The kernel is specialized for each visit at which a sweep starts or ends, and for one in between.
The timing model then takes the visits of a whole group as one iteration. Cores that share a group
run a loop for each sweep, and meet after it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from bcast.analysis.loops.nests import pipelined_loops
from bcast.analysis.loops.work import is_first_iteration_only
from bcast.analysis.traffic import elements_moved, streamed_inputs
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.launch import ReportedLaunch, as_compiled, copy_of, fold_arguments
from bcast.compiler.report.unrolling import UnrolledNest
from bcast.dialects import comm, pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.ub.attributes import SWEEP_FIELDS, LaunchSummary, WorkSplit
from bcast.dialects.utils.locations import error_at
from bcast.passes.ub.specialize import HostCall, fold_constants
from bcast.scheduling.timing import TimedTask, TimedWait, busy_cycles, loop_cycles
from bcast.shapes import Shape
from bcast.shapes.frame.static import elements_reached
from bcast.shapes.signature import Input, Output
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe

_SIMULATED_VISITS = 12
"""A longer run of equal visits is extrapolated from so many, and from half as many."""


class _Run(NamedTuple):
    """A run is `length` successive visits that do the same work as this `visit` of that `round`."""

    round: int
    visit: int
    length: int = 1


def reduces(launch: ub.LaunchOp) -> bool:
    """Tells whether the launch's kernel has reductions."""
    return (summary := LaunchSummary.of(launch.kernel)) is not None and summary.sweeps > 0


class SweptAnalysis(Analysis):
    """Holds the facts about a launch of a kernel that reduces. Its tasks are the first sweep's."""

    def __init__(self, host: HostCall, op: ub.LaunchOp, formula: FuncOp | None):
        self._general, self._arguments = as_compiled(host, op), host.kernel_arguments(op)
        tiling, planned = host.tiling_data(op), LaunchSummary.of(op.kernel)
        if any(tiling.get(name, -1) < (name not in ("groups", "merges")) for name in SWEEP_FIELDS):
            cause = (
                f"a report at given shapes needs {', '.join(SWEEP_FIELDS)} from the tiling function"
            )
            raise error_at(op, cause, "keep the 'ub.result_name' of each of its results")
        space, cores = host.frame_at(op), max(1, host.values.get(op.cores, 1))
        assert planned is not None and space is not None
        self.groups, self.pieces, self.shares, self.turns, merges, *sizes = (
            int(tiling[name]) for name in SWEEP_FIELDS
        )
        self._frame, self._tile = space, _tile_in(space.shape, *sizes)
        self.sweeps = planned.sweeps - merges if self.pieces > 1 else 1
        """The launch sweeps each group so many times."""
        self.merges = bool(merges)
        self._own_pieces = ceil_div(self.pieces, self.shares)
        self._own_groups = ceil_div(self.groups, max(1, cores // self.shares))
        self._iterations = self._own_groups * self._own_pieces
        self._kernels: dict[tuple[int, int], ReportedLaunch] = {}
        self._loops = self._of_a_team() if self.shares > 1 else [self._of_one_core()]
        """This has the runs of each loop that a core goes through for one group."""
        first = self._at(_Run(0, 0))
        tiles = self.groups * self.pieces if math.prod(space.shape) else 0
        summary = LaunchSummary(space.shape, self._tile, tiles, 0, 0, max_cores=cores)
        summary = replace(self._with_traffic(summary, cores), sweeps=planned.sweeps)
        summary.attach(first.kernel)
        super().__init__(first, formula)
        self.work_split = WorkSplit(cores, cores, 1, self._iterations)
        busy_cores = max(1.0, self._full_tiles / max(1, self._iterations))
        self.model = CostModel(self.target, summary.traffic, busy_cores)

    @property
    def with_all_loads(self) -> ReportedLaunch:
        return self._general

    def _of_one_core(self) -> list[_Run]:
        """Returns the visits of a group. Each sweep starts at the last visit of the one before it.

        Merged sweeps delay the rest by a visit, so the two visits at each boundary stand alone.
        """
        stride, runs = self.pieces - 1, list[_Run]()
        visits = self.sweeps * stride + 1 + self.merges
        if stride < 3:
            return [_Run(0, visit) for visit in range(visits)]
        for start in range(0, self.sweeps * stride, stride):
            # The first piece is never a tail, so the visit nearest to it stands for the rest.
            usual = min(
                (start + 2, start + 2 + -(start + 2) % self.pieces),
                key=lambda n: (n >= start + stride, n % self.pieces),
            )
            runs += _Run(0, start), _Run(0, start + 1), _Run(0, usual, stride - 2)
        return runs + [_Run(0, visit) for visit in range(self.sweeps * stride, visits)]

    def _of_a_team(self) -> list[list[_Run]]:
        """Returns the visits of each round. Core 0 may have a piece fewer than the busiest."""
        last = self.pieces // self.shares - 1
        between = self._own_pieces - 1 - (last > 0)
        loops = [
            [
                _Run(n, 0),
                *[_Run(n, min(1, last), between)] * (between > 0),
                *[_Run(n, last)] * (last > 0),
            ]
            for n in range(self.sweeps)
        ]
        kernel = self._at(loops[-1][-1]).kernel
        # If the cores meet after the last sweep, the epilogue follows in a round of its own.
        meets = any(isinstance(op, comm.SyncAllOp) for op in kernel.walk())
        return loops + [[_Run(self.sweeps, 0)]] * meets

    @cached_property
    def estimate_us(self) -> float:
        if self.shares == 1:
            return self.model.launch_us(self._cycles(self._loops[0], self._own_groups))
        cycles = sum(
            self._cycles(runs, 1) + self._meeting_cycles(self._at(runs[0]).kernel)
            for runs in self._loops
        )
        return self.model.launch_us(cycles * self.turns)

    def _cycles(self, runs: Sequence[_Run], groups: int) -> float:
        """Returns the cycles of a loop that goes through the runs for each of so many groups."""

        def with_at_most(count: int) -> float:
            nests = [self._nests[run] for run in runs for _ in range(min(run.length, count))]
            return loop_cycles(*_in_turn(nests), groups)

        cycles, longest = with_at_most(_SIMULATED_VISITS), max(run.length for run in runs)
        if (further := longest - _SIMULATED_VISITS) <= 0:
            return cycles
        half = _SIMULATED_VISITS // 2
        return cycles + (cycles - with_at_most(half)) / half * further

    def _meeting_cycles(self, kernel: FuncOp) -> int:
        """Prices the work after a round's loop. What no barrier separates runs back to back."""
        (loop,) = pipelined_loops(kernel)
        cycles, run, op = 0, list[Cost](), loop.next_op
        while op is not None:
            if isinstance(op, pipe.BarrierOp | comm.SyncAllOp):
                cycles, run = cycles + Cost.of_sequence(run).latency, []
            run += (each.cost(self.model) for each in work_in(op))
            # No source gives the time of a meeting. It is taken to be that of a load.
            cycles += self.target.timing.load_latency * isinstance(op, comm.SyncAllOp)
            op = op.next_op
        return cycles + Cost.of_sequence(run).latency

    @cached_property
    def busy_us(self) -> dict[Pipe, float]:
        busy = Counter[Pipe | None]()
        for run, nest in self._nests.items():
            count = self._own_groups * run.length * self._counts[run]
            busy.update(busy_cycles(nest.tasks, count, first=self.pieces == 1))
        return {on: self.model.microseconds(cycles) for on, cycles in busy.items() if on}

    @property
    def vector_us(self) -> float:
        share = self._full_tiles / max(1, self._iterations * self.target.cores)
        return self.busy_us.get(Pipe.V, 0) * share

    @cached_property
    def _nests(self) -> dict[_Run, UnrolledNest]:
        loops = {run: pipelined_loops(self._at(run).kernel)[0] for run in self._counts}
        return {run: UnrolledNest(loop, self.model, {}) for run, loop in loops.items()}

    @property
    def _counts(self) -> Counter[_Run]:
        return Counter(run for runs in self._loops for run in runs)

    def _at(self, run: _Run) -> ReportedLaunch:
        """Returns the launch as core 0 does that run."""
        if (key := (run.visit, run.round)) not in self._kernels:
            self._kernels[key] = self._specialized(*key)
        return self._kernels[key]

    @property
    def _full_tiles(self) -> float:
        return math.prod(self._frame.shape) / math.prod(self._tile)

    def _specialized(self, iteration: int, round: int) -> ReportedLaunch:
        """Returns the launch of a copy of the kernel, as core 0 runs that iteration and round."""
        launch = self._general.with_kernel(copy_of(self._general.kernel))
        fold_arguments(launch.kernel, self._arguments)
        (loop,) = pipelined_loops(launch.kernel)
        starts = {each: round for each in launch.kernel.walk() if isinstance(each, pipe.ForOp)}
        fold_constants(launch.kernel, {}, first_tile=True, starts=starts | {loop: iteration})
        return launch

    def _with_traffic(self, summary: LaunchSummary, cores: int) -> LaunchSummary:
        """Counts the bytes that the sweeps move. A copy moves its share of a full tile's bytes."""
        if not summary.tiles:
            return summary
        space, moved = self._frame, Counter[Input]()

        def distinct(tensor: Input | Output) -> int:
            if tensor.name not in space.accesses:
                return tensor.element.bytes
            return tensor.element.bytes * elements_reached(space.shape, space.strides(tensor.name))

        sizes, loads = Counter[Input](), dict[Input, float]()
        for run in (run for runs in self._loops for run in runs):
            for op in work_in((launch := self._at(run)).kernel):
                for tensor in (launch.parameters.get(value) for value in op.reads()):
                    if not (
                        isinstance(tensor, Input) and tensor.name in self._general.call.input_named
                    ):
                        continue
                    if isinstance(op, ub.ReadScalarOp):
                        moved[tensor] = max(moved[tensor], tensor.element.bytes)
                        continue
                    times = self._full_tiles * run.length / self._own_pieces
                    sizes[tensor] = max(sizes[tensor], elements_moved(op))
                    loads[tensor] = loads.get(tensor, 0) + (
                        cores if is_first_iteration_only(op) else times
                    )
        for tensor, times in loads.items():
            moved[tensor] += tensor.element.bytes * round(sizes[tensor] * times)
        first = self._at(_Run(0, 0))
        streamed = {first.parameters.get(each) for each in streamed_inputs(first.kernel)}
        return replace(
            summary,
            read=sum(map(distinct, moved)),
            reread=sum(max(0, size - distinct(tensor)) for tensor, size in moved.items()),
            written=sum(map(distinct, first.call.outputs)),
            bypassed=sum(distinct(tensor) for tensor in moved if tensor in streamed),
        )


def _in_turn(nests: Sequence[UnrolledNest]) -> tuple[list[TimedTask], list[TimedWait]]:
    """Returns one iteration that does these in turn. They differ only in their costs."""
    period, count = len(nests), len(nests[0].tasks)
    tasks, waits = list[TimedTask](), list[TimedWait]()
    for position in range(period):
        for number, task in enumerate(nests[0].tasks):
            earlier, own = divmod(position - task.stage, period)
            tasks.append(nests[own].tasks[number]._replace(stage=-earlier))
        for src, dst, distance in nests[0].waits:
            earlier, own = divmod(position - distance, period)
            waits.append(TimedWait(own * count + src, position * count + dst, -earlier))
    return tasks, waits


def _tile_in(frame: Shape, height: int, width: int, rows: int, columns: int) -> Shape:
    """Returns the size of a tile on each axis of the frame, given the extents of its two axes."""
    tile, free = [1] * len(frame), list(range(len(frame)))
    for extent, size in (width, columns), (height, rows):
        # A kernel for declared shapes keeps axes apart that this call's frame may have merged.
        axis = max((n for n in free if frame[n] == extent), default=len(frame) - 1)
        tile[axis] *= size
        free = [n for n in free if n != axis]
    return tuple(tile)
