"""Draws random cases that agree with the caller's options."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation

from bcast.dialects import ub
from bcast.shapes import ShapePattern
from bcast.shapes.attribute_values import attribute_values
from bcast.shapes.binding import ShapeError, with_shapes
from bcast.shapes.families import AXES
from bcast.shapes.solving import Condition
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.goals import Goals
from bcast.sim.coverage.layouts import CallShapes, ShapeGenerator
from bcast.sim.coverage.settings import (
    HostPath,
    Setting,
    attributes_at_thresholds,
    constants_in,
    distant_attributes,
    required_attributes,
    variants_of,
    varied_attributes,
)
from bcast.sim.coverage.strides import drawn_strides
from bcast.sim.engine.host import chosen_branch

_FEW_CORES = (1, 1, 2, 2, 2, 3, 5, 8, 16)
"""Few cores give each a long loop at a small size."""
_FULL_TILES = (8, 16, 32, 32)
"""A host may use smaller tiles until a core has this many."""
_LARGEST_NOTABLE_EXTENT = 1 << 20
_ROW_LENGTHS = [*((n, 2) for n in (1, 2, 63, 64, 65, 4097)), (70_001, 1), (70_001, 0)]
"""Each comes with its cores, where 0 stands for all. The last is longer than any UB."""
_LONG_ROWS = 150_001, 600_001, 1_500_001
_MOST_REDUCED_EXTENTS = 3


@dataclass(frozen=True)
class Scope:
    """The scope of a run is what the caller's options have fixed."""

    shapes: Mapping[str, ShapePattern]
    """These are the given shapes of the inputs that are declared more loosely."""
    setting: Setting
    most_cores: int
    world_size: int | None

    @property
    def is_narrow(self) -> bool:
        """Tells whether the options rule out some calls."""
        return any((self.shapes, self.setting.absent, self.setting.attrs, self.world_size))


class Draw(NamedTuple):
    """A draw is a case, together with the description from which its shapes were made."""

    case: Case
    layout: CallShapes


