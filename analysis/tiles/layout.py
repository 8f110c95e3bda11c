"""Gives every value of a formula its tile access under a plan.

An input that is broadcast reaches its full size in one of three ways:

- The transfer expands it, on a chip whose copies can broadcast.
- It is loaded as one row, one column or one element, and register loads repeat it.
- It is loaded as it lies in GM, and a `bcast.spread` step or its readers broadcast it in UB. Most
  instructions of such a chip take a tile as one run, so all values pad rows to one pitch.
"""

import math
from collections.abc import Iterable
from functools import cached_property

from bcast.analysis.formula import Formula, Work
from bcast.analysis.images import ImageStep
from bcast.analysis.spreads import Shortcuts, SpreadUse
from bcast.analysis.tiles.access import TileAccess
from bcast.analysis.tiles.broadcast import BroadcastPattern
from bcast.analysis.tiles.tiling import Tiling
from bcast.analysis.tiles.traffic import summarize_launch
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.candidates import LoadTechnique
from bcast.dialects.elements import element_of
from bcast.shapes import Shape
from bcast.shapes.frame.static import dense_strides
from bcast.shapes.signature import Output
from bcast.support.numbers import round_up
from bcast.targets import broadcast_costs
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Instruction, Target


def row_multiple(formula: Formula, target: Target) -> int:
    """Returns the least pitch at which the rows of every value's tile start on a block."""
    return target.block_bytes // min(element_of(value.type).bytes for value in formula.values)


