"""Emits the host's side of a kernel for dynamic shapes: it asks for the frame, and tiles it."""

from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.tiles.layout import TileLayout, row_multiple
from bcast.passes.convert.core_split import CoreSplit
from bcast.passes.convert.dynamic.bypass import overflows_cache
from bcast.passes.convert.dynamic.groups import Leader, TileGroups, own_arithmetic, tile_groups
from bcast.passes.convert.dynamic.input_rules import (
    Contest,
    InputQuery,
    InputRules,
    LayoutData,
    PatternData,
)
from bcast.passes.convert.dynamic.tile_rule import PaddedRows, TileData, tiling_function
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.convert.tiling_data import finish_function, start_function
from bcast.passes.utils.index_builder import IndexBuilder, named, pack_axes
from bcast.targets.broadcast_costs import gathered_for_an_unaligned_row
from bcast.targets.costs import CostModel


class InputData(NamedTuple):
    """Holds what the host tells the kernel about an input that may be broadcast."""

    is_broadcast: SSAValue
    strides: SSAValue | None = None
    """This is None at rank 1, where `is_broadcast` determines the stride."""
    layout: LayoutData | None = None
    """This is set if the plan lets the input be loaded at its own size."""
    pattern: PatternData | None = None
    """This is set if the input is broadcast in UB."""
    is_invariant: SSAValue | None = None
    """This is true if all tiles of a group take the same part, so that only the first loads it."""


class DynamicData(NamedTuple):
    """Holds the tiling data of a kernel for dynamic shapes."""

    split: CoreSplit | TileGroups
    tile: TileData
    extents: SSAValue
    inputs: dict[str, InputData]
    overflows_cache: SSAValue | None
    """This is set if the plan lets dense inputs bypass the L2 cache."""
    strides: dict[str, SSAValue]
    """This has an entry for each operand that may have gaps, unless it is one of `inputs`."""


class DynamicTiling:
    """Builds the tiling functions for frames of one rank, and emits the calls to them."""

    def __init__(self, name: str, layout: TileLayout, rank: int):
        formula, plan, target = layout.formula, layout.plan, layout.target
        self.name, self.formula, self.plan, self.rank = name, formula, plan, rank
        self.inputs = {n: load.tensor.name for n, load in formula.loads.items() if load.is_dynamic}
        """This maps the number of each input that may be broadcast at launch to its name."""
        self._padded = None
        self._adapted, self._may_hoist = frozenset[int](), rank > 1 and plan.hoist_loads
        if rank > 1 and not target.broadcast_in_transfer:
            wasted = gathered_for_an_unaligned_row(CostModel(target, busy_cores=target.cores))
            # Each row is both loaded and stored.
            self._padded = PaddedRows(formula.sparsity, shortest_unaligned=2 * wasted)
            self._adapted = frozenset(self.inputs)
            self._may_hoist = layout.may_hoist_at_launch
        elif rank > 1 and (plan.hoist_loads or plan.in_registers):
            self._adapted = formula.adaptable_inputs
        self._may_hoist &= bool(self._adapted)
        self._arithmetic = own_arithmetic(formula) if self._may_hoist else {}
        self._rules = InputRules(name, formula)
        multiple = row_multiple(formula, target)
        self._tiling = tiling_function(
            name, rank, plan, multiple, target, self._padded, self._may_hoist, formula.declared
        )
        self._grouping: list[FuncOp] = []

    @property
    def functions(self) -> list[FuncOp]:
        """Returns the functions that `compute` has called."""
        return [self._tiling.func, *self._rules.functions, *self._grouping]

    def compute(self, frame: HostFrame, cores: SSAValue) -> tuple[SSAValue, DynamicData]:
        """Returns how many cores to use, and the tiling data."""
        host, rules, to_tile = frame.build, self._rules, frame.to_tile
        extents = frame.extents
        if self.rank == 1:
            extents = to_tile = named(frame.sizes[0].value, "total")
        strides = {name: frame.strides(name) for name in self.inputs.values() if self.rank > 1}
        # Inputs whose strides are equal by declaration share the rules' results.
        alike: dict[SSAValue, list[int]] = {}
        for value in sorted(self._adapted):
            alike.setdefault(strides[self.inputs[value]], []).append(value)
        names = {each: self.inputs[first] for each, (first, *_) in alike.items()}
        rows_allowed = []
        if self._padded is not None and self.plan.fallback is None:
            fits = [rules.fits_rows(host, name, each) for each, name in names.items()]
            rows_allowed = [host.name_condition(host.all_of(fits), "may_have_rows")]
        split: CoreSplit | TileGroups | None
        used_cores, split, tile = self._tiling.call(host, [to_tile, cores, *rows_allowed])

        inputs = {n: InputData(frame.is_broadcast(n), strides.get(n)) for n in self.inputs.values()}
        best = None
        if self._may_hoist:
            best = Leader(pack_axes([host.index(0)] * self.rank, "no_leader"), host.value(0))
        for each, values in alike.items():
            query = self._query(host, each, values, tile, cores, best)
            layout, pattern, best = rules.choose(host, names[each], query)
            for name in map(self.inputs.__getitem__, values):
                inputs[name] = inputs[name]._replace(layout=layout, pattern=pattern)
        if best is not None and tile.grid is not None:
            split = self._group(host, best.leader, tile.grid, cores)
            used_cores = split.used_cores
            for each, values in alike.items():
                is_invariant = rules.is_invariant(host, names[each], each, split.walked)
                for name in map(self.inputs.__getitem__, values):
                    inputs[name] = inputs[name]._replace(is_invariant=is_invariant)

        flags = {name: each.is_broadcast for name, each in inputs.items()}
        overflows = overflows_cache(self.formula, self.plan, frame.sizes, flags)
        gapped = (each.name for each in self.formula.with_gaps if each.name not in inputs)
        others = {name: frame.strides(name) for name in gapped}
        assert used_cores is not None and split is not None
        return used_cores, DynamicData(split, tile, extents, inputs, overflows, others)

    def _query(
        self,
        host: IndexBuilder,
        strides: SSAValue,
        values: list[int],
        tile: TileData,
        cores: SSAValue,
        best: Leader | None,
    ) -> InputQuery:
        """Returns the question about the inputs with these numbers, which all have `strides`."""
        shape, by_rows, pitch, grid = tile
        assert pitch is not None and grid is not None
        by_rows = by_rows or host.truth(self.plan.fallback is not None)
        if best is None:
            return InputQuery(strides, shape, pitch, by_rows, None)
        arithmetic = host.value(sum(map(self._arithmetic.__getitem__, values)))
        return InputQuery(strides, shape, pitch, by_rows, Contest(best, grid, cores, arithmetic))

    def _group(
        self, host: IndexBuilder, leader: SSAValue, grid: SSAValue, cores: SSAValue
    ) -> TileGroups:
        types = {"leader": leader.type, "grid": grid.type, "cores": cores.type}
        comment = "Groups the tiles that share a part of the leader, so that a core loads it once."
        func, build = start_function(f"{self.name}.groups", types, comment)
        self._grouping = [func]
        return finish_function(func, tile_groups(build, *func.args)).call(
            host, [leader, grid, cores]
        )
