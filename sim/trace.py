"""What an engine records of a launch, for the checker to judge."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp

from bcast.dialects import ub
from bcast.dialects.names import describe
from bcast.targets.model import Pipe, Target

UB = ""
"""The `memory` of an access to its core's UB. No tensor has this name."""


class Access(NamedTuple):
    memory: str
    start: int
    end: int
    is_write: bool
    value: str | None = None
    """The tile that the kernel takes these bytes to be, if the engine knows."""
    alignment: int = 1
    overread: int = 0
    """Bytes past `end` that a register load fetches and masks off."""
    padding: int = 0
    """Bytes before `end` that may be there only to round a count up, and so need not be `value`."""


class Work(NamedTuple):
    pipe: Pipe
    what: str
    accesses: Sequence[Access]


class Flag(NamedTuple):
    src: Pipe
    dst: Pipe
    id: int

    def __str__(self) -> str:
        return f"{self.src}_{self.dst} id {self.id}"


class Set(NamedTuple):
    flag: Flag
    what: str


class Wait(NamedTuple):
    flag: Flag
    what: str


class Barrier(NamedTuple):
    pipe: Pipe | None


Event: TypeAlias = Work | Set | Wait | Barrier


class Region(NamedTuple):
    """One version of one buffer."""

    name: str
    start: int
    end: int


class Finding(NamedTuple):
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@dataclass(frozen=True)
class Trace:
    target: Target
    cores: Sequence[Sequence[Event]]
    """Each core's events, in program order."""
    regions: Sequence[Region]
    tensor_bytes: Mapping[str, int]
    outputs: Collection[str]
    """The tensors of which every byte must be written once."""


def buffer_regions(kernel: FuncOp) -> list[Region]:
    regions = []
    for op in kernel.walk():
        if isinstance(op, ub.BufferOp) and op.address is not None:
            for version in range(op.copies):
                name = describe(op.buffer) + f" (version {version})" * (op.copies > 1)
                start = op.address.value.data + version * op.bytes
                regions.append(Region(name, start, start + op.bytes))
    return regions
