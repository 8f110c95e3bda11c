"""Plants patterns along the rows that a reduction combines.

One element of a long row hardly shows in its sum, and does not show in its maximum at all. So some
rows get one element that decides the result, and some get terms whose sum is exact. A row is the
elements of one result, whichever axes they lie on.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bcast.shapes.elements import Kind
from bcast.shapes.signature import Input
from bcast.sim.arrays import Array
from bcast.sim.conversions import convert_saturating
from bcast.sim.data.values import Values
from bcast.sim.nodes import FormulaNode
from bcast.sim.pieces import TracedPiece
from bcast.sim.views import Reduced

_Pattern = Callable[[Array, Array, Array], Array]
"""This takes the ordinary values, and masks of a chosen position and of the row's start."""

_PEAK, _LARGE_MEAN = 8, 1000
_PEAKS: list[_Pattern] = [
    lambda x, at, _: np.where(at, _PEAK, x),
    lambda x, at, _: np.where(at, -_PEAK, x),
    lambda x, at, _: np.where(at, _PEAK, 0),
    lambda x, at, _: np.where(at, -_PEAK, 1),
]
_LEVELS: list[_Pattern] = [
    lambda x, *_: np.ones_like(x),
    lambda x, *_: np.where(x > np.median(x), 1, -1),
    # A tail that is padded with zeros shows in a row that has only one sign.
    lambda x, *_: -1 - np.abs(x),
    lambda x, *_: 1 + np.abs(x),
]
_EXTREMES: list[_Pattern] = [
    lambda x, *_: x + _LARGE_MEAN,
    lambda x, at, _: np.where(at, np.nan, x),
    lambda x, _, before: np.where(before, -np.inf, x),
    lambda x, *_: np.full_like(x, -np.inf),
    lambda x, at, _: np.where(at, np.inf, x),
    lambda x, *_: x - _LARGE_MEAN,
    lambda x, *_: np.zeros_like(x),
]
"""These would hide the other rows from a reduction across them, so they get sets of their own."""

_PATTERNS = *_PEAKS, *_LEVELS, *_EXTREMES

_LAST, _FIRST, _ANYWHERE = range(3)


def _rows_with(patterns: Sequence[_Pattern], place: int) -> Array:
    """Returns a row for each pattern, with its number and the place of the chosen position."""
    return np.array([(_PATTERNS.index(each), place) for each in patterns])


_MILD = np.concatenate([_rows_with(_PEAKS + _LEVELS, _LAST), _rows_with(_PEAKS[2:], _FIRST)])
_MOST_ELEMENTS = 1 << 18
"""Patterns go into rows of at most this many elements in all, or else into one row."""


class _Part(NamedTuple):
    piece: TracedPiece
    inputs: Mapping[FormulaNode, Input]
    numbers: Array
    """These are the positions of the piece's places among those of the chosen rows."""


class RowPlanter:
    """Plants patterns in the inputs from which one reduction's operand is computed."""

    def __init__(self, reduction: Reduced, random: np.random.Generator):
        self._random, self._length = random, reduction.length
        rows = math.prod(reduction.shape)
        # Half of the rows stay ordinary.
        self._rows = max(1, min(rows // 2, _MOST_ELEMENTS // self._length))
        chosen = random.choice(rows, self._rows, replace=False)
        self.places = reduction.places(chosen[:, None], np.arange(self._length)).ravel()
        """These are the flat indices of the chosen rows in the operand, one row after another."""

    def sets(
        self, pieces: Sequence[tuple[TracedPiece, Mapping[FormulaNode, Input]]]
    ) -> Iterator[Callable[[], None]]:
        """Yields a patch for each set, given the pieces of `places` with their inputs."""
        order = np.argsort(self.places)
        parts = [
            _Part(
                piece,
                _most_varied(piece, inputs),
                order[self.places.searchsorted(piece.places, sorter=order)],
            )
            for piece, inputs in pieces
        ]
        spare = max(0, self._rows - len(_MILD))
        scattered = _rows_with(_PEAKS, _ANYWHERE)[np.arange(spare) % len(_PEAKS)]
        for patterns in (np.concatenate([_MILD, scattered]), _rows_with(_EXTREMES, _ANYWHERE)):
            for first in range(0, len(patterns), self._rows):
                kinds, places = patterns[first : first + self._rows].T
                anywhere = self._random.integers(0, self._length, kinds.size)
                chosen = np.choose(places, [self._length - 1, 0, anywhere])
                yield partial(self._plant, parts, kinds, chosen)

    def _plant(self, parts: Sequence[_Part], kinds: Array, chosen: Array) -> None:
        for piece, inputs, numbers in parts:
            which = np.flatnonzero(numbers < kinds.size * self._length)
            rows, positions = np.divmod(numbers[which], self._length)
            masks = positions == chosen[rows], positions <= chosen[rows] // 2
            ordinary, kind_at = piece.rows(which), kinds[rows]
            for number, (node, tensor) in enumerate(inputs.items()):
                values = ordinary[node].astype(np.float64)
                for kind, pattern in enumerate(_PATTERNS):
                    if (own := kind_at == kind).any():
                        values[own] = pattern(values[own], *(mask[own] for mask in masks))
                # The inputs must differ, or a difference of two would lose the pattern.
                piece.write({node: _allowed(values / (1 + number % 2), tensor)}, which)


def _most_varied(
    piece: TracedPiece, inputs: Mapping[FormulaNode, Input]
) -> dict[FormulaNode, Input]:
    """Leaves out the inputs that are broadcast, whose elements would reach other rows too."""
    in_order = {node: np.sort(piece.reads[node].elements) for node in inputs}
    counts = {node: np.count_nonzero(np.diff(each)) for node, each in in_order.items()}
    sizes = {node: (counts[node], piece.reads[node].memory.size) for node in inputs}
    most = max(sizes.values(), default=(0, 0))
    is_dense = {node: size[0] == most[0] and 2 * size[1] > most[1] for node, size in sizes.items()}
    return {node: tensor for node, tensor in inputs.items() if is_dense[node]}


def _allowed(numbers: Array, tensor: Input) -> Array:
    """Returns the nearest values that the input may be given."""
    values, element = Values(tensor), tensor.element
    if element.kind is not Kind.FLOAT:
        return values.at(np.ceil(np.nan_to_num(numbers).clip(-(2**62), 2**62)).astype(np.int64))
    converted = convert_saturating(numbers, element)
    return values.at(values.ordinals(converted)) if tensor.range else converted
