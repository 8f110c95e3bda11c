"""Defines the attribute that records the plans that the planner compared, for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from xdsl.ir import Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.utils.records import Record, RecordAttribute, require_at_least
from bcast.targets.costs import Traffic


class LoadTechnique(StrEnum):
    """A load technique is a departure from one plain copy of each input for each tile."""

    ROWS = "rows"
    """The tile is processed row by row."""
    PADDED_ROWS = "padded_rows"
    """All tiles pad their rows to one pitch, so that one instruction covers them."""
    NDDMA = "nddma"
    """A strided copy broadcasts an input as it loads it."""
    SPLAT = "splat"
    """One element fills a whole register."""
    GATHER = "gather"
    """An input is broadcast in UB by a gather."""
    REPEAT = "repeat"
    """An input is broadcast in UB by repeating a row or a column."""
    IMAGES = "images"
    """Operands are copied as they lie in GM, and their parts are rearranged in UB."""
    HOISTED = "hoisted"
    """A loop-invariant input is loaded once for each core."""
    HOISTED_IN_GROUPS = "hoisted_in_groups"
    """An input is loaded once for each tile group in which it is loop-invariant."""
    BYPASS_L2 = "bypass_l2"
    """Inputs that are read once bypass the L2 cache."""


class BufferReuse(StrEnum):
    """Tells which values may have the same buffer."""

    SHARED = "shared"
    """Any values that are never live together may."""
    IN_PLACE = "in_place"
    """A result may take the buffer of an operand that is dead."""
    NONE = "none"
    """Each value has a buffer of its own."""


@dataclass(frozen=True)
class VectorChoices(Record):
    """Holds the choices of an element-wise plan, and the UB and flags that they need."""

    reuse: BufferReuse
    versions: int
    ub_bytes: int
    flags: int
    tile: tuple[int, ...] = ()
    """This is empty if the shapes are dynamic, since the host then chooses the tile."""
    tiles_per_core: int = 0
    """Unless the frame is static, the host aims at this many tiles for each core."""
    loads: tuple[LoadTechnique, ...] = ()
    early_stores: bool = True

    def verify(self) -> None:
        require_at_least(0, self, "versions", "ub_bytes", "flags", "tiles_per_core")
        if not (self.tile or self.tiles_per_core):
            raise VerifyException("needs either a 'tile' or 'tiles_per_core'")


@dataclass(frozen=True)
class CubeChoices(Record):
    """Holds the tile sizes of a matmul's plan, which mean what they do in `#cube.plan`."""

    rows: int
    columns: int
    depth: int
    pass_depth: int
    strip: int
    segments: int = 1
    """The columns go through L0B in this many segments."""
    heads: int = 1

    def verify(self) -> None:
        require_at_least(1, self, *vars(self))


@dataclass(frozen=True)
class Candidate(Record):
    """A candidate is one plan that the planner compared, with its estimates."""

    estimate_ns: int
    gm_bytes: int
    vector: VectorChoices | None = None
    cube: CubeChoices | None = None
    scenario_ns: tuple[int, ...] = ()
    """This has its estimate in each of the `SCENARIOS`, if any. Open shapes are taken as large."""

    def verify(self) -> None:
        require_at_least(0, self, "estimate_ns", "gm_bytes")
        if (self.vector is None) == (self.cube is None):
            raise VerifyException("needs either 'vector' or 'cube' in each plan")

    @staticmethod
    def estimated(
        microseconds: float, traffic: Traffic, choices: VectorChoices | CubeChoices
    ) -> "Candidate":
        """Returns the record of a plan with these choices, this time and this traffic."""
        figures = round(microseconds * 1e3), traffic.read + traffic.reread + traffic.written
        if isinstance(choices, VectorChoices):
            return Candidate(*figures, vector=choices)
        return Candidate(*figures, cube=choices)

    @staticmethod
    def all_of(op: Operation) -> list["Candidate"]:
        """Returns the candidates that `op` records, if any. The first is the chosen one."""
        return [] if (stored := Candidates.of(op)) is None else list(stored.plans)

    @staticmethod
    def attach_all(op: Operation, candidates: Sequence["Candidate"]) -> None:
        """Records `candidates` on `op`, unless there are none."""
        if candidates:
            Candidates(tuple(candidates)).attach(op)


@dataclass(frozen=True)
class Candidates(Record):
    """Lists the chosen plan, and then its closest alternatives."""

    plans: tuple[Candidate, ...]

    def verify(self) -> None:
        if not self.plans:
            raise VerifyException("needs the chosen plan in 'plans'")
        if len({each.cube is None for each in self.plans}) > 1:
            raise VerifyException("needs 'plans' that are all 'vector' or all 'cube'")


@irdl_attr_definition
class CandidatesAttr(RecordAttribute[Candidates]):
    """Lists the chosen plan and its closest alternatives. Only `explain` reads it."""

    name = "bcast.candidates"
