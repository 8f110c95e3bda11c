"""Decisions and facts that travel on the IR, as dictionary attributes with typed Python views."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation

from bcast.dialects.locations import error_at
from bcast.support.errors import UsageError
from bcast.support.numbers import ceil_div
from bcast.targets.costs import CostModel, Traffic
from bcast.targets.load import DEFAULT_TARGET, load_target
from bcast.targets.model import Target

TARGET = "bcast.target"

PICKED = "bcast.picked"
"""On a `bcast.where` with a scalar condition: the host should pick a kernel with just one arm."""
VARIANT_OF = "bcast.variant_of"
"""On a formula: the operator whose host function picks it."""
NO_CONTRACTION = "bcast.no_contraction"
"""On a function in which every product is rounded before it is added."""

OPEN_FRAME = (-1,)
"""Stands for a frame that is known only at launch, flattened."""


@dataclasses.dataclass(frozen=True)
class Record:
    """A dataclass of strings, ints, bools and tuples of ints, stored under the attribute `KEY`."""

    KEY: ClassVar[str]

    @classmethod
    def of(cls, op: Operation) -> Self | None:
        stored = op.attributes.get(cls.KEY)
        return None if stored is None else cls._read(op, stored)

    @classmethod
    def _read(cls, op: Operation, stored: Attribute) -> Self:
        values = _decode(op, cls.KEY, stored)
        kinds = {f.name: getattr(f.type, "__origin__", f.type) for f in dataclasses.fields(cls)}
        for key, value in values.items():
            if type(value) is not kinds.get(key):
                raise error_at(op, f"'{cls.KEY}' has an unknown or mistyped entry '{key}'")
        for field in dataclasses.fields(cls):
            if field.name not in values and field.default is dataclasses.MISSING:
                raise error_at(op, f"'{cls.KEY}' lacks the entry '{field.name}'")
        return cls(**values)

    def attach(self, op: Operation) -> None:
        """What has its default is left out."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        op.attributes[self.KEY] = _encode({k: v for k, v in vars(self).items() if v != defaults[k]})


@dataclasses.dataclass(frozen=True)
class Frame(Record):
    """The canonical shape, which every tensor inside the function now has."""

    KEY: ClassVar[str] = "bcast.frame"

    shape: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Plan(Record):
    """What the planner chose, for the later passes to honour."""

    KEY: ClassVar[str] = "bcast.plan"

    tile_elems: int = 0
    """The most that a tile may hold. 0 leaves it open."""
    row_elems: int = 0
    """If a tile is swept row by row, how much of the last axis a row takes."""
    group_axes: tuple[int, ...] = ()
    """A core finishes the tiles along the other axes before it moves along these."""
    in_place: bool = True
    early_stores: bool = True
    share: bool = True
    equal_slots: bool = False
    versions: int = 0
    """The most that a buffer needs. 0 leaves it open."""
    keep: bool = False
    """Load an input once if the tiles that follow need the same part of it."""
    in_registers: bool = False
    """Load a broadcast input small, and repeat it as it goes into registers."""
    bypass: bool = False
    """Inputs that are read once pass the L2 cache by, if the launch would overflow it."""
    trips: int = 0
    """For a frame that is found at launch: how many tiles a core should get,"""
    least_tile: int = 0
    """unless they would then be smaller than this."""


@dataclasses.dataclass(frozen=True)
class Candidate(Record):
    """A plan that the planner compared. The first on a function is the one that it chose."""

    KEY: ClassVar[str] = "bcast.candidates"

    tile: str
    inputs: str
    versions: int
    reuse: str
    estimate_ns: int
    ub_bytes: int
    gm_bytes: int
    flags: int

    @classmethod
    def all_of(cls, op: Operation) -> list[Self]:
        stored = op.attributes.get(cls.KEY, ArrayAttr([]))
        if not isinstance(stored, ArrayAttr):
            raise error_at(op, f"'{cls.KEY}' must be an array")
        return [cls._read(op, each) for each in stored]

    @classmethod
    def attach_all(cls, op: Operation, candidates: Sequence[Self]) -> None:
        if candidates:
            op.attributes[cls.KEY] = ArrayAttr(_encode(vars(each)) for each in candidates)


