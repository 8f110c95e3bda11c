"""What the compiler may ask of a chip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.utils.str_enum import StrEnum


class Pipe(StrEnum):
    """The execution units of a core, spelled as in AscendC's `PIPE_*` and `HardEvent`."""

    S = "S"
    V = "V"
    M = "M"
    MTE1 = "MTE1"
    MTE2 = "MTE2"
    MTE3 = "MTE3"
    FIX = "FIX"
    CUBE_MTE2 = "CUBE_MTE2"
    """A Cube core's own MTE2, which a kernel that has vector cores too must tell from theirs."""
    LINK = "LINK"
    """Transfers between cards, which the scalar unit posts and drains."""

    @property
    def unit(self) -> "Pipe":
        """As its own core knows it."""
        return {Pipe.CUBE_MTE2: Pipe.MTE2, Pipe.LINK: Pipe.S}.get(self, self)

    @property
    def is_on_cube(self) -> bool:
        return self in (Pipe.CUBE_MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX)


VECTOR_CORES_IN_A_GROUP = 2
"""Beside one Cube core."""
CROSS_CORE_IDS = 11
"""The further ones belong to `SyncAll`."""


class Level(StrEnum):
    """Where an instruction finds its operands."""

    REGISTER = "register"
    TENSOR = "tensor"
    SCALAR = "scalar"


@dataclass(frozen=True)
class Instruction:
    """One row of a target's table, for one operand type. The target files explain the fields."""

    level: Level
    computes: str
    operands: str
    type: str
    name: str = ""
    to: str | None = None
    template: str | None = None
    writes: str | None = None
    scalar: str | None = None
    overwrites: int | None = None
    issue: int = 1
    ulp: int = 0
    subnormals: str = "kept"
    mode: str | None = None
    view: str | None = None
    granule: int = 1
    reserves: int = 0
    roundings: int = 1

    @property
    def flushes_subnormals(self) -> bool:
        return self.subnormals == "flushed"

    def after_copy(self) -> "Instruction":
        """With the cycle that it takes to copy the overwritten operand into the destination."""
        return self._after_copy

    @cached_property
    def _after_copy(self) -> "Instruction":
        return replace(self, issue=self.issue + 1)


@dataclass(frozen=True, kw_only=True)
class Timing:
    """docs/targets.md explains each figure. One with a default prices what a chip may lack."""

    clock_ghz: float
    launch_us: float
    gm_tb_per_s: float
    l2_tb_per_s: float
    write_back_tb_per_s: float
    copy_issue_cycles: int
    copy_row_cycles: float
    copy_row_waste_bytes: int
    copy_unaligned_waste_bytes: int
    load_latency: int
    load_bytes_per_cycle: float
    store_latency: int
    store_bytes_per_cycle: float
    nddma_latency: int = 0
    nddma_bytes_per_cycle: Sequence[float] = ()
    nddma_row_cycles: float = 0
    nddma_jump_cycles: float = 0
    nddma_gap_cycles_per_byte: float = 0
    vector_start_cycles: int
    vector_barrier_cycles: int
    gather_cycles: float
    issue_width: int
    ub_ports: int
    wide_instructions: int
    l1_bytes_per_cycle: float = 0
    l0_bytes_per_cycle: float = 0
    scale_bytes_per_cycle: float = 0
    fixpipe_bytes_per_cycle: float = 0
    mmad_start_cycles: int = 0
    link_tb_per_s: float = 0
    link_latency: int = 0
    basis: Mapping[str, str]
    """For each figure: documented, measured, fitted, estimated or guessed."""


@dataclass(frozen=True)
class Target:
    """docs/targets.md explains each field."""

    name: str
    architecture: str
    """The built-in target with this `npu_arch`, which bounds what this one may have."""
    npu_arch: str
    cores: int
    ub_bytes: int
    physical_ub_bytes: int
    l2_bytes: int
    block_bytes: int
    register_bytes: int
    vector_registers: int
    mask_registers: int
    event_ids: int
    copy_gap_bits: int
    in_order_pipes: frozenset[Pipe]
    broadcast_in_transfer: bool
    transfer_max_dims: int
    spread_bytes: Sequence[int]
    register_chains: bool
    max_chain_ops: int
    max_fusion_growth: int
    cast_breaks_chain: bool
    compute_bytes: int
    has_cube: bool
    has_hcomm: bool
    peer_channels: int
    other_memories: Mapping[str, int]
    timing: Timing
    instructions: tuple[Instruction, ...]
    constants: Mapping[str, str]

    @property
    def lanes(self) -> int:
        return self.register_bytes // self.compute_bytes

    @property
    def groups(self) -> int:
        """Of a Cube core and its vector cores."""
        return max(1, self.cores // VECTOR_CORES_IN_A_GROUP)

    @property
    def memories(self) -> dict[str, int]:
        """The capacity of each on-chip memory."""
        return {"UB": self.ub_bytes, **self.other_memories}

    def runs_kernels_of(self, other: "Target") -> bool:
        """Verifiers find whatever else a chip lacks, but not a barrier that was left out."""
        return self.npu_arch == other.npu_arch and self.in_order_pipes >= other.in_order_pipes

    def rows(
        self, level: Level, computes: str, of: str, to: str | None = None
    ) -> list[Instruction]:
        """The instructions for a primitive on the type `of`. A conversion gives `to` as well."""
        return self._by_meaning.get((level, computes, of, to), [])

    @cached_property
    def _by_meaning(self) -> dict[tuple[Level, str, str, str | None], list[Instruction]]:
        rows: dict[tuple[Level, str, str, str | None], list[Instruction]] = {}
        for row in self.instructions:
            rows.setdefault((row.level, row.computes, row.type, row.to), []).append(row)
        return rows
