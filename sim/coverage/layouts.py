"""Draws the shapes of a call, afresh or by a small change to others."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from bcast import shapes
from bcast.shapes import Shape, is_static
from bcast.shapes.families import CallOutline, ShapeFamilies, ShapeFamily
from bcast.shapes.samples import usual_rank
from bcast.shapes.signature import Signature
from bcast.shapes.solving import Condition
from bcast.sim.call import largest_tensor
from bcast.support.numbers import round_up

_USUAL_SIZES = 0, 19
_SIZES_OF_SOME_TILES = 10, 19
_MANY_ROWS, _LONG_ROW = (48, 128), (5_000, 12_000)
_HUGE_SIZES = 25, 30
"""These are ranges of the base-2 logarithm of a frame's size. Huge frames get only dry runs."""
_SMALL = 5
_RANKS = (1, 1, 2, 2, 3, 4, 5, 6, 7, shapes.MAX_RANK)
_MULTIPLES = (8, 32, 64, 256, 1024)
_FACTORS = (1 / 64, 1 / 8, 1 / 2, 2, 3, 8, 64)

_BROADCASTS: list[Callable[[int, Random], bool]] = [
    lambda axis, random: False,  # dense
    lambda axis, random: True,  # one element
    lambda axis, random: axis != -1,  # a row
    lambda axis, random: axis == -1,  # a column
    # Two neighbouring axes merge, unless some input is broadcast on just one of them.
    lambda axis, random: axis % 2 == 0,
    lambda axis, random: axis % 2 == 1,
    lambda axis, random: random.random() < 0.3,
]
"""Each tells whether an input has extent 1 on an axis. The last axis is -1."""


class CallShapes(NamedTuple):
    """Describes the shapes of a call, in a form that is easy to vary."""

    family: ShapeFamily
    extents: Shape
    """These are the family's parameters. Without views, they are the output's dynamic extents,
    followed by a matmul's K."""
    ones: Mapping[str, frozenset[int]]
    """Each input is broadcast on these axes, if its declaration and its views allow that."""