class CaseGenerator:
    """Draws cases. It is seeded, so the same IR and scope always give the same ones."""

    def __init__(self, goals: Goals, scope: Scope):
        self._goals, self._scope, self._signature = goals, scope, goals.signature
        self.random = Random(0)
        self._layouts: dict[tuple[str, ...], ShapeGenerator] = {}
        self._alike: dict[str, CallShapes | None] = {}

    def variants(self) -> list[HostPath]:
        """Returns the variants that lie within the scope."""
        return variants_of(self._goals.host, self._scope.setting, self.random)

    def is_dynamic(self, absent: tuple[str, ...]) -> bool:
        """Tells whether a shape or a stride is left to choose, without the `absent` inputs."""
        return self._signature.is_strided or self.has_open_shapes(absent)

    def has_open_shapes(self, absent: tuple[str, ...]) -> bool:
        """Tells whether any tensor has a shape left to choose, without the `absent` inputs."""
        layouts, fixed = self._shapes_without(absent), self._scope.setting.attrs
        sizes = self._signature.shape_attrs - layouts.families.axis_attrs - fixed.keys()
        return layouts.is_dynamic or bool(sizes)

    def variant_of(self, case: Case) -> Block:
        """Returns the block of the host function that serves `case`."""
        call = with_shapes(self._signature, {}, absent=case.absent)
        return chosen_branch(self._goals.host, call, attribute_values(self._signature, case.attrs))

    def with_distant_attributes(self, case: Case) -> Iterator[Case]:
        """Yields `case` with its attributes above 1 and below -1, as far as its variant allows."""
        variant = self.variant_of(case)
        for attrs in distant_attributes(self._signature, self._scope.setting.attrs):
            changed = case
            for name, value in attrs.items():
                further = replace(changed, attrs={**changed.attrs, name: value})
                changed = further if self.variant_of(further) is variant else changed
            if changed is not case:
                yield changed

    def with_attributes_at_thresholds(self, case: Case) -> Iterator[Case]:
        """Yields `case` with one attribute at a time on or beside a threshold in the host."""
        for attrs in attributes_at_thresholds(self._goals.host, self._scope.setting.attrs):
            yield replace(case, attrs={**case.attrs, **attrs})

    def on_other_cores(self, case: Case) -> list[Case]:
        """Returns `case` on devices of many other sizes."""
        return [replace(case, cores=count) for count in self._core_counts if count != case.cores]

    def fresh(self, settings: Sequence[Setting]) -> Draw | None:
        """Draws a new case with one of `settings`, unless no shapes fit its attributes."""
        random = self.random
        absent, fixed = random.choice(settings)
        attrs, layouts = (
            {**required_attributes(self._signature), **fixed},
            self._shapes_without(absent),
        )
        held, negative = attribute_values(self._signature, attrs), list[str]()
        if is_varied := random.random() < 0.5:
            attrs |= varied_attributes(self._signature, fixed, random)
        for name in sorted(self._signature.shape_attrs - fixed.keys()) if is_varied else ():
            if name in layouts.families.axis_attrs:
                attrs[name] = held[name] = random.choice(AXES)
            elif random.random() < 0.75:
                held.pop(name, None)
                negative += [name] * (random.random() < 0.25)
        case = Case({}, absent, attrs, self._cores(absent), self._world_size())
        return self._with(case, layouts.fresh(held, negative))

    def near(self, draw: Draw) -> Draw | None:
        """Returns `draw` after one or two small changes."""
        case, layout = draw
        for _ in range(self.random.choice((1, 1, 2))):
            if self.random.random() < 0.25:
                case = replace(case, cores=self._cores(case.absent), world_size=self._world_size())
            else:
                layout = self._shapes_without(case.absent).near(layout)
        return self._with(case, layout)

    def smaller(self, draw: Draw) -> Draw | None:
        """Returns `draw` with some extents shrunk."""
        return self._with(draw.case, self._shapes_without(draw.case.absent).smaller(draw.layout))

    def ever_smaller(self, draw: Draw) -> Iterator[Case]:
        """Yields `draw` on all the cores, as its longest extent loses a third again and again."""
        case, extents = replace(draw.case, cores=self._scope.most_cores), [*draw.layout.extents]
        while (longest := max(extents, default=0)) > 2:
            extents[extents.index(longest)] = 2 * longest // 3
            if smaller := self._with(case, draw.layout._replace(extents=tuple(extents))):
                yield smaller.case

    def resized(self, case: Case) -> Iterator[Case]:
        """Yields endless cases on few cores, with the same inputs broadcast on the same axes."""
        shapes = self._shapes_without(case.absent)
        while True:
            for cores in 2, 2, 1, 3:
                on_few = replace(case, cores=min(cores, self._scope.most_cores))
                yield self._changed(on_few, shapes.resized)
            yield self._changed(replace(case, cores=1), shapes.with_long_rows)

    def with_full_tiles(self, case: Case, kernel: Operation) -> Case:
        """Draws a case for one core, of a whole number of the largest tiles if shapes allow it."""
        tiles = (op.tile.type for op in kernel.walk() if isinstance(op, ub.TileOp))
        capacity = max((of.capacity.data for of in tiles if isinstance(of, ub.TileType)), default=1)
        size = capacity * self.random.choice(_FULL_TILES)
        of_size = partial(self._shapes_without(case.absent).of_size, size=size)
        return self._changed(replace(case, cores=1), of_size)

    def flat(self, case: Case, size: int) -> Case:
        """Returns `case` with no broadcast and one axis of `size`, as far as its shapes allow."""

        def flattened(layout: CallShapes) -> CallShapes:
            extents = *[1] * len(layout.extents), max(1, size // layout.family.unit_size)
            return CallShapes(layout.family, extents[1:], {})

        return self._changed(case, flattened)

    def emptied(self, case: Case) -> Case:
        """Returns `case` with 0 for every dynamic extent that can be 0."""
        return self._changed(case, lambda each: each._replace(extents=(0,) * len(each.extents)))

    def with_empty_parts(self, setting: Setting) -> Iterator[Case]:
        """Yields small cases, in each of which another extent is 0, such as that of a slice."""
        case, layout = self._small(setting)
        extents = [] if layout is None else layout.family.extents
        for extent in extents:
            empty = Condition(extent, is_equation=True)
            filled = [Condition(each - 1) for each in extents if each != extent]
            if draw := self._with(case, layout, empty, *filled) or self._with(case, layout, empty):
                yield draw.case

    def with_row_lengths(self, setting: Setting) -> Iterator[Case]:
        """Yields cases with a few rows of each notable length, for each axis that is reduced."""
        case, layout = self._small(setting)
        for extent in () if layout is None else layout.family.reduced[:_MOST_REDUCED_EXTENTS]:
            for length, cores in _ROW_LENGTHS:
                own = replace(
                    case, cores=min(cores or self._scope.most_cores, self._scope.most_cores)
                )
                few = layout and layout._replace(extents=(1 + cores,) * len(layout.extents))
                if draw := self._with(own, few, Condition(extent - length, is_equation=True)):
                    yield draw.case

    def with_one_long_row(self, setting: Setting) -> Iterator[Draw]:
        """Yields single rows on two cores, each of which then sweeps hundreds of pieces."""
        case, layout = self._small(setting)
        for extent in () if layout is None else layout.family.reduced[:_MOST_REDUCED_EXTENTS]:
            one = layout and layout._replace(extents=(1,) * len(layout.extents))
            for length in _LONG_ROWS:
                if draw := self._with(case, one, Condition(extent - length, is_equation=True)):
                    yield draw

    def _small(self, setting: Setting) -> tuple[Case, CallShapes | None]:
        """Returns a case without shapes, and small shapes whose size attributes are free."""
        attrs = {**required_attributes(self._signature), **setting.attrs}
        case = Case({}, setting.absent, attrs, min(2, self._scope.most_cores), self._world_size())
        layouts, values = (
            self._shapes_without(case.absent),
            attribute_values(self._signature, attrs),
        )
        held = {n: v for n, v in values.items() if n in attrs or n in layouts.families.axis_attrs}
        return case, layouts.small(held)

    def _changed(self, case: Case, change: Callable[[CallShapes], CallShapes]) -> Case:
        """Returns a case with the ranks and the broadcasts of `case`, or else `case` itself."""
        attrs = attribute_values(self._signature, case.attrs)
        if (key := str(case)) not in self._alike:
            call = case.bind(self._signature)
            self._alike[key] = self._shapes_without(case.absent).like(call, attrs)
        layout = self._alike[key]
        draw = self._with(case, layout and change(layout))
        return case if draw is None else draw.case

    def _with(self, case: Case, layout: CallShapes | None, *further: Condition) -> Draw | None:
        call = layout and self._shapes_without(case.absent).call_of(layout, further)
        if layout is None or call is None:
            return None
        case = replace(case, shapes=call.shapes, attrs={**case.attrs, **call.attrs}, strides={})
        with suppress(ShapeError):
            if self._signature.is_strided:
                case = replace(case, strides=drawn_strides(case.bind(self._signature), self.random))
        return Draw(case, layout)

    def _shapes_without(self, absent: tuple[str, ...]) -> ShapeGenerator:
        if absent not in self._layouts:
            given = {name: each for name, each in self._scope.shapes.items() if name not in absent}
            declared = with_shapes(self._signature, given, absent=absent)
            self._layouts[absent] = ShapeGenerator(
                declared, lambda: self._notable_extents, self.random
            )
        return self._layouts[absent]

    @cached_property
    def _notable_extents(self) -> list[int]:
        """Returns every constant that the code compares with, or bounds a size by."""
        ops = (op for func in self._goals.functions for op in func.walk())
        bounds = [op for op in ops if op.result_types == (i1,) or isinstance(op, arith.MinSIOp)]
        return [int(n) for n in constants_in(bounds) if 1 < n < _LARGEST_NOTABLE_EXTENT]

    @cached_property
    def _core_counts(self) -> list[int]:
        """Returns a geometric series that is dense enough to give one shape many loop lengths."""
        most = self._scope.most_cores
        counts = {*(round(1.3**step) for step in range(4 * most.bit_length())), most - 1, most}
        return sorted(count for count in counts if 1 <= count <= most)

    def _cores(self, absent: tuple[str, ...]) -> int:
        most = self._scope.most_cores
        counts = (*_FEW_CORES, most) if self.is_dynamic(absent) else self._core_counts
        return min(self.random.choice(counts), most)

    def _world_size(self) -> int | None:
        if self._scope.world_size is None and self._goals.world_sizes:
            return self.random.choice(self._goals.world_sizes)
        return self._scope.world_size
