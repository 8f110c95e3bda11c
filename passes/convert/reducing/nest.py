"""Holds what the loop nests of all kernels that reduce have in common."""

from abc import ABC
from dataclasses import replace
from typing import TypeVar

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import MOST_SWEPT_RESULTS, reducing_shortcuts
from bcast.analysis.tiles.run_time_tile import TYPICAL_ELEMENTS
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.signature import add_derived_ops, read_unchecked_signature
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.ub.launch import function_of
from bcast.passes.convert.loop_nest import Iteration, LaunchSite, LoopNest
from bcast.passes.convert.reducing.axes import full_bytes
from bcast.passes.convert.reducing.position import ReducedBox, SweepPosition
from bcast.passes.convert.reducing.results import ResultEmitter, partials_of
from bcast.passes.convert.reducing.tile_rule import TileGrid
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.shapes import views
from bcast.shapes.frame.reduced import Direction
from bcast.shapes.signature import Input
from bcast.support.numbers import ceil_div

_Data = TypeVar("_Data")


class BaseReducingNest(LoopNest[_Data], ABC):
    """This nest reduces the rows or the columns of each tile, as `direction` says."""

    def __init__(
        self, formula: Formula, plan: Plan, direction: Direction, transposes: bool = False
    ):
        super().__init__(formula, plan)
        assert formula.reduced_frame is not None
        self.name = f"{self.name}.{'transposed' if transposes else direction}"
        self.direction, self.transposes = direction, transposes
        self.host_functions = []
        self.shortcuts = reducing_shortcuts(formula, direction, transposes)
        elements = TYPICAL_ELEMENTS[-1]
        read, written = (elements * each for each in full_bytes(formula))
        self.launch_summary = LaunchSummary(
            DYNAMIC_FRAME * formula.reduced_frame.rank,
            (plan.tile_elems,),
            ceil_div(elements, plan.tile_elems),
            read,
            written,
            sweeps=formula.sweeps.count,
        )

    def workspace(self, site: LaunchSite, may_merge: bool) -> dict[str, SSAValue]:
        """Adds a tensor for each reduction to the host's workspace, with a slot for each core."""
        host = function_of(site.build.holder)
        assert host is not None
        signature, shape = read_unchecked_signature(host), (self.target.cores * MOST_SWEPT_RESULTS,)
        own = {p.name for p in signature.parameters if not _is_for_partials(p, shape)}
        added, names = list[Input](), dict[str, str]()
        for key, of in partials_of(self.formula, may_merge).items():
            name = key
            while not own.isdisjoint([name, f"{name}_shape"]):
                name += "_"
            like = Input(f"{name}_shape", of, shape, is_viewed=True, virtual=views.Empty(shape))
            added += like, replace(like, name=name, virtual=views.Temporary(like.name))
            names[key] = name
        extended = replace(signature, parameters=(*signature.parameters, *added))
        values = add_derived_ops(host, extended, ub.GmType)
        return {key: values[name] for key, name in names.items()}

    def values_in(self, grid: TileGrid, loops: SweepPosition, box: ReducedBox) -> ReductionValues:
        """Returns the description of the values in the current tile."""
        return ReductionValues(
            self.formula, self.plan, self.direction, grid, loops, box, self.transposes
        )

    def iteration(self, values: ReductionValues, results: ResultEmitter) -> Iteration:
        """Describes the body of the loop."""
        formula, sweeps, loops, box = self.formula, self.formula.sweeps, values.loops, values.box
        tiles = values.tiles(self.shortcuts)
        stores = {
            p.name: (
                values.reduced_region if formula.signature.is_reduced(p) else values.full_region
            )(p.name)
            for p in formula.signature.outputs
        }
        return Iteration(
            loops.build,
            loops.is_first,
            tiles,
            stores,
            box.full_columns,
            is_stored={name: loops.guard([sweep]) for name, sweep in sweeps.stored_in.items()},
            reduce=results.emit,
        )


def _is_for_partials(parameter: object, shape: tuple[int]) -> bool:
    """Tells whether an earlier kernel has added the tensor, so that this one can use it too."""
    return (
        isinstance(parameter, Input)
        and parameter.shape == shape
        and parameter.name.startswith("partials")
        and isinstance(parameter.virtual, views.Empty | views.Temporary)
    )
