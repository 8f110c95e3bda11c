"""Defines what an engine records of a launch, for the checker to judge."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp

from bcast.dialects import ub
from bcast.dialects.utils.names import describe
from bcast.targets.model import VECTOR_CORES_PER_CUBE, Pipe, Target

SCALE_ADDRESS_RATIO = 16
"""The scales of an MX operand lie at its address in L0A or L0B, divided by this."""


class OnChip(StrEnum):
    """These are the memories of a core. Any other `memory` is the name of a tensor in GM."""

    UB = "<UB>"
    L1 = "<L1>"
    L0A = "<L0A>"
    L0B = "<L0B>"
    L0C = "<L0C>"
    L0A_MX = "<L0A_MX>"
    L0B_MX = "<L0B_MX>"

    def capacity(self, target: Target) -> int:
        if self is OnChip.UB:
            return target.physical_ub_bytes
        data, _, scales = self.name.partition("_")
        return target.memories.get(data, 0) // (SCALE_ADDRESS_RATIO if scales else 1)


UB = OnChip.UB
SCALES_OF = {OnChip.L0A: OnChip.L0A_MX, OnChip.L0B: OnChip.L0B_MX}


def on_rank(name: str, rank: int) -> str:
    return f"{name} of rank {rank}"


class CoreId(NamedTuple):
    """A block of a launch is one vector core, one Cube core, or a Cube core and two halves."""

    block: int
    is_cube: bool = False
    half: int | None = None
    """Which of its Cube core's two vector cores this is, in a mixed kernel."""
    rank: int | None = None
    """The core's rank, if the kernel runs on a ring."""

    @property
    def partners(self) -> list["CoreId"]:
        """Returns the cores at the other end of its cross-core flags."""
        if self.is_cube:
            return [CoreId(self.block, half=half) for half in range(VECTOR_CORES_PER_CUBE)]
        return [CoreId(self.block, is_cube=True)]

    def __str__(self) -> str:
        if self.half is not None:
            return f"vector core {VECTOR_CORES_PER_CUBE * self.block + self.half}"
        if self.rank is not None:
            return on_rank(f"core {self.block}", self.rank)
        return f"Cube core {self.block}" if self.is_cube else f"core {self.block}"


class Access(NamedTuple):
    """A piece of work reads or writes these bytes."""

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
    runs: int = 1
    step: int = 0
    """The bytes from `start` to `end` are the first of `runs` runs, each `step` after the last."""
    half: int | None = None
    """The vector core whose UB this is, if the Cube core makes the access."""
    is_atomic: bool = False
    """An atomic write races with every access but another atomic one."""
    buffer: str | None = None
    """The name that the kernel's source has for these bytes, if the memory does not tell."""
    rows: int = 1
    """The bytes span this many rows of a tile, each of which the printed C++ may take by itself."""

    @property
    def reach(self) -> int:
        """Returns the end of the last run."""
        return self.end + (self.runs - 1) * self.step

    def spans(self) -> list[tuple[int, int]]:
        if self.runs == 1:
            return [(self.start, self.end)]
        if self.step == self.end - self.start:
            return [(self.start, self.reach)]
        return [(self.start + n * self.step, self.end + n * self.step) for n in range(self.runs)]

    def overlaps(self, start: int, end: int) -> bool:
        return any(first < end and start < last for first, last in self.spans())


class Work(NamedTuple):
    """One call or instruction runs on a pipe. `what` names it in findings."""

    pipe: Pipe
    what: str
    accesses: Sequence[Access]
    lingers: bool = False
    """The next work of its pipe may start before this ends, even if that pipe is in order."""
    allows_overlap: bool = False
    """It may write over part of its own operands, as a reduction may."""


class Flag(NamedTuple):
    """A flag is one bit between two pipes of a core."""

    src: Pipe
    dst: Pipe
    id: int

    def __str__(self) -> str:
        return f"{self.src}_{self.dst} id {self.id}"


class CrossFlag(NamedTuple):
    """This is one end of a counter between a Cube core and its two vector cores."""

    pipe: Pipe
    id: int

    def __str__(self) -> str:
        return f"cross-core flag {self.id}"


class Set(NamedTuple):
    """A flag is raised once its source pipe has finished all earlier work."""

    flag: Flag | CrossFlag
    what: str


class Wait(NamedTuple):
    """A pipe waits until a flag is raised, and lowers it."""

    flag: Flag | CrossFlag
    what: str


class Barrier(NamedTuple):
    """A pipe finishes its earlier work before it starts any more. `None` stands for all pipes."""

    pipe: Pipe | None
    what: str = ""


class Release(NamedTuple):
    """A pipe releases a lock of its core, once it has finished all earlier work."""

    pipe: Pipe
    lock: Hashable


