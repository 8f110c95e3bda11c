"""Estimates a launch that serves a batch of the members of a list."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from bcast.analysis.host_calls import kernel_signature
from bcast.analysis.loops.nests import pipelined_loops
from bcast.analysis.traffic import streamed_inputs
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.launch import ReportedLaunch, as_compiled, copy_of
from bcast.compiler.report.unrolling import UnrolledNest
from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.utils.locations import error_at
from bcast.passes.ub.specialize import Constant, HostCall, fold_constants
from bcast.scheduling.timing import loop_cycles
from bcast.shapes import ShapePattern, is_static
from bcast.shapes.signature import Attr, Input, Signature
from bcast.support.numbers import ceil_div
from bcast.targets.costs import CostModel
from bcast.targets.model import Pipe

_STEADY_TILES = 24
_TILING = ("tile_shape", "starts", "share", "used_cores")


class CoreWork(NamedTuple):
    """Counts what one core does in a batch."""

    tiles: int
    elements: int
    members: int


class BatchAnalysis(Analysis):
    """Holds the facts about the launch of one batch. `calls` has the host's work for each member.

    The kernel is specialized for the largest tile. Other tiles are priced between that one and the
    smallest, in proportion to their sizes. Costs are convex, so that errs on the slow side.
    """

    def __init__(
        self,
        batch: ub.BatchOp,
        op: ub.LaunchOp,
        calls: Sequence[HostCall],
        formula: FuncOp | None,
    ):
        members = [kernel_signature(op, each.call) for each in calls]
        self.sizes = [_elements(each.broadcast_shape) for each in members]
        """These are the elements of each member."""
        largest = calls[self.sizes.index(max(self.sizes))]
        self._general = as_compiled(largest, op)
        self._arguments, tiling = _evaluated(batch, op, largest, calls)
        tile, starts, share, cores = (tiling[name] for name in _TILING)
        self.cores = list(_work_of_cores(self.sizes, tile, starts, share))
        """This has the work of each core that has any."""
        self._tile_position = op.arguments.index(largest.tiling_results(op)["tile_shape"])
        self._largest = max(1, min(tile, max(self.sizes)))

        launch = self._specialized(self._largest)
        tiles = sum(each.tiles for each in self.cores)
        summary = LaunchSummary((sum(self.sizes),), (self._largest,), tiles, 0, 0, max_cores=cores)
        _with_traffic(summary, launch, members).attach(launch.kernel)
        super().__init__(launch, formula)
        most = max((each.elements for each in self.cores), default=0)
        busy = sum(self.sizes) / most if most else 1
        self.model = CostModel(self.target, self.launch_summary.traffic, busy)
        self.work_split = self.work_split._replace(
            cores=max(1, len(self.cores)), iterations=ceil_div(most, self._largest)
        )

    @cached_property
    def estimate_us(self) -> float:
        return self.model.launch_us(max(map(self._cycles_of, self.cores), default=0))

    @property
    def vector_us(self) -> float:
        vector = [task for task in self.tasks if task.pipe is Pipe.V]
        cycles = sum(self.sizes) / self._largest * sum(task.cost.hold for task in vector)
        restart = sum((task.first_cost or task.cost).hold - task.cost.hold for task in vector)
        cycles += restart * sum(each.members for each in self.cores)
        return self.model.microseconds(cycles / self.target.cores)

    def _cycles_of(self, core: CoreWork) -> float:
        """Returns a core's time. No other work is taken to hide that of starting a member."""
        fullness = (core.elements / core.tiles - 1) / max(1, self._largest - 1)
        first, steady = (low + (high - low) * fullness for low, high in self._tile_cycles)
        hoisted = sum((task.first_cost or task.cost).hold - task.cost.hold for task in self.tasks)
        reads = {op.members for op in self.loop_ops if isinstance(op, ub.ReadMemberOp)}
        waiting = core.members * len(reads) * self.target.timing.load_latency
        return first + (core.tiles - 1) * steady + (core.members - 1) * hoisted + waiting

    @cached_property
    def _tile_cycles(self) -> list[tuple[float, float]]:
        """Returns the cycles of a first tile and of each further one, at both extremes of size."""
        launch = self._specialized(1)
        self.launch_summary.attach(launch.kernel)
        smallest = Analysis(launch, None)
        smallest.model = self.model

        def steady(each: Analysis) -> float:
            return (each.cycles(2 * _STEADY_TILES) - each.cycles(_STEADY_TILES)) / _STEADY_TILES

        return [(smallest.cycles(1), self.cycles(1)), (steady(smallest), steady(self))]

    def _specialized(self, tile: int, round: int = 0) -> ReportedLaunch:
        kernel = copy_of(self._general.kernel)
        rounds = {op: round for op in kernel.body.ops if isinstance(op, pipe.ForOp)}
        arguments = self._arguments | {self._tile_position: tile}
        fold_constants(kernel, arguments, first_tile=True, starts=rounds)
        return self._general.with_kernel(kernel)


