"""Prices one tile: the UB that each value takes, and the time of each load, step and store.

None of this depends on how values share buffers.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from bcast.analysis.capacity import fitted_bytes
from bcast.analysis.formula import Formula
from bcast.analysis.images import ImageStep
from bcast.analysis.liveness.flow import Action, ActionKind
from bcast.analysis.steps import StepOp, tensor_operands
from bcast.analysis.tiles.layout import TileLayout
from bcast.analysis.vector.loop_nest import VectorLoopNest
from bcast.analysis.vector.selection import Selection
from bcast.analysis.vector.step_work import StepWork
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.elements import element_of
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Target
from bcast.targets.scenarios import Scenario

_FREE = Cost(0, 0)


class ActionRun(NamedTuple):
    """A run is the actions of one task. Its cost is cached under its `number`."""

    number: int
    actions: Sequence[Action]


class StepTable:
    """Caches the vector work of each step, for each layout of its operands."""

    def __init__(self, formula: Formula, target: Target):
        self.formula, self.target, self.widths = formula, target, formula.element_bytes
        self.work = formula.work
        self.operands = {
            step: {value: formula.number[value] for value in tensor_operands(step)}
            for step in formula.steps
            if step not in formula.scratch
        }
        """This has the operands of each step that computes, with their numbers."""
        self._steps: dict[Hashable, StepWork] = {}
        self._runs: dict[Hashable, int] = {}
        self.target_in = cache(lambda scenario: scenario.applied_to(target))

    def run_of(self, actions: Sequence[Action]) -> ActionRun:
        """Returns the run of these actions, with a number that equal runs share."""
        key = tuple((action.kind, action.subject) for action in actions)
        return ActionRun(self._runs.setdefault(key, len(self._runs)), actions)

    def work_of(self, step: StepOp, layout: TileLayout, adapted: frozenset[int]) -> StepWork:
        """Returns the work of a step. The host lays out the inputs in `adapted`."""
        varies, is_flat = (
            tuple(map(layout.varies, self.operands[step].values())),
            not layout.loops_over_rows,
        )
        if (key := (step, varies, adapted, is_flat)) not in self._steps:
            operands = dict(zip(self.operands[step], varies, strict=True))
            maybe = [self.formula.values[n] for n in adapted]
            self._steps[key] = StepWork.of(step, operands, maybe, is_flat, self.target)
        return self._steps[key]


class Tiles:
    """Holds the sizes and the costs of a full tile under one layout."""

    def __init__(self, table: StepTable, layout: TileLayout, plan: Plan):
        self.formula, self.layout, self.table = table.formula, layout, table
        tiling, target, formula = layout.tiling, table.target, table.formula
        # An input that is broadcast in UB is dead after that step, so it can share its buffer.
        loaded = layout.inputs if target.broadcast_in_transfer else {}
        at_launch = formula.adaptable_inputs.intersection(loaded)
        self.invariant = layout.invariant
        self.private = self.invariant | layout.maybe_invariant
        self.private |= at_launch if plan.hoist_loads else frozenset()
        """These values may be loop-invariant, so each needs a buffer to itself."""
        small = frozenset(
            v for v, each in loaded.items() if each.rows * each.columns < tiling.elements
        )
        self.small = small | at_launch if plan.in_registers else small
        """These inputs may be smaller than the tile, so no result can overwrite them."""
        may_hoist = plan.hoist_loads and plan.in_registers
        adapted = at_launch if may_hoist else frozenset()
        self.model = layout.launch_summary.cost_model(target)
        self.work_split = layout.launch_summary.work_split(target.cores)
        self.accesses = list(map(layout.access, range(len(formula.values))))
        self.steps = {step: table.work_of(step, layout, adapted) for step in table.operands}
        self.exact_bytes = [
            ceil_div(each.capacity(target) * bits, 8)
            for each, bits in zip(self.accesses, formula.element_bits, strict=True)
        ]
        # Whole registers hold whole granules too.
        self.bytes = [fitted_bytes(size, target) for size in self.exact_bytes]
        self.hoisted_bytes = [
            fitted_bytes(tiling.columns * element_of(value.type).bytes, target)
            for step in self.steps.values()
            if step.hoisted
            for value in step.hoisted.chain.results
        ]
        self._prices: dict[Scenario, TilePrices] = {}

    def is_invariant(self, action: Action) -> bool:
        """Returns whether only the first iteration does the action."""
        return bool(action.writes) and self.accesses[action.writes[0]].is_invariant

    def prices(self, scenario: Scenario) -> "TilePrices":
        """Returns the costs of the work on this tile in that scenario."""
        if scenario not in self._prices:
            model = replace(self.model, target=self.table.target_in(scenario))
            self._prices[scenario] = TilePrices(self, model)
        return self._prices[scenario]


class TilePrices:
    """Prices the loads, steps and stores of a full tile with one cost model."""

    def __init__(self, tiles: Tiles, model: CostModel):
        self.tiles, self.model = tiles, model
        self._runs: dict[int, tuple[Cost, Cost]] = {}

    def of_run(self, run: ActionRun) -> tuple[Cost, Cost]:
        """Returns the run's cost in the first iteration, and in each of the others."""
        if run.number not in self._runs:
            firsts, laters = [], []
            for action in run.actions:
                first, later = self._price(action.kind, action.subject)
                firsts.append(first)
                laters.append(_FREE if self.tiles.is_invariant(action) else later)
            first = Cost.of_sequence(firsts) if firsts[1:] else firsts[0]
            self._runs[run.number] = first, first if laters == firsts else Cost.of_sequence(laters)
        return self._runs[run.number]

    def _price(self, kind: ActionKind, subject: int) -> tuple[Cost, Cost]:
        tiles, model = self.tiles, self.model
        formula, layout = tiles.formula, tiles.layout
        if kind is ActionKind.LOAD:
            cost = tiles.accesses[subject].transfer.load_cost(model)
        elif kind is ActionKind.STORE:
            stores = (layout.stored(subject, output) for output in formula.stores[subject])
            cost = Cost.of_sequence(each.transfer.store_cost(model) for each in stores)
        elif isinstance(step := tiles.table.work[subject], ImageStep) or step in formula.scratch:
            cost = layout.move_cost(step, model)
        else:
            return self._price_step(step)
        return cost, cost

    def _price_step(self, step: StepOp) -> tuple[Cost, Cost]:
        tiles = self.tiles
        result = tiles.accesses[tiles.formula.number[step.results[0]]]
        rows, columns = (
            (result.rows, result.columns) if tiles.layout.loops_over_rows else (1, result.span)
        )
        work, hoisted, at_launch = tiles.steps[step]
        if isinstance(work, Selection):
            operands = tiles.table.operands[step].values()
            cost = tiles.layout.instruction_cost(
                work.instruction, operands, rows * columns, self.model
            )
        else:
            cost = self._function_cost(work, rows, columns)
        if hoisted is None:
            return cost, cost
        first = Cost.of_sequence([self._function_cost(hoisted, 1, columns), cost])
        return first, first if at_launch else cost

    def _function_cost(self, nest: VectorLoopNest, rows: int, columns: int) -> Cost:
        registers = ceil_div(columns, self.model.target.lanes)
        return self.model.vector_function(nest.sections(rows, registers))
