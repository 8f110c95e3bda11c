"""Emits the host's side of a kernel for a batch: it collects the members, and tiles them together.

Each member is cut into tiles of one size, which are numbered through the whole batch. The cores
share the members' *weights*, laid end to end. A weight is a member's elements plus the fixed cost
of starting on it, so a core that gets many tiny members gets fewer elements.
"""

from collections.abc import Collection
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import MOST_SWEPT_RESULTS
from bcast.analysis.tiles.run_time_tile import run_time_tile
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.signature import parameter_values
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.core_split import USED_CORES
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.tiling_data import TilingFunction, finish_function, start_function
from bcast.passes.utils.index_builder import named
from bcast.shapes.signature import Attr, Input, Output
from bcast.targets.model import Target


class BatchTiling(NamedTuple):
    """Holds the tiles of a batch, and each core's part of them."""

    tile_shape: SSAValue
    first_tiles: SSAValue
    """This has the number of each member's first tile."""
    starts: SSAValue
    """This has the sum of the weights before each member."""
    share: SSAValue
    """Each core takes the tiles that start in so much of the weight."""


class ListTilingResults(NamedTuple):
    """Holds the results of the tiling function."""

    used_cores: SSAValue
    weight: SSAValue
    tiling: BatchTiling


class ListData(NamedTuple):
    """Holds the tiling data of a kernel for a batch."""

    members: SSAValue
    sizes: SSAValue
    tiling: BatchTiling
    is_broadcast: dict[str, SSAValue]
    """For each input that may be broadcast, this tells in which members it has one element."""
    overflows_cache: SSAValue | None
    """This is set if the plan lets inputs bypass the L2 cache."""


class BatchArguments:
    """Sorts the arguments of a formula's kernel into those that differ by member, and the rest."""

    def __init__(self, formula: Formula, scalars: Scalars):
        signature = formula.signature
        used: set[object] = {*(load.tensor for load in formula.loads.values()), *signature.outputs}
        used |= {*formula.scalar_inputs, *map(signature.aliased_input, signature.outputs)}
        tensors = [p for p in signature.parameters if p in used and not isinstance(p, Attr)]
        self.tensors = {p.name: _differs_by_member(p) for p in tensors}
        """This has the tensors that the kernel takes, and tells whether each differs by member."""
        varying = _varying_scalars(formula, scalars)
        self.scalars = [value in varying for value in scalars.passed]
        """This tells the same for each scalar that the host passes."""
        self.dynamic_inputs = [e.tensor.name for e in formula.loads.values() if e.is_dynamic]
        # A kernel that reduces takes the number of cores, and a workspace for each result.
        self._for_reducing = len(formula.results) + bool(formula.results)

    def capacity(self, target: Target) -> int:
        """Returns the most members whose arguments fit in one launch."""
        differing = [*self.tensors.values(), *self.scalars]
        # `ListData` has three further values of each member, and four of the whole batch.
        columns = sum(differing) + len(self.dynamic_inputs) + 3
        shared = differing.count(False) + 4 + self._for_reducing
        most = (target.kernel_argument_bytes // ub.ARGUMENT_BYTES - shared) // columns
        # That workspace has a block for each member, and one for each core.
        blocks = target.cores * MOST_SWEPT_RESULTS * target.compute_bytes // target.block_bytes
        return min(most, blocks - target.cores) if self._for_reducing else most


def _differs_by_member(tensor: Input | Output) -> bool:
    # Even a view of a shared input may start at an extent of the member.
    return tensor.is_list or (isinstance(tensor, Input) and tensor.view is not None)


def _varying_scalars(formula: Formula, scalars: Scalars) -> Collection[SSAValue]:
    """Returns the host's scalars that follow from the size of a member."""
    signature = formula.signature
    shared = {p.name for p in signature.given_inputs if not p.is_list}
    varying = {
        value
        for value, p in parameter_values(formula.func, signature).items()
        if isinstance(p, Attr) and p.measure and p.measure.source not in shared
    }
    for op in scalars.on_host:
        varying.update(() if varying.isdisjoint(op.operands) else op.results)
    return varying


def starting_weight(formula: Formula, steps: int) -> int:
    """Returns how many elements a core could stream in the time that it needs to start a member.

    That is the latency of a load, and so many `steps`, which run once for all its tiles.
    """
    target = target_of(formula.func)
    timing = target.timing
    cycles = timing.load_latency
    cycles += steps * (timing.vector_start_cycles + timing.vector_barrier_cycles)
    share = timing.gm_tb_per_s * 1e3 / timing.clock_ghz / target.cores
    bytes_per_cycle = min(share, timing.load_bytes_per_cycle)
    return round(cycles * bytes_per_cycle / streamed_width(formula))


def streamed_width(formula: Formula) -> int:
    """Returns the bytes that are loaded and stored for each element, if no input is broadcast."""
    loaded = (load.tensor for load in formula.loads.values() if not load.is_broadcast)
    signature = formula.signature
    stored = (each for each in signature.outputs if not signature.is_reduced(each))
    tensors: list[Input | Output] = [*loaded, *stored]
    return max(1, sum(each.element.bytes for each in tensors))


def tiling_function(
    name: str, indices: Attribute, plan: Plan, target: Target, without_gaps: bool
) -> TilingFunction[ListTilingResults]:
    """Returns the function that cuts a batch into tiles. `indices` is the type of its sizes.

    With `without_gaps`, no share is less than a tile, so a member's cores are neighbours.
    """
    arguments = {"members": IndexType(), "sizes": indices, "weights": indices, "cores": IndexType()}
    comment = "Cuts the members of a batch into tiles of one size, and shares out their weights."
    func, build = start_function(f"{name}.tiling", arguments, comment)
    members, sizes, weights, cores = func.args
    starts, weight = build.insert(ub.PrefixSumOp(weights, members, build.value(1))).results
    total, tile = (
        build.index(named(weight, "weight")),
        build.constant(plan.tile_elems, "kLargestTile"),
    )
    if not plan.equal_slots:
        per_core = total.ceil_div(cores).named("per_core")
        tile = run_time_tile(build, per_core, plan, target.lanes)
    first_tiles, tiles = build.insert(ub.PrefixSumOp(sizes, members, tile.value)).results
    used = build.min(cores, build.max(named(tiles, "tiles"), 1)).named("used_cores", USED_CORES)
    share = total.ceil_div(used)
    share = (build.max(share, tile) if without_gaps else share).named(
        "share", "Each core takes the tiles that start in its share of the weight."
    )
    tiling = BatchTiling(
        tile.value, named(first_tiles, "first_tiles"), named(starts, "starts"), share.value
    )
    return finish_function(func, ListTilingResults(used.value, weight, tiling))
