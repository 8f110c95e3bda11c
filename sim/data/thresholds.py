"""Finds the thresholds of a formula, and searches for inputs that lie on them.

A threshold is where a value meets a level at which the formula changes its course, as `3 * x + b`
meets 6 in `minimum(3 * x + b, 6)`. The search needs no algebra: it finds two sets of inputs that
lie on different sides, and bisects between them with the formula in plain f32.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bcast.shapes.elements import BOOL, F32, F64, Kind
from bcast.sim.arrays import Array
from bcast.sim.bounds.images import CRITICAL_POINTS
from bcast.sim.bounds.rewrites import quantises
from bcast.sim.conversions import dtype_of, float_limits
from bcast.sim.data.values import Values
from bcast.sim.nodes import FormulaNode, ancestry
from bcast.sim.pieces import Rows
from bcast.sim.reference import Reference

_BETWEEN_OPERANDS = ("lt", "le", "gt", "ge", "eq", "ne", "maximum", "minimum", "mod", "fmod")
_LEVELS: dict[str, Sequence[Sequence[float]]] = {
    **CRITICAL_POINTS,
    **dict.fromkeys(("mul", "hypot", "cosh", "isinf", "isfinite", "cast"), ()),
    **dict.fromkeys(("relu", "sign"), ((0,),)),
    **dict.fromkeys(("div", "div_exact", "floor_div", "mod", "fmod"), ((), (0,))),
    **dict.fromkeys(("floor", "ceil", "trunc"), ((-1, 1),)),
    "expm1": ((88.72,),),
    "scalbn": ((), (-126, 128)),
    "softplus_beta": ((), (0,)),
    # These functions have subnormal results at the first of their levels.
    "exp": ((-95, 88.72),),
    "exp2": ((-138, 128),),
    "erfc": ((9.6,),),
    **dict.fromkeys(("sigmoid", "softplus"), ((-95,),)),
    **dict.fromkeys(("silu", "mish"), ((-91.86,),)),
    "gelu": ((-13.15,),),
    "gelu_tanh": ((-10.1,),),
    "lgamma": ((-1, 0, 1, 2),),
    "digamma": ((-1, 0, 1.4616321),),
    "round": ((-0.5, 1.5, 2.5),),
    "pow": ((0,), (1,)),
}
"""For each operand, these are the levels at which the result jumps, turns, overflows or ends."""

_TRIES = 24
_ROUNDS = 3
_MOST_EVALUATIONS = 1 << 17
"""This limits thresholds times nodes. Only a formula of several hundred ops has more."""


class Threshold(NamedTuple):
    """A threshold is the place where `value` meets `level`."""

    value: FormulaNode
    level: FormulaNode | None
    """If it is None, `value` is a step function, and each of its steps is a threshold."""
    inputs: frozenset[FormulaNode]
    """The value and the level depend on these inputs."""


def thresholds_of(outputs: Collection[FormulaNode], random: np.random.Generator) -> list[Threshold]:
    """Returns the thresholds that have a level, or a random sample if they are too many."""
    inputs, found = inputs_of_nodes(outputs), dict[object, Threshold]()
    for node in inputs:
        for value, level in _meetings(node):
            key = value, level if level.value is None else float(level.value)
            if value.element is not BOOL and (reads := inputs[value].union(inputs.get(level, ()))):
                found.setdefault(key, Threshold(value, level, reads))
    thresholds, most = [*found.values()], max(1, _MOST_EVALUATIONS // len(inputs))
    if len(thresholds) <= most:
        return thresholds
    return [thresholds[n] for n in random.choice(len(thresholds), most, replace=False)]


def roundings_of(outputs: Collection[FormulaNode]) -> list[Threshold]:
    """Returns a threshold with no level for each op that quantises a float."""
    return [
        Threshold(node, None, inputs)
        for node, inputs in inputs_of_nodes(outputs).items()
        if inputs
        and (node.name == "floor_div" or quantises(node))
        and node.operands[0].element.kind is Kind.FLOAT
    ]


def inputs_of_nodes(outputs: Collection[FormulaNode]) -> dict[FormulaNode, frozenset[FormulaNode]]:
    """Returns, for each node that an output needs, the inputs on which it depends."""
    inputs: dict[FormulaNode, frozenset[FormulaNode]] = {}
    for node in ancestry(outputs):
        own = {node} if node.name == "input" else set()
        inputs[node] = frozenset(own.union(*(inputs[each] for each in node.operands)))
    return inputs


def _meetings(node: FormulaNode) -> Iterator[tuple[FormulaNode, FormulaNode]]:
    """Yields each pair of a value and a level at which `node` changes its course."""
    if node.name in (*_BETWEEN_OPERANDS, "clamp"):
        yield from ((node.operands[0], other) for other in node.operands[1:])
    for operand, levels in zip(node.operands, _levels(node), strict=False):
        yield from (
            (operand, FormulaNode("constant", F64, value=np.array(each))) for each in levels
        )


def _levels(node: FormulaNode) -> Sequence[Sequence[float]]:
    to = node.element
    if node.name in ("shl", "shr"):
        return (), (0, to.bits)
    if node.name != "cast":
        return _LEVELS.get(node.name, ())
    of = node.operands[0].element
    if to.kind is Kind.FLOAT:
        largest = float(float_limits(dtype_of(to)).max)
        return () if to is F32 else ((-largest, largest),)
    if to is BOOL:
        return ((0,),)
    ends = float(to.values[0]), float(to.values[-1])
    return ((*ends, -1, 1),) if of.kind is Kind.FLOAT else (ends,)


class Crossings(NamedTuple):
    """This is the result of a search. Its arrays have a row for each threshold."""

    is_found: Array
    ordinals: Rows
    """For the inputs that may move, these are the first values on the threshold or past it."""
    directions: Rows
    """Each is 1 if the input has moved up to get there, -1 if down, and 0 if not at all."""


class ThresholdSearch:
    """This search moves the inputs that are `movable`, and leaves the others as they are."""

    def __init__(
        self,
        thresholds: Sequence[Threshold],
        movable: Mapping[FormulaNode, Values],
        random: np.random.Generator,
    ):
        self._thresholds, self._movable, self._random = thresholds, movable, random
        wanted = {node: None for each in thresholds for node in each[:2] if node is not None}
        self._formula = Reference(wanted, np.float32)

    def crossings(self, start: Rows) -> Crossings:
        """Searches from each point of `start`, which has a row of points for each threshold."""
        side = self._sides(start)
        near = {node: values.ordinals(start[node]) for node, values in self._movable.items()}
        result = Crossings(np.zeros(side.shape, bool), near, {n: 0 * k for n, k in near.items()})
        tries = self._random_tries(near)
        # A narrow window, as in `abs(x - 100) < 1`, is reached from a threshold inside it.
        for _ in range(_ROUNDS):
            far, is_across = self._first_across(start, side, tries)
            if not (is_new := is_across & ~result.is_found).any():
                break
            far = {node: np.where(is_new, far[node], near[node]) for node in near}
            edge = self._bisect(start, side, near, far)
            ways = {n: (far[n] > near[n]).astype(int) - (far[n] < near[n]) for n in near}
            result = Crossings(
                result.is_found | is_new,
                {node: np.where(is_new, edge[node], result.ordinals[node]) for node in near},
                {node: ways[node] + result.directions[node] for node in near},
            )
            if result.is_found.any(axis=1).all():
                break
            picks = self._random.choice(np.flatnonzero(result.is_found), (*side.shape, _TRIES))
            tries = {node: each.flat[picks] for node, each in result.ordinals.items()}
        return result

    def _random_tries(self, near: Rows) -> Rows:
        """Draws far points. Most move one input and keep the others ordinary, and some move all."""
        shape = (*next(iter(near.values())).shape, _TRIES)
        is_read = np.array([[node in each.inputs for each in self._thresholds] for node in near])
        counts, numbers = is_read.sum(axis=0), is_read.cumsum(axis=0) - 1
        chosen = self._random.integers(0, counts[:, None, None], shape)
        moves_all = np.arange(_TRIES) >= _TRIES * 2 // 3
        tries = {}
        for (node, values), reads, number in zip(
            self._movable.items(), is_read, numbers, strict=True
        ):
            moves = reads[:, None, None] & (moves_all | (chosen == number[:, None, None]))
            others = values.ordinals(values.scattered(self._random, (shape[1], _TRIES)))
            others[:, 3::4] = self._random.choice(values.limits, others[:, 3::4].shape)
            tries[node] = np.where(moves, others, near[node][..., None])
        return tries

    def _first_across(self, start: Rows, side: Array, tries: Rows) -> tuple[Rows, Array]:
        shape = (*side.shape, _TRIES)
        held = {node: np.broadcast_to(each[..., None], shape) for node, each in start.items()}
        sides = self._sides(held | self._at(tries))
        is_across = (sides > side[..., None]) | (sides < side[..., None])
        first = is_across.argmax(axis=-1)[..., None]
        far = {node: np.take_along_axis(each, first, -1)[..., 0] for node, each in tries.items()}
        return far, np.asarray(is_across.any(axis=-1))

    def _bisect(self, start: Rows, side: Array, near: Rows, far: Rows) -> Rows:
        """Halves the distance in all inputs at once, until only neighbours are left."""
        longest = max(np.abs(far[node] * 1.0 - near[node]).max() for node in near)
        for _ in range(int(longest).bit_length() + 1):
            middle = {node: _middle(near[node], far[node]) for node in near}
            is_near = self._sides(start | self._at(middle)) == side
            near = {node: np.where(is_near, middle[node], near[node]) for node in near}
            far = {node: np.where(is_near, far[node], middle[node]) for node in near}
        return far

    def _at(self, ordinals: Rows) -> Rows:
        return {node: self._movable[node].at(each) for node, each in ordinals.items()}

    @np.errstate(all="ignore")
    def _sides(self, rows: Rows) -> Array:
        """Returns the sign of each value's distance from its level, or else the value itself."""
        values = self._formula.at(rows)
        sides = np.empty(next(iter(rows.values())).shape)
        for row, (value, level, _) in enumerate(self._thresholds):
            if level is None:
                sides[row] = values[value][row]
            else:
                a, b = (
                    values[n] if n.value is not None else values[n][row] for n in (value, level)
                )
                sides[row] = np.sign(np.subtract(a, b, dtype=np.float64))
        return sides


def _middle(a: Array, b: Array) -> Array:
    """Returns the mean of two arrays of i64, without the sum that could overflow."""
    middle: Array = (a & b) + ((a ^ b) >> 1)
    return middle