class ReducedBatchAnalysis(BatchAnalysis):
    """Adds what follows the tiles if a batch reduces: a meeting, and each member's epilogue."""

    @cached_property
    def estimate_us(self) -> float:
        timing, (loop,) = self.target.timing, pipelined_loops(self._epilogue.kernel)
        nest, members = UnrolledNest(loop, self.model, {}), len(self.sizes)
        cycles = max(map(self._cycles_of, self.cores), default=0)
        # A core stores its last partial result, and the meeting is taken to last as long as a load.
        cycles += timing.store_latency + timing.load_latency
        turns = ceil_div(members, self.launch_summary.max_cores or 1)
        return self.model.launch_us(cycles + loop_cycles(nest.tasks, nest.waits, turns))

    @cached_property
    def _epilogue(self) -> ReportedLaunch:
        return self._specialized(self._largest, round=1)


def _evaluated(
    batch: ub.BatchOp, op: ub.LaunchOp, largest: HostCall, calls: Sequence[HostCall]
) -> tuple[dict[int, Constant], dict[str, Constant]]:
    """Returns the kernel's arguments as the largest member sees them, and the batch's tiling."""
    largest.run_batch(batch, [largest])
    columns = {n: v for n, v in largest.kernel_arguments(op).items() if isinstance(v, tuple)}
    largest.run_batch(batch, calls)
    tiling = largest.tiling_data(op)
    for name in _TILING:
        if name not in tiling or (name == "tile_shape" and tiling[name] < 1):
            cause = f"a report at given shapes needs a valid '{name}' from the tiling function"
            raise error_at(batch, cause, "keep the 'ub.result_name' of each of its results")
    return largest.kernel_arguments(op) | columns, tiling


def _work_of_cores(
    sizes: Sequence[int], tile: int, starts: Sequence[int], share: int
) -> Iterator[CoreWork]:
    """Yields the work of each core, which takes the tiles that start in its share of the weight."""

    def pieces() -> Iterator[tuple[int, int]]:
        for size, start in zip(sizes, starts, strict=True):
            done = 0
            while done < size:
                core = (start + done) // max(1, share)
                end = min(size, ceil_div((core + 1) * max(1, share) - start, tile) * tile)
                yield core, end - done
                done = end

    for _, own in groupby(pieces(), key=lambda piece: piece[0]):
        lengths = [length for _, length in own]
        yield CoreWork(sum(ceil_div(n, tile) for n in lengths), sum(lengths), len(lengths))


def _with_traffic(
    summary: LaunchSummary, launch: ReportedLaunch, members: Sequence[Signature]
) -> LaunchSummary:
    """Adds the bytes of each tensor that the kernel accesses. A shared one is read many times."""
    kernel, working = launch.kernel, [e for e in members if _elements(e.broadcast_shape)]
    accessed = {v for op in work_in(kernel) for v in (*op.reads(), *op.writes())}
    accessed |= {op.members for op in kernel.walk() if isinstance(op, ub.ReadMemberOp)}
    streamed, read, reread, written, bypassed = streamed_inputs(kernel), 0, 0, 0, 0
    for argument in {*map(ub.argument_of, accessed)} & launch.parameters.keys():
        tensor = launch.parameters[argument]
        assert not isinstance(tensor, Attr)
        if isinstance(tensor, Input) and tensor.name not in members[0].input_named:
            continue  # The partial results of a reduction are too few to count.
        if not isinstance(tensor, Input):
            written += sum(tensor.element.size(_elements(e.shape_of(tensor))) for e in working)
            continue
        sizes = [tensor.element.size(_elements(e.input_shapes[tensor.name])) for e in working]
        once = sum(sizes if members[0].root(tensor).is_list else sizes[:1])
        read, bypassed = read + once, bypassed + once * (argument in streamed)
        reread += 0 if set(tensor.shape) <= {1} else sum(sizes) - once
    # The kernel is specialized for a tile, and the results of reductions are stored after those.
    results = (each for each in members[0].outputs if members[0].is_reduced(each))
    written += len(members) * sum(each.element.bytes for each in results)
    return replace(summary, read=read, reread=reread, written=written, bypassed=bypassed)


def _elements(shape: ShapePattern) -> int:
    assert is_static(shape)
    return math.prod(shape)
