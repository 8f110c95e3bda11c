"""Defines the attributes in which the passes record what they have decided about a formula."""

from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.utils.records import Record, RecordAttribute, require_at_least

PICKED = "bcast.picked"
"""This marks a `bcast.where` with a scalar condition that the host evaluates. The host then picks a
kernel that computes only one arm.
"""
VARIANT_OF = "bcast.variant_of"
"""On a formula, this refers to the operator whose host function picks it."""
EXPANDED = "bcast.expanded"
"""This marks a formula whose ops must stay as they are: each is one tensor-level instruction, or
the formula has been divided into the work before and after its broadcasts in UB."""
FUSION_DONE = "bcast.fusion_done"
"""This marks a formula whose steps `bcast-fuse` has chosen."""
NO_CONTRACTION = "bcast.no_contraction"
"""This marks a product that is rounded before it is added, or a function in which all are."""
FLUSH_SUBNORMALS = "bcast.flush_subnormals"
"""This marks a division, sqrt, exp or log that may take subnormal operands and results for 0, or
a function in which all of them may."""
SKIPPED = "bcast.skipped"
"""On a module, this gives the cause for each function that the pipeline left as it was."""

DYNAMIC_FRAME = (-1,)
"""This stands for a frame that is known only at launch, flattened to one axis."""


@dataclass(frozen=True)
class Frame(Record):
    """The frame is the iteration space, whose shape every tensor inside a formula has."""

    shape: tuple[int, ...]
    declared: bool = False
    """The declared shapes give the frame of every call, and `shape` has -1 for each open extent."""

    def verify(self) -> None:
        if self.shape != DYNAMIC_FRAME and min(self.shape, default=-2) < -self.declared:
            raise VerifyException("needs a 'shape' of one or more extents of 0 or more, or [-1]")

    @property
    def pattern(self) -> tuple[int | str, ...]:
        """Returns the shape of the tensors in this frame."""
        return tuple("?" if extent < 0 else extent for extent in self.shape)


@irdl_attr_definition
class FrameAttr(RecordAttribute[Frame]):
    """Gives the shape of a formula's frame. `[-1]` stands for a dynamic one.

    #bcast.frame<shape = [8, 1024]>
    #bcast.frame<shape = [-1, 1024], declared = true>
    """

    name = "bcast.frame"


@dataclass(frozen=True)
class PeakProof(Record):
    """A peak proof tells whether the searches have shown that no order needs fewer buffers."""

    proven: bool


@irdl_attr_definition
class PeakProofAttr(RecordAttribute[PeakProof]):
    """Tells whether the searches have proved that the peak number of live buffers is minimal.

    #bcast.peak<proven = true>
    """

    name = "bcast.peak"


@dataclass(frozen=True)
class Plan(Record):
    """A plan holds the planner's choices, which the later passes follow."""

    tile_elems: int = 0
    """A tile holds at most this many elements. 0 means that no size has been chosen."""
    row_elems: int = 0
    """If a tile is processed row by row, a row takes this many elements of the last axis."""
    reduced_elems: int = 0
    """If the kernel reduces, a tile gives at most this many results."""
    transposed_elems: int = 0
    """If this is not 0, a further kernel, with tiles of this size, serves a short last axis."""
    column_elems: int = 0
    """If a call may reduce rows or columns, the kernel for columns has tiles of this size."""
    group_axes: tuple[int, ...] = ()
    """A core finishes the tiles along the other axes before it moves along these."""
    in_place: bool = True
    """A result may take the buffer of an operand that is dead."""
    early_stores: bool = True
    """An output is stored as soon as it is computed."""
    early_loads: bool = False
    """All inputs are loaded before the first step."""
    level_order: bool = False
    """Independent steps stand together and share a barrier, so they must not share buffers."""
    share: bool = True
    """Tiles that are never live together may have one buffer."""
    equal_slots: bool = False
    """All buffers have one size."""
    versions: int = 0
    """A buffer has at most this many versions: 2 is double buffering. 0 sets no limit."""
    short_tasks: bool = False
    """Tasks are cut so that each holds a buffer briefly, which makes up for few versions."""
    hoist_loads: bool = False
    """An input that is loop-invariant is loaded once, and not in every iteration."""
    in_registers: bool = False
    """A broadcast input is loaded at its own size, and repeated as it goes into registers."""
    bypass: bool = False
    """Inputs that are read once bypass the L2 cache, if the launch would overflow it."""
    tiles_per_core: int = 0
    """Unless the frame is static, the host aims at this many tiles for each core."""
    min_tile_elems: int = 0
    """The host gives a core fewer than `tiles_per_core` if they would be smaller than this."""
    images: bool = False
    """Operands that are not dense are copied as they lie in GM, and rearranged in UB."""
    fallback: "Plan | None" = None
    """This plans a further kernel, with images, for launches whose rows do not suit this one."""

    def verify(self) -> None:
        if self.images and (self.fallback or self.in_registers or not self.early_loads):
            raise VerifyException("needs 'early_loads' for 'images', and no other way of loading")
        if self.fallback is not None:
            self.fallback.verify()
            if not self.fallback.images:
                raise VerifyException("needs 'images' in its 'fallback'")
        require_at_least(
            0, self, "tile_elems", "reduced_elems", "versions", "tiles_per_core", "min_tile_elems"
        )
        require_at_least(0, self, "transposed_elems", "column_elems")
        if not 0 <= self.row_elems <= self.tile_elems:
            raise VerifyException("needs a 'row_elems' of 0 to 'tile_elems'")
        if list(self.group_axes) != sorted({axis for axis in self.group_axes if axis >= 0}):
            raise VerifyException("needs 'group_axes' of 0 or more, in ascending order")


@irdl_attr_definition
class PlanAttr(RecordAttribute[Plan]):
    """Holds the choices of `bcast-plan`, which the later passes follow.

    #bcast.plan<tile_elems = 4096, in_place = false, versions = 2>
    """

    name = "bcast.plan"


def has_counted_buffers(formula: Operation) -> bool:
    """Tells whether fusion or planning has counted the formula's buffers.

    The count holds only for the ops as they are, so they must not be rewritten afterwards.
    """
    return FUSION_DONE in formula.attributes or Plan.KEY in formula.attributes