class TileLayout:
    """The layout holds the tile accesses of a formula's values, and the traffic that they make.

    Values are known by their numbers in the formula.
    """

    def __init__(self, formula: Formula, tiling: Tiling, plan: Plan, target: Target):
        self.formula, self.tiling, self.plan, self.target = formula, tiling, plan, target
        self._dense: dict[int, TileAccess] = {}
        self._spread_of = {formula.number[step.results[0]]: step for step in formula.scratch}
        self._spread_of |= formula.spread_of_scratch
        self.inputs = {value: self._input(value) for value in formula.loads}
        tensors = {formula.loads[value].tensor: each for value, each in self.inputs.items()}
        output_bytes = sum(output.element.bytes for output in formula.signature.outputs)
        self.launch_summary, streamed = summarize_launch(
            tiling, tensors, formula.scalar_inputs, output_bytes, plan.bypass, target
        )
        self.bypassing = [v for v in formula.may_bypass if formula.loads[v].tensor in streamed]
        """These inputs are read past the L2 cache."""

    def access(self, value: int) -> TileAccess:
        """Returns the access of an input, of a step's result, or of the scratch of a broadcast."""
        if value in self.inputs:
            return self.inputs[value]
        if value in self.formula.origins:
            return self._unexpanded(value)
        if (spread := self._spread_of.get(value)) is None:
            return self.dense(value)
        source = self.formula.source_of(spread)
        varies = self._unexpanded(source).varies & Varies.BY_TILE
        if value == self.formula.scratch[spread]:
            count = max(1, self._scratch_elements(source))
            return TileAccess.contiguous((), self._width(value), count, varies)
        if value in self.compact:
            count = math.prod(self._compact_shape(value))
            return TileAccess.contiguous((), self._width(value), count, varies)
        dense = self.dense(value)
        return dense._replace(varies=dense.varies & ~Varies.BY_TILE | varies)

    def dense(self, value: int) -> TileAccess:
        """Returns the access that the value has as the result of a step, or as an output."""
        if (width := self._width(value)) not in self._dense:
            strides, pitch = dense_strides(self.tiling.frame), self.pitch(value)
            self._dense[width] = TileAccess.expanded(self.tiling, strides, width, pitch)
        return self._dense[width]

    def stored(self, value: int, output: Output) -> TileAccess:
        """Returns the access by which a value is stored to one of its outputs."""
        if not self.formula.is_strided or self._is_typical:
            return self.dense(value)
        strides = self.formula.access_of(output).strides
        return TileAccess.expanded(self.tiling, strides, self._width(value), self.pitch(value))

    def pitch(self, value: int) -> int:
        """Returns how far apart the value's rows start in UB, if it has an element for each."""
        if not self.target.broadcast_in_transfer:
            return self._common_pitch
        return round_up(self.tiling.columns, self.target.block_bytes // self._width(value))

    @property
    def loops_over_rows(self) -> bool:
        """Tells whether vector work loops over the rows, and does not take the tile as one run."""
        return self.tiling.by_rows and self.target.broadcast_in_transfer

    def varies(self, value: int) -> Varies:
        """Returns how vector work sees the value vary, which decides what it can hoist."""
        if self.target.broadcast_in_transfer:
            return self.access(value).varies
        return Varies.BY_TILE | Varies.BY_LANE

    def pattern(self, value: int) -> BroadcastPattern:
        """Returns the pattern of a value that is yet to be broadcast in UB."""
        return BroadcastPattern.of(self.tiling, self._origin_strides(value))

    def move_cost(self, step: Work, model: CostModel) -> Cost:
        """Returns the cost of a step that only moves data within UB."""
        assert not isinstance(step, ImageStep)
        source, result = self.formula.source_of(step), self.formula.number[step.results[0]]
        pattern, width = self.pattern(source), self._width(source)
        if result in self.shortcuts.in_place:
            # In a typical launch, the input fills the tile.
            return Cost(0, 0)
        if result not in self.compact:
            return pattern.cost(self.tiling, self.pitch(source), width, model)
        rows, columns = self._compact_shape(result)
        directions = pattern.down, pattern.across
        return broadcast_costs.repeat(model, rows, columns, columns, width, *directions)

    def instruction_cost(
        self, instruction: Instruction, operands: Iterable[int], count: int, model: CostModel
    ) -> Cost:
        """Returns the cost of a tensor-level instruction on `count` elements of these operands."""
        if not (compact := [each for each in operands if each in self.compact]):
            return model.instruction(instruction, instruction.operands.count("v") + 1, count)
        shape = 1, count, count
        for value in compact:
            if (pattern := self.compact[value]).down or pattern.across:
                shape = *pattern.shape(self.tiling), pattern.row_length or self.pitch(value)
        width = self._width(compact[0])
        return broadcast_costs.instruction_on_rows(model, instruction, width, *shape)

    @cached_property
    def compact(self) -> dict[int, BroadcastPattern]:
        """Returns the pattern of each spread's result that its readers broadcast by strides.

        Those need rows that start on blocks. In a flat tile, the first says what a row is.
        """
        found, row_length = {}, 0
        for value, use in self.formula.spread_uses.items():
            if not use.may_be_compact or self._may_be_any_size(use.source):
                continue
            pattern, block = self.pattern(use.source), self.target.block_bytes // self._width(value)
            if pattern.axes or pattern.is_whole or pattern.row_length % block:
                continue
            if pattern.row_length in (0, row_length := row_length or pattern.row_length):
                found[value] = pattern
        return found

    @cached_property
    def shortcuts(self) -> Shortcuts:
        """Returns what the kernel leaves out."""
        uses = self.formula.spread_uses.items()
        skipped = frozenset(
            value
            for value, use in uses
            if use.may_be_skipped and not self._may_be_any_size(use.source)
            if (pattern := self.pattern(use.source)).is_whole
            or (pattern.across and value in self.compact)
        )
        at_launch = self._spreads_at_launch.items()
        compact = frozenset(self.compact).union(n for n, use in at_launch if use.may_be_compact)
        in_place = frozenset(n for n, use in at_launch if use.may_be_skipped and use.is_only_reader)
        return Shortcuts(self.unused_scratch, compact, skipped, in_place)

    @cached_property
    def may_hoist_at_launch(self) -> bool:
        """Tells whether the spreads of an input that turns out to be loop-invariant run once."""
        uses = self._spreads_at_launch.values()
        return self._may_hoist_spreads and all(use.has_lasting_source for use in uses)

    @cached_property
    def maybe_invariant(self) -> frozenset[int]:
        """Returns the sources and the results of the spreads that a launch may hoist."""
        uses = self._spreads_at_launch.items() if self.may_hoist_at_launch else ()
        return frozenset(each for value, use in uses for each in (value, use.source))

    @cached_property
    def _spreads_at_launch(self) -> dict[int, SpreadUse]:
        """Returns the spreads of which only the launch tells the pattern."""
        uses = self.formula.spread_uses.items() if self.formula.frame == DYNAMIC_FRAME else ()
        return {value: use for value, use in uses if self._may_be_any_size(use.source)}

    @cached_property
    def invariant(self) -> frozenset[int]:
        """Returns the loop-invariant values, which later iterations read from their buffers."""
        formula = self.formula
        skipped = self.shortcuts.skipped
        results = (use.source if n in skipped else n for n, use in formula.spread_uses.items())
        whole = (*self.inputs.keys() - formula.origins.keys(), *results)
        return frozenset(value for value in whole if self.access(value).is_invariant)

    @cached_property
    def unused_scratch(self) -> frozenset[int]:
        formula = self.formula
        return frozenset(
            formula.scratch[use.step]
            for value, use in formula.spread_uses.items()
            if value in self.compact or not self._scratch_elements(use.source)
        )

    @property
    def is_possible(self) -> bool:
        """Tells whether copies can move each operand, and no gather has to fill padded rows."""
        if self.tiling.by_rows and any(each.axes for each in self._patterns):
            return False
        if not self.formula.is_strided:
            return True
        stores = self.formula.stores.items()
        copied = [self.stored(value, output) for value, outputs in stores for output in outputs]
        copied += () if self.target.broadcast_in_transfer else self.inputs.values()
        return all(each.transfer.has_plain_rows(self.target) for each in copied)

    @cached_property
    def techniques(self) -> tuple[LoadTechnique, ...]:
        """Returns how its loads differ from one plain copy of each input for each tile."""
        target, is_grouped = self.target, self.tiling.groups > 1
        loaded = [each for each in self.inputs.values() if not each.is_invariant]
        rows = LoadTechnique.ROWS if target.broadcast_in_transfer else LoadTechnique.PADDED_ROWS
        hoisted = LoadTechnique.HOISTED_IN_GROUPS if is_grouped else LoadTechnique.HOISTED
        techniques = {
            rows: self.tiling.by_rows,
            LoadTechnique.NDDMA: any(each.transfer.needs_nddma(target) for each in loaded),
            LoadTechnique.SPLAT: any(each.is_splat for each in self.inputs.values()),
            LoadTechnique.GATHER: any(each.axes for each in self._patterns),
            LoadTechnique.REPEAT: any(not each.axes for each in self._patterns),
            hoisted: bool(self.invariant),
            LoadTechnique.BYPASS_L2: bool(self.bypassing),
        }
        return tuple(technique for technique, is_used in techniques.items() if is_used)

    def _input(self, value: int) -> TileAccess:
        formula, tiling, plan = self.formula, self.tiling, self.plan
        if value in formula.origins:
            return self._unexpanded(value)
        load, is_free = formula.loads[value], value not in formula.inputs_needed_whole
        if not self.target.broadcast_in_transfer:
            if self._is_typical:
                return self.dense(value)
            return TileAccess.expanded(tiling, load.strides, self._width(value), self.pitch(value))
        varies, width = (
            self._by_tile(load.strides, is_free and plan.hoist_loads),
            self._width(value),
        )
        if is_free and plan.in_registers:
            small = TileAccess.for_registers(tiling, load.strides, width, varies, self.target)
            if small is not None:
                return small
        return TileAccess.expanded(tiling, load.strides, width, self.pitch(value), varies)

    def _unexpanded(self, value: int) -> TileAccess:
        strides = self._origin_strides(value)
        if self._may_be_any_size(value):
            return self.dense(value)._replace(strides=strides)
        varies, width = self._by_tile(strides, self._may_hoist_spreads), self._width(value)
        return TileAccess.unexpanded(self.tiling, strides, width, self.pitch(value), varies)

    def _by_tile(self, strides: Shape, may_keep: bool) -> Varies:
        is_invariant = may_keep and 0 in strides and self.tiling.is_invariant(strides)
        return Varies(0) if is_invariant else Varies.BY_TILE

    @cached_property
    def _may_hoist_spreads(self) -> bool:
        """Tells whether a broadcast's result may be hoisted. No instruction may overwrite it."""
        return self.plan.hoist_loads and self.formula.overwritten.isdisjoint(self._spread_of)

    @property
    def _is_typical(self) -> bool:
        """Tells whether the strides are unknown, as in a dynamic frame or a probe of tile sizes."""
        return self.tiling.is_probe or self.formula.frame == DYNAMIC_FRAME

    def _origin_strides(self, value: int) -> Shape:
        origin = self.formula.origins[value]
        return (0,) * len(self.tiling.frame) if origin is None else origin.strides

    def _may_be_any_size(self, value: int) -> bool:
        """Tells whether the size is unknown, as in a dynamic frame or a probe of tile sizes."""
        origin, frame = self.formula.origins[value], self.formula.frame
        if origin is None:
            return False
        return origin.is_dynamic if frame == DYNAMIC_FRAME else self._is_typical

    def _scratch_elements(self, source: int) -> int:
        if self._may_be_any_size(source):
            return self.tiling.elements * broadcast_costs.offsets_per_element(self._width(source))
        return self.pattern(source).scratch_elements(self.tiling, self._width(source), self.target)

    def _compact_shape(self, value: int) -> tuple[int, int]:
        return self.compact[value].compact_shape(self.tiling, self._width(value), self.target)

    @property
    def _patterns(self) -> list[BroadcastPattern]:
        return [self.pattern(self.formula.source_of(spread)) for spread in self.formula.scratch]

    @cached_property
    def _common_pitch(self) -> int:
        return round_up(self.tiling.columns, row_multiple(self.formula, self.target))

    def _width(self, value: int) -> int:
        return self.formula.element_bytes[value]
