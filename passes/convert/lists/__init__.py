"""Builds the loop nest that serves a whole batch of a list's members, each of which is flat.

It takes the place of the dynamic nest for one axis, and differs only in how it finds a tile: the
tile's number gives its member, and the member gives the tensors and the scalars. So one pipelined
loop runs on from each member into the next. A value is loop-invariant only within a member.
"""

from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.passes.convert.core_split import build_loop
from bcast.passes.convert.dynamic import typical_layout
from bcast.passes.convert.dynamic.host import InputData
from bcast.passes.convert.dynamic.tile_rule import TileData
from bcast.passes.convert.dynamic.values import DynamicValues, TiledFrame
from bcast.passes.convert.lists.batch import Batch, Member, own_tiles
from bcast.passes.convert.lists.host import ListData, starting_weight
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest, ValueTile
from bcast.passes.convert.scalars import Scalars
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes


class ListNest(LoopNest[ListData]):
    """This nest loops over the tiles of a batch of members, whose frames have one axis."""

    def __init__(self, formula: Formula, plan: Plan, scalars: Scalars):
        super().__init__(formula, plan)
        self.name, self.layout = f"{self.name}.list", typical_layout(formula, plan)
        self.launch_summary = replace(
            self.layout.launch_summary, frame=DYNAMIC_FRAME, tile=(plan.tile_elems,)
        )
        self.shortcuts = self.layout.shortcuts
        self._batch = Batch(self.name, formula, plan, scalars)
        self.host_functions = [self._batch.tiling.func]

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, ListData]:
        formula = self.formula
        frame = site.build.insert(ub.FrameExtentsOp(ub.AxesType(IntAttr(1)))).result
        results = (formula.number[step.results[0]] for step in formula.steps)
        steps = sum(self.layout.access(value).is_invariant for value in results)
        (size,) = unpack_axes(site.build, frame)
        return self._batch.collect(site, size, starting_weight(formula, steps))

    def build_loops(
        self, core: Index, declare: IndexBuilder, tensors: Mapping[str, SSAValue], data: ListData
    ) -> Iteration:
        first, end = own_tiles(core, data)
        tile, is_first = build_loop(first, (end - first).named("tiles"), None, self.plan.versions)
        build, member = tile.builder, Member.at(tile, data.tiling.first_tiles, data)
        member.number.named("member")
        number = (tile - member.entry(data.tiling.first_tiles)).named("number")
        inputs = {
            name: InputData(member.entry(flags, f"{name}_has_one_element"))
            for name, flags in data.is_broadcast.items()
        }
        size = member.entry(data.sizes, "size")
        frame = TiledFrame(TileData(data.tiling.tile_shape), size, inputs)
        values = DynamicValues(self.layout, frame, number, declare)
        own = self._batch.tensors_of(member, tensors, data)
        return Iteration(
            build,
            named(build.any_of([is_first, build.compare(number, "eq", 0)]), "starts_member"),
            list(map(_for_any_member, values.tiles())),
            {output.name: values.dense for output in self.formula.signature.outputs},
            values.invariant_columns,
            member=member.number.value,
            tensors=own,
        )


def _for_any_member(tile: ValueTile) -> ValueTile:
    """Gives up hoisting an input that is broadcast only in some members.

    Its buffer must pass through its versions in the same way for all of them.
    """
    return tile._replace(is_invariant=tile.is_invariant is True, full_bounds=None)
