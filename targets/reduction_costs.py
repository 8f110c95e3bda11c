"""Describes how a chip reduces a tile in UB, and estimates what that costs.

A chip with registers adds up registers in groups, and then the lanes of the one that is left. A
chip without them shrinks each row by a block at a time, and halves the number of rows.
"""

from typing import NamedTuple

from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel

GROUP = 16
"""A sum takes this many registers, or pieces, one after another before it starts a new total."""
LEVELS = 4
"""`ub.accumulate` keeps this many totals, each of which has `GROUP` times the terms of the last."""

_MOST_REPEATS = 255
_TABLE_CALLS = 8
"""A table of the rows' offsets takes about this many calls to build."""


class ReducedTile(NamedTuple):
    """Gives the size of a tile of 4-byte elements, whose rows start `pitch` elements apart."""

    rows: int
    columns: int
    pitch: int
    is_float: bool = True

    def cost_of_rows(self, model: CostModel) -> Cost:
        """Prices reducing each row to one element."""
        target = model.target
        if target.register_chains:
            # The tail's instruction merges, which takes a move, and `Reduce` is issued alone.
            issue = self._issue(max(1, self.columns // target.lanes)) + 2 + 2
            return model.vector_work(self.rows * issue / target.timing.issue_width)
        return self._by_blocks(model) if self.is_float else self._by_halves(model)

    def cost_of_columns(self, model: CostModel) -> Cost:
        """Prices reducing each column to one element."""
        target = model.target
        if target.register_chains:
            registers = ceil_div(self.columns, target.lanes)
            issue = max(self._issue(self.rows), self.rows + 1)
            return model.vector_work(registers * issue / target.timing.issue_width)
        levels = max(1, (self.rows - 1).bit_length())
        work = _elementwise(max(1, self.rows - 1) * self.pitch, model, levels + self.rows % 2)
        return model.with_barriers(work, levels - 1)

    def _issue(self, registers: int) -> int:
        return registers * (1 if self.is_float else 2)

    def _by_blocks(self, model: CostModel) -> Cost:
        target, columns, stages = model.target, self.columns, []
        per_block = target.block_bytes // target.compute_bytes
        while columns > per_block:
            strips = ceil_div(columns, target.lanes)
            calls = min(strips * ceil_div(self.rows, _MOST_REPEATS), 2 * self.rows)
            stages.append(model.vector_work(self.rows * strips, calls))
            columns = ceil_div(columns, per_block)
        last = model.vector_work(ceil_div(self.rows, target.lanes // per_block), 2)
        return model.with_barriers(Cost.of_sequence([*stages, last]), len(stages))

    def _by_halves(self, model: CostModel) -> Cost:
        target = model.target
        per_block = target.block_bytes // target.compute_bytes
        levels = (ceil_div(self.columns, per_block) - 1).bit_length()
        halving = _elementwise(2 * self.rows * self.pitch, model, 1 + levels * self.rows)
        left = min(self.columns, per_block)
        gathers = left * ceil_div(self.rows, target.lanes) * target.timing.gather_cycles
        calls = _TABLE_CALLS + 3 * left
        work = Cost.of_sequence([halving, model.vector_work(gathers, calls)])
        return model.with_barriers(work, levels + calls)


def accumulation_cost(elements: int, model: CostModel) -> Cost:
    """Prices adding one piece's results to the totals. The rare carries are left out."""
    return _elementwise(elements, model, 1)


def extrapolation_cost(model: CostModel) -> Cost:
    """Prices three dependent instructions on one block each."""
    return model.with_barriers(_elementwise(3 * model.target.lanes, model, 3), 2)


def _elementwise(elements: int, model: CostModel, calls: int) -> Cost:
    """Prices tensor-level instructions with two sources, on so many elements in all."""
    per_register = max(1, 3 / model.target.timing.ub_ports)
    return model.vector_work(per_register * ceil_div(elements, model.target.lanes), calls)
