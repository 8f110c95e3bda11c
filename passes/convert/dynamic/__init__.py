"""Builds the loop nest of an element-wise operator whose tile the host chooses at launch.

A kernel serves every frame up to one rank. The host tells it the layout of each input that may be
broadcast, so that one kernel serves every mix of them. A dense input takes a plain copy. One that
is constant along a row is loaded as one register's worth for each row, and one that is the same
for every tile of a group is loaded once. If the declared shapes give the frame, much of that is
known, and the host passes only the rest.
"""

from collections.abc import Mapping
from dataclasses import replace

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.imaged_layout import layout_for
from bcast.analysis.tiles.layout import TileLayout
from bcast.analysis.tiles.run_time_tile import TYPICAL_ELEMENTS
from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.core_split import build_tile_loops
from bcast.passes.convert.dynamic.bypass import bypass_cache
from bcast.passes.convert.dynamic.groups import TileGroups, build_group_loops
from bcast.passes.convert.dynamic.host import DynamicData, DynamicTiling
from bcast.passes.convert.dynamic.values import DynamicValues, TiledFrame, find_origin
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest
from bcast.passes.utils.index_builder import Index, IndexBuilder


def typical_layout(formula: Formula, plan: Plan) -> TileLayout:
    """Returns the layout of a typical launch, in which no dynamic input is broadcast."""
    typical = Tiling.within(TYPICAL_ELEMENTS[-1:], plan.tile_elems)
    return layout_for(formula, typical, plan, target_of(formula.func))


class DynamicNest(LoopNest[DynamicData]):
    """This nest loops over the tiles of a dynamic frame of at most `rank` axes."""

    def __init__(self, formula: Formula, plan: Plan, rank: int):
        super().__init__(formula, plan)
        self.name = f"{self.name}.rank{rank}"
        self.layout = typical_layout(formula, plan)
        self.launch_summary = replace(
            self.layout.launch_summary, frame=DYNAMIC_FRAME * rank, tile=(plan.tile_elems,)
        )
        self.shortcuts = self.layout.shortcuts
        self._tiling = DynamicTiling(self.name, self.layout, rank)

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, DynamicData]:
        cores, data = self._tiling.compute(site.frame, site.cores)
        self.host_functions = self._tiling.functions
        return site._replace(cores=cores), data

    def bypass_cache(
        self, build: IndexBuilder, tensors: Mapping[str, SSAValue], data: DynamicData
    ) -> None:
        if data.overflows_cache is not None:
            flags = {name: each.is_broadcast for name, each in data.inputs.items()}
            bypass_cache(self.formula, build, tensors, data.overflows_cache, flags)

    def build_loops(
        self, core: Index, declare: IndexBuilder, tensors: Mapping[str, SSAValue], data: DynamicData
    ) -> Iteration:
        split, frame = data.split, TiledFrame(data.tile, data.extents, data.inputs, data.strides)
        if isinstance(split, TileGroups):
            tile, group, is_first = build_group_loops(core, split, self.plan.versions)
            origin = find_origin(group, data.extents, data.tile.tile_shape, split.grouped)
            frame = frame._replace(tile=data.tile._replace(grid=split.walked), origin=origin)
        else:
            tile, _, is_first = build_tile_loops(core, split, 1, None, self.plan.versions)
        values = DynamicValues(self.layout, frame, tile, declare)
        return Iteration(
            tile.builder,
            is_first,
            values.tiles(),
            {p.name: values.rows_of(p.name) for p in self.formula.signature.outputs},
            values.invariant_columns,
        )
