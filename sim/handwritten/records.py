"""Reads the trace file of a hand-written program, one launch at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bcast.sim.cpp.records import EventReader, read_faults
from bcast.sim.handwritten.buffers import CoreBuffers, NamedBuffer
from bcast.sim.handwritten.names import SourceNames
from bcast.sim.handwritten.polls import Polls
from bcast.sim.trace import (
    UB,
    Access,
    Acquire,
    CoreId,
    Event,
    Finding,
    Notify,
    Observe,
    Region,
    Release,
    Trace,
    Work,
)
from bcast.targets.model import Pipe, Target

_CALL = re.compile(r"[~\w]+ at .+?:\d+")


@dataclass
class RecordedLaunch:
    """A program has launched a kernel. `faults` are those that were found while it ran."""

    kernel: str
    site: str
    target: Target
    cores: dict[CoreId, list[Event]] = field(default_factory=dict)
    allocations: dict[str, int] = field(default_factory=dict)
    """The bytes that exist of each allocation that the kernel touches."""
    faults: list[Finding] = field(default_factory=list)
    vector_functions: set[str] = field(default_factory=set)
    """The `what` of each piece of work that is a vector function."""
    has_ended: bool = False

    def trace(self, cores: Iterable[list[Event]]) -> Trace:
        """Returns a trace with these events in place of each core's own."""
        all_of_ub = [Region("UB", 0, self.target.physical_ub_bytes)]
        return Trace(self.target, list(cores), all_of_ub, self.allocations, None, list(self.cores))


def last_call(records: bytes) -> str | None:
    """Returns the latest call of a launch that did not end, without parsing the whole trace."""
    records = b"\n" + records[: records.rfind(b"\n") + 1]
    launch = records.rfind(b"\nlaunch ")
    if launch <= records.rfind(b"\nlaunch-end\n"):
        return None

    def fields(start: int, count: int) -> list[str]:
        line = records[start + 1 : records.index(b"\n", start + 1)]
        return line.decode(errors="replace").split(" ", count)[1:]

    if (work := records.rfind(b"\nwork ", launch)) >= 0:
        _, call, site = fields(work, 3)
    else:
        site, call = fields(launch, 2)
    _, number, file = fields(records.index(f"\nsite {site} ".encode()), 3)
    return f"{call} at {file}:{number}"


def place_of_ending(call: str | None) -> str:
    return "in host code" if call is None else f"in a kernel, after {call}"


