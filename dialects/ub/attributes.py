"""Defines the attributes of a kernel: its mark, the cores that it runs on, and its launch."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from bcast.dialects.utils.records import Record, RecordAttribute, require_at_least
from bcast.support.numbers import ceil_div
from bcast.targets.costs import CostModel, Traffic
from bcast.targets.model import VECTOR_CORES_PER_CUBE, Target

KERNEL = "ub.kernel"
"""This marks a `func.func` as device code."""
CORES = "ub.cores"
"""On a kernel, this gives its `CoreKind`, if that is not `VECTOR`."""
MAY_ALIAS = "ub.may_alias"
"""On a kernel's output, this gives the position of an argument that may be the same tensor."""
COPIED_WITH = "ub.copied_with"
"""On a kernel's argument that is a later part of an image, this gives the position of the first."""
RESULT_NAME = "ub.result_name"
"""On a result of a tiling function, this gives the name by which the report finds it."""
COMMENT = "ub.comment"
"""On a host function, or on the op that concludes one of its rules, this is printed above it."""
SWEEP_FIELDS = (
    "groups",
    "pieces",
    "shares",
    "turns",
    "merges",
    "height",
    "width",
    "tile_rows",
    "tile_columns",
)
"""The tiling function of a kernel that reduces has these results, even if they are constants."""


class CoreKind(StrEnum):
    """Tells which cores a kernel runs on, and so what its launch counts."""

    VECTOR = "vector"
    CUBE = "cube"
    MIXED = "mixed"
    """The kernel runs on AI cores, each of which is a Cube core with its vector cores."""


@irdl_attr_definition
class CoreKindAttr(EnumAttribute[CoreKind], SpacedOpaqueSyntaxAttribute):
    """Tells which cores a kernel runs on: `vector`, `cube` or `mixed`.

    #ub<cores mixed>
    """

    name = CORES


class WorkSplit(NamedTuple):
    """Describes how the cores of a launch divide its tiles.

    The cores form core groups. In each round, a core group takes one group of tiles, and divides
    it evenly among its cores.
    """

    cores: int
    core_group_size: int
    rounds: int
    iterations: int
    """The busiest core takes this many tiles in each round."""

    @staticmethod
    def of(groups: int, tiles_in_group: int, cores: int) -> "WorkSplit":
        """Divides `groups` groups of tiles among at most `cores` cores."""
        core_groups = max(1, min(groups, cores))
        size = max(1, min(cores // core_groups, tiles_in_group))
        rounds = ceil_div(groups, core_groups)
        return WorkSplit(core_groups * size, size, rounds, ceil_div(tiles_in_group, size))


@dataclass(frozen=True)
class LaunchSummary(Record):
    """Gives the size of a launch. For a dynamic frame, it is the launch that was planned."""

    frame: tuple[int, ...]
    tile: tuple[int, ...]
    tiles: int
    read: int
    """This and the next three fields count bytes of GM, as those of `Traffic` do."""
    written: int
    reread: int = 0
    bypassed: int = 0
    groups: int = 1
    """The tiles form this many groups. A core drains its pipes between two of them."""
    core_kind: CoreKind = CoreKind.VECTOR
    max_cores: int = 0
    """The launch may use at most this many cores. 0 sets no limit."""
    sweeps: int = 0
    """If the kernel reduces, it needs this many sweeps over axes that are longer than a tile."""
    spans_groups: bool = False
    """Each core takes an equal run of all the tiles, which may start or end within a group."""

    def verify(self) -> None:
        if min(self.tile, default=0) < 1:
            raise VerifyException("needs a 'tile' of positive extents")
        require_at_least(0, self, "tiles", "read", "written", "bypassed", "max_cores", "sweeps")
        if self.tiles and not 1 <= self.groups <= self.tiles:
            raise VerifyException("needs a tile in each of its 'groups'")
        is_known = self.tiles and not self.is_dynamic
        if is_known and (len(self.frame) != len(self.tile) or min(self.frame) < 1):
            raise VerifyException("needs a positive 'frame' extent for each axis of its 'tile'")

    @property
    def is_dynamic(self) -> bool:
        return -1 in self.frame

    @property
    def traffic(self) -> Traffic:
        return Traffic(self.read, self.written, self.reread, self.bypassed)

    def work_split(self, cores: int) -> WorkSplit:
        """Divides the tiles among the cores of a device that has `cores` vector cores."""
        usable = cores if self.core_kind is CoreKind.VECTOR else cores // VECTOR_CORES_PER_CUBE
        usable = max(1, min(usable, self.max_cores or usable))
        if not (self.spans_groups and self.tiles):
            return WorkSplit.of(self.groups, self.tiles // max(1, self.groups), usable)
        rounds, most = max(self._groups_entered(usable)), ceil_div(self.tiles, usable)
        return WorkSplit(usable, ceil_div(usable, self.groups), rounds, ceil_div(most, rounds))

    def first_tiles(self, cores: int) -> int:
        """Returns the number of tiles with which some core starts on a group."""
        split = self.work_split(cores)
        if self.spans_groups and self.tiles:
            return sum(self._groups_entered(split.cores))
        return min(self.tiles, split.core_group_size * self.groups)

    def _groups_entered(self, cores: int) -> list[int]:
        size, starts = (
            self.tiles // self.groups,
            [n * self.tiles // cores for n in range(cores + 1)],
        )
        return [ceil_div(end, size) - first // size for first, end in pairwise(starts)]

    def cost_model(self, target: Target) -> CostModel:
        """Returns the costs of work in this launch, whose cores share the bandwidth of GM."""
        used, _, rounds, iterations = self.work_split(target.cores)
        vector_cores_per_share = VECTOR_CORES_PER_CUBE if self.core_kind is CoreKind.MIXED else 1
        # Sweeps read a core's own tiles again, and a matmul's cores share only some of theirs.
        shares_reads = self.core_kind is CoreKind.VECTOR and not self.sweeps
        if self.is_dynamic or not self.tiles:
            return CostModel(target, self.traffic, used, vector_cores_per_share, shares_reads)
        full_tiles = math.prod(self.frame) / math.prod(self.tile)
        if self.core_kind is not CoreKind.VECTOR:
            # A tile's copies are cut to the matrix, however far the tile is padded.
            full_tiles = math.prod(
                max(1, n / size) for n, size in zip(self.frame, self.tile, strict=True)
            )
        busy = full_tiles / (rounds * iterations)
        return CostModel(target, self.traffic, busy, vector_cores_per_share, shares_reads)


@irdl_attr_definition
class LaunchSummaryAttr(RecordAttribute[LaunchSummary]):
    """Gives the frame, the tile and the bytes that a kernel's launch moves, for the estimates.

    #ub.launch_summary<frame = [8192], tile = [1024], tiles = 8, read = 65536, written = 32768>
    """

    name = "ub.launch_summary"
