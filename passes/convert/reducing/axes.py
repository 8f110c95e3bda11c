"""Emits the host's choice of the two axes on which the rows and the columns of a tile lie.

Any two would be right, since a tile takes only one index of an axis along which some copy cannot
move a tensor. The choice is index arithmetic, which folds as far as the frame is known.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.indices import constant_index
from bcast.passes.utils.index_builder import Index, IndexBuilder, IndexLike, named, unpack_axes
from bcast.shapes.frame.reduced import Direction

_WIDEST_ELEMENT = 8
_CHOOSING = {
    "column": "The columns lie on the last long axis along which every tensor is contiguous.",
    "row": "The rows lie on the longest other axis that every copy can take. A reduced one counts "
    "once for each core, since a parallel one is divided among them.",
}


class Role(Enum):
    """Says how a tensor's part of a tile is copied."""

    FULL = auto()
    """It has an element for each point of the tile, in evenly spaced and contiguous rows."""
    REDUCED = auto()
    """It has one element for each result, and they are contiguous."""
    ADAPTED = auto()
    """It is an input that may be broadcast along the rows or the columns."""


def roles_of(formula: Formula) -> dict[str, Role]:
    """Returns the role of each tensor that the kernel copies, by name."""
    roles = {}
    for value, load in formula.loads.items():
        own = Role.ADAPTED if load.is_dynamic else Role.FULL
        roles[load.tensor.name] = Role.REDUCED if value in formula.reduced else own
    for output in formula.signature.outputs:
        roles[output.name] = Role.REDUCED if formula.signature.is_reduced(output) else Role.FULL
    return roles


def full_bytes(formula: Formula) -> tuple[int, int]:
    """Returns the bytes that the full tensors have for each point: the inputs, and the outputs."""
    signature, roles = formula.signature, roles_of(formula)
    read = sum(p.element.bytes for p in signature.inputs if roles.get(p.name) is Role.FULL)
    return read, sum(p.element.bytes for p in signature.outputs if roles[p.name] is Role.FULL)


class CallFrame(NamedTuple):
    """Holds the frame of a call, as the host finds it."""

    extents: SSAValue
    mask_strides: SSAValue | None
    """This is None if the reduced axes are the same in every call."""
    terms_strides: SSAValue | None
    """This is None unless the mask may stretch, which it does where these are 0."""
    strides: dict[str, SSAValue]


class AxisChoice(NamedTuple):
    """Says for each candidate axis whether it is the chosen one. Perhaps none is."""

    build: IndexBuilder
    is_chosen: Mapping[int, SSAValue]
    is_certain: bool
    """This is true if one candidate is always chosen."""

    def select(self, of: Callable[[int], IndexLike], default: int) -> Index:
        """Returns what `of` gives for the chosen axis, or `default` if there is none."""
        axes = list(self.is_chosen)
        chosen = self.build.index(of(axes.pop(0)) if self.is_certain else default)
        for axis in axes:
            chosen = self.build.select(self.is_chosen[axis], of(axis), chosen)
        return chosen

    def holds(self, test: Callable[[int], SSAValue], default: bool) -> SSAValue:
        """Returns whether the chosen axis passes the test, or `default` if there is none."""
        build, tests = self.build, {axis: test(axis) for axis in self.is_chosen}
        if self.is_certain and len({_known(each) for each in tests.values()}) == 1:
            return next(iter(tests.values()))
        if not default:
            both = (build.all_of([self.is_chosen[axis], each]) for axis, each in tests.items())
            return build.any_of(list(both))
        return build.negation(self.holds(lambda axis: build.negation(tests[axis]), default=False))

    def has(self, axis: int) -> SSAValue:
        return self.is_chosen.get(axis) or self.build.truth(False)


def _known(condition: SSAValue) -> SSAValue | bool:
    return condition if (known := constant_index(condition)) is None else bool(known)


