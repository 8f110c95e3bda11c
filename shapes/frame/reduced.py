"""Finds what is known at compile time about the frame of a kernel that reduces.

A tile of such a kernel has rows and columns, and its columns lie on an axis along which the tensors
are contiguous. If that axis is reduced, the kernel reduces each row, and otherwise each column.
"""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from bcast.shapes import MAX_RANK, is_ranked
from bcast.shapes.extents import Extent, substitute
from bcast.shapes.frame.declared import declared_frame
from bcast.shapes.signature import Input, Output, Signature
from bcast.shapes.views import BroadcastTo, Reduce, Reshaping

SHORT_AXIS = 32
"""A longer last axis is never worth transposing."""


class Direction(StrEnum):
    """Says what a kernel reduces in each tile."""

    ROWS = "rows"
    COLUMNS = "columns"


class ReducedFrame:
    """Answers questions about the frame of a formed kernel that has a reduction mask."""

    def __init__(self, signature: Signature):
        assert signature.reduction_mask is not None
        self.signature, self.mask = signature, signature.reduction_mask
        self.terms = signature.reduction_terms
        self.declared = None if self.terms else declared_frame(signature)
        """If this is None, only the launch tells which axes there are, and which are reduced."""

    @cached_property
    def rank(self) -> int:
        """Returns the most axes that the frame of a call can have."""
        if self.declared is not None:
            return len(self.declared.extents)
        signature = self.signature
        *views, root = signature.lineage(self.mask)
        if self.terms or not all(isinstance(p.derivation, BroadcastTo | Reshaping) for p in views):
            return MAX_RANK
        others = [p for p in signature.operands if p != self.mask and set(p.shape) - {1}]
        full: list[Input | Output] = [
            *others,
            *(p for p in signature.outputs if not signature.is_reduced(p)),
        ]
        if not all(self.is_full(each) and self.is_dense(each) for each in full):
            return MAX_RANK
        if not all(map(self.is_dense, signature.outputs)):
            return MAX_RANK
        # Only the mask keeps axes apart, so reduced and parallel ones alternate.
        whole = signature.input_named[root.depends_on[0]].shape
        most = len(whole) + 1 if is_ranked(whole) else MAX_RANK
        if isinstance(root.virtual, Reduce):
            most = min(most, 2 * len(root.virtual.axes or ()) + 1)
        # An empty frame may have a further axis.
        return min(max(most, 2), MAX_RANK)

    @cached_property
    def reduced_axes(self) -> Sequence[bool] | None:
        """Returns for each axis whether it is reduced, if that is the same in every call."""
        if self.declared is None:
            return None
        return [stride == 0 for stride in self.declared.strides[self.mask.name]]

    @cached_property
    def directions(self) -> list[Direction]:
        """Returns the directions that some call needs, each of which gets a kernel."""
        if self.reduced_axes is None:
            return list(Direction)
        return [Direction.ROWS if self.reduced_axes[self._usual_axis] else Direction.COLUMNS]

    @cached_property
    def transposed_direction(self) -> Direction | None:
        """Returns the direction of a kernel for a short last axis, or None if it needs none.

        The tiles of that kernel have their rows on the last axis, and their columns on the next.
        """
        if self.declared is None or self.reduced_axes is None:
            return Direction.COLUMNS
        last = self.declared.extents[-1]
        if len(set(self.reduced_axes[-2:])) < 2 or (isinstance(last, int) and last > SHORT_AXIS):
            return None
        return Direction.COLUMNS if self.reduced_axes[-1] else Direction.ROWS

    @cached_property
    def column_axes(self) -> list[int]:
        """Returns the axes on which the columns of some call's tiles may lie."""
        if self.reduced_axes is None:
            return list(range(self.rank))[-2:]
        usual = self._usual_axis
        # If the extents inside an axis are all 1, the tensors are contiguous along that axis.
        return [
            axis
            for axis, is_reduced in enumerate(self.reduced_axes)
            if is_reduced == self.reduced_axes[usual]
            and (
                axis == usual
                or all(substitute(n, lambda _: 1) in (0, 1) for n in self._strides(axis))
            )
        ]

    def is_full(self, tensor: Input | Output) -> bool:
        """Tells whether the tensor has an element of its own for each element of the mask."""
        signature = self.signature
        if self.declared is not None:
            return self.declared.extents == (1,) or not self.declared.is_broadcast(tensor.name)
        if isinstance(tensor, Output):
            return not signature.is_reduced(tensor)
        whole = signature.placement.shape(self.mask.name)
        stretched = (p for p in signature.lineage(tensor) if isinstance(p.derivation, BroadcastTo))
        return signature.placement.shape(tensor.name) == whole and not any(stretched)

    def is_dense(self, tensor: Input | Output) -> bool:
        """Tells whether the tensor is contiguous along the last axis, before any broadcast."""
        if self.declared is not None:
            return self.declared.strides[tensor.name][-1] in (0, 1)
        own = self.signature.destination(tensor) if isinstance(tensor, Output) else tensor
        while own is not None and own.view and isinstance(own.derivation, BroadcastTo):
            own = self.signature.input_named[own.view.source]
        return own is None or not self.signature.may_have_gaps(own)

    def is_like_results(self, tensor: Input) -> bool:
        """Tells whether the input is known to have one element for each result, in their order."""
        if self.declared is None:
            return False
        return self.declared.strides[tensor.name] == self.declared.strides[self.mask.name]

    def is_shared_by_results(self, tensor: Input) -> bool:
        """Tells whether the input is known to be the same all along every parallel axis."""
        if self.declared is None or self.reduced_axes is None or all(self.reduced_axes):
            return False
        both = zip(self.declared.strides[tensor.name], self.reduced_axes, strict=True)
        return all(stride == 0 or is_reduced for stride, is_reduced in both)

    @cached_property
    def _usual_axis(self) -> int:
        """Returns the last axis along which no tensor has gaps, or else the last of all."""
        fitting = (n for n in range(self.rank) if all(each in (0, 1) for each in self._strides(n)))
        return max(fitting, default=self.rank - 1)

    def _strides(self, axis: int) -> list[Extent]:
        assert self.declared is not None
        return [own[axis] for name, own in self.declared.strides.items() if name != self.mask.name]