@dataclasses.dataclass(frozen=True)
class Peak(Record):
    """Whether the searches so far proved the number of buffers least."""

    KEY: ClassVar[str] = "bcast.peak"

    proven: bool


@dataclasses.dataclass(frozen=True)
class Extent(Record):
    """The size of a kernel's launch. If the frame is open, of the one that was planned for."""

    KEY: ClassVar[str] = "ub.extent"

    frame: tuple[int, ...]
    tile: tuple[int, ...]
    tiles: int
    read: int
    written: int
    reread: int = 0
    bypassed: int = 0
    groups: int = 1
    """A core drains its pipes between two groups of tiles."""

    @property
    def is_open(self) -> bool:
        return self.frame[:1] == OPEN_FRAME

    @property
    def traffic(self) -> Traffic:
        return Traffic(self.read, self.written, self.reread, self.bypassed)

    def shares(self, cores: int) -> "Shares":
        return Shares.of(self.groups, self.tiles // max(1, self.groups), cores)

    def cost_model(self, target: Target) -> CostModel:
        used, _, rounds, trips = self.shares(target.cores)
        if self.is_open or not self.tiles:
            return CostModel(target, self.traffic, used)
        full_tiles = math.prod(self.frame) / math.prod(self.tile)
        return CostModel(target, self.traffic, full_tiles / (rounds * trips))


class Shares(NamedTuple):
    """Cores form teams. A team takes a group of tiles in each round, and divides it evenly."""

    cores: int
    team_size: int
    rounds: int
    trips: int
    """In each round, on the busiest core."""

    @staticmethod
    def of(groups: int, tiles_in_group: int, cores: int) -> "Shares":
        teams = max(1, min(groups, cores))
        size = max(1, min(cores // teams, tiles_in_group))
        return Shares(teams * size, size, ceil_div(groups, teams), ceil_div(tiles_in_group, size))


def target_of(op: Operation) -> Target:
    """The target of the nearest module around `op` that names one, else the default."""
    holder: Operation | None = op
    while holder is not None and TARGET not in holder.attributes:
        holder = holder.parent_op()
    if holder is None:
        return load_target(DEFAULT_TARGET)
    settings = target_settings(holder)
    name = settings.pop("name", DEFAULT_TARGET)
    if not isinstance(name, str) or not all(isinstance(v, int) for v in settings.values()):
        raise error_at(holder, f"'{TARGET}' takes a string 'name' and integer settings")
    try:
        return load_target(name, **settings)
    except UsageError as error:
        raise error_at(holder, error.cause, error.fix) from None


def target_settings(op: Operation) -> dict[str, Any]:
    return _decode(op, TARGET, op.attributes.get(TARGET, DictionaryAttr({})))


def set_target(module: ModuleOp, settings: dict[str, Any]) -> None:
    module.attributes[TARGET] = _encode(settings)


def _encode(values: dict[str, Any]) -> DictionaryAttr:
    def encode(value: Any) -> Attribute:
        if isinstance(value, str):
            return StringAttr(value)
        if isinstance(value, tuple):
            return DenseArrayBase.from_list(i64, value)
        return IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)

    return DictionaryAttr({key: encode(value) for key, value in values.items()})


def _decode(op: Operation, name: str, stored: Attribute) -> dict[str, Any]:
    def decode(value: Attribute) -> Any:
        if isinstance(value, IntegerAttr):
            return bool(value.value.data) if value.type == i1 else value.value.data
        if isinstance(value, DenseArrayBase) and value.elt_type == i64:
            return tuple(value.get_values())
        return value.data if isinstance(value, StringAttr) else value

    if not isinstance(stored, DictionaryAttr):
        raise error_at(op, f"'{name}' must be a dictionary")
    return {key: decode(value) for key, value in stored.data.items()}