class LaunchReader(EventReader):
    """Adds what only hand-written programs record: names, locks, messages and many launches."""

    def __init__(self, target: Target):
        super().__init__()
        self.host_faults: list[Finding] = []
        self._target, self._names = target, SourceNames()
        self._sizes: dict[str, int] = {}
        self._launch: RecordedLaunch | None = None
        self._core, self._work = CoreId(0), Work(Pipe.S, "", ())
        self._buffers: dict[CoreId, CoreBuffers] = defaultdict(CoreBuffers)
        self._polls = Polls(self.cores)
        self._stores: dict[tuple[str, Access], tuple[CoreId, list[Access]]] = {}
        self._strays: set[str] = set()

    def launches(self, records: Iterable[str]) -> Iterator[RecordedLaunch]:
        """Yields each launch when it ends. The last one may have been cut short by a crash."""
        for record in records:
            if record == "launch-end\n":
                yield self._finish(has_ended=True)
            elif record.endswith("\n"):
                self._read(record[:-1].split(" "))
        if self._launch is not None:
            yield self._finish(has_ended=False)

    def _finish(self, has_ended: bool) -> RecordedLaunch:
        launch, self._launch = self._launch, None
        assert launch is not None
        launch.has_ended = has_ended
        self._polls.finish()
        return launch

    def _read(self, record: list[str]) -> None:
        match record:
            case "access", mode, memory, *numbers:
                self._accesses.append(access := self._named(self._access(mode, memory, numbers)))
                if access.is_write and access.memory is not UB:
                    self._polls.add_write(self._core, self._work.pipe, access)
                    self._stores.setdefault((self._work.what, access), (self._core, self._accesses))
            case "work", pipe, call, site:
                self._accesses = []
                self._work = Work(Pipe[pipe], self._at(call, site), self._accesses)
                self._events.append(self._work)
            case ["changes-nothing"]:
                self._allow_duplicate_store()
            case ["vector-function"] if self._launch is not None:
                self._launch.vector_functions.add(self._work.what)
            case "core", block, *_:
                self._core = CoreId(int(block))
                self._events = self.cores.setdefault(self._core, [])
            case "buffer", "UB", start, end, version, site:
                variable = self._names.of_buffer(self._sites[site])
                number = None if version == "-1" else int(version)
                self._buffers[self._core].declare(
                    NamedBuffer(variable, number, int(start), int(end))
                )
            case "global", memory, start, site:
                if name := self._names.of_global(self._sites[site]):
                    self._buffers[self._core].bind(self._memories[memory], int(start), name)
            case "lock", pipe, mutex:
                self._events.append(Acquire(Pipe[pipe], int(mutex)))
            case "unlock", pipe, mutex:
                self._events.append(Release(Pipe[pipe], int(mutex)))
            case "notify", pipe, message:
                self._events.append(Notify(Pipe[pipe], int(message)))
            case "observe", message:
                self._events.append(Observe((int(message),)))
            case "poll", call, memory, start, size, _, site:
                self._work = Work(Pipe.S, self._at(call, site), ())
                word = Access(self._memories[memory], int(start), int(start) + int(size), False)
                self._polls.add_poll(self._core, self._work.what, self._named(word))
            case "launch", site, *kernel:
                self._launch = RecordedLaunch(" ".join(kernel), self._sites[site], self._target)
                self.cores, self._work = self._launch.cores, Work(Pipe.S, "", ())
                self._polls = Polls(self.cores)
                self._buffers.clear()
                self._stores.clear()
            case "allocation", size:
                name = self._memories[str(len(self._sizes))] = f"allocation {len(self._sizes)}"
                self._sizes[name] = int(size)
            case "fault", *_:
                (fault,) = read_faults(" ".join(record))
                self._report(fault._replace(calls=tuple(_CALL.findall(fault.message))))
            case _:
                super()._read(record)

    def _allow_duplicate_store(self) -> None:
        """Lets the last store commute with another core's, if that put the same data there."""
        what, store = self._work.what, self._accesses[-1]
        core, accesses = self._stores[what, store]
        if core != self._core:
            commuting = self._accesses[-1] = store._replace(is_atomic=True)
            accesses[:] = [commuting if each == store else each for each in accesses]
            problem = f"{what} stores the same data to the same bytes as it does on {core}"
            self._report(Finding.on(self._core, "duplicate store", problem, what))

    def _named(self, access: Access) -> Access:
        """Returns the access with the name of its tensor, and reports it if it leaves that."""
        return self._in_ub(access) if access.memory is UB else self._in_gm(access)

    def _in_gm(self, access: Access) -> Access:
        assert self._launch is not None
        size, name = self._sizes[access.memory], self._buffers[self._core].global_name(access)
        # The runtime rounds a size up to whole blocks, and adds one.
        existing = self._whole_blocks(size) + self._target.block_bytes
        self._launch.allocations[access.memory] = existing
        if size < access.reach <= existing:
            self._stray(
                access, f"{access.reach - size} bytes past the end of '{name or access.memory}'"
            )
        return access._replace(buffer=name)

    def _in_ub(self, access: Access) -> Access:
        """Gives a read its buffer as its value, and likewise a write that spills out of its buffer.

        The checker then finds any read of a neighbour that gets the spilled bytes.
        """
        buffers = self._buffers[self._core]
        if not (homes := buffers.homes(access.start)):
            if access.start < access.end:
                self._stray(access, f"byte {access.start} of UB, which is in no buffer")
            return access
        name = homes[0].name
        value = None if access.is_write else name
        excess = access.reach - self._whole_blocks(max(each.end for each in homes))
        # An access that ends with a later buffer is meant to cover that too.
        if excess > 0 and not buffers.is_an_end(access.reach):
            self._stray(access, f"{excess} bytes past the end of {name}")
            value = name
        return access._replace(buffer=name, value=value)

    def _stray(self, access: Access, place: str) -> None:
        if (what := self._work.what) not in self._strays:
            self._strays.add(what)
            problem = f"{what} {'writes' if access.is_write else 'reads'} {place}"
            self._report(Finding.on(self._core, "past the end", problem, what))

    def _whole_blocks(self, size: int) -> int:
        return size + -size % self._target.block_bytes

    def _report(self, finding: Finding) -> None:
        (self.host_faults if self._launch is None else self._launch.faults).append(finding)
