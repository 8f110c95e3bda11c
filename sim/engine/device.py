"""Holds what the units of a simulated core share: its trace, its findings and its queued work."""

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
    """A device is the state of the core that is currently being simulated."""

    def __init__(self, target: Target, role: CoreId):
        """Creates the device for the core that `role` names, in one launch block after another."""
        self.target, self.role = target, role
        self.findings: list[Finding] = []
        self.core = 0
        self.moves_data = True
        """If this is false, the trace is the same, but UB and the outputs stay as they were."""
        self.events: list[trace.Event] = []
        self._lockstep = Lockstep(target.physical_ub_bytes)
        self._plans: dict[Hashable, Any] = {}

    @property
    def id(self) -> CoreId:
        return self.role._replace(block=self.core)

    @property
    def ub(self) -> Bytes:
        """Returns UB's data and its marks of definedness, if one launch block runs at a time."""
        return self._lockstep.planes[:, 0]

    def start(self, cores: Sequence[int]) -> None:
        """Prepares these cores to run in lockstep, each with its UB undefined."""
        self._lockstep.start(cores, clears=self.moves_data)

    def switch_to(self, core: int) -> None:
        """Starts a new trace for `core`."""
        self.core, self.events = core, []

    def resume(self, core: CoreId, events: list[trace.Event], ub: Lockstep) -> None:
        """Switches to a suspended core, which has its own events and its own UB."""
        self.role, self.core, self.events, self._lockstep = core, core.block, events, ub

    def record(self, on: Pipe, what: str, accesses: Sequence[Access]) -> None:
        self.events.append(trace.Work(on, what, accesses))

    def queue(self, effect: Effect, argument: Any) -> None:
        """Defers work on data, so that several cores can do it in one NumPy call."""
        if self.moves_data:
            self._lockstep.queues[self.core].append((effect, argument))

    def catch_up(self) -> None:
        """Performs the queued work, so that UB and GM hold all that this core has written."""
        if self._lockstep.queues[self.core]:
            self._lockstep.catch_up()

    def finish(self) -> None:
        self._lockstep.catch_up()

    def cached(self, key: Hashable, make: Callable[[], _Plan]) -> _Plan:
        """Returns the result of `make`, cached under `key` for other tiles and cores.

        A result is not cached if making it reported a fault, so that each occurrence is reported.
        """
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
        """Returns whether any count is not positive, and reports that as a fault."""
        if (count := min(counts)) <= 0:
            problem = f"{what} has a count of {count}, which the chip need not treat as no work"
            self.report("bad count", problem)
        return count <= 0

    def in_ub(self, tile: Tile, patch: Patch, is_write: bool, alignment: int = 0) -> Access:
        """Returns one access for all rows of `patch`. By default, it must be aligned to blocks."""
        width, alignment = tile.dtype.itemsize, alignment or self.target.block_bytes
        if patch.rows > 1 and patch.step * width % alignment:
            problem = f"the rows of {tile.name} are {patch.step * width} bytes apart"
            self.report("misaligned", f"{problem}, which is not a multiple of {alignment}")
        end = tile.address + patch.reach * width
        access = Access(UB, tile.address, end, is_write, tile.name, alignment, rows=patch.rows)
        if self.role.half is None or patch.step <= patch.columns:
            return access
        # A Fixpipe does not write the gaps between rows, which keep the data of an earlier tile.
        end = tile.address + patch.columns * width
        return access._replace(end=end, runs=patch.rows, step=patch.step * width)
