"""Builds the loop nest that serves a whole batch of a list's members, each of which is flat.

It takes the place of the dynamic nest for one axis, and differs only in how it finds a tile: the
tile's number gives its member, and the member gives the tensors and the scalars. So one pipelined
loop runs on from each member into the next. A value is loop-invariant only within a member.
"""

from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.builtin import IndexType, IntAttr, i1
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.core_split import build_loop
from bcast.passes.convert.dynamic import typical_layout
from bcast.passes.convert.dynamic.host import InputData
from bcast.passes.convert.dynamic.tile_rule import TileData
from bcast.passes.convert.dynamic.values import DynamicValues, TiledFrame
from bcast.passes.convert.lists.host import (
    BatchArguments,
    ListData,
    starting_weight,
    streamed_width,
    tiling_function,
)
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest, ValueTile
from bcast.passes.convert.scalars import Scalars
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes


def can_batch(formula: Formula, scalars: Scalars) -> bool:
    """Tells whether one launch can serve several flat members of the formula's lists."""
    signature = formula.signature
    # A kernel reads a member's scalars anew for each step, so no store may precede its last step.
    replaced = set(map(signature.aliased_input, signature.outputs))
    may_read_back = len(signature.outputs) > 1 and not replaced.isdisjoint(formula.scalar_inputs)
    if not signature.has_lists or signature.is_formed or may_read_back:
        return False
    return BatchArguments(formula, scalars).capacity(target_of(formula.func)) > 1


class ListNest(LoopNest[ListData]):
    """This nest loops over the tiles of a batch of members, whose frames have one axis."""

    def __init__(self, formula: Formula, plan: Plan, scalars: Scalars):
        super().__init__(formula, plan)
        self.name, self.layout = f"{self.name}.list", typical_layout(formula, plan)
        self.launch_summary = replace(
            self.layout.launch_summary, frame=DYNAMIC_FRAME, tile=(plan.tile_elems,)
        )
        self.shortcuts = self.layout.shortcuts
        self._arguments = BatchArguments(formula, scalars)
        self._capacity = self._arguments.capacity(self.target)
        indices = ub.MembersType(IntAttr(self._capacity), IndexType())
        self._tiling = tiling_function(self.name, indices, plan, self.target)
        self.host_functions = [self._tiling.func]
        loads = map(formula.loads.__getitem__, formula.may_bypass if plan.bypass else ())
        dense = (load.tensor for load in loads if not load.is_broadcast)
        # Every member reads a shared input again, so that should stay in the cache.
        self._streamed = {each.name for each in dense if formula.signature.root(each).is_list}

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, ListData]:
        host, arguments = site.build, self._arguments
        frame = host.insert(ub.FrameExtentsOp(ub.AxesType(IntAttr(1)))).result
        size = unpack_axes(host, frame)[0].named("size")
        # No core starts on an empty member, so that has no weight.
        weight = size + host.min(size, 1) * starting_weight(self.layout)
        flags = {
            name: host.insert(ub.IsBroadcastOp(i1, site.tensors[name])).result
            for name in arguments.dynamic_inputs
        }
        values = [
            *(size.value, weight.named("weight").value),
            *(site.tensors[name] for name, differs in arguments.tensors.items() if differs),
            *(v for v, differs in zip(site.scalars, arguments.scalars, strict=True) if differs),
            *flags.values(),
        ]
        batch = host.insert(ub.BatchOp(values, self._capacity))
        column: dict[SSAValue, SSAValue] = dict(zip(values, batch.columns, strict=True))
        for value, each in column.items():
            each.name_hint = value.name_hint
        build = host.at(InsertPoint.at_end(batch.body.block))
        members = named(batch.count, "members")
        sizes, weights = named(column[size.value], "sizes"), named(column[weight.value], "weights")
        # The device is asked once for each batch, and not for each member.
        cores = named(build.insert(ub.CoreCountOp()).result, "cores")
        used, total, tiling = self._tiling.call(build, [members, sizes, weights, cores])
        overflows = None
        if self._streamed:
            dense_bytes = build.index(total) * streamed_width(self.formula)
            overflows = build.compare(dense_bytes, "sgt", self.target.l2_bytes)
        tensors = {n: column.get(site.tensors[n], site.tensors[n]) for n in arguments.tensors}
        scalars = [column.get(each, each) for each in site.scalars]
        is_broadcast = {name: column[flag] for name, flag in flags.items()}
        data = ListData(members, sizes, tiling, is_broadcast, overflows)
        return LaunchSite(build, used, tensors, scalars, site.frame), data

    def build_loops(
        self, core: Index, declare: IndexBuilder, tensors: Mapping[str, SSAValue], data: ListData
    ) -> Iteration:
        start = (core * data.tiling.share).named("start")
        first = _tiles_before(start, data).named("first_tile")
        end = _tiles_before((start + data.tiling.share).named("stop"), data).named("end_tile")
        tile, is_first = build_loop(first, (end - first).named("tiles"), None, self.plan.versions)
        build = tile.builder
        member = _find(tile, data.tiling.first_tiles, data).named("member").value

        def entry(members: SSAValue, name: str, bypass: SSAValue | None = None) -> SSAValue:
            if not isinstance(members.type, ub.MembersType):
                return members
            return named(build.insert(ub.MemberOp(members, member, bypass)).result, name)

        number = (tile - build.insert(ub.MemberOp(data.tiling.first_tiles, member)).result).named(
            "number"
        )
        inputs = {
            name: InputData(entry(flags, f"{name}_has_one_element"))
            for name, flags in data.is_broadcast.items()
        }
        frame = TiledFrame(TileData(data.tiling.tile_shape), entry(data.sizes, "size"), inputs)
        values = DynamicValues(self.layout, frame, number, declare)
        own = {
            name: entry(each, name, data.overflows_cache if name in self._streamed else None)
            for name, each in tensors.items()
        }
        return Iteration(
            build,
            named(build.any_of([is_first, build.compare(number, "eq", 0)]), "starts_member"),
            list(map(_for_any_member, values.tiles())),
            {output.name: values.dense for output in self.formula.signature.outputs},
            values.invariant_columns,
            member=member,
            tensors=own,
        )


def _find(position: Index, starts: SSAValue, data: ListData) -> Index:
    build = position.builder
    return build.index(build.insert(ub.FindMemberOp(position.value, starts, data.members)).member)


def _tiles_before(position: Index, data: ListData) -> Index:
    """Emits the count of the batch's tiles that start before this much of its weight."""
    build, tiling = position.builder, data.tiling
    member = _find(position, tiling.starts, data).named("holder").value

    def entry(members: SSAValue) -> Index:
        return build.index(build.insert(ub.MemberOp(members, member)).result)

    into = (position - entry(tiling.starts)).named("into")
    passed = build.min(into, entry(data.sizes).named("length")).named("passed")
    return entry(tiling.first_tiles) + passed.ceil_div(tiling.tile_shape)


def _for_any_member(tile: ValueTile) -> ValueTile:
    """Gives up hoisting an input that is broadcast only in some members.

    Its buffer must pass through its versions in the same way for all of them.
    """
    return tile._replace(is_invariant=tile.is_invariant is True, full_bounds=None)
