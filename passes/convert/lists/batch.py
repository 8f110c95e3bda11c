"""Emits what all kernels for a batch have in common: the host's launch, and a core's tiles."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntAttr, i1
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.dynamic.bypass import exceeds_cache
from bcast.passes.convert.lists.host import (
    BatchArguments,
    ListData,
    streamed_width,
    tiling_function,
)
from bcast.passes.convert.loop_nest import LaunchSite
from bcast.passes.convert.scalars import Scalars
from bcast.passes.utils.index_builder import Index, named


def can_batch(formula: Formula, scalars: Scalars) -> bool:
    """Tells whether the arguments of the formula's kernel allow one launch for several members."""
    signature = formula.signature
    # A kernel reads a member's scalars anew for each step, so no store may precede its last step.
    replaced = set(map(signature.aliased_input, signature.outputs))
    may_read_back = len(signature.outputs) > 1 and not replaced.isdisjoint(formula.scalar_inputs)
    if not signature.has_lists or may_read_back:
        return False
    return BatchArguments(formula, scalars).capacity(target_of(formula.func)) > 1


class Member(NamedTuple):
    """This is the member of a batch that has this `number`. Its entries are read by its builder."""

    number: Index

    @staticmethod
    def at(position: Index, starts: SSAValue, data: ListData) -> "Member":
        """Emits the search for the last member that starts at or before the position."""
        build = position.builder
        found = build.insert(ub.FindMemberOp(position.value, starts, data.members))
        return Member(build.index(found.member))

    def entry(self, members: SSAValue, name: str = "", bypass: SSAValue | None = None) -> SSAValue:
        """Emits the lookup of this member's entry. A value that all members share is its own."""
        if not isinstance(members.type, ub.MembersType):
            return members
        lookup = ub.MemberOp(members, self.number.value, bypass)
        return named(self.number.builder.insert(lookup).result, name)

    def as_index(self, members: SSAValue, name: str = "") -> Index:
        return self.number.builder.index(self.entry(members, name))


def own_tiles(core: Index, data: ListData) -> tuple[Index, Index]:
    """Emits the number of the core's first tile, and that of the tile after its last."""
    start = (core * data.tiling.share).named("start")
    first = _tiles_before(start, data).named("first_tile")
    return first, _tiles_before((start + data.tiling.share).named("stop"), data).named("end_tile")


def _tiles_before(position: Index, data: ListData) -> Index:
    """Emits the count of the batch's tiles that start before this much of its weight."""
    build, tiling = position.builder, data.tiling
    member = Member.at(position, tiling.starts, data)
    member.number.named("holder")
    into = (position - member.entry(tiling.starts)).named("into")
    passed = build.min(into, member.entry(data.sizes, "length")).named("passed")
    return member.as_index(tiling.first_tiles) + passed.ceil_div(tiling.tile_shape)


class Batch:
    """Emits the host's code for the kernel `name`, and finds each member's tensors in the kernel.

    With `without_gaps`, the cores that have tiles of one member are neighbours.
    """

    def __init__(
        self, name: str, formula: Formula, plan: Plan, scalars: Scalars, without_gaps: bool = False
    ):
        self._formula, self._target = formula, target_of(formula.func)
        self._arguments = BatchArguments(formula, scalars)
        self.capacity = self._arguments.capacity(self._target)
        indices = ub.MembersType(IntAttr(self.capacity), IndexType())
        self.tiling = tiling_function(name, indices, plan, self._target, without_gaps)
        loads = map(formula.loads.__getitem__, formula.may_bypass if plan.bypass else ())
        dense = (load.tensor for load in loads if not load.is_broadcast)
        # Every member reads a shared input again, so that should stay in the cache.
        self._streamed = {each.name for each in dense if formula.signature.root(each).is_list}

    def collect(
        self, site: LaunchSite, size: Index, starting_weight: int
    ) -> tuple[LaunchSite, ListData]:
        """Adds a member of that size to the batch. Returns the site and the data of its launch."""
        host, arguments = site.build, self._arguments
        start = host.constant(starting_weight, "kStartingWeight")
        why = "A member weighs its elements and, unless it is empty, the cost of starting on it."
        weight = (size.named("size") + host.min(size, 1) * start).named("weight", why)
        flags = {
            name: named(
                host.insert(ub.IsBroadcastOp(i1, site.tensors[name])).result, f"{name}_is_broadcast"
            )
            for name in arguments.dynamic_inputs
        }
        values = [
            *(size.value, weight.value),
            *(site.tensors[name] for name, differs in arguments.tensors.items() if differs),
            *(v for v, differs in zip(site.scalars, arguments.scalars, strict=True) if differs),
            *flags.values(),
        ]
        batch = host.insert(ub.BatchOp(values, self.capacity))
        column: dict[SSAValue, SSAValue] = dict(zip(values, batch.columns, strict=True))
        for value, each in column.items():
            each.name_hint = value.name_hint
        build = host.at(InsertPoint.at_end(batch.body.block))
        members = named(batch.count, "members")
        sizes, weights = map(named, batch.columns[:2], ("sizes", "weights"))
        # The device is asked once for each batch, and not for each member.
        cores = named(build.insert(ub.CoreCountOp()).result, "cores")
        used, total, tiling = self.tiling.call(build, [members, sizes, weights, cores])
        overflows = None
        if self._streamed:
            overflows = exceeds_cache(
                build.index(total), streamed_width(self._formula), self._target
            )
        tensors = {n: column.get(site.tensors[n], site.tensors[n]) for n in arguments.tensors}
        scalars = [column.get(each, each) for each in site.scalars]
        is_broadcast = {name: column[flag] for name, flag in flags.items()}
        data = ListData(members, sizes, tiling, is_broadcast, overflows)
        return LaunchSite(build, used, tensors, scalars, site.frame), data

    def tensors_of(
        self, member: Member, tensors: Mapping[str, SSAValue], data: ListData
    ) -> dict[str, SSAValue]:
        """Emits the lookup of the member's tensors, given the kernel's arguments."""
        return {
            name: member.entry(each, name, data.overflows_cache if name in self._streamed else None)
            for name, each in tensors.items()
        }
