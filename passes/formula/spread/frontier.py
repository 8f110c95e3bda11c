"""Chooses the values to broadcast in UB: the last ones that still have an input's own shape."""

from collections import Counter
from collections.abc import Hashable

from bcast.analysis.formula import Formula
from bcast.analysis.steps import StepOp, is_splat, is_spread, tensor_operands
from bcast.dialects.bcast.target import target_of
from bcast.targets.model import Target

_UNIFORM: Hashable = "one element"
"""This is the key of a value that is computed from scalars alone."""
_SPARE_SPREADS = 2
"""Hoisting the work on inputs of one shape may add at most so many broadcasts."""
_STEPS_WORTH_A_SPREAD = 3
"""If only a call tells an input's shape, each added broadcast must hoist so many steps."""
_MOST_SPARE_SPREADS = 5
"""Costly work on such an input may add up to so many, since it may turn out to be one element."""


def can_spread(formula: Formula, value: int) -> bool:
    """Tells whether the target can broadcast elements of this value's size."""
    return formula.element_bits[value] // 8 in target_of(formula.func).spread_bytes


class Frontier:
    """Finds the boundary between a formula's small values and those that fill a tile.

    Values are known by their numbers in the formula. `small` maps each small value to a key for its
    layout in UB, and a step stays small only if all its operands have one key. With `hoist`, the
    key is an input's strides, because inputs with equal strides are loaded in one layout.
    Otherwise, or if only a call tells the strides, each input has a key of its own, so it combines
    with no other input.
    """

    def __init__(self, formula: Formula, target: Target, hoist: bool):
        self.formula, self.target, self.hoist = formula, target, hoist
        self.operands = {
            step: [formula.number[v] for v in tensor_operands(step) if not is_splat(v.owner)]
            for step in formula.steps
        }
        self._readers: dict[int, list[StepOp]] = {}
        for step, operands in self.operands.items():
            for value in operands:
                self._readers.setdefault(value, []).append(step)
        self._roots: dict[int, Hashable] = {
            value: load.layout_key if hoist else value
            for value, load in formula.loads.items()
            if (load.is_dynamic or load.is_broadcast) and value not in formula.reduced
        }
        shapes = Counter(self._roots.values())
        # Hoisting is tried for every key, and then undone where it needs too many broadcasts.
        self._propagate({*shapes, _UNIFORM} if hoist else set())
        spread_counts = Counter(self.small[value] for value in self.values)
        steps = Counter(key for value, key in self.small.items() if value not in self._roots)
        worth = {
            key: min(_MOST_SPARE_SPREADS, steps[key] // _STEPS_WORTH_A_SPREAD) for key in shapes
        }
        spare = {key: _SPARE_SPREADS if isinstance(key, tuple) else worth[key] for key in shapes}
        if any(spread_counts[key] > count + spare[key] for key, count in shapes.items()):
            self._propagate(
                {_UNIFORM} | {k for k, n in shapes.items() if spread_counts[k] <= n + spare[k]}
            )

    @property
    def values(self) -> list[int]:
        """Returns the values to spread: the small ones that a store or a full step reads."""
        return [value for value in self.small if self._is_needed_in_full(value)]

    def is_small(self, step: StepOp) -> bool:
        """Tells whether a step runs before its operands are spread."""
        return self.formula.number[step.results[0]] in self.small

    def _propagate(self, may_fan_out: set[Hashable]) -> None:
        """Computes `small` forward from the inputs.

        Unless its key is in `may_fan_out`, a step stays small only if it is the sole reader of its
        operands.
        """
        self.small = dict(self._roots)
        for step, operands in self.operands.items():
            keys = {self.small.get(value) for value in operands} or {_UNIFORM}
            if len(keys) > 1 or (key := keys.pop()) is None or is_splat(step):
                continue
            if is_spread(step) or self.formula.number[step.results[0]] in self.formula.reduced:
                continue
            if key in may_fan_out or (
                operands and all(len(self._readers[v]) == 1 for v in operands)
            ):
                self.small |= dict.fromkeys(map(self.formula.number.__getitem__, step.results), key)
        # If a step must be full, so must its readers, and its operands must then be spread, which
        # may be impossible too. So this repeats until nothing changes.
        while full := [step for step in self.formula.steps if self._must_be_full(step)]:
            for result in (result for step in full for result in step.results):
                del self.small[self.formula.number[result]]

    def _must_be_full(self, step: StepOp) -> bool:
        """Tells whether a step that is marked as small has to run on whole tiles after all."""
        return self.is_small(step) and (
            self._has_unspreadable_result(step) or not self.small.keys() >= {*self.operands[step]}
        )

    def _has_unspreadable_result(self, step: StepOp) -> bool:
        """Tells whether a result of the step would have to be spread, but cannot be.

        An intermediate step of a widening cast is exempt.
        """
        bits, operands = self.formula.element_bits, self.operands[step]
        widest = max((bits[value] for value in operands), default=0)
        return any(
            self._is_needed_in_full(value)
            and not can_spread(self.formula, value)
            and not 0 < widest < bits[value] < 8 * self.target.compute_bytes
            for value in map(self.formula.number.__getitem__, step.results)
        )

    def _is_needed_in_full(self, value: int) -> bool:
        readers = self._readers.get(value, ())
        return value in self.formula.stores or not all(map(self.is_small, readers))
