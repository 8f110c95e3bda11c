"""Gathers the facts of a report from a kernel's final IR."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress, count

from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp

from bcast.analysis.host_calls import kernel_signature
from bcast.analysis.liveness.order import Order
from bcast.analysis.loops.nests import pipelined_loops, root_of
from bcast.analysis.loops.timing import cost_model, full_trip_count
from bcast.analysis.matmul.problem import MatmulProblem
from bcast.compiler.report.launch import ReportedLaunch
from bcast.compiler.report.logical_peak import logical_order
from bcast.compiler.report.names import ValueNames
from bcast.compiler.report.tasks import FlagDependence
from bcast.compiler.report.unrolling import UnrolledNest
from bcast.dialects import comm, pipe, ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.locations import error_at
from bcast.scheduling.timing import TimedTask, busy_cycles, loop_cycles
from bcast.shapes import is_static
from bcast.shapes.frame.reduced import ReducedFrame
from bcast.shapes.frame.space import IterationSpace
from bcast.shapes.frame.static import frame_of
from bcast.shapes.signature import Attr, Input, Signature
from bcast.targets.costs import Cost, Traffic
from bcast.targets.cube_costs import least_cube_cycles
from bcast.targets.model import Pipe

_STEADY_TILES = 6
_MOST_UNROLLED_ITERATIONS = 24
"""This and its half are multiples of every usual number of versions."""


def has_report(host: FuncOp) -> bool:
    """Tells whether each kernel has a loop over tiles. One that was written by hand may not."""
    kernels = [op.kernel for op in host.walk() if isinstance(op, ub.LaunchOp)]
    return all(LaunchSummary.of(each) is not None and len(_roots(each)) == 1 for each in kernels)


def _roots(kernel: FuncOp) -> list[pipe.ForOp]:
    return list(dict.fromkeys(map(root_of, pipelined_loops(kernel))))


class Analysis:
    """Holds the facts about one launch of a call, and computes each on demand.

    `formula` is the operator before it was lowered, if the input was that.
    """

    def __init__(self, launch: ReportedLaunch, formula: FuncOp | None):
        host = function_of(launch.op)
        assert host is not None
        self.host, self.launch, self.target, self._formula = host, launch, target_of(host), formula
        self.signature = signature = launch.call
        self.launches: Sequence[Analysis] = [self]
        """These are all the launches of the call, of which this is the longest."""
        self.members: Sequence[Signature] = [signature]
        """This has the call's signature for each member of its lists."""
        self.least_traffic: Traffic | None = None
        """The call must move these bytes, if its shapes are known."""
        self.kernel = self.launch.kernel
        self.kernel_count = sum(isinstance(op, ub.LaunchOp) for op in host.walk())
        """The operator has this many kernels, for all ranks, modes and optional inputs."""
        summary, loops = LaunchSummary.of(self.kernel), _roots(self.kernel)
        if summary is None or len(loops) != 1:
            cause = f"a report needs a kernel with one loop over tiles and a '{LaunchSummary.KEY}'"
            raise error_at(self.kernel, cause)
        self.launch_summary, self.loop = summary, loops[0]
        self.model, self.work_split = cost_model(self.kernel), summary.work_split(self.target.cores)
        self.plan = Plan.of(self.kernel) or Plan()
        self.ops, self.loop_ops = list(self.kernel.walk()), list(self.loop.body.walk())
        """These are all ops of the kernel, and those inside its loop, which are walked once."""
        self.all_buffers = [op for op in self.ops if isinstance(op, ub.BufferOp)]
        self.buffers = [op for op in self.all_buffers if op.memory.data == ub.TileType.MEMORY]
        """These are the buffers in UB."""

    @property
    def name(self) -> str:
        """Returns the kernel's name, as the report gives it."""
        return self.kernel.sym_name.data.removesuffix(".kernel")

    @property
    def with_all_loads(self) -> ReportedLaunch:
        """Returns the launch of a kernel that has lost none of its loads by being specialized."""
        return self.launch

    @property
    def in_turn(self) -> Sequence["Analysis"]:
        """Returns the launches that the report describes in full. Of a list's, that is only one."""
        return [self] if self.signature.has_lists else self.launches

    @cached_property
    def reduced_axes(self) -> list[int] | None:
        """Returns the frame's axes that the kernel reduces, or None if only a launch tells them."""
        signature = self.first_member
        if (mask := signature.reduction_mask) is None:
            return []
        if (space := self.space) is None:
            return (
                [*compress(count(), own)] if (own := ReducedFrame(signature).reduced_axes) else None
            )
        if 0 in space.shape:
            # An empty frame has one axis, and the result keeps each empty axis that is parallel.
            result = signature.root(mask)
            operand = signature.input_named[result.depends_on[0]]
            return [0] if operand.shape.count(0) > result.shape.count(0) else []
        terms = signature.reduction_terms
        repeats = (n for n, stride in enumerate(space.accesses[mask.name].strides) if stride == 0)
        return [n for n in repeats if terms is None or space.accesses[terms.name].strides[n]]

    @cached_property
    def space(self) -> IterationSpace | None:
        """Returns the frame with its accesses, if known. For lists, it is the first member's."""
        if self.launch_summary.is_dynamic or (space := frame_of(self.first_member)) is None:
            return None
        is_own = self.signature.product is None and not self.signature.has_lists
        return (space.split(self.launch_summary.frame) if is_own else None) or space

    @property
    def first_member(self) -> Signature:
        """Returns the kernel's signature, at the shapes of the first member of any lists."""
        if len(self.members) == 1:
            return self.signature
        return kernel_signature(self.launch.op, self.members[0])

    @property
    def is_tiled_at_launch(self) -> bool:
        """Tells whether the kernel was compiled for dynamic shapes, even if this call has some."""
        return self.kernel is not self.launch.op.kernel

    @cached_property
    def names(self) -> ValueNames:
        """Returns the names by which the report calls the kernel's values."""
        return ValueNames(self.ops, self.launch.parameters, self.signature)

    @cached_property
    def matmul(self) -> MatmulProblem | None:
        """Returns the matmul that the kernel computes, if it has one."""
        if self.signature.product is None:
            return None
        return MatmulProblem.of_kernel(self.kernel, self.launch.parameters, self.signature)

    @cached_property
    def logical(self) -> Order | None:
        """Returns the best order of the formula as written, or of this kernel's part of it."""
        return None if self._formula is None else logical_order(self._formula, self.signature)

    @cached_property
    def memories(self) -> dict[str, int]:
        """Returns the bytes that the buffers span in each memory, with any gaps between them."""
        spans = dict.fromkeys(self.target.memories, 0)
        for op in self.all_buffers:
            start = spans[op.memory.data] if op.address is None else op.address.value.data
            spans[op.memory.data] = max(spans[op.memory.data], start + op.bytes * op.version_count)
        return spans

    @cached_property
    def work(self) -> list[PipeWork]:
        """Returns the ops that a core's first tile goes through, in order."""
        by_stage = sorted(
            self.loop.body.ops, key=lambda op: pipe.int_of(getattr(op, "stage", None)) or 0
        )
        return [work for op in by_stage for work in work_in(op) if not _is_incidental(work)]

    @cached_property
    def dependences(self) -> list[FlagDependence]:
        """Returns a dependence for each set/wait pair in the loop over tiles."""
        return [FlagDependence.of(op) for op in self.loop_ops if isinstance(op, pipe.WaitOp)]

    @cached_property
    def stages(self) -> list[ub.TileOp]:
        """Returns the staging tiles in GM. Each tensor that is on another card has one."""
        tiles = (op for op in self.ops if isinstance(op, ub.TileOp))
        return [op for op in tiles if isinstance(op.tile.type, comm.StageType)]

    @property
    def link_us(self) -> float:
        """Returns the time to move each remote byte once, if no peer is the card itself."""
        transfers = (op for op in self.loop_ops if isinstance(op, comm.TransferOp))
        size = 0
        for tensor in filter(None, {self.launch.parameters.get(op.remote) for op in transfers}):
            assert not isinstance(tensor, Attr)
            shape = tensor.shape if isinstance(tensor, Input) else self.signature.shape_of(tensor)
            size += tensor.element.size(math.prod(shape)) if is_static(shape) else 0
        return size / self.target.timing.link_tb_per_s / 1e6 if size else 0

    @cached_property
    def signals_us(self) -> float:
        """Returns the time of the signals between cards, which one core sends one by one."""
        # Each counts once: a signal is sent again only to take it back, after a timeout.
        notifies = (op for op in self.ops if isinstance(op, comm.WriteNotifyOp))
        signals = len({(op.remote, op.word) for op in notifies})
        return self.model.microseconds(signals * self.target.timing.link_latency)

    @property
    def tasks(self) -> list[TimedTask]:
        """Returns the tasks of one tile. A very long inner loop is cut short."""
        return self._unrolled[0][1].tasks

    @cached_property
    def task_costs(self) -> dict[pipe.TaskOp, Cost]:
        """Returns the cost of each task, in the iterations after the first."""
        _, nest = self._unrolled[0]
        return {op: task.cost for op, task in zip(nest.ops, nest.tasks, strict=True)}

    @cached_property
    def estimate_us(self) -> float:
        """Returns the estimated time of the launch, which is that of its busiest core."""
        cycles = self.cycles(self.work_split.iterations) * self.work_split.rounds
        return self.model.launch_us(cycles) + self.signals_us

    @cached_property
    def cycles_per_tile(self) -> int:
        """Returns the cycles from one tile to the next, in the steady state."""
        added = self.cycles(2 * _STEADY_TILES) - self.cycles(_STEADY_TILES)
        return round(added / _STEADY_TILES)

    @cached_property
    def busy_us(self) -> dict[Pipe, float]:
        """Returns for how long each pipe of the busiest core is busy."""
        _, _, rounds, iterations = self.work_split

        def busy(on: Pipe) -> float:
            return self._measure(lambda nest: busy_cycles(nest.tasks, iterations)[on])

        pipes = dict.fromkeys(task.pipe for task in self.tasks)
        return {each: self.model.microseconds(busy(each) * rounds) for each in pipes}

    @property
    def vector_us(self) -> float:
        """Returns the time of the vector instructions alone, if all cores shared them evenly."""
        summary, split = self.launch_summary, self.work_split
        if summary.core_kind is not ub.CoreKind.VECTOR:
            per_tile = self.busy_us.get(Pipe.V, 0) / max(1, split.iterations)
            return per_tile * summary.tiles / self.target.cube_cores
        tasks = [task for task in self.tasks if task.pipe is Pipe.V]
        full_tiles = math.prod(summary.frame) / math.prod(summary.tile)
        first_tiles = summary.first_tiles(self.target.cores)
        cycles = full_tiles * sum(task.cost.hold for task in tasks)
        cycles += first_tiles * sum((t.first_cost or t.cost).hold - t.cost.hold for t in tasks)
        return self.model.microseconds(cycles / self.target.cores)

    @property
    def cube_bound_us(self) -> float | None:
        """Returns the time of a matmul with every Cube at its peak rate, and no padding."""
        if (matmul := self.matmul) is None:
            return None
        products = math.prod(matmul.sizes) * matmul.is_used
        cycles = least_cube_cycles(products, matmul.sides[0].element.bits) / self.target.cube_cores
        return self.target.timing.launch_us + self.model.microseconds(cycles)

    def cycles(self, tiles: int) -> float:
        """Returns the cycles that one core takes for this many full tiles."""
        return self._measure(lambda nest: loop_cycles(nest.tasks, nest.waits, tiles))

    def _measure(self, measure: Callable[[UnrolledNest], float]) -> float:
        return sum(weight * measure(nest) for weight, nest in self._unrolled)

    @cached_property
    def _unrolled(self) -> list[tuple[float, UnrolledNest]]:
        """Returns unrolled nests, whose measures give the kernel's when summed with these weights.

        An inner loop that is too long to unroll, such as a matmul's over K, is extrapolated
        linearly from two shorter ones.
        """
        inner = (op for op in self.loop_ops if isinstance(op, pipe.ForOp))
        longest, most = max(inner, key=full_trip_count, default=None), _MOST_UNROLLED_ITERATIONS
        if longest is None or full_trip_count(longest) <= most:
            return [(1, UnrolledNest(self.loop, self.model, {}))]
        slope = (full_trip_count(longest) - most) / (most // 2)
        weights = {most: 1 + slope, most // 2: -slope}
        return [(w, UnrolledNest(self.loop, self.model, {longest: n})) for n, w in weights.items()]


def _is_incidental(work: PipeWork) -> bool:
    """Tells whether it is a status check, or the local copy for a peer that is the card itself."""
    branch = work.parent_op()
    if isinstance(branch, scf.IfOp) and work.parent_region() is branch.false_region:
        return any(isinstance(op, comm.StagedOp) for op in branch.true_region.ops)
    return isinstance(work, comm.CheckOp)
