"""The kernel for frames up to one rank, whose extents are known only at launch.

Each input that may be broadcast comes with a flag, so that one kernel serves every mix: a dense
input takes a plain copy. At rank 1 the others have one element, and can be loaded just once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, IntAttr, i1
from xdsl.ir import Block, Region, SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.names import set_name
from bcast.dialects.records import OPEN_FRAME, Plan, target_of
from bcast.passes.convert.variant import (
    Transfers,
    Variant,
    call_tiling,
    finish_tiling,
    start_tiling,
)
from bcast.passes.formula import Formula, Load
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.tiling import Tiling, launch_extent

_SMALLEST_USEFUL_TILE = 1024


class DynamicVariant(Variant):
    def __init__(self, formula: Formula, plan: Plan, rank: int):
        self.plan, self.rank, self.target = plan, rank, target_of(formula.func)
        self.name = f"{formula.signature.name}.rank{rank}"
        self.open_inputs = [each.tensor.name for each in formula.loads.values() if each.is_open]
        # A store or a tensor-level instruction needs the whole tile.
        whole = (op for op in formula.steps if isinstance(op, PrimitiveOp) and op.primitive.fuses)
        filled = {*formula.stores, *(formula.number.get(v) for op in whole for v in op.inputs)}
        self._only_computed_on = [
            each for n, each in formula.loads.items() if each.is_open and n not in filled
        ]
        nominal = launch_extent(
            formula, Tiling.within(formula.nominal_frame, plan.tile_elems), self.target
        )
        self.extent = replace(nominal, frame=OPEN_FRAME * rank, tile=(plan.tile_elems,))
        self.max_trips = None

        axes = IndexType() if rank == 1 else ub.AxesType(IntAttr(rank))
        self.tiling, build = start_tiling(self.name, {"extents": axes, "cores": IndexType()})
        extents, cores = _unpack(build, self.tiling.args[0]), self.tiling.args[1]
        limit = self._tile_limit(math.prod(extents[1:], start=extents[0]), cores)
        tile = []
        for axis, extent in reversed(list(enumerate(extents))):
            tile.append(build.max(build.min(extent, limit), 1).named(f"size{axis}"))
            limit = (limit // extent).named(f"room{axis - 1}") if axis else limit
        tile.reverse()
        grid = [
            n.ceil_div(size).named(f"pieces{d}")
            for d, (n, size) in enumerate(zip(extents, tile, strict=True))
        ]
        more = {"tile_shape": _pack(tile, "tile_shape")} | (
            {"grid": _pack(grid, "grid")} if rank > 1 else {}
        )
        finish_tiling(self.tiling, math.prod(grid[1:], start=grid[0]).named("tiles"), cores, more)

    def _tile_limit(self, total: Index, cores: SSAValue) -> Index:
        """The planned tile, shrunk until every core gets the same number of them."""
        build, planned, lanes = total.builder, self.plan.tile_elems, self.target.lanes
        if self.plan.equal_slots:
            return build.index(planned)
        trips = build.max(
            total.named("total").ceil_div(build.index(cores) * planned).named("rounds"), 1
        )
        even = (
            total.ceil_div(trips.named("trips") * cores).named("share").ceil_div(lanes) * lanes
        ).named("even")
        return build.min(build.max(even, _SMALLEST_USEFUL_TILE).named("useful"), planned).named(
            "room"
        )

    def tiling_data(
        self, host: IndexBuilder, cores: SSAValue, tensors: Mapping[str, SSAValue]
    ) -> dict[str, SSAValue]:
        axes = ub.AxesType(IntAttr(self.rank))
        extents = _pack(_unpack(host, host.insert(ub.FrameExtentsOp(axes)).result), "extent")
        set_name(extents, "extents")
        data = call_tiling(host, self.tiling, [extents, cores]) | {"extents": extents}
        for name in self.open_inputs:
            data[_flag(name)] = host.insert(ub.IsBroadcastOp(i1, tensors[name])).result
            if self.rank > 1:
                data[_strides(name)] = host.insert(ub.FrameStridesOp(axes, tensors[name])).result
        return data

    def repeats(self, source: Load) -> str | None:
        is_repeated = self.rank == 1 and self.plan.load_once and source in self._only_computed_on
        return _flag(source.tensor.name) if is_repeated else None

    def transfers(
        self, build: IndexBuilder, tile: Index, data: Mapping[str, SSAValue]
    ) -> Transfers:
        return _Transfers(self, build, tile, data)


def _flag(name: str) -> str:
    return f"{name}_is_broadcast"


def _strides(name: str) -> str:
    return f"{name}_strides"


def _unpack(build: IndexBuilder, axes: SSAValue) -> list[Index]:
    """One axis travels as a plain index."""
    if not isinstance(axes.type, ub.AxesType):
        return [build.index(axes)]
    return [
        build.index(build.insert(ub.AxisOp(axes, d)).result) for d in range(axes.type.rank.data)
    ]


def _pack(indices: Sequence[Index], name: str) -> SSAValue:
    values = [index.value for index in indices]
    packed = values[0] if len(values) == 1 else indices[0].builder.insert(ub.AxesOp(values)).result
    set_name(packed, name)
    return packed


class _Transfers:
    def __init__(
        self,
        variant: DynamicVariant,
        build: IndexBuilder,
        tile: Index,
        data: Mapping[str, SSAValue],
    ):
        self.variant, self.build, self.data = variant, build, data
        extents, shape = data["extents"], data["tile_shape"]
        self.box = None
        if variant.rank == 1:
            self.offset = (tile * shape).named("offset")
            left = (build.index(extents) - self.offset).named("left")
            self.count = build.min(left, shape).named("count")
        else:
            self.box = build.insert(ub.TileBoxOp(tile.value, extents, shape, data["grid"]))
            for result, name in zip(
                self.box.results, ("corner", "sizes", "offset", "count"), strict=True
            ):
                set_name(result, name)
            self.offset, self.count = build.index(self.box.offset), build.index(self.box.count)

    def store(self, tile: SSAValue, tensor: SSAValue) -> None:
        self.build.insert(ub.CopyOutOp(tile, tensor, self.offset.value, self.count.value))

    def load(self, source: Load, tensor: SSAValue, tile: SSAValue) -> None:
        if source.strides == (0,):
            self.build.insert(self._fill(tensor, tile))
            return
        copy = ub.CopyInOp(tensor, self.offset.value, tile, self.count.value)
        if not source.is_open:
            self.build.insert(copy)
            return
        name, otherwise = source.tensor.name, Region()
        if self.box is not None:
            load = ub.LoadBoxOp(tensor, self.box, self.data[_strides(name)], tile)
            otherwise.add_block(Block([load, scf.YieldOp()]))
        elif not self.variant.repeats(source):
            otherwise.add_block(Block([self._fill(tensor, tile), scf.YieldOp()]))
        is_dense = self.build.negation(self.data[_flag(name)])
        self.build.insert(scf.IfOp(is_dense, [], Region(Block([copy, scf.YieldOp()])), otherwise))

    def _fill(self, tensor: SSAValue, tile: SSAValue) -> ub.NdDmaOp:
        """Repeats a tensor's one element."""
        zero = self.build.value(0)
        return ub.NdDmaOp(tensor, zero, tile, [self.count.value], [zero])
