"""What the units of a simulated core share: the record of what it does, and its queue of work."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from bcast.sim import trace
from bcast.sim.engine.lockstep import Effect, Lockstep
from bcast.sim.engine.memory import Block, Tile
from bcast.sim.trace import UB, Access, Finding
from bcast.targets.model import Pipe, Target

_Plan = TypeVar("_Plan")


class Device:
    def __init__(self, target: Target):
        self.target = target
        self.findings: list[Finding] = []
        self.core = 0
        self.events: list[trace.Event] = []
        self._lockstep = Lockstep(target.physical_ub_bytes)
        self._plans: dict[Hashable, Any] = {}

    def take_turns(self, cores: Sequence[int]) -> Iterator[list[trace.Event]]:
        """Becomes each core, and gives its record. After the last, their data is up to date."""
        self._lockstep.start(cores)
        for core in cores:
            self.core, self.events = core, []
            yield self.events
        self._lockstep.catch_up()

    def record(self, on: Pipe, what: str, accesses: Sequence[Access]) -> None:
        self.events.append(trace.Work(on, what, accesses))

    def queue(self, effect: Effect, argument: Any) -> None:
        self._lockstep.queues[self.core].append((effect, argument))

    def catch_up(self) -> None:
        """After this, GM holds all that this core has stored."""
        if self._lockstep.queues[self.core]:
            self._lockstep.catch_up()

    def once(self, key: Hashable, make: Callable[[], _Plan]) -> _Plan:
        """Tiles and cores share a plan, unless making it reports a fault."""
        plan: _Plan | None = self._plans.get(key)
        if plan is None:
            faults, plan = len(self.findings), make()
            if len(self.findings) == faults:
                self._plans[key] = plan
        return plan

    def report(self, kind: str, problem: str, core: int | None = None) -> None:
        where = f"on core {self.core if core is None else core}"
        self.findings.append(Finding(kind, f"{where}, {problem}"))

    def is_empty(self, what: str, *counts: int) -> bool:
        if (count := min(counts)) <= 0:
            problem = f"{what} has a count of {count}, which the chip need not treat as no work"
            self.report("bad count", problem)
        return count <= 0

    def in_ub(self, tile: Tile, block: Block, is_write: bool, alignment: int = 0) -> Access:
        """One access for all its rows. It needs whole blocks, unless `alignment` says otherwise."""
        width, alignment = tile.dtype.itemsize, alignment or self.target.block_bytes
        if block.rows > 1 and block.step * width % alignment:
            problem = f"the rows of {tile.name} are {block.step * width} bytes apart"
            self.report("misaligned", f"{problem}, which is not a multiple of {alignment}")
        end = tile.address + block.reach * width
        return Access(UB, tile.address, end, is_write, tile.name, alignment)