class ShapeGenerator:
    """Draws shapes for the inputs that are present. The operator may still refuse a few."""

    def __init__(self, declared: Signature, notable: Callable[[], Sequence[int]], random: Random):
        """Takes `notable`, which gives extents that the code is known to compare with."""
        self._declared, self._notable, self._random = declared, notable, random
        self.families = ShapeFamilies(declared)
        self._tensors = [p for p in declared.given_inputs if not p.scalar]
        self.is_dynamic = not all(is_static(p.shape) for p in self._tensors)
        self._stretching = cache(self._axes_that_stretch)

    def fresh(self, attrs: Mapping[str, object], negative: Collection[str]) -> CallShapes | None:
        """Draws shapes of any rank and size, with any inputs broadcast, if some fit `attrs`."""
        random, rank = self._random, 0
        if self.families.has_open_ranks:
            rank = max(len(shapes.trailing(self._declared.broadcast_shape)), random.choice(_RANKS))
        if (family := next(self.families.near(rank, attrs, negative), None)) is None:
            return None
        kinds = random.sample(_BROADCASTS, random.choice((1, 2, len(_BROADCASTS))))
        ones = {p.name: self._ones(family.rank, kinds) for p in self._tensors}
        if ones and random.random() < 0.7:
            # An axis on which every input is broadcast would be lost.
            ones[random.choice([*ones])] = frozenset()
        extents = [*self._extents(family, _USUAL_SIZES)]
        if extents and random.random() < 0.25:
            extents[random.choice(range(len(extents)))] = self._special()
        return CallShapes(family, tuple(extents), ones)

    def small(self, attrs: Mapping[str, object]) -> CallShapes | None:
        """Returns small shapes of the usual rank, with no input broadcast."""
        family = next(self.families.near(usual_rank(self._declared), attrs), None)
        return (
            None if family is None else CallShapes(family, (_SMALL,) * len(family.parameters), {})
        )

    def like(self, call: Signature, attrs: Mapping[str, object]) -> CallShapes | None:
        """Returns small shapes with the ranks of `call`, and with the same inputs broadcast."""
        given = {p.name: call.input_named[p.name].shape for p in self._tensors}
        rank = max([1, *map(len, given.values())])
        if (family := next(self.families.near(rank, attrs), None)) is None:
            return None
        # With under two elements, no input counts as broadcast.
        axes = range(-rank, 0) if largest_tensor(call) > 1 else range(0)
        padded = {name: (1,) * rank + shape for name, shape in given.items()}
        ones = {name: frozenset(n for n in axes if own[n] == 1) for name, own in padded.items()}
        return CallShapes(family, (_SMALL,) * len(family.parameters), ones)

    def resized(self, layout: CallShapes) -> CallShapes:
        """Draws new extents that make several tiles."""
        return layout._replace(extents=self._extents(layout.family, _SIZES_OF_SOME_TILES))

    def with_long_rows(self, layout: CallShapes) -> CallShapes:
        """Draws many rows of a few tiles each, for which a host may form several tile groups."""
        plane = self._random.randint(*_MANY_ROWS), self._random.randint(*_LONG_ROW)
        extents = (*[2] * len(layout.extents), *plane)[2:]
        return layout._replace(extents=extents)

    def of_size(self, layout: CallShapes, size: int) -> CallShapes:
        """Draws about `size` elements: one long axis, and others that are small powers of two."""
        random, extents = self._random, [2] * len(layout.extents)
        if axes := range(len(extents)):
            extents[axes[-1]] = 2 ** random.randint(1, 8)
            extents[long := random.choice((*axes[-2:], axes[0]))] = 1
            extents[long] = max(2, size // (layout.family.unit_size * math.prod(extents)))
        # An input of one element never fills its tile.
        is_dense = random.random() < 0.5
        ones = {
            name: frozenset() if is_dense and len(own) == layout.family.rank else own
            for name, own in layout.ones.items()
        }
        return CallShapes(layout.family, tuple(extents), ones)

    def smaller(self, layout: CallShapes) -> CallShapes:
        """Shrinks some of the dynamic extents."""
        random, extents = self._random, [*layout.extents]
        for axis in range(len(extents)):
            if random.random() < 0.7:
                shrunk = max(2, round(extents[axis] / 2 ** random.uniform(0, 9)))
                extents[axis] = min(extents[axis], shrunk)
        return layout._replace(extents=tuple(extents))

    def near(self, layout: CallShapes) -> CallShapes:
        """Changes the broadcast axes of one input, or else some extents."""
        random, axes = self._random, [*range(len(layout.extents))]
        if layout.ones and (not axes or random.random() < 0.2):
            changed = {random.choice([*layout.ones]): self._ones(layout.family.rank, _BROADCASTS)}
            return layout._replace(ones={**layout.ones, **changed})
        if not axes:
            return layout
        weights = {
            self._one_scaled: 3,
            self._one_grown: 4,
            self._few_long: 4,
            self._all_rounded: 1,
            self._all_huge: 1,
        }
        (change,) = random.choices([*weights], [*weights.values()])
        extents = dict(enumerate(layout.extents)) | change(layout, axes)
        return layout._replace(extents=tuple(extents.values()))

    def _one_scaled(self, layout: CallShapes, axes: list[int]) -> dict[int, int]:
        extent = layout.extents[axis := self._decisive_axis(axes)]
        scaled = max(2, round(extent * self._random.choice(_FACTORS)))
        choices = scaled, scaled, self._rounded(scaled), extent + 1, self._special()
        return {axis: self._random.choice(choices)}

    def _one_grown(self, layout: CallShapes, axes: list[int]) -> dict[int, int]:
        """Grows one axis until there are several tiles."""
        axis = self._random.choice((axes[0], self._decisive_axis(axes)))
        rest = layout.family.unit_size * math.prod(
            n for at, n in enumerate(layout.extents) if at != axis
        )
        return {axis: 2 + round(2 ** self._random.uniform(*_SIZES_OF_SOME_TILES) / max(1, rest))}

    def _few_long(self, layout: CallShapes, axes: list[int]) -> dict[int, int]:
        """Draws one or two long axes, and keeps the others short so that the case is cheap."""
        random, extents = self._random, dict.fromkeys(axes, 2)
        long = self._random.choice(([self._decisive_axis(axes)], axes[-2:], [axes[0], axes[-1]]))
        for axis in long:
            drawn = round(2 ** random.uniform(3, 16 / len(long)))
            kept = max(layout.extents) if len(long) == 1 else layout.extents[axis]
            extents[axis] = random.choice((drawn, self._rounded(drawn), kept, self._special()))
        return extents

    def _all_rounded(self, layout: CallShapes, axes: list[int]) -> dict[int, int]:
        """Rounds the extents together, since a loop has no tail only if several are round."""
        return {axis: self._rounded(layout.extents[axis]) for axis in axes}

    def _all_huge(self, layout: CallShapes, _: list[int]) -> dict[int, int]:
        return dict(enumerate(self._extents(layout.family, _HUGE_SIZES)))

    def _decisive_axis(self, axes: list[int]) -> int:
        """Picks an axis. The first decides most about a loop, and the last about a tile."""
        return self._random.choice((axes[0], axes[-1], self._random.choice(axes)))

    def call_of(
        self, layout: CallShapes, further: Collection[Condition] = ()
    ) -> CallOutline | None:
        """Returns the call that is nearest to `layout`, and meets the `further` conditions."""
        if (dense := layout.family.call(layout.extents, further)) is None:
            return None
        firsts, given = self._stretching(layout.family), {}
        for name, shape in ((p.name, dense.shapes[p.name]) for p in self._tensors):
            leaders = (firsts.get((name, axis)) for axis in range(-len(shape), 0))
            are_ones = (each and each[1] in layout.ones.get(each[0], ()) for each in leaders)
            given[name] = tuple(
                1 if is_one else n for is_one, n in zip(are_ones, shape, strict=True)
            )
        return dense._replace(shapes=given)

    def _axes_that_stretch(self, family: ShapeFamily) -> Mapping[tuple[str, int], tuple[str, int]]:
        """Leaves out numbers and named extents, which never broadcast."""
        return family.stretching(
            {
                (p.name, axis)
                for p in self._tensors
                for axis in range(-family.rank, 0)
                if (("?",) * family.rank + shapes.trailing(p.shape))[axis] == "?"
            }
        )

    def _ones(self, rank: int, kinds: Sequence[Callable[[int, Random], bool]]) -> frozenset[int]:
        is_one = self._random.choice(kinds)
        return frozenset(axis for axis in range(-rank, 0) if is_one(axis, self._random))

    def _extents(self, family: ShapeFamily, sizes: tuple[int, int]) -> Shape:
        """Draws extents whose product is spread evenly over the orders of magnitude in `sizes`."""
        random, extents = self._random, []
        if not family.parameters:
            return ()
        size = max(random.uniform(*sizes) - math.log2(family.unit_size), random.uniform(0, 4))
        # Uneven shares give one long axis as often as several short ones.
        shares = [random.expovariate(1) ** 2 for _ in family.parameters]
        for share in shares:
            extent = max(2, round(2 ** (size * share / sum(shares))))
            extents.append(self._rounded(extent) if random.random() < 0.4 else extent)
        return tuple(extents)

    def _rounded(self, extent: int) -> int:
        multiple = self._random.choice(_MULTIPLES)
        return round_up(extent, multiple) if 4 * extent >= multiple else extent

    def _special(self) -> int:
        random = self._random
        constant = random.choice(self._notable() or [0])
        return random.choice((0, 1, 2, constant, constant + 1, constant * random.randint(2, 16)))
