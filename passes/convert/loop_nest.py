"""Defines what a loop nest tells the rest of the conversion.

A nest decides where the tiles are, and emits no vector work and no transfer to or from UB. It
describes one iteration in terms of SSA values, which are constants where shapes are static.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects import pipe, ub
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.utils.index_builder import Index, IndexBuilder, named

_Data = TypeVar("_Data")

FLAT = Varies.BY_TILE | Varies.BY_LANE
"""A value varies like this if vector work takes it as one run of elements."""


class LoopBounds(NamedTuple):
    """The loop bounds are the numbers of rows and columns that vector work on a tile covers."""

    rows: Index | None
    """It is None if the work takes the tile as one run of `columns` elements."""
    columns: Index


class Placement(NamedTuple):
    """A placement tells vector work how to read or write a value in its tile."""

    varies: Varies = FLAT
    pitch: SSAValue | None = None
    repeats: SSAValue | None = None
    """If this is true at run time, each row is one register's worth, which every load repeats."""


class TileLoad(NamedTuple):
    """Holds the operands of an input's `ub.load_tile`."""

    region: ub.TileRegion
    shape: SSAValue | None = None
    repeats: SSAValue | None = None
    if_broadcast: tuple[SSAValue, ub.TileRegion] | None = None
    """If this condition is true, the input has one element, and this region is loaded instead."""


class Repeat(NamedTuple):
    """Holds the operands of a `ub.repeat`."""

    rows: Index
    columns: Index
    pitch: Index
    down: SSAValue
    across: SSAValue

    def compacted(self, block: int) -> "Repeat":
        """Returns the repeat that makes only what an instruction needs to do this one itself."""
        build = self.rows.builder
        columns, pitch = (build.select(self.across, n, block) for n in (self.columns, self.pitch))
        rows = build.select(self.down, self.rows, 1)
        return Repeat(rows, columns, pitch, build.truth(True), self.across)


class Gather(NamedTuple):
    """Holds the operands of a `ub.gather`."""

    sizes: SSAValue
    strides: SSAValue


class SpreadAtLaunch(NamedTuple):
    """Holds the operands of a `ub.spread`."""

    shape: SSAValue
    strides: SSAValue
    pitch: SSAValue
    down: SSAValue
    across: SSAValue
    is_repeated: SSAValue
    is_compact: SSAValue


class ImageOperands(NamedTuple):
    """Holds the operands by which the parts of an image are moved."""

    shape: SSAValue
    steps: SSAValue
    slice: SSAValue | None
    table_shape: SSAValue | None = None
    """If the host has shortened the tile, the table needs only this much of `shape`."""


class ValueTile(NamedTuple):
    """A value tile describes one value's part of the current tile."""

    capacity: int
    """The value has at most so many elements in any iteration."""
    bounds: LoopBounds
    """The step that computes the value runs over these bounds."""
    placement: Placement = Placement()
    is_invariant: SSAValue | bool = False
    """If this is true, only the first iteration of the loop loads or computes it."""
    load: TileLoad | None = None
    broadcast: Repeat | Gather | SpreadAtLaunch | None = None
    """This expands a small value, which lies in UB as it does in GM, to the whole tile."""
    compact: Repeat | None = None
    """If this is set, the value may not fill the tile. Its readers do this repeat, by strides."""
    full_bounds: LoopBounds | None = None
    """If this is set, costly work on the input can be hoisted. A full tile has these bounds."""
    image: ImageOperands | None = None
    """This is set if the value is an image, whose parts are moved over its `bounds`."""
    is_needed: SSAValue | None = None
    """If this is false at run time, the iteration neither loads nor computes the value."""
    is_carried: bool = False
    """If this is true, iterations that do not compute the value read that of an earlier one."""


def make_compact(
    values: list[ValueTile], formula: Formula, spread: int, repeat: Repeat | None = None
) -> None:
    """Leaves the repeat of a spread to the readers of its result, which has the number `spread`.

    They do `repeat`, if the spread would have filled more than the current tile.
    """
    source = values[number := formula.spread_uses[spread].source]
    own = source.broadcast
    assert isinstance(own, Repeat)
    block = target_of(formula.func).block_bytes // formula.element_bytes[number]
    values[number] = source._replace(broadcast=own.compacted(block))
    values[spread] = values[spread]._replace(compact=repeat or own)


