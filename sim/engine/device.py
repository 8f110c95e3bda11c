"""What the units of a simulated core share: its UB, and the record of what it does."""

from bcast.sim import trace
from bcast.sim.engine.memory import Block, Tile, UnifiedBuffer
from bcast.sim.trace import UB, Access, Finding
from bcast.targets.model import Pipe, Target


class Device:
    def __init__(self, target: Target):
        self.target = target
        self.ub = UnifiedBuffer(target.physical_ub_bytes)
        self.findings: list[Finding] = []
        self.core = 0
        self.events: list[trace.Event] = []

    def start(self, core: int) -> None:
        self.core, self.events = core, []
        self.ub.undefined[:] = 0xFF

    def record(self, on: Pipe, what: str, accesses: list[Access]) -> None:
        self.events.append(trace.Work(on, what, accesses))

    def report(self, kind: str, problem: str) -> None:
        self.findings.append(Finding(kind, f"on core {self.core}, {problem}"))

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
