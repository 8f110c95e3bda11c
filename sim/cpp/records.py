"""Reads the trace file that the CPU build writes: a record on each line, its kind first."""

from collections.abc import Sequence

from bcast.sim.trace import UB, Access, Barrier, Event, Finding, Flag, Region, Set, Wait, Work
from bcast.support.errors import CheckError
from bcast.targets.model import Pipe

_UB_ID = "-1"


def read_faults(records: str) -> list[Finding]:
    """These are written out at once, so they survive a crash."""
    lines = (line for line in records.splitlines() if line.startswith("fault "))
    return [Finding(*line.removeprefix("fault ").partition(": ")[::2]) for line in lines]


class Recording:
    def __init__(self, records: str, tensors: Sequence[tuple[str, int]]):
        """`tensors` are the names and sizes of the allocations that the program starts with."""
        self.cores: list[list[Event]] = []
        self.allocations: dict[str, int] = {}
        self.kernel = ""
        """The C++ name of the one that was launched."""
        self._tensors = iter(tensors)
        self._memories = {_UB_ID: UB}
        self._buffers: dict[tuple[int, int], str] = {}
        self._accesses: list[Access] = []
        self._file = ""
        for record in records.splitlines():
            self._read(record.split(" "))

    def regions(self, planned: Sequence[Region]) -> list[Region]:
        """The buffers that the text declares, named and divided as planned where the two agree."""
        regions: list[Region] = []
        for (start, end), name in self._buffers.items():
            versions = [each for each in planned if start <= each.start and each.end <= end]
            agrees = sum(each.end - each.start for each in versions) == end - start
            is_one_buffer = len({each.name.partition(" ")[0] for each in versions}) == 1
            regions += versions if agrees and is_one_buffer else [Region(name, start, end)]
        return regions

    def _read(self, record: list[str]) -> None:
        match record:
            case "access", mode, memory, start, size, alignment, overread:
                span = self._memories[memory], int(start), int(start) + int(size)
                self._accesses.append(
                    Access(*span, mode == "w", None, int(alignment), int(overread))
                )
            case "work", pipe, call, line:
                self._accesses = []
                self.cores[-1].append(Work(Pipe[pipe], self._at(call, line), self._accesses))
            case "set", src, dst, number, line:
                flag = Flag(Pipe[src], Pipe[dst], int(number))
                self.cores[-1].append(Set(flag, self._at("SetFlag", line)))
            case "wait", src, dst, number, line:
                flag = Flag(Pipe[src], Pipe[dst], int(number))
                self.cores[-1].append(Wait(flag, self._at("WaitFlag", line)))
            case "barrier", pipe:
                self.cores[-1].append(Barrier(None if pipe == "ALL" else Pipe[pipe]))
            case "buffer", start, end, line:
                self._buffers.setdefault((int(start), int(end)), self._at("the LocalTensor", line))
            case "core", _:
                self.cores.append([])
            case "launch", kernel, *file:
                if self.cores:
                    raise CheckError("an operator launches one kernel, and this one launches more")
                self.kernel, self._file = kernel, " ".join(file)
            case "allocation", size:
                self._allocate(int(size))

    def _at(self, call: str, line: str) -> str:
        return f"{call} at {self._file}:{line}"

    def _allocate(self, size: int) -> None:
        number = len(self.allocations)
        name, expected = next(self._tensors, (f"allocation {number}", size))
        if size != expected:
            raise CheckError(
                f"the program allocates {size} bytes for '{name}', which has {expected}",
                fix="run a project with the options and shapes that it was compiled with",
            )
        self._memories[str(number)], self.allocations[name] = name, size
