"""Decisions and facts that travel on the IR, as dictionary attributes with typed Python views."""

import dataclasses
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation

from bcast.dialects.locations import error_at
from bcast.support.errors import BcastError, InputError
from bcast.support.numbers import ceil_div
from bcast.targets.built_in import DEFAULT_TARGET, built_in
from bcast.targets.costs import CostModel, Traffic
from bcast.targets.load import stored_target, with_settings
from bcast.targets.model import VECTOR_CORES_IN_A_GROUP, Target

TARGET = "bcast.target"

PICKED = "bcast.picked"
"""On a `bcast.where` with a scalar condition: the host should pick a kernel with just one arm."""
VARIANT_OF = "bcast.variant_of"
"""On a formula: the operator whose host function picks it."""
EXPANDED = "bcast.expanded"
"""On a function whose ops are each one tensor-level instruction, and must stay as they are."""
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
    early_loads: bool = False
    levelled: bool = False
    """The steps are in an order that shares barriers, which their buffers must not spoil."""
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
class CubePlan(Record):
    """The tiles of a matmul, in elements."""

    KEY: ClassVar[str] = "cube.plan"

    rows: int
    columns: int
    """With `rows`, what L0C holds of each head."""
    depth: int
    """How much of K is in L1 at a time."""
    pass_depth: int
    """How much of that is in L0A and L0B."""
    segment: int
    """The columns in L0B."""
    strip: int
    """The rows that leave L0C at a time."""
    heads: int = 1
    panel: int = 0
    """Tiles are taken in panels of so many along N. 0 is all of N."""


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
    cores: str = "vector"
    """As the kernel's `ub.cores`."""
    most_cores: int = 0
    """If the launch may not use all of them."""

    @property
    def is_open(self) -> bool:
        return self.frame[:1] == OPEN_FRAME

    @property
    def traffic(self) -> Traffic:
        return Traffic(self.read, self.written, self.reread, self.bypassed)

    def shares(self, cores: int) -> "Shares":
        """`cores` are the device's vector cores."""
        able = cores if self.cores == "vector" else cores // VECTOR_CORES_IN_A_GROUP
        able = min(able, self.most_cores or able)
        return Shares.of(self.groups, self.tiles // max(1, self.groups), max(1, able))

    def cost_model(self, target: Target) -> CostModel:
        used, _, rounds, trips = self.shares(target.cores)
        side_by_side = VECTOR_CORES_IN_A_GROUP if self.cores == "mixed" else 1
        if self.is_open or not self.tiles:
            return CostModel(target, self.traffic, used, side_by_side)
        full_tiles = math.prod(self.frame) / math.prod(self.tile)
        if self.cores != "vector":
            # A tile's copies are cut to the matrix, however far the tile is padded.
            full_tiles = math.prod(
                max(1, n / size) for n, size in zip(self.frame, self.tile, strict=True)
            )
        return CostModel(target, self.traffic, full_tiles / (rounds * trips), side_by_side)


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
    return _targets_around(op)[1]


def chip_of(op: Operation) -> Target:
    """That target as its file has it, without the settings of this compilation."""
    return _targets_around(op)[0]


def target_settings(op: Operation) -> dict[str, Any]:
    stored = _decode(op, TARGET, op.attributes.get(TARGET, DictionaryAttr({})))
    return {key: value for key, value in stored.items() if key not in ("name", "definition")}


def set_target(module: ModuleOp, chip: Target, settings: dict[str, Any]) -> None:
    """A user's chip goes on the module too, so that the IR needs no file."""
    heading: dict[str, Any] = {"name": chip.name}
    if chip != built_in(chip.architecture):
        from bcast.targets.changes import as_changes

        heading["definition"] = as_changes(chip)
    module.attributes[TARGET] = _encode(heading | settings)


def _targets_around(op: Operation) -> tuple[Target, Target]:
    holder: Operation | None = op
    while holder is not None and TARGET not in holder.attributes:
        holder = holder.parent_op()
    if holder is None:
        return built_in(DEFAULT_TARGET), built_in(DEFAULT_TARGET)
    if not isinstance(stored := holder.attributes[TARGET], DictionaryAttr):
        raise error_at(holder, f"'{TARGET}' must be a dictionary")
    try:
        return _stored_targets(_Identity(stored))
    except BcastError as error:
        raise error_at(holder, error.cause, error.fix) from None


@dataclasses.dataclass(frozen=True)
class _Identity:
    """A quick key for a cache: every verifier asks for the target, and it may be large."""

    attribute: DictionaryAttr

    def __hash__(self) -> int:
        return id(self.attribute)


@lru_cache(maxsize=64)
def _stored_targets(stored: _Identity) -> tuple[Target, Target]:
    settings = _plain(stored.attribute)
    name, definition = settings.pop("name", DEFAULT_TARGET), settings.pop("definition", None)
    if not isinstance(name, str):
        raise InputError(f"the name in '{TARGET}' must be a string")
    chip = stored_target(name, definition)
    return chip, with_settings(chip, **settings)


def _encode(values: dict[str, Any]) -> DictionaryAttr:
    def encode(value: Any) -> Attribute:
        match value:
            case str():
                return StringAttr(value)
            case tuple():
                return DenseArrayBase.from_list(i64, value)
            case float():
                return FloatAttr(value, f64)
            case list():
                return ArrayAttr(map(encode, value))
            case dict():
                return _encode(value)
        return IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)

    return DictionaryAttr({key: encode(value) for key, value in values.items()})


def _decode(op: Operation, name: str, stored: Attribute) -> dict[str, Any]:
    if not isinstance(stored, DictionaryAttr):
        raise error_at(op, f"'{name}' must be a dictionary")
    return {key: _plain(value) for key, value in stored.data.items()}


def _plain(value: Attribute) -> Any:
    match value:
        case IntegerAttr():
            return bool(value.value.data) if value.type == i1 else value.value.data
        case StringAttr():
            return value.data
        case DenseArrayBase() if value.elt_type == i64:
            return tuple(value.get_values())
        case FloatAttr():
            return value.value.data
        case ArrayAttr():
            return [_plain(each) for each in value]
        case DictionaryAttr():
            return {key: _plain(each) for key, each in value.data.items()}
    return value