class Acquire(NamedTuple):
    """A pipe waits for every earlier release of a lock."""

    pipe: Pipe
    lock: Hashable


def implicit_event(src: Pipe, dst: Pipe) -> tuple[Release, Acquire]:
    """Returns an event that a library call or the vendor's compiler adds, which takes no id."""
    return Release(src, src), Acquire(dst, src)


class Init(NamedTuple):
    """Hcomm is given its scratch in UB."""

    what: str
    scratch: Access


class Channel(NamedTuple):
    """A channel leads from the calling core's rank to a peer."""

    peer: int
    number: int

    def __str__(self) -> str:
        return f"channel {self.number} to rank {self.peer}"


class Signal(NamedTuple):
    """A notify or an atomic changes a word on the peer."""

    word: Access
    number: int
    """No other signal of the trace has it."""
    is_atomic: bool = False


class Post(NamedTuple):
    """The scalar unit posts a transfer on a channel."""

    what: str
    channel: Channel
    accesses: Sequence[Access]
    """Those of its task, here and on the peer, but for the signal's."""
    deferred: bool = False
    signal: Signal | None = None


class Commit(NamedTuple):
    """The deferred transfers of a channel start."""

    what: str
    channel: Channel


class Drain(NamedTuple):
    """The scalar unit waits for the transfers of a channel."""

    what: str
    channel: Channel


class Poll(NamedTuple):
    """The scalar unit reads a word past the cache."""

    what: str
    word: Access
    seen: int | None = None
    """The signal whose value it finds."""


class SyncAll(NamedTuple):
    """A core finishes all its work, and waits until the other cores have done the same."""

    what: str
    blocks: int | None = None
    """So many blocks take part. By default, all do."""


class Notify(NamedTuple):
    """A core sends a message through GM, once a pipe has finished all earlier work."""

    pipe: Pipe
    message: int


class Observe(NamedTuple):
    """The scalar unit goes on only when it has seen these messages."""

    messages: tuple[int, ...]


class NextLaunch(NamedTuple):
    """The core's kernel has ended. What follows is the next launch on the same buffers."""


CoreEvent: TypeAlias = Work | Set | Wait | Barrier | Release | Acquire
GridEvent: TypeAlias = SyncAll | Notify | Observe
RingEvent: TypeAlias = Init | Post | Commit | Drain | Poll | SyncAll | NextLaunch
Event: TypeAlias = CoreEvent | GridEvent | RingEvent


class Region(NamedTuple):
    """A region holds one version of one buffer."""

    name: str
    start: int
    end: int
    memory: OnChip = UB


class Finding(NamedTuple):
    """The checker or an engine has found a fault."""

    kind: str
    message: str
    calls: tuple[str, ...] = ()
    """The `what` of each event that it is about, the earlier one first."""
    fix: str | None = None

    @staticmethod
    def on(core: CoreId, kind: str, problem: str, *calls: str) -> "Finding":
        return Finding(kind, f"on {core}, {problem}", calls)

    def within(self, context: str) -> "Finding":
        return self._replace(message=f"{context}, {self.message}")

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@dataclass(frozen=True)
class Trace:
    """A trace holds all that the cores did in one launch, or in a few on a ring."""

    target: Target
    cores: Sequence[Sequence[Event]]
    """Each core's events, in program order."""
    regions: Sequence[Region]
    tensor_bytes: Mapping[str, int]
    outputs: Collection[str] | None
    """The tensors of which every byte must be written once. With `None`, any may be written."""
    ids: Sequence[CoreId] = ()
    """Which core each of `cores` is. By default they are the blocks of a vector kernel."""
    ranks: Mapping[str, int] = field(default_factory=dict)
    """On a ring: the rank that holds each tensor. All else in GM is workspace."""
    landings: Sequence[int] = ()
    """The signals that have landed, in that order."""
    workspace: Collection[str] = ()
    """The launches of a call may write any part of these tensors, which start undefined."""
    gaps: Mapping[str, Sequence[tuple[int, int]]] = field(default_factory=dict)
    """A strided output has these runs of bytes between its elements, which nothing may write."""

    def by_core(self) -> dict[CoreId, Sequence[Event]]:
        ids = self.ids or map(CoreId, range(len(self.cores)))
        return dict(zip(ids, self.cores, strict=True))


def buffer_regions(kernel: FuncOp) -> list[Region]:
    regions = []
    for op in (each for each in kernel.walk() if isinstance(each, ub.BufferOp)):
        if op.address is not None and op.memory.data in OnChip.__members__:
            for version in range(op.version_count):
                name = describe(op.buffer) + (
                    f" (version {version})" if op.version_count > 1 else ""
                )
                start = op.address.value.data + version * op.bytes
                regions.append(Region(name, start, start + op.bytes, OnChip[op.memory.data]))
    return regions