class FrameAxes:
    """Ranks the axes of a frame. An empty axis counts as one of extent 1."""

    def __init__(self, formula: Formula, frame: CallFrame, build: IndexBuilder):
        assert formula.reduced_frame is not None
        self.build, self._known, self._roles = build, formula.reduced_frame, roles_of(formula)
        self._target = target_of(formula.func)
        self._strides = {name: unpack_axes(build, each) for name, each in frame.strides.items()}
        self.true_extents = unpack_axes(build, frame.extents)
        self.extents = [
            build.max(extent, 1).named(f"extent{axis}")
            for axis, extent in enumerate(self.true_extents)
        ]
        self._cores = build.constant(self._target.cores, "kPlannedCores")
        if frame.mask_strides is None:
            self.is_reduced = list(map(build.truth, self._known.reduced_axes or ()))
        else:
            tests = [[build.compare(n, "eq", 0)] for n in unpack_axes(build, frame.mask_strides)]
            if frame.terms_strides is not None:
                for own, stride in zip(tests, unpack_axes(build, frame.terms_strides), strict=True):
                    own.append(build.compare(stride, "ne", 0))
            self.is_reduced = [
                named(build.all_of(each), f"reduces{n}") for n, each in enumerate(tests)
            ]

    def total(self, is_reduced: bool) -> Index:
        """Returns the product of the extents of the reduced axes, or of the parallel ones."""
        pairs = zip(self.is_reduced, self.true_extents, strict=True)
        own = (self.build.select(test, *((n, 1) if is_reduced else (1, n))) for test, n in pairs)
        return math.prod(own, start=self.build.index(1)).named("terms" if is_reduced else "results")

    def stride(self, tensor: str, axis: int) -> Index:
        return self._strides[tensor][axis]

    def varies(self, tensor: str, axis: int) -> SSAValue:
        """Emits the test that the tensor is not broadcast along the axis."""
        if (declared := self._known.declared) is not None:
            return self.build.truth(declared.strides[tensor][axis] != 0)
        return self.build.compare(self.stride(tensor, axis), "ne", 0)

    def prefers_rows(self) -> SSAValue:
        """Emits the test that the best axis for the columns is a reduced one."""
        scores = (self._column_scores(each).values() for each in Direction)
        of_rows, of_columns = (reduce(self.build.max, each) for each in scores)
        why = "Reduce rows if the best axis for the columns of a tile is a reduced one."
        return self.build.name_condition(
            self.build.compare(of_rows, "sgt", of_columns), "suits", why
        )

    def suits_transposition(self, direction: Direction, longest: int) -> SSAValue:
        """Emits the test that the last axis is short, and that every tensor suits its kernel."""
        build, length = self.build, self.extents[-1]
        is_across, is_down = self.is_reduced[-2:]
        if direction is Direction.ROWS:
            tests = [is_across, build.negation(is_down)]
        else:
            tests = [is_down, build.negation(is_across)]
        tests.append(build.compare(length, "sle", build.constant(longest, "kLongestTransposedRow")))
        if direction is Direction.COLUMNS:
            tests.append(build.compare(self.total(is_reduced=True), "eq", length))
        for tensor, role in self._roles.items():
            across, down = self._strides[tensor][-2:]
            if role is Role.FULL:
                tests += build.compare(down, "eq", 1), build.compare(across, "eq", length)
            elif role is Role.REDUCED:
                tests.append(build.compare(across + down, "eq", 1))
            else:
                tests.append(build.compare(across + down, "sle", 1))
        why = "The last axis must be short, and every tensor dense on the last two."
        return build.name_condition(build.all_of(tests), "suits", why)

    def axis(self, number: int) -> AxisChoice:
        """Returns the choice of this axis, counted from the end."""
        return AxisChoice(self.build, {len(self.extents) + number: self.build.truth(True)}, True)

    def columns(self, direction: Direction) -> AxisChoice:
        """Chooses the last axis, of the kind that the direction needs, with contiguous tensors."""
        return self._best(
            self._column_scores(direction), self._known.declared is not None, "column"
        )

    def rows(self, direction: Direction, columns: AxisChoice, fit: SSAValue) -> AxisChoice:
        """Chooses the longest other axis. For the direction of columns it must be a reduced one.

        A reduced axis counts once for each core, since a parallel one is divided among them.
        """
        build, scores, is_certain = self.build, {}, False
        for axis, extent in enumerate(self.extents):
            is_free = build.negation(columns.has(axis))
            if direction is Direction.COLUMNS:
                is_free = build.all_of([is_free, self.is_reduced[axis]])
            if _known(is_free) is not False:
                is_certain |= _known(is_free) is True
                weight = build.select(self.is_reduced[axis], self._cores, 1)
                fits = self.fits_rows(axis, direction, columns, fit)
                gain = build.select(fits, (extent - 1) * weight, 0)
                scores[axis] = build.select(is_free, gain + 1, 0).named(f"row_score{axis}")
        return self._best(scores, is_certain, "row")

    def fits_columns(
        self, axis: int, direction: Direction, by_plain_copies: bool = False
    ) -> SSAValue:
        """Emits the test that every tensor can be copied with its columns on this axis."""
        build, tests = self.build, []
        for tensor, role in self._roles.items():
            if role is Role.FULL or (role is Role.REDUCED and direction is Direction.COLUMNS):
                tests.append(build.compare(self.stride(tensor, axis), "eq", 1))
            elif role is Role.ADAPTED and (by_plain_copies or not self._loads_any_box):
                tests.append(build.compare(self.stride(tensor, axis), "sle", 1))
        fits = build.any_of([build.all_of(tests), build.compare(self.extents[axis], "eq", 1)])
        return build.name_condition(
            fits, f"{'copies' if by_plain_copies else 'fits'}_columns{axis}"
        )

    def is_across(self, tensor: str, columns: AxisChoice, fit: SSAValue) -> SSAValue:
        """Emits the test that an input varies along a row, as it does if a row is one element."""
        varies = columns.holds(lambda axis: self.varies(tensor, axis), default=True)
        is_across = self.build.any_of([varies, self.build.negation(fit)])
        return self.build.name_condition(is_across, f"{tensor}_across")

    def fits_rows(
        self, axis: int, direction: Direction, columns: AxisChoice, fit: SSAValue
    ) -> SSAValue:
        """Emits the test that every tensor can be copied with its rows on this axis.

        `fit` tells whether a row can have more than one element.
        """
        build, tests = self.build, []
        length = build.select(fit, columns.select(self.extents.__getitem__, 1), 1)
        length.named("row_length")

        def is_apart(stride: Index) -> SSAValue:
            widest = 2**self._target.copy_gap_bits // _WIDEST_ELEMENT
            is_near = build.compare(stride, "sle", build.constant(widest, "kMostRowStride"))
            if self._known.declared is not None:
                return is_near
            return build.all_of([is_near, build.compare(stride, "sge", length)])

        for tensor, role in self._roles.items():
            stride = self.stride(tensor, axis)
            if role is Role.FULL:
                tests.append(is_apart(stride))
            elif role is Role.REDUCED and direction is Direction.ROWS:
                tests.append(build.any_of([self.is_reduced[axis], build.compare(stride, "eq", 1)]))
            elif role is Role.ADAPTED and not self._loads_any_box:
                across = self.is_across(tensor, columns, fit)
                as_rows = build.all_of([across, is_apart(stride)])
                as_column = build.all_of([build.negation(across), build.compare(stride, "eq", 1)])
                tests.append(build.any_of([build.compare(stride, "eq", 0), as_rows, as_column]))
        fits = build.any_of([build.all_of(tests), build.compare(self.extents[axis], "eq", 1)])
        return build.name_condition(fits, f"fits_rows{axis}")

    @property
    def _loads_any_box(self) -> bool:
        return self._target.broadcast_in_transfer

    def _column_scores(self, direction: Direction) -> dict[int, Index]:
        build, scores, rank = self.build, {}, len(self.extents)
        for axis in self._known.column_axes:
            is_long = build.compare(self.extents[axis], "sgt", 1)
            score = build.index(axis + 1)
            for by_plain_copies in False, True:
                fits = build.all_of([is_long, self.fits_columns(axis, direction, by_plain_copies)])
                score += build.select(fits, rank, 0)
            sides = (score, 0) if direction is Direction.ROWS else (0, score)
            scores[axis] = build.select(self.is_reduced[axis], *sides).named(f"column_score{axis}")
        return scores

    def _best(self, scores: Mapping[int, Index], is_certain: bool, role: str) -> AxisChoice:
        """Chooses the last of the axes with the highest score. A score of 0 rules one out."""
        build, is_chosen = self.build, dict[int, SSAValue]()
        if is_certain and len(scores) == 1:
            return AxisChoice(build, dict.fromkeys(scores, build.truth(True)), is_certain)
        best, later = reduce(build.max, scores.values(), build.index(1)), list[SSAValue]()
        for axis in reversed(list(scores)):
            is_best = build.compare(scores[axis], "eq", best.named(f"best_{role}", _CHOOSING[role]))
            build.name_condition(is_best, f"is_best_{role}{axis}")
            is_first = build.all_of([is_best, build.negation(build.any_of(later))])
            later.append(is_best)
            if _known(is_first) is not False:
                is_chosen[axis] = build.name_condition(is_first, f"is_{role}{axis}")
        return AxisChoice(build, is_chosen, is_certain or True in map(_known, is_chosen.values()))


def without(extents: Sequence[Index], choices: Sequence[AxisChoice]) -> list[Index]:
    """Returns the extents, with 1 on the chosen axes."""
    build = choices[0].build
    taken = (build.any_of([each.has(axis) for each in choices]) for axis in range(len(extents)))
    both = enumerate(zip(taken, extents, strict=True))
    return [build.select(test, 1, extent).named(f"outer{axis}") for axis, (test, extent) in both]