class Iteration(NamedTuple):
    """An iteration describes the body of the innermost loop over tiles."""

    build: IndexBuilder
    is_first: SSAValue
    values: Sequence[ValueTile]
    """There is one for each value of the formula, by its number."""
    stores: Mapping[str, ub.TileRegion]
    """There is one for each output, by its name."""
    invariant_columns: Index
    """No tile that reuses this one's loop-invariant values has more columns than this."""
    has_work: SSAValue | None = None
    """If this is false at run time, the core has no part of the tile."""
    receive_product: Callable[[SSAValue], None] | None = None
    """This emits the op that fills the given tile with the matmul's result."""
    member: SSAValue | None = None
    """If the kernel serves a batch of members, this is the one that holds the tile."""
    tensors: Mapping[str, SSAValue] = {}
    """These are that member's tensors, which take the place of the kernel's arguments."""
    is_stored: Mapping[str, SSAValue | None] = {}
    """If an output has a condition here, only the iterations in which that holds store it."""
    reduce: Callable[[AllReduceOp, Sequence[SSAValue]], None] | None = None
    """This emits a reduction, given the tiles of its source, its result and any scratch."""
    copiers: Mapping[str, Callable[[Callable[[], IndexBuilder], SSAValue, SSAValue], None]] = {}
    """A tensor that has one of these is copied by it, given builders, the tensor and its tile."""

    def builder_for(
        self, is_invariant: SSAValue | bool, is_needed: SSAValue | None = None
    ) -> IndexBuilder:
        """Returns a builder for work that runs only in the iterations that need it."""
        build = self.build
        for condition in filter(None, (self.has_work, is_needed)):
            build = build.only_if(condition)
        if is_invariant is False:
            return build
        if is_invariant is not True:
            is_new = build.any_of([self.is_first, build.negation(is_invariant)])
            if is_new.first_use is not None and is_invariant.name_hint:
                named(is_new, is_invariant.name_hint.removesuffix("_is_invariant") + "_is_new")
            return build.only_if(is_new)
        inside = build.only_if(self.is_first)
        inside.holder.attributes[pipe.FIRST_ITERATION] = UnitAttr()
        return inside


class LaunchSite(NamedTuple):
    """A launch site is a place in host code, with the values that a launch there can take."""

    build: IndexBuilder
    cores: SSAValue
    tensors: Mapping[str, SSAValue]
    scalars: Sequence[SSAValue]
    frame: HostFrame


class LoopNest(ABC, Generic[_Data]):
    """A loop nest is one way of cutting an operator into tiles, on the host and in the kernel.

    The host passes its decisions to the kernel as tiling data, which is a record of SSA values.
    """

    name: str
    """The names of its functions start with this."""
    launch_summary: LaunchSummary
    host_functions: Sequence[FuncOp]
    """`prepare_launch` calls these."""
    core_kind = ub.CoreKind.VECTOR
    shortcuts = Shortcuts()

    def __init__(self, formula: Formula, plan: Plan):
        self.formula, self.plan, self.target = formula, plan, target_of(formula.func)
        self.name = formula.signature.name

    @abstractmethod
    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, _Data]:
        """Emits the host's tiling. Returns the site with the cores to use, and the tiling data."""

    def bypass_cache(
        self, build: IndexBuilder, tensors: Mapping[str, SSAValue], data: _Data
    ) -> None:
        """Emits the kernel's hints for the inputs that should not stay in the L2 cache."""

    @abstractmethod
    def build_loops(
        self, core: Index, declare: IndexBuilder, tensors: Mapping[str, SSAValue], data: _Data
    ) -> Iteration | None:
        """Emits the loops with `core`'s builder, and what must precede them with `declare`.

        The result is None if the kernel has no work for the vector cores.
        """
