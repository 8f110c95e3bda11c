"""Emits the host's side of a kernel for dynamic shapes: it asks for the frame, and tiles it."""

from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.layout import row_multiple
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.core_split import CoreSplit
from bcast.passes.convert.dynamic.bypass import overflows_cache
from bcast.passes.convert.dynamic.input_rules import InputRules, LayoutData, PatternData
from bcast.passes.convert.dynamic.tile_rule import (
    PaddedRows,
    TileData,
    TilingResults,
    tiling_function,
)
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.utils.index_builder import named
from bcast.targets.broadcast_costs import gathered_for_an_unaligned_row
from bcast.targets.costs import CostModel


class InputData(NamedTuple):
    """Holds what the host tells the kernel about an input that may be broadcast."""

    is_broadcast: SSAValue
    strides: SSAValue | None = None
    """This is None at rank 1, where `is_broadcast` determines the stride."""
    layout: LayoutData | None = None
    """This is set if the plan lets the input be loaded at its own size, or only once."""
    pattern: PatternData | None = None
    """This is set if the input is broadcast in UB."""


class DynamicData(NamedTuple):
    """Holds the tiling data of a kernel for dynamic shapes."""

    split: CoreSplit
    tile: TileData
    extents: SSAValue
    inputs: dict[str, InputData]
    overflows_cache: SSAValue | None
    """This is set if the plan lets dense inputs bypass the L2 cache."""
    strides: dict[str, SSAValue]
    """This has an entry for each operand that may have gaps, unless it is one of `inputs`."""


class DynamicTiling:
    """Builds the tiling functions for frames of one rank, and emits the calls to them."""

    def __init__(self, name: str, formula: Formula, plan: Plan, rank: int):
        self.formula, self.plan, self.rank = formula, plan, rank
        self.target = target = target_of(formula.func)
        self.inputs = {n: load.tensor.name for n, load in formula.loads.items() if load.is_dynamic}
        """This maps the number of each input that may be broadcast at launch to its name."""
        self._padded = None
        self._has_layouts = False
        if rank > 1 and not target.broadcast_in_transfer:
            wasted = gathered_for_an_unaligned_row(CostModel(target, busy_cores=target.cores))
            # Each row is both loaded and stored.
            self._padded = PaddedRows(formula.sparsity, shortest_unaligned=2 * wasted)
        elif rank > 1:
            self._has_layouts = plan.hoist_loads or plan.in_registers
        self._rules = InputRules(name, target, is_inlined=formula.declared is not None)
        multiple = row_multiple(formula, target)
        self._tiling = tiling_function(name, rank, plan, multiple, target, self._padded)

    @property
    def functions(self) -> list[FuncOp]:
        """Returns the functions that `compute` has called."""
        return [self._tiling.func, *self._rules.functions]

    def compute(self, frame: HostFrame, cores: SSAValue) -> tuple[SSAValue, DynamicData]:
        """Returns how many cores to use, and the tiling data."""
        host, rules, to_tile = frame.build, self._rules, frame.to_tile
        extents = frame.extents
        if self.rank == 1:
            extents = to_tile = named(frame.sizes[0].value, "extents")
        strides = {name: frame.strides(name) for name in self.inputs.values() if self.rank > 1}
        rows_allowed = []
        if self._padded is not None and self.plan.fallback is None:
            fits = [rules.fits_rows(host, name, each) for name, each in strides.items()]
            rows_allowed = [host.all_of(fits)]
        tiling = self._tiling.call(host, [to_tile, cores, *rows_allowed])
        inputs = {
            name: self._input(frame, value, strides.get(name), tiling)
            for value, name in self.inputs.items()
        }
        flags = {name: each.is_broadcast for name, each in inputs.items()}
        overflows = overflows_cache(self.formula, self.plan, frame.sizes, flags)
        gapped = (each.name for each in self.formula.with_gaps if each.name not in inputs)
        others = {name: frame.strides(name) for name in gapped}
        data = DynamicData(tiling.split, tiling.tile, extents, inputs, overflows, others)
        return tiling.used_cores, data

    def _input(
        self, frame: HostFrame, value: int, strides: SSAValue | None, tiling: TilingResults
    ) -> InputData:
        """Emits the calls that describe one input that may be broadcast."""
        host, name = frame.build, self.inputs[value]
        data = InputData(frame.is_broadcast(name), strides)
        if strides is None:
            return data
        shape, by_rows, pitch, _ = tiling.tile
        assert pitch is not None and tiling.walked is not None
        by_rows = by_rows or host.truth(self.plan.fallback is not None)
        if self._padded is not None:
            return data._replace(pattern=self._rules.pattern(host, name, strides, shape, by_rows))
        if self._has_layouts and value in self.formula.adaptable_inputs:
            arguments = strides, shape, tiling.walked, pitch, by_rows
            return data._replace(layout=self._rules.layout(host, name, *arguments))
        return data
