"""What the units of a simulated core share: the record of what it does, and its queue of work."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from bcast.sim import trace
from bcast.sim.arrays import Bytes
from bcast.sim.engine.lockstep import Effect, Lockstep
from bcast.sim.engine.memory import Patch, Tile
from bcast.sim.trace import UB, Access, CoreId, Finding
from bcast.targets.model import Pipe, Target

_Plan = TypeVar("_Plan")


class Device:
    def __init__(self, target: Target, role: CoreId):
        """It plays the core that `role` is, in one block after another."""
        self.target, self.role = target, role
        self.findings: list[Finding] = []
        self.core = 0
        self.moves_data = True
        """If not, the trace is the same, but UB and the outputs stay as they were."""
        self.events: list[trace.Event] = []
        self._lockstep = Lockstep(target.physical_ub_bytes)
        self._plans: dict[Hashable, Any] = {}

    @property
    def id(self) -> CoreId:
        return self.role._replace(block=self.core)

    @property
    def ub(self) -> Bytes:
        """The data and its marks, when it runs one block at a time."""
        return self._lockstep.planes[:, 0]

    def start(self, cores: Sequence[int]) -> None:
        """These will run in lockstep, each with its UB undefined."""
        self._lockstep.start(cores)

    def become(self, core: int) -> None:
        self.core, self.events = core, []

    def resume(self, core: CoreId, events: list[trace.Event], ub: Lockstep) -> None:
        """Goes on as a core that has a UB to itself."""
        self.role, self.core, self.events, self._lockstep = core, core.block, events, ub

    def record(self, on: Pipe, what: str, accesses: Sequence[Access]) -> None:
        self.events.append(trace.Work(on, what, accesses))

    def queue(self, effect: Effect, argument: Any) -> None:
        if self.moves_data:
            self._lockstep.queues[self.core].append((effect, argument))

    def catch_up(self) -> None:
        """After this, UB and GM hold all that this core has written."""
        if self._lockstep.queues[self.core]:
            self._lockstep.catch_up()

    def finish(self) -> None:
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
        where = self.id if core is None else self.role._replace(block=core)
        self.findings.append(Finding.on(where, kind, problem))

    def is_empty(self, what: str, *counts: int) -> bool:
        if (count := min(counts)) <= 0:
            problem = f"{what} has a count of {count}, which the chip need not treat as no work"
            self.report("bad count", problem)
        return count <= 0

    def in_ub(self, tile: Tile, patch: Patch, is_write: bool, alignment: int = 0) -> Access:
        """One access for all its rows. It needs whole blocks, unless `alignment` says otherwise."""
        width, alignment = tile.dtype.itemsize, alignment or self.target.block_bytes
        if patch.rows > 1 and patch.step * width % alignment:
            problem = f"the rows of {tile.name} are {patch.step * width} bytes apart"
            self.report("misaligned", f"{problem}, which is not a multiple of {alignment}")
        end = tile.address + patch.reach * width
        access = Access(UB, tile.address, end, is_write, tile.name, alignment)
        if self.role.half is None or patch.step <= patch.columns:
            return access
        # A Fixpipe leaves the gaps between rows to whatever tile was there before.
        end = tile.address + patch.columns * width
        return access._replace(end=end, runs=patch.rows, step=patch.step * width)
